"""Headers of several rows, as survey tools export them, joined into one name for each column."""

import re
from collections import Counter
from dataclasses import dataclass

from featsift.tables.cells.text import PADDING
from featsift.tables.reading.first_rows import FirstRows, Row, is_rule

_MOST_ROWS = 4
# What stands under a question that has no options.
_PLACEHOLDER = re.compile(r"(open[- ]ended )?(response|answer)", re.IGNORECASE).fullmatch
_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']""").match


@dataclass(frozen=True)
class StackedHeader:
    """`rows` are the header's. `labels` describe the columns, if one of those rows does."""

    rows: range
    names: list[str]
    labels: list[str]


def find_stacked_header(top: FirstRows, row: int, is_header: bool) -> StackedHeader | None:
    """The header of which `row` is a part, or None if there is no more to it than that row.

    `is_header` says whether the row looks like a header when it is judged alone.
    """
    first = _row_above_import_ids(top, row)
    if first is not None:
        row = first
    elif not is_header and not _continues_header(top, row - 1, row):
        return None
    first = last = row
    while last - first + 1 < _MOST_ROWS and _continues_header(top, first, last + 1):
        last += 1
    while last - first + 1 < _MOST_ROWS and _completes_names(top, first - 1, _names(top, first, last, row)):
        first -= 1
    if first == last or (first == row and not is_header and not _is_import_ids(top.rows[last])):
        return None
    return StackedHeader(range(first, last + 1), _names(top, first, last, row), _labels(top, first, last))


def _cells(top: FirstRows, row: int) -> list[str]:
    cells = [cell.strip(PADDING) for cell in top.rows[row]]
    return cells + [""] * (top.width - len(cells))


def _is_import_ids(cells: Row) -> bool:
    return 2 * len(list(filter(_IMPORT_ID, cells))) > len(cells)


def _row_above_import_ids(top: FirstRows, near: int) -> int | None:
    """Qualtrics writes a row of names, one of labels and one of import ids. This is the first of them."""
    for row in range(near, near + 3):
        if row in top.filled and row - 1 in top.filled and _is_import_ids(top.rows[row]):
            has_labels = 2 * top.filled.get(row - 2, 0) > top.filled[row]
            return row - 2 if has_labels else row - 1
    return None


def _continues_header(top: FirstRows, first: int, row: int) -> bool:
    """Whether the row belongs to the header that starts at `first`, and is not the first row of data."""
    if first not in top.filled or row not in top.filled or row >= max(top.filled):
        return False
    cells = _cells(top, row)
    if is_rule(cells):
        return False
    if _is_import_ids(cells) or any(_is_import_ids(below) for below in top.rows[row + 1 : row + 2]):
        return True
    questions = _cells(top, first)
    if row - first > 1 and not questions[0] and cells[0] and top.filled[row] == 1:
        return True  # pandas gives the name of the index a row to itself.
    # An option may be any word or number, such as one of the answers below it.
    options = _columns_of_options(questions, cells)
    surprise = top.surprise(row, may_fit=options)
    if surprise.fits:
        return False
    if surprise.n_odd and (any(map(_PLACEHOLDER, cells)) or (options and top.has_lone_gap(row, options))):
        return True
    # Under one in a thousand, so that a plain table all but never loses its first row.
    # Under a question that spans columns, a second row is expected, so less will do.
    return surprise.n_odd >= 2 and surprise.chance < (1e-2 if options else 1e-3)


def _columns_of_options(questions: list[str], cells: list[str]) -> set[int]:
    """Those that share a question with a neighbour, which is written over the first of them or over each."""
    spread = _spread(questions, cells)
    columns = set()
    for column in range(1, len(spread)):
        if spread[column] and spread[column] == spread[column - 1]:
            columns.update([column - 1, column])
    return columns


def _spread(upper: list[str], lower: list[str]) -> list[str]:
    """The upper row, with each cell carried over the blanks to its right that have a cell below them."""
    spread: list[str] = []
    for above, below in zip(upper, lower, strict=False):
        if not above and below and spread:
            above = spread[-1]
        spread.append(above)
    return spread


def _completes_names(top: FirstRows, row: int, names: list[str]) -> bool:
    """Whether the row above a header tells columns apart that the header leaves alike or unnamed.

    Titles and the names of groups over a header that is whole by itself do not.
    """
    if top.filled.get(row, 0) < 2 or len(top.rows[row]) < top.width:
        return False
    cells = _cells(top, row)
    is_export_detail = top.filled[row] == 2 and all(cells[:2])  # such as "Exported by,Eve"
    if is_export_detail or cells[0].startswith("# ") or top.is_data(row):
        return False
    return _count_names(_join(cells, names)) > _count_names(names)


def _count_names(names: list[str]) -> int:
    return len({name for name in names if name and not _PLACEHOLDER(name)})


def _names(top: FirstRows, first: int, last: int, main_row: int) -> list[str]:
    """`main_row` is the one that would be the header if only one could."""
    rows = [row for row in range(first, last + 1) if not _is_import_ids(top.rows[row])]
    names = _cells(top, rows[-1])
    for row in reversed(rows[:-1]):
        joined = _join(_cells(top, row), names)
        if row < main_row and all(name and not _PLACEHOLDER(name) for name in names):
            # Under the names of groups, only a name that repeats needs its group's.
            counts = Counter(names)
            joined = [name if counts[name] == 1 else full for name, full in zip(names, joined, strict=False)]
        names = joined
    return names


def _join(upper: list[str], lower: list[str]) -> list[str]:
    """A question that has one column names it. One that has several gives `question - option`."""
    lower = lower + [""] * (len(upper) - len(lower))
    questions = _spread(upper + [""] * (len(lower) - len(upper)), lower)
    n_columns = Counter(questions)
    names = []
    for question, option in zip(questions, lower, strict=True):
        if not question:
            names.append(option)
        elif n_columns[question] == 1 or not option or _PLACEHOLDER(option):
            names.append(question)
        else:
            names.append(f"{question} - {option}")
    return names


def _labels(top: FirstRows, first: int, last: int) -> list[str]:
    """The second row, where it surely describes the columns: labels go into results, which hold no data."""
    labels = _cells(top, first + 1)
    if _is_import_ids(labels):
        return []
    if _is_import_ids(top.rows[last]):
        return labels
    both_name_every_column = _count_names(labels) == _count_names(_cells(top, first)) == top.width
    return labels if both_name_every_column else []
