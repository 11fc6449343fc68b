"""Where values fall along a chart of any size, and round numbers to mark on it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from featsift.report.text import number_format

# Within these, margins and steps neither overflow nor vanish.
_SMALLEST = 1e-306
_LARGEST = 1e307


class Extent(NamedTuple):
    """A stretch of an axis, in percent of its length."""

    start: float
    length: float


@dataclass(frozen=True)
class Axis:
    """On a logarithmic axis, `low` and `high` are powers of ten."""

    low: float
    high: float
    logarithmic: bool = False

    @classmethod
    def around(cls, values: Iterable[float], margin: float = 0.0, logarithmic: bool = False) -> "Axis":
        """An axis that holds all the values, with `margin` of its length to spare at each end."""
        if logarithmic:
            values = [math.log10(value) for value in values if value > 0]
        finite = [value for value in values if math.isfinite(value)]
        low = _clipped(min(finite, default=0.0), -_LARGEST, _LARGEST)
        high = _clipped(max(finite, default=0.0), -_LARGEST, _LARGEST)
        if math.isclose(low, high, rel_tol=1e-13, abs_tol=_SMALLEST):
            room = abs(low) / 10
            if room > _SMALLEST:
                low, high = low - room, high + room
            else:
                low, high = 0.0, 1.0
        extra = (high - low) * margin
        return cls(low - extra, high + extra, logarithmic)

    def position(self, value: float) -> float:
        """Where the value falls, from 0 to 100."""
        if self.logarithmic:
            value = math.log10(value) if value > 0 else self.low
        share = (value - self.low) / (self.high - self.low)
        return round(100 * _clipped(share, 0.0, 1.0), 2)

    def extent(self, one: float, other: float) -> Extent:
        """The stretch between two values."""
        start, end = sorted([self.position(one), self.position(other)])
        return Extent(start, round(end - start, 2))

    def ticks(self) -> list[tuple[float, str]]:
        """A few (value, label) pairs inside the axis."""
        if self.logarithmic:
            values = self._logarithmic_ticks()
            return [(value, f"{value:,.0f}" if 1 <= value < 1e6 else f"{value:g}") for value in values]
        # The step is 1, 2 or 5 times a power of ten, and at least a sixth of the axis.
        least_step = (self.high - self.low) / 6
        power = 10.0 ** math.floor(math.log10(least_step))
        step = min(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_step)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        values = [step * multiple for multiple in multiples]
        shown = number_format(values, step * 1.01, digits=1)
        return [(value, shown(value)) for value in values]

    def _logarithmic_ticks(self) -> list[float]:
        decades = range(math.floor(self.low), math.floor(self.high) + 1)
        factors = (1, 2, 5) if self.high - self.low < 2.5 else (1,)
        values = [float(f"{factor}e{decade}") for decade in decades for factor in factors]
        inside = [value for value in values if value > 0 and self.low <= math.log10(value) <= self.high]
        if not inside:
            middle = 10 ** (self.low / 2 + self.high / 2)
            return [float(f"{middle:.2g}")]
        stride = len(inside) // 8 + 1
        return inside[::stride]


def _clipped(value: float, low: float, high: float) -> float:
    return min(high, max(low, value))
