"""How a forest is grown, and the arrays that the grower needs from a table."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, log2, sqrt
from numbers import Integral, Real

import numpy as np

from featsift.dataset.binning.bins import Binned
from featsift.errors import InputError
from featsift.models.trees.grower.workspace import Limits, Pools, Training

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
        for name in "n_estimators", "max_depth":
            value = getattr(self, name)
            if not (isinstance(value, Integral) and int(value) >= 1) and (name, value) != ("max_depth", None):
                raise InputError(f"{name} is {value!r}; give a whole number from 1 up.")
        if not 0 <= self.min_weight_fraction_leaf <= 0.5:
            raise InputError(f"min_weight_fraction_leaf is {self.min_weight_fraction_leaf}; give 0 to 0.5.")
        if self.max_samples is not None and not self.bootstrap:
            raise InputError("max_samples needs bootstrap=True; set that, or leave max_samples at None.")

    def limits(self, n_rows: int, n_pools: int) -> Limits:
        # "auto" is a third of the columns, held to between once and twice their square root.
        auto = round(min(max(n_pools / 3, sqrt(n_pools)), 2 * sqrt(n_pools)))
        rules = {"sqrt": sqrt(n_pools), "log2": log2(n_pools), "auto": auto, None: n_pools}
        if self.max_features in rules:
            n_candidates = int(rules[self.max_features])
        else:
            n_candidates = _count("max_features", self.max_features, n_pools, int, "'sqrt', 'log2', ")
        return Limits(
            max(1, min(n_candidates, n_pools)),
            int(min(self.max_depth or n_rows, n_rows)),
            _count("min_samples_split", self.min_samples_split, n_rows, ceil),
            _count("min_samples_leaf", self.min_samples_leaf, n_rows, ceil),
            float(self.min_weight_fraction_leaf),
            self.discount_levels,
        )

    def bag_share(self, n_rows: int) -> float:
        """Draws for a bag, as a share of the rows (or groups)."""
        return (
            1.0 if self.max_samples is None else _count("max_samples", self.max_samples, n_rows, int) / n_rows
        )


def _count(name: str, value: object, total: int, rounding: Callable[[float], int], others: str = "") -> int:
    if isinstance(value, Integral) and int(value) >= 1:
        return int(value)
    if isinstance(value, Real) and 0 < float(value) <= 1:
        return max(1, rounding(float(value) * total))
    raise InputError(f"{name} is {value!r}; give {others}a whole number from 1 up or a share up to 1.0.")


def make_training(
    binned: Binned, targets: np.ndarray, n_classes: int, weights: np.ndarray | None
) -> Training:
    """`n_classes` is 0 for regression."""
    bins = binned.bins
    return Training(
        binned.codes,
        bins.n_bins,
        bins.n_levels,
        bins.high_byte,
        np.array(targets, np.float64),
        # Rounded, so that rescaling the weights cannot change a last bit and with it a tie.
        np.ones(binned.n_rows) if weights is None else weights.astype(np.float32).astype(np.float64),
        n_classes if n_classes > 2 else 1,
    )


def make_pools(pool_of_feature: np.ndarray, chances: np.ndarray | None = None) -> Pools:
    """`chances` is each pool's whole number of tickets; by default all have one."""
    sizes = np.bincount(pool_of_feature)
    tickets = np.repeat(
        np.arange(len(sizes), dtype=np.int32), (sizes > 0) * (1 if chances is None else chances)
    )
    starts = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
    return Pools(tickets, starts, np.argsort(pool_of_feature, kind="stable").astype(np.int32))
