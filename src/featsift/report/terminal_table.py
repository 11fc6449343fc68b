"""The table of columns, with bars, fitted to the screen."""

from dataclasses import dataclass, replace

from rich.cells import cell_len, chop_cells

from featsift.report.lines import Line, Screen, pad
from featsift.report.measures import ONLY_SCORE, Measure
from featsift.report.overview import Overview
from featsift.report.text import cluster_label, percent, q_value
from featsift.report.vocabulary import VERDICTS, direction
from featsift.results import ColumnResult

_GAP = 2
_NARROWEST_NAME = 12
_NARROWEST_BAR = 3
_WIDEST_BAR = 24


@dataclass
class _Field:
    """A column of the printed table, where each row is a column of the user's."""

    title: str
    cells: list[str]
    align_right: bool = True
    styles: list[str] | None = None
    shares: list[float] | None = None  # the length of a bar after each cell
    overhang: int = 0  # how much of the title may stand over the names, or over the bar

    def __post_init__(self) -> None:
        self.width = max([len(self.title) - self.overhang, *map(cell_len, self.cells)])


def column_table(view: Overview, columns: list[ColumnResult], screen: Screen) -> list[Line]:
    names = [screen.safe(column.name) for column in columns]
    if view.verdicts:
        fields = _verdict_fields(view, columns, screen)
    elif view.shapes:
        fields = _explanation_fields(view, columns, screen)
    else:
        fields = _score_fields(view, columns)
    if any(column.serves for column in columns):
        served = [screen.safe(_served(column, len(view.targets))) for column in columns]
        fields.insert(1, _Field("Serves", served, align_right=False))
    if any(column.cluster is not None for column in columns):
        labels = ["" if column.cluster is None else cluster_label(column.cluster) for column in columns]
        fields.insert(0, _Field("Cluster", labels, overhang=6))
    # On a narrow screen, these give way to the verdict and the direction.
    for title in "Chosen", "q-value":
        if (
            _NARROWEST_NAME + sum(_GAP + max(field.width, len(field.title)) for field in fields)
            > screen.width
        ):
            fields = [field for field in fields if field.title != title]
    name_width, bar_width = _widths(names, fields, screen.width)
    if bar_width < _NARROWEST_BAR:
        fields = [replace(field, shares=None, overhang=0) if field.shares else field for field in fields]
        name_width, bar_width = _widths(names, fields, screen.width)

    lines: list[Line] = [[(_header(fields, name_width, bar_width), "bold")]]
    for row, (name, column) in enumerate(zip(names, columns, strict=True)):
        if cell_len(name) > name_width:
            # A name is never cut: two long ones often differ only at the end.
            lines += [[(part, "")] for part in chop_cells(name, screen.width)]
            name = ""
        line = [(pad(name, name_width), "")]
        for field in fields:
            cell = pad(field.cells[row], field.width, field.align_right)
            line.append((" " * _GAP + cell, field.styles[row] if field.styles else ""))
            if field.shares:
                style = VERDICTS[column.verdict].terminal if column.verdict else "blue"
                line.append((" " + screen.bar(field.shares[row], bar_width), style))
        lines.append(line)
    return lines


def _served(column: ColumnResult, n_targets: int) -> str:
    if len(column.serves) == n_targets:
        return "all"
    names = ", ".join(column.serves)
    return names if cell_len(names) <= 22 else f"{len(column.serves)} of {n_targets}"


def _header(fields: list[_Field], name_width: int, bar_width: int) -> str:
    header = "Column"
    end = name_width
    for field in fields:
        start = end + _GAP
        end = start + field.width
        overhangs_bar = field.shares and len(field.title) > field.width
        if field.align_right and not overhangs_bar:
            start = end - len(field.title)
        header = pad(f"{header} ", start) + field.title
        if field.shares:
            end += bar_width + 1
    return header


def _widths(names: list[str], fields: list[_Field], width: int) -> tuple[int, int]:
    """Of the names and of each bar. Names come first, down to the narrowest bars."""
    room = width - sum(_GAP + field.width for field in fields)
    n_bars = len([field for field in fields if field.shares])
    for_names = max(room - n_bars * (_NARROWEST_BAR + 1), _NARROWEST_NAME)
    fitting = [length for length in map(cell_len, names) if length <= for_names]
    name_width = max([_NARROWEST_NAME, *fitting])
    bar_width = min((room - name_width) // max(n_bars, 1) - 1, _WIDEST_BAR)
    return name_width, bar_width


def _score_field(measure: Measure, columns: list[ColumnResult], with_bar: bool) -> _Field:
    cells = [measure.text(column) for column in columns]
    if not with_bar:
        return _Field(measure.heading, cells)
    scores = [column.scores.get(measure.key) for column in columns]
    values = [score.value if score else 0.0 for score in scores]
    largest = max(values)
    shares = [value / largest if largest > 0 else 0.0 for value in values]
    return _Field(measure.heading, cells, shares=shares, overhang=_NARROWEST_BAR + 1)


def _score_fields(view: Overview, columns: list[ColumnResult]) -> list[_Field]:
    keys = {measure.key for measure in view.measures}
    # Room is short, so a score that is there only to be compared with its neighbour has no bar.
    without_bar = {"mda_conditional"}
    if "gini_corrected" in keys:
        without_bar.add("gini")
    fields = [_score_field(measure, columns, measure.key not in without_bar) for measure in view.measures]
    if keys == {ONLY_SCORE}:
        intervals = [" to ".join(view.main_measure.bounds(column)) for column in columns]
        fields.append(_Field("95% interval", intervals))
    return fields


def _explanation_fields(view: Overview, columns: list[ColumnResult], screen: Screen) -> list[_Field]:
    is_alone = len(view.measures) == 1
    fields = [_score_field(measure, columns, with_bar=is_alone) for measure in view.measures]
    if not is_alone:
        measure = view.main_measure
        scores = [column.scores[measure.key] for column in columns]
        half_widths = [measure.format((score.high - score.low) / 2) for score in scores]
        fields.insert(1, _Field("+/-", half_widths))
    shapes = [screen.safe(view.shapes.get(column.name, "")) for column in columns]
    shapes = [shape if cell_len(shape) <= 26 else f"{chop_cells(shape, 23)[0]}..." for shape in shapes]
    return [*fields, _Field("Shape", shapes, align_right=False)]


def _direction(column: ColumnResult, screen: Screen) -> str:
    text = screen.safe(direction(column))
    most = max(screen.width // 4 - 2, 12)
    return text if cell_len(text) <= most else chop_cells(text, most - 3)[0] + "..."


def _verdict_fields(view: Overview, columns: list[ColumnResult], screen: Screen) -> list[_Field]:
    verdicts = [VERDICTS[column.verdict or "no_evidence"] for column in columns]
    fields = [
        _Field(
            "Verdict",
            [each.label for each in verdicts],
            align_right=False,
            styles=[each.terminal for each in verdicts],
        ),
        _Field("Direction", [_direction(column, screen) for column in columns], align_right=False),
        _Field("q-value", [q_value(column.q_value) for column in columns]),
        _Field("Chosen", [percent(column.chosen_share) for column in columns]),
    ]
    if view.measures:
        fields.append(_score_field(view.main_measure, columns, with_bar=True))
    return [field for field in fields if any(field.cells)]
