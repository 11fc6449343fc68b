"""Where the table starts among a file's first rows, and what its columns are called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from featsift.errors import InputError, quoted
from featsift.results import Notice
from featsift.tables.cells.text import PADDING, tidy_cell
from featsift.tables.reading.first_rows import FirstRows, Row

HEAD_ROWS = 200


# The line that Markdown and SQL shells draw under a header.
_RULE = re.compile(r"[-=:+ ]*(---|===)[-=:+ ]*").fullmatch


@dataclass(frozen=True)
class HeaderLayout:
    """`header` and `first_data` count rows from 0. `cells` is the header as typed, with blanks."""

    header: int | None
    first_data: int
    cells: list[str]
    notices: list[Notice] = field(default_factory=list)

    def names(self, width: int) -> list[str]:
        """A distinct name for each of the file's columns."""
        cells = [" ".join(tidy_cell(cell).splitlines()) for cell in self.cells[:width]]
        return distinct_names(cells + [""] * (width - len(cells)))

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


def find_layout(rows: Sequence[Row], header: bool | int | None) -> HeaderLayout:
    """The layout of a table that starts with these rows. A number as `header` counts rows from 0."""
    if header is not None and not isinstance(header, bool):
        return HeaderLayout(header, header + 1, list(rows[header]))
    top = FirstRows(rows)
    if not top.filled:
        raise InputError("The file is empty. Check that it was saved or exported in full.")
    start = top.first_wide_row()
    if header is False:
        return HeaderLayout(None, top.first_of_block(start), [])

    notices = []
    row_of_words = top.row_of_words()
    if row_of_words is None and header is None:
        verdict = top.judge_first_row(start)
        if not verdict.is_sure:
            notices.append(_first_row_notice(rows[start], verdict.is_header))
        if not verdict.is_header:
            return HeaderLayout(None, top.first_of_block(start), [], notices)

    header_row = start if row_of_words is None else row_of_words
    cells = list(rows[header_row])
    if any(top.is_data(row) for row in top.filled if row < header_row):
        notices.append(_rows_above_notice(cells))
    first_data = header_row + 1
    if first_data in top.filled and _RULE("".join(rows[first_data])):
        first_data += 1
    if row_of_words is not None and top.is_units_row(first_data):
        notices.append(_units_notice(rows[first_data]))
        first_data += 1
    return HeaderLayout(header_row, first_data, _without_comment_sign(cells, top.width), notices)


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
