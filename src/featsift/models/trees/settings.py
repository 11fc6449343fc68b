"""How a forest is grown, and the arrays that the grower needs from a table."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, log2, sqrt
from numbers import Integral, Real

import numpy as np

from featsift.dataset.binning.bins import Binned
from featsift.errors import InputError
from featsift.models.trees.grower.workspace import FeaturePools, TrainingTable, TreeLimits

MaxFeatures = int | float | str | None


@dataclass(frozen=True)
class ForestSettings:
    """With scikit-learn's names and meanings."""

    n_estimators: int = 100
    max_features: MaxFeatures = "sqrt"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    bootstrap: bool = True
    max_samples: int | float | None = None
    # Ours alone: count a category's gain only as far as its levels differ by more than chance.
    discount_levels: bool = True

    def __post_init__(self) -> None:
        _check_whole_number("n_estimators", self.n_estimators)
        if self.max_depth is not None:
            _check_whole_number("max_depth", self.max_depth)
        if not 0 <= self.min_weight_fraction_leaf <= 0.5:
            raise InputError(f"min_weight_fraction_leaf is {self.min_weight_fraction_leaf}; give 0 to 0.5.")
        if self.max_samples is not None and not self.bootstrap:
            raise InputError("max_samples needs bootstrap=True; set that, or leave max_samples at None.")

    def limits(self, n_rows: int, n_pools: int) -> TreeLimits:
        """For a table of that shape. A pool is what counts as one column towards `max_features`."""
        return TreeLimits(
            max_features=max(1, min(self._features_per_split(n_pools), n_pools)),
            max_depth=int(min(self.max_depth or n_rows, n_rows)),
            min_samples_split=_count("min_samples_split", self.min_samples_split, n_rows, ceil),
            min_samples_leaf=_count("min_samples_leaf", self.min_samples_leaf, n_rows, ceil),
            min_weight_fraction_leaf=float(self.min_weight_fraction_leaf),
            discount_levels=self.discount_levels,
        )

    def _features_per_split(self, n_pools: int) -> int:
        if self.max_features is None:
            return n_pools
        if self.max_features == "sqrt":
            return int(sqrt(n_pools))
        if self.max_features == "log2":
            return int(log2(n_pools))
        if self.max_features == "auto":
            # A third of the columns, held to between once and twice their square root.
            return round(min(max(n_pools / 3, sqrt(n_pools)), 2 * sqrt(n_pools)))
        return _count("max_features", self.max_features, n_pools, int, others="'sqrt', 'log2', ")

    def bag_share(self, n_rows: int) -> float:
        """Draws for a bag, as a share of the rows (or groups)."""
        if self.max_samples is None:
            return 1.0
        return _count("max_samples", self.max_samples, n_rows, int) / n_rows


def _check_whole_number(name: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} is {value!r}; give a whole number from 1 up.")


def _count(name: str, value: object, total: int, rounding: Callable[[float], int], others: str = "") -> int:
    """A whole number as it is, or a float as that share of `total`."""
    if isinstance(value, Integral) and int(value) >= 1:
        return int(value)
    if isinstance(value, Real) and 0 < float(value) <= 1:
        return max(1, rounding(float(value) * total))
    raise InputError(f"{name} is {value!r}; give {others}a whole number from 1 up or a share up to 1.0.")


def make_training(
    binned: Binned, targets: np.ndarray, n_classes: int, weights: np.ndarray | None
) -> TrainingTable:
    """`n_classes` is 0 for regression."""
    if weights is None:
        weights = np.ones(binned.n_rows)
    else:
        # Rounded, so that rescaling the weights cannot change a last bit and with it a tie.
        weights = weights.astype(np.float32).astype(np.float64)
    return TrainingTable(
        codes=binned.codes,
        n_bins=binned.bins.n_bins,
        n_levels=binned.bins.n_levels,
        high_byte=binned.bins.high_byte,
        targets=np.array(targets, np.float64),
        weights=weights,
        n_outputs=n_classes if n_classes > 2 else 1,
    )


def make_pools(pool_of_feature: np.ndarray, chances: np.ndarray | None = None) -> FeaturePools:
    """`chances` is each pool's whole number of tickets; by default all have one."""
    sizes = np.bincount(pool_of_feature)
    n_tickets = np.where(sizes > 0, 1 if chances is None else chances, 0)
    return FeaturePools(
        tickets=np.repeat(np.arange(len(sizes), dtype=np.int32), n_tickets),
        starts=np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32),
        features=np.argsort(pool_of_feature, kind="stable").astype(np.int32),
    )
