"""The terminal's lines on each of several targets."""

from rich.cells import cell_len

from featsift.report.lines import Line, Screen, pad
from featsift.report.targets import TargetView
from featsift.results import ColumnResult


def target_lines(targets: list[TargetView], screen: Screen) -> list[Line]:
    """How each was understood, the columns that serve it, and its proof."""
    lines: list[Line] = []
    for target in targets:
        lines += [[], *screen.paragraph(target.name, "bold")]
        for text in target.problem, target.served_by, " ".join(target.evidence):
            if text:
                lines += screen.entry("", text, indent=2)
    return lines


def scores_by_target(targets: list[TargetView], columns: list[ColumnResult], screen: Screen) -> list[Line]:
    """Each column's main score for each target, in as many tables as the screen's width needs."""
    measure = targets[0].measure if targets else None
    if measure is None or not columns:
        return []
    names = ["Column", *(screen.safe(column.name) for column in columns)]
    name_width = max(map(cell_len, names))
    tables = [[pad(name, name_width) for name in names]]
    for target in targets:
        cells = [screen.safe(target.name), *map(target.score, columns)]
        width = max(map(cell_len, cells)) + 2
        is_started = cell_len(tables[-1][0]) > name_width
        if is_started and cell_len(tables[-1][0]) + width > screen.width:
            tables.append([pad(name, name_width) for name in names])
        tables[-1] = [row + pad(cell, width, True) for row, cell in zip(tables[-1], cells, strict=True)]
    lines: list[Line] = [[], *screen.paragraph(f"{measure.title} for each target, in its own units:")]
    for number, (header, *rows) in enumerate(tables):
        if number > 0:
            lines.append([])
        lines.append([(header, "bold")])
        lines += [[(row, "")] for row in rows]
    return lines
