"""A target that is a quantity."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from featsift.dataset.metrics import Scoring
from featsift.dataset.metrics.deviances import DEVIANCES, check_range
from featsift.dataset.targets.amounts import shifted_log, suitable_shift
from featsift.dataset.targets.base import Parts, Target, TargetScale
from featsift.dataset.targets.cells import is_numeric, ordered_labels, read_cells
from featsift.dataset.targets.classes import Classes
from featsift.dataset.targets.scales import scale_order
from featsift.errors import InputError, quoted

# Means and ensembles add up targets, so their total must stay well short of the largest float.
MAX_TOTAL = 1e305


@dataclass(frozen=True, eq=False)
class Numbers(Target):
    task = "regression"
    skill_name = "R2"
    skill_metric = "r2"

    steps: tuple[str, ...] = ()  # the labels that count as 0, 1, 2..., if it was given as text
    # Of a skewed amount: `values` are then log(1 + amounts / log_shift).
    amounts: np.ndarray | None = None
    log_shift: float | None = None

    @classmethod
    def suits(cls, cells: pl.Series) -> bool:
        return cells.dtype.is_numeric()

    @classmethod
    def from_cells(cls, cells: pl.Series, name: str) -> Self:
        if is_numeric(cells):
            return cls.from_numbers(cells.cast(pl.Float64).to_numpy(writable=True), name)
        labels, codes = ordered_labels(cells)
        steps = list(labels) if cells.dtype == pl.Enum else scale_order(labels)
        if steps is None and len(labels) > 2:
            raise InputError(
                f"The target {name!r} holds labels whose order is not known: {quoted(list(labels))}. Number "
                "them, as in '1 low', or give an ordered pandas category or a polars Enum; or set the task "
                "to classification."
            )
        steps = steps or list(labels)
        step_of = {label: float(step) for step, label in enumerate(steps)}
        shown = " < ".join(steps if len(steps) <= 12 else [*steps[:3], "…", steps[-1]])
        description = f"{name!r} is taken for a scale that counts from 0: {shown}."
        values = np.array([step_of[label] for label in labels])[codes]
        return cls(name, values, own_description=description, steps=tuple(steps))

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

    @property
    def description(self) -> str:
        if self.log_shift is not None:
            return (
                f"{self.name!r} is so skewed that a few rows would decide every score, so it is judged as "
                f"log({self.name} + {self.log_shift:.3g}); the scoring r2 would keep its own units."
            )
        return self.own_description or f"{self.name!r} is taken for a number."

    def on_suitable_scale(self) -> Self:
        shift = None if self.steps or self.log_shift else suitable_shift(self.values)
        return self if shift is None else self._on_log_scale(self.values, shift)

    def _on_log_scale(self, amounts: np.ndarray, shift: float) -> Self:
        return replace(self, values=shifted_log(amounts, shift), amounts=amounts, log_shift=shift)

    def in_own_units(self) -> Self:
        if self.amounts is None:
            return self
        return replace(self, values=self.amounts, amounts=None, log_shift=None)

    def take(self, rows: np.ndarray | slice) -> Self:
        part = super().take(rows)
        return part if self.amounts is None else replace(part, amounts=self.amounts[rows])

    def of_other_rows(self, cells: pl.Series, parts: Parts) -> Self:
        if self.log_shift is None:
            return super().of_other_rows(cells, parts)
        return self._on_log_scale(self.encode(cells), self.log_shift)

    def encode(self, cells: pl.Series) -> np.ndarray:
        if self.steps:
            return Classes(self.name, self.values, self.steps).encode(cells)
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

    def check_scoring(self, scoring: Scoring) -> None:
        super().check_scoring(scoring)
        if isinstance(scoring, str) and scoring in DEVIANCES:
            check_range(scoring, self.values)

    @property
    def may_be_winsorised(self) -> bool:
        return True

    @property
    def linear_loss(self) -> str:
        return "squared"
