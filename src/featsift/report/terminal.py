"""A result as text: the answer, the table, then how to read it."""

from collections import Counter

from featsift.errors import counted
from featsift.report.advice import Advice
from featsift.report.lines import Line, Screen, plain
from featsift.report.overview import Overview, Result, overview
from featsift.report.terminal_table import column_table
from featsift.report.terminal_targets import scores_by_target, target_lines
from featsift.report.text import capitalised, cluster_label, listed, number
from featsift.report.vocabulary import ALERTS, VERDICTS
from featsift.results import Cluster, ColumnResult, Notice

Entry = tuple[str, str]  # a label, and the text beside it
MOST_KEPT = 50


def as_text(result: Result) -> str:
    """What `repr` shows."""
    screen = Screen()
    view = overview(result)
    lines = _answer(view, screen, MOST_KEPT) + _details(
        view, screen, top=15, how_to_see_all=".to_frame() has all"
    )
    for notice in view.notices:
        lines += notice_lines(notice, screen)
    return plain(lines)


def result_lines(result: Result, screen: Screen, top: int | None) -> list[Line]:
    """What the command line prints, with the `top` leading columns: all for 0, and for None a screenful."""
    view = overview(result)
    if top is None:
        top = max(20, min(len(view.kept), MOST_KEPT))
    answer = _answer(
        view,
        screen,
        max(top, MOST_KEPT) if top else None,
        task_hint="" if view.targets else " (--task overrides)",
    )
    return answer + _details(view, screen, top, how_to_see_all="--top 0 shows all")


def notice_lines(notice: Notice, screen: Screen) -> list[Line]:
    if notice.code in ALERTS:
        return screen.entry("Warning:", notice.message, style="bold red")
    return screen.entry("Note:", notice.message, style="yellow")


def _answer(view: Overview, screen: Screen, most_kept: int | None, task_hint: str = "") -> list[Line]:
    lines = []
    for alert in view.alerts:
        lines += [*notice_lines(alert, screen), []]
    lines += screen.paragraph(view.headline, "bold")
    if view.advice:
        lines.append([])
        for label, text in _advice(view, view.advice, most_kept):
            lines += screen.entry(label, text, indent=12)
        lines.append([])
    for text in view.evidence:
        lines += screen.paragraph(text)
    for text in view.proof_terms, view.problem(task_hint):
        if text:
            lines += screen.paragraph(text, "dim")
    return lines + target_lines(view.targets, screen)


def _advice(view: Overview, advice: Advice, most_kept: int | None) -> list[Entry]:
    entries = [
        ("Keep", listed([column.name for column in view.trusted], most_kept)),
        ("Check first", listed([column.name for column in view.suspects], most_kept)),
        ("You lose", advice.cost),
        ("Next", advice.next_step),
    ]
    return [(label, text) for label, text in entries if text]


def _rest(view: Overview, shown: list[ColumnResult], how_to_see_all: str) -> str:
    """How many columns are not shown, and their verdicts."""
    hidden = Counter(view.verdicts) - Counter(str(column.verdict) for column in shown)
    counts = ", ".join(f"{count:,} {VERDICTS[verdict].label}" for verdict, count in hidden.items())
    total = counted(len(view.columns) - len(shown), "more column")
    return f"... and {total}{': ' if counts else ''}{counts} ({how_to_see_all})"


def _details(view: Overview, screen: Screen, top: int, how_to_see_all: str) -> list[Line]:
    """The table and its key, each after an empty line."""
    shown = view.leading(top)
    n_hidden = len(view.columns) - len(shown)
    # Lists of names are cut only when the table is.
    most_names = 12 if n_hidden else None
    lines: list[Line] = []
    if shown:
        lines += [[], *column_table(view, shown, screen)]
    if n_hidden:
        lines += screen.paragraph(_rest(view, shown, how_to_see_all), "dim")
    if not view.verdicts:
        lines += scores_by_target(view.targets, shown, screen)
    key = _verdict_key(view) if view.verdicts else _score_key(view, shown)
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
    if any(column.direction for column in view.columns):
        entries.append(
            (
                "Direction",
                f"How {view.outcome} moves as the column alone rises. Blank where it has no one way.",
            )
        )
    if any(column.q_value is not None for column in view.columns):
        entries.append(("q-value", "The lowest false discovery rate at which the column is relevant."))
    if any(column.chosen_share is not None for column in view.columns):
        entries.append(("Chosen", "How often it was kept when the proof repeated the selection."))
    if view.measures:
        entries.append((view.main_measure.heading, view.main_measure.explanation))
    return entries


def _score_key(view: Overview, shown: list[ColumnResult]) -> list[Entry]:
    entries = [(measure.heading, measure.explanation) for measure in view.measures]
    signed = [column for column in shown if view.signed_level(column) is not None]
    if signed:
        levels = [f"{column.name} = {column.direction_level}" for column in signed]
        entries.append(("Signs", f"Of two levels, the sign is for {listed(levels)}."))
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
