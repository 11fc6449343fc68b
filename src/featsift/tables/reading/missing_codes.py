"""Numbers such as -999 that probably stand for "missing"."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from featsift.errors import quoted
from featsift.results import Notice
from featsift.tables.cells.text import unnamed

_SCREENED_ROWS = 20_000
_NINES = {10**digits - 1 for digits in range(2, 10)}
_LOW_CODES = {-code for code in _NINES} | {
    -1,
    -9,
    -100,
    -200,
    -888,
    -1000,
    -8888,
    -32768,
    -99.9,
    -99.99,
    -999.9,
}
_LOW_CODES |= {-999.25, -999.99, -9999.9}
_HIGH_CODES = _NINES | {99.9, 999.9, 9999.9, 32767, 65535}


def missing_code_notices(columns: Sequence[pl.Series]) -> list[Notice]:
    holders: dict[float, list[str]] = defaultdict(list)
    counts: dict[float, int] = defaultdict(int)
    for named in columns:
        if not (named.dtype.is_float() or named.dtype.is_integer()):
            continue
        column = unnamed(named)
        # What is not extreme and apart in some of the rows is not so in all of them.
        some = (
            column.gather_every(len(column) // _SCREENED_ROWS | 1)
            if len(column) > 2 * _SCREENED_ROWS
            else column
        )
        for code, codes in ((some.min(), _LOW_CODES), (some.max(), _HIGH_CODES)):
            if code not in codes or (some is not column and not _count_if_apart(some, float(code), 1)):  # type: ignore[arg-type]
                continue
            if count := _count_if_apart(column, float(code)):  # type: ignore[arg-type]
                holders[float(code)].append(named.name)  # type: ignore[arg-type]
                counts[float(code)] += count  # type: ignore[arg-type]
    notices = []
    for code, names in holders.items():
        text = repr(code).removesuffix(".0")
        message = (
            f"{text} occurs {counts[code]:,} times in {quoted(names, most=4)}, apart from all other values. "
            f'If it means "missing", pass --na {text} (or --na "{names[0]}={text}" for one column).'
        )
        notices.append(Notice("missing_code", message, names))
    return notices


def _count_if_apart(column: pl.Series, code: float, least: int = 2) -> int:
    """How often an extreme value occurs, if it stands apart from the rest; else 0."""
    values = column.cast(pl.Float64).to_numpy()
    count = int((values == code).sum())
    rest = values[(values != code) & np.isfinite(values)]
    if len(rest) < 5 or (count < least and abs(code) < 999):
        return 0
    low, high = float(rest.min()), float(rest.max())
    gap = low - code if code < 0 else code - high
    if code == -1:
        # Scores of -1, 0 and 1, and values scaled to start at -1, are ordinary.
        return (
            count
            if low >= 0 and high >= 10 and count >= 0.02 * len(values) and len(np.unique(rest[:1000])) > 20
            else 0
        )
    return count if low < high and (gap > (high - low) / 2 or code < 0 <= low) and gap > 0 else 0
