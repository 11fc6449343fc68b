"""Rows and columns that are in the file but are not data."""

import math
import re
from dataclasses import dataclass

import polars as pl

from featsift.errors import quoted
from featsift.results import Notice
from featsift.tables.cells import read_columns
from featsift.tables.cells.cells import cell_type
from featsift.tables.cells.text import PADDING, fold_cell
from featsift.tables.reading.layout import HeaderLayout

_MOST_FOOTER_ROWS = 12
_TOTAL = re.compile(
    r"((grand |sub-?)?total(s|e|es)?|sum|summe|gesamt(summe|ergebnis)?|insgesamt|somme|suma|totaal"
    r"|average|mean|total g[eé]n[eé]ral|[合总總総小] ?[计計]|汇总|平均值?|итого?|всего|합계) ?:?",
    re.IGNORECASE,
).fullmatch
_NOTE = re.compile(
    r"```|\x1a|# |\(\d+ rows?"
    r"|(sources?|notes?|quelle|备?注|(数据|资料)?来源) ?:",
    re.IGNORECASE,
).match
_IDENTIFIER = re.compile(r"[!-~]*[0-9][!-~]*").fullmatch
_PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_0__").fullmatch


@dataclass(frozen=True)
class Trimmed:
    """`left_out` numbers the rows that were dropped, from 0."""

    frame: pl.DataFrame
    left_out: list[int]
    blank_rows: int
    facts: list[str]
    notices: list[Notice]


def without_rows(frame: pl.DataFrame, rows: list[int]) -> pl.DataFrame:
    if not rows or min(rows) == frame.height - len(rows):  # They are the last rows, so nothing is copied.
        return frame.head(frame.height - len(rows))
    return frame.filter(pl.repeat(True, frame.height, eager=True).scatter(sorted(rows), False))


def trim(frame: pl.DataFrame, layout: HeaderLayout, has_foot: bool = True) -> Trimmed:
    """Drop empty rows, repeats of the header, totals and footnotes, and unnamed empty or index columns."""
    names = frame.columns
    # Plain names keep polars from taking one for a pattern.
    frame = frame.clone()
    frame.columns = [str(position) for position in range(frame.width)]
    blank = _blank_rows(frame)
    repeated = _repeated_headers(frame, layout)
    footer = _footer(frame, {*blank, *repeated}) if has_foot else {}
    notices = []
    if repeated:
        message = f"The header is repeated in {len(repeated):,} of the rows, which were left out."
        notices.append(Notice("repeated_header", message))
    if footer:
        labels = quoted([footer[row][:40] for row in sorted(footer)], most=3)
        notices.append(Notice("footer_rows", f"Totals or notes at the foot were left out: {labels}."))
    left_out = sorted({*blank, *repeated, *footer})
    frame = without_rows(frame, left_out)
    columns = frame.get_columns()
    kept = _used_positions(columns, layout)
    facts = []
    while len(kept) > 1 and layout.header is not None:
        first = kept[0]
        is_nameless = layout.is_unnamed(first) or _PANDAS_INDEX(names[first])
        if not is_nameless or not _is_row_index(columns[first]):
            break
        kept.pop(0)
        facts = ["row index left out"]
    frame = pl.DataFrame([columns[position].alias(names[position]) for position in kept])
    return Trimmed(frame, left_out, len(blank), facts, notices)


def _used_positions(columns: list[pl.Series], layout: HeaderLayout) -> list[int]:
    """Of the columns that have a name or a value."""
    used = [
        position
        for position, column in enumerate(columns)
        if not (layout.is_unnamed(position) and _is_blank(column))
    ]
    if layout.header is not None:
        return used
    if not used:
        return [0]
    # Without a header a column's position is its name, so only the margins may go.
    return list(range(used[0], used[-1] + 1))


def _blanks(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars(PADDING) == "").fill_null(True)


def _is_blank(column: pl.Series) -> bool:
    if column.null_count() == len(column):
        return True
    first = column[0]
    return (first is None or not str(first).strip(PADDING)) and _blanks(column).all()


def _is_row_index(column: pl.Series) -> bool:
    """Joined or filtered frames repeat and skip row numbers, but leave none out. Years are data."""
    numbers = column.cast(pl.UInt32, strict=False)
    if column.dtype.is_float() or numbers.null_count() or numbers.is_between(1800, 2100).all():
        return False
    return 4 * numbers.n_unique() >= min(len(numbers), 80)


def _blank_rows(frame: pl.DataFrame) -> list[int]:
    """The fullest column names the candidates, and only those rows are looked at in the others."""
    columns = sorted(frame.get_columns(), key=lambda column: (column.null_count(), column.dtype == pl.String))
    if any(column.dtype != pl.String and not column.null_count() for column in columns):
        return []
    rows = _blanks(columns[0]).arg_true()
    if rows.is_empty():
        return []
    blank = pl.repeat(True, len(rows), eager=True)
    for column in frame[rows].get_columns():
        if column.null_count() < len(column):
            blank &= _blanks(column)
            if not blank.any():
                break
    return rows.filter(blank).to_list()


def _repeated_headers(frame: pl.DataFrame, layout: HeaderLayout) -> list[int]:
    if not layout.stacked_rows:
        return _rows_like(frame, layout.cells, blanks_must_match=False)
    # A row of options is like a row of answers but for its blanks.
    return [row for cells in layout.stacked_rows for row in _rows_like(frame, cells, blanks_must_match=True)]


def _rows_like(frame: pl.DataFrame, header: list[str], blanks_must_match: bool) -> list[int]:
    header = header[: frame.width]
    named = [position for position, cell in enumerate(header) if cell.strip(PADDING)]
    compared = range(len(header)) if blanks_must_match else named
    if not named or frame.to_series(named[-1]).dtype != pl.String:
        return []
    # A joined file's byte-order mark may cling to its first cell, so the last one is compared first.
    last = header[named[-1]]
    rows = frame.to_series(named[-1]).is_in([last, f" {last}"]).arg_true()
    padding = PADDING + '"'
    repeated = []
    for row, cells in zip(rows, frame[rows].iter_rows(), strict=True):
        texts = ["" if cell is None else str(cell).strip(padding) for cell in cells]
        if all(texts[position] == header[position].strip(padding) for position in compared):
            repeated.append(row)
    return repeated


def _footer(frame: pl.DataFrame, skipped: set[int]) -> dict[int, str]:
    """The trailing rows that hold totals or notes, each with its first cell."""
    footer: dict[int, str] = {}
    unproven: dict[int, str] = {}
    for row in range(frame.height - 1, 1, -1):
        if len(footer) + len(unproven) >= _MOST_FOOTER_ROWS:
            break
        if row in skipped:
            # Lone cells that an empty row parts from the table are notes.
            footer |= unproven
            continue
        cells = _filled_cells(frame, row)
        if not cells:
            break
        column, label = next(iter(cells.items()))
        alone = len(cells) == 1 and cell_type(label) == "word"
        if (alone and _NOTE(label)) or _is_total(frame, row, cells):
            footer |= unproven | {row: label}
        elif alone and frame.width > 2 and column == 0 and not _IDENTIFIER(label):
            unproven[row] = label
        else:
            break
    return footer


def _filled_cells(frame: pl.DataFrame, row: int) -> dict[int, str]:
    texts = {
        position: fold_cell(str(cell)) for position, cell in enumerate(frame.row(row)) if cell is not None
    }
    return {position: text for position, text in texts.items() if text}


def _is_total(frame: pl.DataFrame, row: int, cells: dict[int, str]) -> bool:
    """Whether the row holds figures alone, under a label such as Total that no other row has."""
    column, label = next(iter(cells.items()))
    if any(cell_type(cell) not in ("number", "missing") for cell in list(cells.values())[1:50]):
        return False
    if _TOTAL(label):
        labels = frame.to_series(column)
        return len(cells) > 1 and (labels == labels[row]).sum() == 1
    if cell_type(label) == "word" and not any(_TOTAL(word) for word in label.split()[:1]):
        return False
    if cell_type(label) != "word" and (len(cells) == frame.width or list(cells) == [0]):
        return False
    # Without a plain label, the figures must be the sums of their columns.
    figures = [
        frame.to_series(position).head(row + 1)
        for position in list(cells)[:5]
        if cell_type(cells[position]) == "number"
    ]
    return bool(figures) and row > 2 and all(map(_ends_in_its_sum, figures))


def _ends_in_its_sum(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        column = read_columns([column])[0].values
    if not column.dtype.is_numeric() or column[-1] is None:
        return False
    above = column.head(-1).cast(pl.Float64)
    total = float(column[-1])
    # A small sum, or one of few terms, may match by chance.
    if abs(total) <= 9 or (above != 0).sum() <= 2:
        return False
    return math.isclose(total, above.sum(), rel_tol=1e-6)
