"""Where values fall along a chart of any size, and round numbers to mark on it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from featsift.report.text import number_format

# Within these, margins and steps neither overflow nor vanish.
_SMALLEST, _LARGEST = 1e-306, 1e307


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    logarithmic: bool = False

    @classmethod
    def around(cls, values: Iterable[float], margin: float = 0.0, logarithmic: bool = False) -> "Axis":
        places = [math.log10(value) for value in values if value > 0] if logarithmic else values
        finite = [place for place in places if math.isfinite(place)] or [0.0]
        low, high = min(finite), max(finite)
        low, high = (min(max(end, -_LARGEST), _LARGEST) for end in (low, high))
        if math.isclose(low, high, rel_tol=1e-13, abs_tol=_SMALLEST):
            room = abs(low) / 10
            low, high = (low - room, high + room) if room > _SMALLEST else (0.0, 1.0)
        extra = (high - low) * margin
        return cls(low - extra, high + extra, logarithmic)

    def at(self, value: float) -> float:
        """From 0 to 100."""
        if self.logarithmic:
            value = math.log10(value) if value > 0 else self.low
        share = (value - self.low) / (self.high - self.low)
        return round(100 * min(1.0, max(0.0, share)), 2)

    def ticks(self) -> list[tuple[float, str]]:
        """A few (value, label) pairs inside the axis."""
        if self.logarithmic:
            return [
                (value, f"{value:,.0f}" if 1 <= value < 1e6 else f"{value:g}") for value in self._powers()
            ]
        rough = (self.high - self.low) / 6
        unit = 10.0 ** math.floor(math.log10(rough))
        step = unit * next(factor for factor in (1, 2, 5, 10) if factor * unit >= rough)
        values = [step * at for at in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        shown = number_format(values, step * 1.01, digits=1)
        return [(value, shown(value)) for value in values]

    def _powers(self) -> list[float]:
        decades = range(math.floor(self.low), math.floor(self.high) + 1)
        factors = (1, 2, 5) if self.high - self.low < 2.5 else (1,)
        values = [float(f"{factor}e{decade}") for decade in decades for factor in factors]
        inside = [value for value in values if value > 0 and self.low <= math.log10(value) <= self.high]
        return inside[:: len(inside) // 8 + 1] or [float(f"{10 ** (self.low / 2 + self.high / 2):.2g}")]
