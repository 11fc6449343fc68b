"""Ranges of a number or a date, cut at round values that are no single row's own."""

import math
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial

import numpy as np

from featsift.results.disclosure import LEAST_ROWS, run_starts

MOST_BINS = 10
MOST_UNBINNED = 12
# Multiples of one step that are tried as an edge before a finer step is, nearest first.
OFFSETS = sorted(range(-10, 11), key=abs)


def cut_into_ranges(values: np.ndarray, is_date: bool) -> tuple[np.ndarray, list[str]]:
    """A bin for each of at least `LEAST_ROWS` values, and the bins' labels."""
    distinct, counts = np.unique(values, return_counts=True)
    distinct = distinct.astype(np.float64)
    starts = np.arange(len(distinct))
    if len(distinct) > MOST_UNBINNED:
        starts = _even_starts(counts, int(np.clip(len(values) // LEAST_ROWS, 2, MOST_BINS)))
    starts = starts[run_starts(np.add.reduceat(counts, starts))]
    edges = []
    for low, high in _edge_windows(distinct, counts, starts):
        candidates = _round_dates(low, high) if is_date else _round_numbers(low, high)
        for edge in candidates:
            if low < edge <= high and _may_be_shown(edge, distinct, counts):
                edges.append(edge)
                break
    bins = np.searchsorted(np.array(edges), values, "right")
    return bins, _labels(distinct, edges, is_date)


def _even_starts(counts: np.ndarray, n_bins: int) -> np.ndarray:
    """The first distinct value of each bin. What a common value leaves is shared evenly among the rest."""
    ends, starts = np.cumsum(counts), [0]
    for left in range(n_bins, 1, -1):
        before = ends[starts[-1]] - counts[starts[-1]]
        goal = before + (ends[-1] - before) / left
        last = int(np.searchsorted(ends, goal))
        following = max(starts[-1] + 1, last + int(ends[last] - goal <= counts[last] / 2))
        if following >= len(counts):
            break
        starts.append(following)
    return np.array(starts)


def _edge_windows(
    distinct: np.ndarray, counts: np.ndarray, starts: np.ndarray
) -> Iterator[tuple[float, float]]:
    """For each edge, the values between which it may lie. It may pass a few rows to reach a round value."""
    sizes = np.add.reduceat(counts, starts)
    spare_rows = np.minimum(sizes // 5, (sizes - LEAST_ROWS) // 2)
    # A bin of one value stays so, as that value is its label.
    spare_rows[np.diff(starts, append=len(distinct)) == 1] = 0
    rows_below = np.cumsum(counts) - counts
    for position in range(1, len(starts)):
        spare = min(spare_rows[position - 1], spare_rows[position])
        first = np.searchsorted(rows_below, rows_below[starts[position]] - spare)
        last = np.searchsorted(rows_below, rows_below[starts[position]] + spare, "right") - 1
        yield float(distinct[first - 1]), float(distinct[last])


def _round_numbers(low: float, high: float) -> Iterator[float]:
    """Around the middle of the two, the roundest first."""
    reach = Decimal(2 * max([0.5, *(min(abs(end), 1e307) for end in (low, high) if math.isfinite(end))]))
    start = Decimal(low) if math.isfinite(low) else -reach
    end = Decimal(high) if math.isfinite(high) else reach
    middle, coarsest = (start + end) / 2, (end - start).adjusted() + 1
    for power in range(coarsest, coarsest - 8, -1):
        for step in Decimal(1).scaleb(power), Decimal("0.5").scaleb(power):
            nearest = round(middle / step)
            for offset in OFFSETS:
                yield float((nearest + offset) * step)


def _round_dates(low: float, high: float) -> Iterator[float]:
    """Starts of years, then of months, and so on, in seconds since 1970."""
    middle = _moment((low + high) / 2)
    for unit in "Y", "M", "D", "h", "m", "s", "ms":
        moments = middle.astype(f"datetime64[{unit}]") + np.array(OFFSETS)
        yield from (moments.astype("datetime64[us]").astype(np.int64) / 1e6).tolist()


def _may_be_shown(edge: float, distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the edge is no row's value, or that of enough rows."""
    if not math.isfinite(edge):
        return False
    after = int(np.searchsorted(distinct, edge))
    if after < len(distinct) and distinct[after] == edge:
        return bool(counts[after] >= LEAST_ROWS)
    # 0.1 + 0.2, or 0.3 in single precision, is 0.3 to the reader.
    with np.errstate(over="ignore"):
        single = float(np.float32(edge))
    neighbours = distinct[max(after - 1, 0) : after + 1].tolist()
    return not any(value == single or math.isclose(value, edge, rel_tol=1e-15) for value in neighbours)


def _labels(distinct: np.ndarray, edges: list[float], is_date: bool) -> list[str]:
    """The first and the last range are open, so that the smallest and the largest value stay unsaid."""
    # Years read badly with a separator, so it is used only where some edge has five digits.
    is_separated = any(abs(edge) >= 10_000 for edge in edges)
    write: Callable[[float], str] = (
        _write_date if is_date else partial(_write_number, is_separated=is_separated)
    )
    parts = np.split(distinct, np.searchsorted(distinct, edges))
    lone_values = [float(part[0]) for part in parts if len(part) == 1]
    shown_values = iter(lone_values if is_date else _shortened(lone_values))
    labels = []
    for position, part in enumerate(parts):
        if len(part) == 1:
            labels.append(write(next(shown_values)))
        elif not edges:
            labels.append("any value")
        elif position == 0:
            labels.append(f"{'before' if is_date else 'under'} {write(edges[0])}")
        elif position == len(edges):
            labels.append(f"{write(edges[-1])} and {'later' if is_date else 'over'}")
        else:
            labels.append(f"{write(edges[position - 1])} to <{write(edges[position])}")
    return labels


def _shortened(values: list[float]) -> list[float]:
    """With the fewest digits that tell them apart. Whole numbers stay whole."""
    for digits in range(4, 17):
        short = [value if value.is_integer() else float(f"{value:.{digits}g}") for value in values]
        if len(set(short)) == len(values):
            return short
    return values


def _write_number(value: float, is_separated: bool) -> str:
    text = f"{value + 0.0:,}" if is_separated or abs(value) >= 10_000 else f"{value + 0.0}"
    return text.removesuffix(".0")


def _write_date(seconds: float) -> str:
    return str(np.datetime_as_string(_moment(seconds), unit="auto")).replace("T", " ")


def _moment(seconds: float) -> np.datetime64:
    return np.datetime64(round(seconds * 1e6), "us")
