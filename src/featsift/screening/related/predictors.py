"""Predict a column from a few of many others, without being fooled by chance."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtri

from featsift.dataset.vectors import mid_ranks
from featsift.screening.related.basis import Basis

# The chance that a column which the others say nothing about is given a predictor.
FALSE_STEP_CHANCE = 0.02
MOST_STEPS = 48
MOST_LOOKUPS = 32
LOOKUP_FROM_VALUES = 4
ROWS_PER_BIN = 8
MOST_BINS = 64


@dataclass(frozen=True, eq=False)
class Prediction:
    """A sum of terms of `features`, or with no `terms`, the mean for each value of one feature."""

    r2: float = 0.0  # leaving each row out in turn
    features: list[int] = field(default_factory=list)  # the most telling first
    terms: np.ndarray | None = None
    coefficients: np.ndarray | None = None  # terms by outputs
    gains: list[float] = field(default_factory=list)  # the share explained by each of `features`


@dataclass(frozen=True, eq=False)
class Predictors:
    block: np.ndarray  # features by rows
    terms: Basis
    n_searched: int  # terms among which these were chosen, for the odds of a chance match
    related: np.ndarray | None = None  # the group or period of each row

    @cached_property
    def _gram(self) -> np.ndarray:
        return self.terms.vectors @ self.terms.vectors.T

    def may_predict(self, vectors: np.ndarray) -> np.ndarray:
        """False for each vector that is plainly unrelated to every feature: a quick look before `predict`."""
        n_rows = self.block.shape[1]
        closest = np.square(vectors @ self.terms.vectors.T).max(1, initial=0)
        hopeful = closest >= -np.expm1(-chdtri(1, FALSE_STEP_CHANCE / self.n_searched) / n_rows)
        for lookup in self._lookups.values():
            hopeful |= lookup.explained(vectors) > lookup.chance
        return hopeful

    def predict(self, outputs: np.ndarray, without: Any = ()) -> Prediction:
        """`outputs` are centred rows whose squares sum to one. Features in `without` are not used."""
        best = self._stepwise(outputs, without)
        if best.r2 > 0.99:
            return best
        for feature, lookup in self._lookups.items():
            if feature not in without:
                r2 = float(lookup.explained(outputs).sum())
                if r2 > max(lookup.chance, best.r2):
                    best = Prediction(r2, [feature], gains=[r2])
        if best.terms is not None and best.r2 > 0.3 and self.related is None:
            # Sums of smooth terms understate a step, as when a category is a quantity cut into bands.
            r2 = float(self._bins(best.features[0]).explained(outputs).sum())
            if r2 > best.r2:
                return Prediction(r2, best.features, best.terms, best.coefficients, best.gains)
        return best

    def _stepwise(self, outputs: np.ndarray, without: Any) -> Prediction:
        """Add the best term while it beats chance, keeping all terms orthogonal to those chosen."""
        vectors, n_rows = self.terms.vectors, outputs.shape[1]
        if len(vectors) == 0:
            return Prediction()
        products = vectors @ outputs.T
        lengths = np.ones(len(vectors))
        if len(without):
            lengths[self.terms.of(without)] = 0
        freedom = 1 / np.square(outputs @ outputs.T).sum()
        needed = chdtri(freedom, FALSE_STEP_CHANCE / self.n_searched) / freedom
        crowding = self._crowding(outputs)
        factors = np.empty((min(MOST_STEPS, n_rows // 3), len(vectors)))
        chosen: list[int] = []
        gains: dict[int, float] = {}
        left = 1.0
        for step in range(len(factors)):
            gain = np.einsum("ij,ij->i", products, products) / np.where(lengths > 1e-7, lengths, np.inf)
            shares = np.minimum(gain / left, 1 - 1e-12)
            evidence = -np.log1p(-shares) * (n_rows / crowding - step - 2.5)
            term = int(np.where(evidence >= needed, gain, 0).argmax())
            if evidence[term] < needed or left < 1e-6:
                break
            scale = np.sqrt(lengths[term])
            factors[step] = (self._gram[term] - factors[:step, term] @ factors[:step]) / scale
            products -= np.outer(factors[step], products[term] / scale)
            lengths -= factors[step] ** 2
            left = max(left - gain[term], 1e-12)
            chosen.append(term)
            feature = int(self.terms.feature[term])
            gains[feature] = gains.get(feature, 0) + gain[term]
        if not chosen:
            return Prediction()
        to_orthogonal = np.linalg.inv(np.triu(factors[: len(chosen), chosen]))
        basis = to_orthogonal.T @ vectors[chosen]
        loadings = basis @ outputs.T
        leverage = np.einsum("ij,ij->j", basis, basis) + 1 / n_rows
        # A row that alone decides a term cannot be predicted without itself.
        errors = np.where(
            leverage < 1 - 1e-6, (outputs - loadings.T @ basis) / (1 - leverage).clip(1e-6), outputs
        )
        r2 = 1 - float(np.square(errors).sum())
        if r2 <= 0:
            return Prediction()
        features = sorted(gains, key=gains.__getitem__, reverse=True)
        return Prediction(
            r2, features, np.array(chosen), to_orthogonal @ loadings, [gains[f] for f in features]
        )

    def _crowding(self, outputs: np.ndarray) -> Any:
        """For each term, how many related rows are worth one independent row."""
        if self.related is None:
            return 1.0
        sizes = np.bincount(self.related)
        own = np.clip(self._periods.explained(outputs).sum(), 0, 1)
        return 1 + (sizes @ sizes / sizes.sum() - 1) * own * self._term_persistence

    @cached_property
    def _periods(self) -> "Lookup":
        assert self.related is not None
        return Lookup.create(self.related)

    @cached_property
    def _term_persistence(self) -> np.ndarray:
        return self._periods.explained(self.terms.vectors).clip(0, 1)

    @cached_property
    def _lookups(self) -> dict[int, "Lookup"]:
        """Features whose values recur, and are too many or too arbitrary for their terms."""
        ordered = np.sort(self.block, axis=1)
        counts = 1 + (ordered[:, 1:] > ordered[:, :-1]).sum(1)
        able = (counts >= LOOKUP_FROM_VALUES) & (counts <= self.block.shape[1] // 2)
        able &= (np.floor(ordered) == ordered).sum(1) == (ordered == ordered).sum(1)
        if self.related is not None:
            # A value that marks a subject would predict all that is constant within one.
            marks = np.unique(self.terms.feature[self._term_persistence > 0.5])
            able[marks] = False
        features = np.flatnonzero(able)
        features = features[np.argsort(-counts[features], kind="stable")[:MOST_LOOKUPS]]
        return {int(feature): Lookup.create(self.block[feature]) for feature in features}

    def _bins(self, feature: int) -> "Lookup":
        n_rows = self.block.shape[1]
        width = max(ROWS_PER_BIN, n_rows / MOST_BINS)
        return Lookup.create(mid_ranks(self.block[[feature]])[0] // width)


@dataclass(frozen=True, eq=False)
class Lookup:
    """Predicts each row by the mean of the other rows that share its value."""

    cells: np.ndarray
    order: np.ndarray
    sizes: np.ndarray

    @classmethod
    def create(cls, values: np.ndarray) -> "Lookup":
        _, cells, sizes = np.unique(values, return_inverse=True, return_counts=True)
        # Values that occur once form one cell.
        if (sizes == 1).sum() > 1:
            _, cells, sizes = np.unique(
                np.where(sizes[cells] > 1, cells, -1), return_inverse=True, return_counts=True
            )
        return cls(cells, np.argsort(cells, kind="stable"), sizes)

    @property
    def chance(self) -> float:
        """A share that an unrelated column seldom reaches."""
        return max(0.05, 20 / len(self.cells))

    def explained(self, vectors: np.ndarray) -> np.ndarray:
        """By how much each centred vector's sum of squares falls."""
        ordered, starts = vectors[:, self.order], np.cumsum(self.sizes) - self.sizes
        sums, squares = np.add.reduceat(ordered, starts, 1), np.add.reduceat(ordered**2, starts, 1)
        errors = (squares - sums**2 / self.sizes) * (self.sizes / (self.sizes - 1).clip(1)) ** 2
        return (squares - errors) @ (self.sizes > 1)
