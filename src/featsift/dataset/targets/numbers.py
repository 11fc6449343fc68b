"""A target that is a quantity."""

from dataclasses import replace
from typing import Self

import numpy as np
import polars as pl

from featsift.dataset.targets.base import Target, TargetScale
from featsift.dataset.targets.cells import is_numeric, ordered_labels, read_cells
from featsift.errors import InputError

# Means and ensembles add up targets, so their total must stay well short of the largest float.
MAX_TOTAL = 1e305


class Numbers(Target):
    task = "regression"
    skill_name = "R2"
    skill_metric = "r2"

    @classmethod
    def suits(cls, cells: pl.Series) -> bool:
        return cells.dtype.is_numeric()

    @classmethod
    def from_cells(cls, cells: pl.Series, name: str) -> Self:
        if is_numeric(cells):
            return cls.from_numbers(cells.cast(pl.Float64).to_numpy(writable=True), name)
        # Labels count as 0, 1, 2... in their order.
        _, codes = ordered_labels(cells)
        return cls(name, codes.astype(np.float64))

    @classmethod
    def from_numbers(cls, values: np.ndarray, name: str) -> Self:
        """From finite float64 values, which must be of a size that can be computed with."""
        low, high = float(values.min()), float(values.max())
        largest = max(-low, high)
        if largest * len(values) > MAX_TOTAL and np.abs(values / MAX_TOTAL).sum() > 1:
            raise InputError(
                f"The target {name!r} has values as large as {largest:.3g}, too large to add up; "
                "divide it by a power of ten, or drop the rows where such a value stands for a gap."
            )
        # Subnormal differences have lost digits, and a share of them rounds to zero.
        if 0 < high - low < np.finfo(float).tiny:
            raise InputError(
                f"The values of the target {name!r} differ by at most {high - low:.3g}, too little to "
                "compute with; multiply it by a power of ten."
            )
        return cls(name, values)

    def encode(self, cells: pl.Series) -> np.ndarray:
        numbers = read_cells(cells, as_numbers=True)
        if not is_numeric(numbers):
            raise InputError(
                f"The test table's {self.name!r} does not hold numbers; give it the same kind of target."
            )
        return numbers.cast(pl.Float64).to_numpy()

    def outputs(self) -> np.ndarray:
        return self.values[:, None]

    def guess(self, weights: np.ndarray | None = None) -> np.ndarray:
        standard, scale = self.standardised()
        return scale.restore(np.array([np.average(standard.values, weights=weights)]))

    def guess_loss(self, weights: np.ndarray | None = None) -> float:
        deviations = self.values - np.average(self.values, weights=weights)
        return float(np.average(np.square(deviations), weights=weights))

    def contrasts(self, most: int, rng: np.random.Generator | None = None) -> np.ndarray:
        standard, _ = self.standardised()
        return standard.values[None]

    def standardised(self) -> tuple[Self, TargetScale]:
        # The centre is the median and the scale a power of two, so that little or nothing is rounded.
        middle = len(self.values) // 2
        centre = float(np.partition(self.values, middle)[middle])
        # Halves cannot overflow when they are subtracted.
        halves = self.values / 2 - centre / 2
        _, exponent = np.frexp(np.abs(halves).max())
        scale = float(np.ldexp(1.0, exponent - 1))
        return replace(self, values=halves / scale * 2), TargetScale(centre, scale)

    def default_metric(self, weights: np.ndarray | None = None) -> str:
        return "r2"

    @property
    def linear_loss(self) -> str:
        return "squared"
