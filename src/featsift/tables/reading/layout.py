"""Where the table starts among a file's first rows, and what its columns are called."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from featsift.errors import InputError, quoted
from featsift.results import Notice
from featsift.tables.cells.text import PADDING, tidy_cell
from featsift.tables.reading.first_rows import FirstRows, Row, is_rule
from featsift.tables.reading.stacked_headers import StackedHeader, find_stacked_header

HEAD_ROWS = 200


@dataclass(frozen=True)
class HeaderLayout:
    """`header` and `first_data` count rows from 0. `cells` is the header as typed, with blanks.

    Of a header of several rows, `cells` has the joined names and `stacked_rows` the rows as typed.
    """

    header: int | None
    first_data: int
    cells: list[str]
    notices: list[Notice] = field(default_factory=list)
    stacked_rows: list[list[str]] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)

    def names(self, width: int) -> list[str]:
        """A distinct name for each of the file's columns."""
        cells = [" ".join(tidy_cell(cell).splitlines()) for cell in self.cells[:width]]
        return distinct_names(cells + [""] * (width - len(cells)))

    def labels_by_name(self, names: Sequence[str]) -> dict[str, str]:
        return {
            name: " ".join(label.split()) for name, label in zip(names, self.labels, strict=False) if label
        }

    def is_unnamed(self, position: int) -> bool:
        return position >= len(self.cells) or not self.cells[position].strip(PADDING)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Blank names become `x3` by position, and repeats `name_2`, without taking another column's name."""
    taken = set(names)
    repeats: dict[str, int] = {}
    distinct = []
    for position, given in enumerate(names):
        name = base = given or f"x{position}"
        if base in repeats or (not given and base in taken):
            while name in taken:
                repeats[base] = repeats.get(base, 1) + 1
                name = f"{base}_{repeats[base]}"
        repeats.setdefault(base, 1)
        taken.add(name)
        distinct.append(name)
    return distinct


def first_cells(rows: Sequence[Row]) -> list[str]:
    """The first cell of each row that is not blank."""
    filled = ([cell for cell in row if cell.strip()] for row in rows)
    return [cells[0] for cells in filled if cells]


def find_layout(rows: Sequence[Row], header: bool | int | None, transpose: bool = False) -> HeaderLayout:
    """The layout of a table that starts with these rows. A number as `header` counts rows from 0."""
    if header is not None and not isinstance(header, bool):
        return HeaderLayout(header, header + 1, list(rows[header]))
    top = FirstRows(rows)
    if not top.filled:
        raise InputError("The file is empty. Check that it was saved or exported in full.")
    start = top.first_wide_row()
    if transpose:
        # Rows of words, such as the classes, are columns to be. Only titles are passed over.
        return HeaderLayout(start, start + 1, list(rows[start]))
    if header is False:
        return HeaderLayout(None, top.first_of_block(start), [])

    notices = []
    row_of_words = top.row_of_words()
    header_row = start if row_of_words is None else row_of_words
    is_header = True
    if row_of_words is None and header is None:
        verdict = top.judge_first_row(start)
        is_header = verdict.is_header
        if not verdict.is_sure:
            notices.append(_first_row_notice(rows[start], is_header))
    stacked = find_stacked_header(top, header_row, is_header)
    if stacked is not None:
        return _stacked_layout(top, stacked)
    if not is_header:
        return HeaderLayout(None, top.first_of_block(start), [], notices)

    cells = list(rows[header_row])
    if any(top.is_data(row) for row in top.filled if row < header_row):
        notices.append(_rows_above_notice(cells))
    first_data = header_row + 1
    if first_data in top.filled and is_rule(rows[first_data]):
        first_data += 1
    if row_of_words is not None and top.is_units_row(first_data):
        notices.append(_units_notice(rows[first_data]))
        first_data += 1
    return HeaderLayout(header_row, first_data, _without_comment_sign(cells, top.width), notices)


def _stacked_layout(top: FirstRows, stacked: StackedHeader) -> HeaderLayout:
    rows = [list(top.rows[row]) for row in stacked.rows]
    first_names = [cell.strip(PADDING) for cell in rows[0]]
    if len(rows) == 2 and stacked.names == first_names:
        notices = [_units_notice(rows[1])]
    else:
        message = (
            f"The header has {len(rows)} rows, which were joined into one name for each column. "
            "To take the names from one row, and all below it as data, give its line number with --header."
        )
        notices = [Notice("header_rows", message)]
    if any(top.is_data(row) for row in top.filled if row < stacked.rows.start):
        notices.insert(0, _rows_above_notice(rows[0]))
    names = _without_comment_sign(stacked.names, top.width)
    return HeaderLayout(stacked.rows.start, stacked.rows.stop, names, notices, rows, stacked.labels)


def _examples(row: Row) -> str:
    return quoted([cell for cell in row if cell.strip()], most=3)


def _first_row_notice(row: Row, is_header: bool) -> Notice:
    if is_header:
        outcome = "the header. If that is wrong, pass --header no."
    else:
        outcome = "data. If that is wrong, pass --header yes."
    return Notice("header_guessed", f"The first row ({_examples(row)}) was taken as {outcome}")


def _rows_above_notice(header: Row) -> Notice:
    message = (
        f"The row {_examples(header)} was taken as the header, and the rows above it as notes. "
        "If they are data, give the header's line number with --header."
    )
    return Notice("header_guessed", message)


def _units_notice(row: Row) -> Notice:
    message = (
        f"The row under the header ({_examples(row)}) holds units or labels, and was left out. "
        "To read it as data, give the header's line number with --header."
    )
    return Notice("units_row", message)


def _without_comment_sign(cells: list[str], width: int) -> list[str]:
    """NumPy writes `# ` before a header."""
    if cells[0] == "#" and len(cells) > width and cells[-1]:
        return cells[1:]
    if len(cells[0].split()) == 2:
        return [cells[0].removeprefix("# "), *cells[1:]]
    return cells
