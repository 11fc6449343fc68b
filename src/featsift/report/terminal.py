"""A result as text: the answer, the table, then how to read it."""

from typing import Any

from featsift.report.lines import Line, Screen, plain
from featsift.report.overview import Overview, overview
from featsift.report.terminal_table import column_table
from featsift.report.text import capitalised, cluster_label, counted, listed, number
from featsift.report.vocabulary import ALERTS, VERDICTS
from featsift.results import Cluster, ColumnResult, Notice

_LABEL_WIDTH = 12
_ROWS_IN_REPR = 15


def as_text(result: Any) -> str:
    screen = Screen()
    view = overview(result)
    lines = _describe(view, screen, _ROWS_IN_REPR, ".to_frame() has all")
    return plain(lines + [line for notice in view.notices for line in notice_lines(notice, screen)])


def result_lines(result: Any, screen: Screen, top: int) -> list[Line]:
    """What the command line prints, with the `top` leading columns, or all for 0."""
    view = overview(result)
    view.problem = view.problem.replace(" ", " (--task overrides) ", 1)
    return _describe(view, screen, top, "--top 0 shows all")


def notice_lines(notice: Notice, screen: Screen) -> list[Line]:
    if notice.code in ALERTS:
        return screen.entry("Warning:", notice.message, style="bold red")
    return screen.entry("Note:", notice.message, style="yellow")


def _describe(view: Overview, screen: Screen, top: int, how_to_see_all: str) -> list[Line]:
    lines = [line for alert in view.alerts for line in [*notice_lines(alert, screen), []]]
    lines += screen.paragraph(view.headline, "bold")
    for text in view.evidence:
        lines += screen.paragraph(text)
    for text in filter(None, [view.proof_terms, view.problem]):
        lines += screen.paragraph(text, "dim")
    # Lists of names are cut only when the table is.
    most = 12 if 0 < top < len(view.columns) else None
    if kept := [column.name for column in view.kept]:
        lines += [[], *screen.entry("Keep", listed(kept, most and max(top, 50)), 6)]
    if shown := view.leading(top):
        lines += [[], *column_table(view, shown, screen)]
    if hidden := len(view.columns) - len(shown):
        lines += screen.paragraph(f"... and {counted(hidden, 'more column')} ({how_to_see_all})", "dim")
    for block in _key(view), _relations(view, shown, most), _left_out(view, most):
        lines += [[]] if block else []
        lines += [line for label, text in block for line in screen.entry(label, text, _LABEL_WIDTH)]
    return lines


def _key(view: Overview) -> list[tuple[str, str]]:
    entries = []
    measures = view.measures
    if view.verdicts:
        measures = [view.main_measure] if measures else []
        for key, count in view.verdicts.items():
            entries.append(
                (VERDICTS[key].label, f"{capitalised(VERDICTS[key].meaning)}: {counted(count, 'column')}.")
            )
        if any(column.q_value is not None for column in view.columns):
            entries.append(("q-value", "The lowest false discovery rate at which the column is relevant."))
        if any(column.chosen_share is not None for column in view.columns):
            entries.append(("Chosen", "How often it was kept when the proof repeated the selection."))
    entries += [(measure.method.short, measure.key_text) for measure in measures]
    if view.order and not view.verdicts:
        entries.append(("Order", view.order))
    return entries


def _relations(view: Overview, shown: list[ColumnResult], most: int | None) -> list[tuple[str, str]]:
    positions = sorted(view.clusters_of(shown))
    entries = [
        (f"Cluster {cluster_label(at)}", _cluster_text(view, view.clusters[at], most)) for at in positions
    ]
    covered = [f"{column.name} by {listed(column.covered_by, 3)}" for column in shown if column.covered_by]
    return entries + [("" if at else "Covered", text) for at, text in enumerate(covered)]


def _cluster_text(view: Overview, cluster: Cluster, most: int | None) -> str:
    text = f"{cluster.name}: " if cluster.name else ""
    text += listed(cluster.members, most)
    if view.measures and (score := cluster.scores.get(view.main_measure.key)):
        text += f" ({view.main_measure.method.short} together: {number(score.value)})"
    return text


def _left_out(view: Overview, most: int | None) -> list[tuple[str, str]]:
    reasons = enumerate(view.left_out.items())
    return [("" if at else "Left out", f"{listed(names, most)}: {reason}") for at, (reason, names) in reasons]
