"""Counts, and the time or size that they were counted over."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from featsift.dataset.metrics.deviances import poisson_deviances
from featsift.dataset.targets.base import Parts, PlainTarget, Target, TargetColumns, TargetScale
from featsift.dataset.targets.cells import non_negative
from featsift.dataset.targets.numbers import Numbers
from featsift.errors import InputError


@dataclass(frozen=True, eq=False)
class Counts(TargetColumns):
    """A target of counts, to pass as `y`. Columns are judged by what they say about count per exposure.

    Parameters
    ----------
    values : array-like, str or int
        The count of each row, from 0 up, or the name or position of a column of `X`.
    exposure : array-like, str or int, optional
        The time or size that each was counted over, such as years insured. By default all are equal.

    Examples
    --------
    >>> import numpy as np
    >>> import featsift as fs
    >>> rng = np.random.default_rng(0)
    >>> risk, size = rng.normal(size=(2, 1000))
    >>> years = np.exp(size)
    >>> claims = rng.poisson(years * np.exp(0.5 * risk))
    >>> fs.lasso_importance({"risk": risk, "size": size}, fs.Counts(claims, years)).coef.round(1).tolist()
    [0.5, 0.0]
    """

    values: Any
    exposure: Any = None
    task = "count"

    def _by_role(self) -> dict[str, Any]:
        return {"target": self.values, "exposure": self.exposure}


class Rates(Numbers):
    """Count per exposure, weighted by exposure.

    A weighted mean is then all counts over all exposure, which is Poisson's estimate of a rate. So trees
    and least squares need no change, and a column that only predicts exposure explains nothing.
    """

    task = "count"
    part_roles = ("exposure",)

    @classmethod
    def suits(cls, cells: pl.Series) -> bool:
        return False

    @classmethod
    def usable_cells(cls, cells: pl.Series, parts: Parts, name: str) -> pl.Series:
        counts = non_negative(cells, f"The count {name!r}")
        if "exposure" not in parts:
            return pl.Series(counts, nan_to_null=True)
        exposure = non_negative(parts["exposure"], "The exposure")
        n_impossible = np.count_nonzero((exposure == 0) & (counts > 0))
        if n_impossible:
            raise InputError(
                f"The exposure is zero in {n_impossible:,} of the rows that have a count above zero, which "
                "is an infinite rate; correct the exposure or drop those rows."
            )
        return pl.Series(np.where(exposure > 0, counts, np.nan), nan_to_null=True)

    @classmethod
    def from_parts(cls, cells: pl.Series, parts: Parts, name: str) -> Self:
        rates, exposure = _rates(cells, parts)
        description = f"{name!r} is taken for a count, and judged by Poisson deviance."
        if exposure is not None:
            unit = repr(parts["exposure"].name) if parts["exposure"].name else "exposure"
            description = f"{name!r} is taken for a count per unit of {unit}, and judged by Poisson deviance."
        return replace(cls.from_numbers(rates, name), own_weights=exposure, own_description=description)

    def of_other_rows(self, cells: pl.Series, parts: Parts) -> Self:
        rates, exposure = _rates(self.usable_cells(cells, parts, self.name), parts)
        return replace(self, values=rates, own_weights=exposure)

    def on_suitable_scale(self) -> Self:
        return self

    def weighted_by_precision(self) -> Self:
        """Overdispersed rates differ however long they were watched, so a long exposure is worth less.

        The variance between rows is estimated by moments, as DerSimonian and Laird do between studies.
        """
        exposure = self.own_weights
        if exposure is None or not self.values.any():
            return self
        mean = np.average(self.values, weights=exposure)
        expected_counts = mean * exposure
        chi_square = expected_counts @ np.square(self.values / mean - 1)
        overdispersion = max(chi_square - len(exposure), 0) / expected_counts.sum()
        return replace(self, own_weights=exposure / (1 + overdispersion * expected_counts))

    def for_leak_checks(self) -> list[PlainTarget]:
        return [PlainTarget(Numbers(self.name, self.values, own_weights=self.own_weights))]

    def for_pictures(self) -> tuple[Target, str]:
        return self, "mean" if self.own_weights is None else "count per unit of exposure"

    @property
    def may_be_winsorised(self) -> bool:
        # The highest rates are those of the shortest exposures, which clipping would make look safe.
        return self.own_weights is None

    def standardised(self) -> tuple[Self, TargetScale]:
        """Zero stays zero, as the deviance needs."""
        _, exponent = np.frexp(self.values.max())
        scale = float(np.ldexp(1.0, exponent - 1))
        return replace(self, values=self.values / scale), TargetScale(0.0, scale)

    def row_losses(self, predictions: np.ndarray) -> np.ndarray:
        return poisson_deviances(self.values, predictions[:, 0])

    def guess_loss(self, weights: np.ndarray | None = None) -> float:
        return float(np.average(poisson_deviances(self.values, self.guess(weights)), weights=weights))

    def impurity(self, weights: np.ndarray | None = None) -> float:
        return super().guess_loss(weights)

    def default_metric(self, weights: np.ndarray | None = None) -> str:
        return "neg_mean_poisson_deviance"

    @property
    def linear_loss(self) -> str:
        return "poisson"


def _rates(counts: pl.Series, parts: Parts) -> tuple[np.ndarray, np.ndarray | None]:
    """And the exposure, if there is one."""
    if "exposure" not in parts:
        return counts.to_numpy(writable=True), None
    exposure = non_negative(parts["exposure"], "The exposure")
    with np.errstate(over="ignore"):
        return counts.to_numpy() / exposure, exposure
