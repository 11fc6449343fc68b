"""A result as text: the answer, the table, then how to read it."""

from featsift.report.lines import Line, Screen, plain
from featsift.report.overview import Overview, Result, overview
from featsift.report.terminal_table import column_table
from featsift.report.terminal_targets import scores_by_target, target_lines
from featsift.report.text import capitalised, cluster_label, counted, listed, number
from featsift.report.vocabulary import ALERTS, VERDICTS
from featsift.results import Cluster, ColumnResult, Notice

Entry = tuple[str, str]  # a label, and the text beside it


def as_text(result: Result) -> str:
    """What `repr` shows."""
    screen = Screen()
    view = overview(result)
    lines = _answer(view, screen) + _details(view, screen, top=15, how_to_see_all=".to_frame() has all")
    for notice in view.notices:
        lines += notice_lines(notice, screen)
    return plain(lines)


def result_lines(result: Result, screen: Screen, top: int) -> list[Line]:
    """What the command line prints, with the `top` leading columns, or all for 0."""
    view = overview(result)
    answer = _answer(view, screen, task_hint="" if view.targets else " (--task overrides)")
    return answer + _details(view, screen, top, how_to_see_all="--top 0 shows all")


def notice_lines(notice: Notice, screen: Screen) -> list[Line]:
    if notice.code in ALERTS:
        return screen.entry("Warning:", notice.message, style="bold red")
    return screen.entry("Note:", notice.message, style="yellow")


def _answer(view: Overview, screen: Screen, task_hint: str = "") -> list[Line]:
    lines = []
    for alert in view.alerts:
        lines += [*notice_lines(alert, screen), []]
    lines += screen.paragraph(view.headline, "bold")
    for text in view.evidence:
        lines += screen.paragraph(text)
    for text in view.proof_terms, view.problem(task_hint):
        if text:
            lines += screen.paragraph(text, "dim")
    return lines + target_lines(view.targets, screen)


def _details(view: Overview, screen: Screen, top: int, how_to_see_all: str) -> list[Line]:
    """The kept columns, the table and its key, each after an empty line."""
    shown = view.leading(top)
    n_hidden = len(view.columns) - len(shown)
    # Lists of names are cut only when the table is.
    most_kept = max(top, 50) if n_hidden else None
    most_names = 12 if n_hidden else None
    lines: list[Line] = []
    if view.kept:
        kept = listed([column.name for column in view.kept], most_kept)
        lines += [[], *screen.entry("Keep", kept, indent=6)]
    if shown:
        lines += [[], *column_table(view, shown, screen)]
    if n_hidden:
        lines += screen.paragraph(f"... and {counted(n_hidden, 'more column')} ({how_to_see_all})", "dim")
    if not view.verdicts:
        lines += scores_by_target(view.targets, shown, screen)
    key = _verdict_key(view) if view.verdicts else _score_key(view)
    for entries in (
        _labels(view, shown),
        key,
        _relations(view, shown, most_names),
        _left_out(view, most_names),
    ):
        if entries:
            lines.append([])
        for label, text in entries:
            lines += screen.entry(label, text, indent=12)
    return lines


def _labels(view: Overview, shown: list[ColumnResult]) -> list[Entry]:
    texts = [f"{column.name}: {view.labels[column.name]}" for column in shown if column.name in view.labels]
    return _under_one_label("Labels", texts)


def _verdict_key(view: Overview) -> list[Entry]:
    entries = []
    for key, count in view.verdicts.items():
        verdict = VERDICTS[key]
        entries.append((verdict.label, f"{capitalised(verdict.meaning)}: {counted(count, 'column')}."))
    if any(column.q_value is not None for column in view.columns):
        entries.append(("q-value", "The lowest false discovery rate at which the column is relevant."))
    if any(column.chosen_share is not None for column in view.columns):
        entries.append(("Chosen", "How often it was kept when the proof repeated the selection."))
    if view.measures:
        entries.append((view.main_measure.heading, view.main_measure.explanation))
    return entries


def _score_key(view: Overview) -> list[Entry]:
    entries = [(measure.heading, measure.explanation) for measure in view.measures]
    if view.order:
        entries.append(("Order", view.order))
    return entries


def _relations(view: Overview, shown: list[ColumnResult], most_names: int | None) -> list[Entry]:
    entries = []
    for position in sorted(view.clusters_of(shown)):
        text = _cluster_text(view, view.clusters[position], most_names)
        entries.append((f"Cluster {cluster_label(position)}", text))
    covered = [f"{column.name} by {listed(column.covered_by, 3)}" for column in shown if column.covered_by]
    return entries + _under_one_label("Covered", covered)


def _cluster_text(view: Overview, cluster: Cluster, most_names: int | None) -> str:
    text = listed(cluster.members, most_names)
    if cluster.name:
        text = f"{cluster.name}: {text}"
    if view.measures and view.main_measure.key in cluster.scores:
        measure = view.main_measure
        text += f" ({measure.heading} together: {number(cluster.scores[measure.key].value)})"
    return text


def _left_out(view: Overview, most_names: int | None) -> list[Entry]:
    texts = [f"{listed(names, most_names)}: {reason}" for reason, names in view.left_out.items()]
    return _under_one_label("Left out", texts)


def _under_one_label(label: str, texts: list[str]) -> list[Entry]:
    return [(label if position == 0 else "", text) for position, text in enumerate(texts)]
