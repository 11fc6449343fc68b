"""Numbers such as -999 that probably stand for "missing"."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from featsift.errors import quoted
from featsift.results import Notice
from featsift.tables.cells.text import unnamed

_SCREENED_ROWS = 20_000
_NINES = {10**digits - 1 for digits in range(2, 10)}
_LOW_CODES: set[float] = {-code for code in _NINES} | {-1, -9, -100, -200, -888, -1000, -8888, -32768}
_LOW_CODES |= {-99.9, -99.99, -999.9, -999.25, -999.99, -9999.9}
_HIGH_CODES = _NINES | {99.9, 999.9, 9999.9, 32767, 65535}


def missing_code_notices(columns: Sequence[pl.Series]) -> list[Notice]:
    holders: dict[float, list[str]] = defaultdict(list)
    counts: dict[float, int] = defaultdict(int)
    for column in columns:
        if not (column.dtype.is_float() or column.dtype.is_integer()):
            continue
        values = unnamed(column)
        for code in _suspected_codes(values):
            count = _count_if_apart(values, code)
            if count:
                holders[code].append(column.name)
                counts[code] += count
    notices = []
    for code, names in holders.items():
        text = repr(code).removesuffix(".0")
        message = (
            f"{text} occurs {counts[code]:,} times in {quoted(names, most=4)}, apart from all other values. "
            f'If it means "missing", pass --na {text} (or --na "{names[0]}={text}" for one column).'
        )
        notices.append(Notice("missing_code", message, names))
    return notices


def _suspected_codes(column: pl.Series) -> list[float]:
    """What is not a usual code, extreme and apart in a sample of the rows is not so in all of them."""
    is_long = len(column) > 2 * _SCREENED_ROWS
    # An odd step keeps clear of rows that alternate.
    sample = column.gather_every(len(column) // _SCREENED_ROWS | 1) if is_long else column
    lowest: Any = sample.min()
    highest: Any = sample.max()
    codes = []
    if lowest in _LOW_CODES:
        codes.append(float(lowest))
    if highest in _HIGH_CODES:
        codes.append(float(highest))
    if is_long:
        return [code for code in codes if _count_if_apart(sample, code, least=1)]
    return codes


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
        is_quantity = low >= 0 and high >= 10 and len(np.unique(rest[:1000])) > 20
        return count if is_quantity and count >= 0.02 * len(values) else 0
    if low == high or gap <= 0:
        return 0
    is_only_negative = code < 0 <= low
    return count if is_only_negative or gap > (high - low) / 2 else 0
