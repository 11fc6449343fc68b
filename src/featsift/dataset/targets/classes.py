"""A target of unordered classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from featsift.dataset.resampling.folds import stratum_sizes
from featsift.dataset.targets.base import Target, TargetScale
from featsift.dataset.targets.cells import MAX_CLASSES, looks_like_classes, ordered_labels, read_cells
from featsift.dataset.targets.scales import scale_order
from featsift.errors import InputError, matching_name
from featsift.tables.containers import as_labels

# Accuracy hides a rare class, so it is the default only while the rarest has this share of an even part.
BALANCED_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Classes(Target):
    task = "classification"
    skill_name = skill_metric = "Brier skill"

    numbers: np.ndarray | None = None  # each class as a number, if that is how the user gave them

    @classmethod
    def suits(cls, cells: pl.Series) -> bool:
        return not cells.dtype.is_numeric() or looks_like_classes(cells)

    @classmethod
    def from_cells(cls, cells: pl.Series, name: str) -> Self:
        n_classes = cells.n_unique()
        if n_classes > MAX_CLASSES or n_classes > max(20, 0.9 * len(cells)):
            raise InputError(
                f"The target {name!r} has {n_classes:,} classes in {len(cells):,} rows, too many to learn; "
                "merge classes, choose another target, or set the task to regression."
            )
        classes, codes = ordered_labels(cells)
        numbers = cells.unique().sort().cast(pl.Float64).to_numpy() if cells.dtype.is_numeric() else None
        return cls(name, codes.astype(np.int32), classes, numbers=numbers)

    @property
    def description(self) -> str:
        if self.n_classes == 2:
            return f"{self.name!r} is taken for two classes."
        description = f"{self.name!r} is taken for {self.n_classes:,} classes in no order"
        if self.numbers is not None or (self.n_classes <= 12 and scale_order(self.classes)):
            description += "; if it is a count or a rating, set the task to regression"
        return description + "."

    def encode(self, cells: pl.Series) -> np.ndarray:
        # Exact labels come first, as tidying could merge two classes that training tells apart.
        exact = as_labels(cells).cast(pl.Enum(self.classes), strict=False).to_physical()
        respelt = self._codes_in_any_spelling(as_labels(read_cells(cells, as_classes=True)))
        return exact.cast(pl.Float64).fill_null(respelt).to_numpy()

    def _codes_in_any_spelling(self, labels: pl.Series) -> pl.Series:
        known = [" ".join(label.split()) for label in self.classes]
        code_of = {}
        for label in labels.drop_nulls().unique():
            found = matching_name(" ".join(label.split()), known)
            if found is not None:
                code_of[label] = float(known.index(found))
        return labels.replace_strict(code_of, default=None, return_dtype=pl.Float64)

    def outputs(self) -> np.ndarray:
        return (self.values[:, None] == np.arange(self.n_classes)).astype(np.float64)

    def guess(self, weights: np.ndarray | None = None) -> np.ndarray:
        sizes = np.bincount(self.values, weights, self.n_classes)
        return sizes / sizes.sum()

    def guess_loss(self, weights: np.ndarray | None = None) -> float:
        return float(1 - np.square(self.guess(weights)).sum())

    def tree_outputs(self) -> np.ndarray:
        """Of two classes, a leaf holds only the share of the second."""
        return self.outputs()[:, 1:] if self.n_classes == 2 else self.outputs()

    def impurity(self, weights: np.ndarray | None = None) -> float:
        return self.guess_loss(weights) / 2 if self.n_classes == 2 else self.guess_loss(weights)

    def contrasts(self, most: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """Indicators of the commonest classes, or with `rng` of all classes merged at random."""
        if rng is None:
            codes, shown = self.values, np.argsort(-np.bincount(self.values), kind="stable")[:most]
        else:
            codes = (rng.permutation(self.n_classes) % most)[self.values]
            shown = np.arange(min(self.n_classes, most))
        if self.n_classes == 2:
            # One indicator says it all.
            shown = shown[-1:]
        return (codes == shown[:, None]).astype(np.float64)

    def standardised(self) -> tuple[Self, TargetScale]:
        return self, TargetScale()

    def default_metric(self, weights: np.ndarray | None = None) -> str:
        sizes = stratum_sizes(self.values) if weights is None else np.bincount(self.values, weights)
        if sizes.min() >= BALANCED_SHARE * sizes.mean():
            return "accuracy"
        return "roc_auc" if self.n_classes == 2 else "roc_auc_ovr_weighted"

    @property
    def linear_loss(self) -> str:
        return "logistic" if self.n_classes == 2 else "multinomial"

    @property
    def strata(self) -> np.ndarray:
        return self.values
