"""Numbers such as -999 that stand for "missing".

A code is a customary number at one end of a column, with a gap between it and the measurements.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from featsift.errors import quoted
from featsift.results import Notice
from featsift.results.disclosure import LEAST_ROWS
from featsift.tables.cells.text import unnamed

_NINES = {10**digits - 1 for digits in range(2, 11)} | {99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99}
_SEVENS_AND_EIGHTS = {int(digit * width) for digit in "78" for width in range(3, 7)}
_HIGH_CODES = _NINES | _SEVENS_AND_EIGHTS | {2**15 - 1, 2**16 - 1, 2**31 - 1}
_LOW_CODES = {-code for code in _NINES | _SEVENS_AND_EIGHTS} | {-9, -200, -999.25, -(2**15), -(2**31)}
# These are as often a real loss, so they need more evidence.
_ROUND_CODES = {-digit * 10**power for digit in range(1, 10) for power in range(2, 5)} - _LOW_CODES
# Surveys count down from the nines for "refused" and "does not apply". They are codes only beside one.
_FURTHER_CODES = {7, 8, 77, 88} | {10**digits - less for digits in range(2, 8) for less in (2, 3, 4)}


def _in_either_precision(codes: Iterable[float]) -> frozenset[float]:
    """-999.9 is another number in float32."""
    exact = np.array(list(codes), np.float64)
    return frozenset([*exact.tolist(), *exact.astype(np.float32).tolist()])


_OUTERMOST_CODES = _in_either_precision(_LOW_CODES | _ROUND_CODES | _HIGH_CODES)


@dataclass(frozen=True)
class Codes:
    """What one column holds. `doubtful` codes stand apart, but could be real, as a capped income is."""

    certain: tuple[float, ...] = ()
    doubtful: tuple[float, ...] = ()
    n_rows: int = 0  # that hold any of them


class _Measurements(NamedTuple):
    low: float
    high: float
    n_distinct: int
    least_high_gap: float  # past which a high code is certain


def may_hold_codes(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """From each column's extremes, which rule out nearly all columns."""
    codes = np.array(list(_OUTERMOST_CODES))
    return np.isin(lowest, codes[codes < 0]) | np.isin(highest, codes[codes > 0])


def find_codes(values: np.ndarray) -> Codes:
    """In one column of numbers."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    n_low = _count_candidates(distinct, counts, sign=-1)
    n_high = _count_candidates(distinct[::-1], counts[::-1], sign=1)
    # Each end is judged without the other's candidates, which would stretch the range.
    below_high = slice(len(distinct) - n_high)
    low = _judge_end(distinct[below_high], counts[below_high], n_low)
    high = _judge_end(distinct[n_low:][::-1], counts[n_low:][::-1], n_high)
    return Codes(low.certain + high.certain, low.doubtful + high.doubtful, low.n_rows + high.n_rows)


def find_codes_in_series(series: pl.Series) -> Codes:
    if not (series.dtype.is_float() or series.dtype.is_integer()):
        return Codes()
    series = unnamed(series)
    if series.min() not in _OUTERMOST_CODES and series.max() not in _OUTERMOST_CODES:
        return Codes()
    return find_codes(series.cast(pl.Float64).to_numpy())


def _count_candidates(inward: np.ndarray, counts: np.ndarray, sign: int) -> int:
    """How many of the distinct values, from one end inward, are customary codes."""
    if len(inward) == 0 or inward[0] not in _OUTERMOST_CODES or np.sign(inward[0]) != sign:
        return 0
    n_candidates = 1
    for value, count in zip(inward[1:6].tolist(), counts[1:6].tolist(), strict=True):
        is_customary = value in _OUTERMOST_CODES or abs(value) in _FURTHER_CODES
        is_alike = value / inward[0] > 0.75
        if not is_customary or np.sign(value) != sign or 0 < value < 10 or not (is_alike or count > 1):
            break
        n_candidates += 1
    return n_candidates


def _judge_end(inward: np.ndarray, counts: np.ndarray, n_candidates: int) -> Codes:
    """The most of the candidates that stand apart from all that follow them."""
    doubtful = Codes()
    for n_codes in range(n_candidates, 0, -1):
        others = inward[n_codes:]
        if len(others) < 2 or counts[n_codes:].sum() < 5 or _look_like_prices(others):
            continue
        codes = tuple(inward[:n_codes].tolist())
        n_rows = int(counts[:n_codes].sum())
        least_high_gap = _least_high_gap(others, counts[n_codes:])
        rest = _Measurements(float(others.min()), float(others.max()), len(others), least_high_gap)
        if _is_certain(codes, n_rows, rest):
            return Codes(certain=codes, n_rows=n_rows)
        if _is_suspicious(codes, n_rows, rest):
            doubtful = Codes(doubtful=codes, n_rows=n_rows)
    return doubtful


def _look_like_prices(distinct: np.ndarray) -> bool:
    """Beside 9, 19 and 29, a 99 is one more price."""
    return bool(np.mean((distinct % 10 == 9) | np.isclose(distinct % 1, 0.99)) > 0.5)


def _least_high_gap(distinct: np.ndarray, counts: np.ndarray) -> float:
    """A few values, such as price tiers, say little about where the next would lie.

    Beside 3, 7 and 12, which unlike the answers of a scale come in unequal steps, a 99 is one more label.
    """
    if len(distinct) > 10 or np.median(counts) < 5:
        return 1.5
    steps = np.abs(np.diff(distinct))
    is_scale = np.isclose(steps, steps.min()).mean() > 0.5
    return 5 if is_scale else 50


def _relative_gap(code: float, rest: _Measurements) -> float:
    """The distance from the code to the measurements, as a multiple of their range."""
    gap = rest.low - code if code < 0 else code - rest.high
    return gap / (rest.high - rest.low)


def _is_certain(codes: tuple[float, ...], n_rows: int, rest: _Measurements) -> bool:
    outer, inner = codes[0], codes[-1]
    gap = _relative_gap(inner, rest)
    if outer > 0:
        # An amount that was capped at 99999 lies just past a long tail, so the gap must be wide.
        return inner >= 2 * rest.high and gap > rest.least_high_gap and (n_rows > 1 or gap > 10)
    is_only_negative = rest.low >= 0
    if outer == -9:
        return is_only_negative and n_rows >= 5 and gap > 0.25
    if outer in _ROUND_CODES:
        return n_rows >= 5 and rest.n_distinct > 20 and gap > 3
    if inner > 1.5 * rest.low:
        return False
    if n_rows == 1:
        return gap > 10 or (is_only_negative and outer <= -999)
    if outer == -200 and rest.n_distinct <= 10:
        return gap > 10  # a few round amounts may be stakes and winnings
    return is_only_negative or gap > (0.25 if n_rows >= 5 else 1)


def _is_suspicious(codes: tuple[float, ...], n_rows: int, rest: _Measurements) -> bool:
    outer, inner = codes[0], codes[-1]
    if outer == -9 or n_rows < 2:
        return False
    if outer > 0:
        return inner >= 1.25 * rest.high and _relative_gap(inner, rest) > 0.5
    return rest.low >= 0 or (inner <= 1.25 * rest.low and _relative_gap(inner, rest) > 0.5)


def settle_codes(found: Mapping[str, Codes]) -> dict[str, Codes]:
    """The columns that hold any. A code that is certain in one of them settles the doubts of the rest."""
    customary = {code for codes in found.values() for code in codes.certain}
    settled = {}
    for name, codes in found.items():
        if codes.doubtful and codes.doubtful[0] in customary:
            settled[name] = replace(codes, certain=codes.certain + codes.doubtful, doubtful=())
        elif codes.n_rows:
            settled[name] = codes
    return settled


def without_codes(series: pl.Series, codes: tuple[float, ...]) -> pl.Series:
    if not codes or not series.dtype.is_numeric():
        return series
    rows = np.flatnonzero(is_code(unnamed(series).cast(pl.Float64).to_numpy(), codes))
    return unnamed(series).clone().scatter(rows, None).alias(series.name)


def is_code(values: np.ndarray, codes: tuple[float, ...]) -> np.ndarray:
    """Later rows may come in another precision than those in which the codes were found."""
    return np.isin(values, list(_in_either_precision([*codes, *map(float, map(_spelt, codes))])))


def _spelt(code: float) -> str:
    return f"{code:.0f}" if code == int(code) else f"{code:.6g}"


def code_notices(found: Mapping[str, Codes]) -> list[Notice]:
    notices = []
    certain = [name for name, codes in found.items() if codes.certain]
    if certain:
        values = _named(found, certain, {code for name in certain for code in found[name].certain})
        message = (
            f"In {quoted(certain, most=4)}, {values} stands apart from all other values, and was read as "
            "missing. If it is a real value, pass --keep-codes (keep_codes=True in Python)."
        )
        notices.append(Notice("missing_code", message, certain))
    doubtful = [name for name, codes in found.items() if codes.doubtful]
    if doubtful:
        values = _named(found, doubtful, {code for name in doubtful for code in found[name].doubtful})
        message = (
            f"In {quoted(doubtful, most=4)}, {values} stands somewhat apart from the other values, and was "
            'kept. If it means "missing", pass --na COL=VALUE, or in a data frame make it NaN.'
        )
        notices.append(Notice("possible_missing_code", message, doubtful))
    return notices


def _named(found: Mapping[str, Codes], names: list[str], codes: set[float]) -> str:
    if sum(found[name].n_rows for name in names) < LEAST_ROWS:
        return "a customary code for a gap"
    return " or ".join(dict.fromkeys(map(_spelt, sorted(codes))))
