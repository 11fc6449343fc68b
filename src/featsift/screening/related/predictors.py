"""Predict a column from a few of many others, without being fooled by chance."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from featsift.dataset.resampling import Rows
from featsift.dataset.values import SparseValues, Values
from featsift.dataset.vectors import mid_ranks
from featsift.models.linear.unpenalised import StepwiseFit, fit_stepwise
from featsift.screening.related.basis import Basis, TermKind
from featsift.screening.related.level_means import LevelMeans

# With more features than this, each is predicted only from those most associated with it.
MOST_PREDICTORS = 400
MOST_LEVELS = 24
# The chance that a column which the others say nothing about is given a predictor.
FALSE_STEP_CHANCE = 0.02


@dataclass(frozen=True, eq=False)
class Prediction:
    r2: float = 0.0  # leaving each row out in turn
    features: list[int] = field(default_factory=list)  # the most telling first
    gains: list[float] = field(default_factory=list)  # the R2 that each of `features` adds
    fit: StepwiseFit | None = None  # None where it is the mean for each value of one feature


@dataclass(frozen=True, eq=False)
class PredictorSample:
    """A bounded number of a table's rows, in random order."""

    values: Values
    feature_levels: np.ndarray
    groups: np.ndarray | None  # the group or period of each row, unless rows are independent

    @classmethod
    def draw(
        cls, values: Values, feature_levels: np.ndarray, rows: Rows, rng: np.random.Generator
    ) -> "PredictorSample":
        if values.shape[1] <= MOST_PREDICTORS:
            n_rows = 3_000
        elif isinstance(values, SparseValues):
            n_rows = 10_000
        else:
            n_rows = 1_000
        drawn = rows.draw(n_rows, rng)
        groups = rows.sets
        return cls(values.load(drawn), feature_levels, None if groups is None else groups[drawn])

    def predictors(self, features: np.ndarray) -> "Predictors":
        block = self.values.dense(features)
        # A category among many features gets no more terms than a quantity has, which is six.
        most_levels = min(MOST_LEVELS, 6 * MOST_PREDICTORS // len(features))
        basis = Basis.create(block, self.feature_levels[features], most_levels)
        # Bonferroni's correction also counts the features among which these were chosen.
        n_searched = max(len(basis.vectors), len(self.feature_levels))
        groups = None if self.groups is None else LevelMeans.create(self.groups)
        return Predictors(block, basis, FALSE_STEP_CHANCE / n_searched, groups, self._rows_per_group)

    @cached_property
    def _rows_per_group(self) -> float:
        """The size of the average row's group."""
        if self.groups is None:
            return 1.0
        sizes = np.bincount(self.groups)
        return float(sizes @ sizes / sizes.sum())


class Factors(NamedTuple):
    """The ranks, levels and gaps among whose products an interaction is sought. Each has a variance of 1."""

    feature: np.ndarray
    values: np.ndarray  # factors by rows
    squares: np.ndarray


@dataclass(frozen=True, eq=False)
class Predictors:
    """Some features of a sample. Its methods and predictions know a feature by its position in `block`."""

    block: np.ndarray  # features by rows
    basis: Basis
    p_to_enter: float
    groups: LevelMeans | None
    rows_per_group: float

    def may_predict(self, vectors: np.ndarray) -> np.ndarray:
        """False for each vector that is plainly unrelated to every feature: a quick look before `predict`."""
        best_r2 = np.square(vectors @ self.basis.vectors.T).max(axis=1, initial=0)
        is_related = best_r2 >= -np.expm1(-chdtri(1, self.p_to_enter) / self.block.shape[1])
        for means in self._level_means.values():
            is_related |= means.explained(vectors) > means.chance_r2
        return is_related

    def predict(self, basis: Basis, features: np.ndarray, without: np.ndarray) -> Prediction:
        """The best prediction of those `features` of another basis, from the predictors not in `without`."""
        predictions = [self.predict_outputs(outputs, without) for outputs in basis.as_outputs(features)]
        return max(predictions, key=lambda prediction: prediction.r2, default=Prediction())

    def predict_outputs(self, outputs: np.ndarray, without: np.ndarray) -> Prediction:
        best = self.stepwise(outputs, without)
        if best.r2 > 0.99:
            return best
        for feature, means in self._level_means.items():
            if feature not in without:
                r2 = float(means.explained(outputs).sum())
                if r2 > max(means.chance_r2, best.r2):
                    best = Prediction(r2, [feature], gains=[r2])
        if best.fit is not None and best.r2 > 0.3 and self.groups is None:
            # Sums of smooth terms understate a step, as when a category is a quantity cut into bands.
            return replace(best, r2=max(best.r2, self._binned_r2(best.features[0], outputs)))
        return best

    def stepwise(self, outputs: np.ndarray, without: np.ndarray) -> Prediction:
        if len(self.basis.vectors) == 0:
            return Prediction()
        fit = fit_stepwise(
            self.basis.vectors,
            self._gram,
            outputs,
            is_allowed=~np.isin(self.basis.feature, without),
            p_to_enter=self.p_to_enter,
            effective_rows=self._effective_rows(outputs),
        )
        if fit is None or fit.r2 <= 0:
            return Prediction()
        gains: dict[int, float] = {}
        for feature, gain in zip(self.basis.feature[fit.terms].tolist(), fit.gains, strict=True):
            gains[feature] = gains.get(feature, 0) + gain
        features = sorted(gains, key=lambda feature: -gains[feature])
        return Prediction(fit.r2, features, [gains[feature] for feature in features], fit)

    def _effective_rows(self, outputs: np.ndarray) -> np.ndarray | float:
        """For each term, by Moulton's design effect. Without it, traits of a few subjects all match."""
        n_rows = outputs.shape[1]
        if self.groups is None:
            return n_rows
        output_share = np.clip(self.groups.explained(outputs).sum(), 0, 1)
        return n_rows / (1 + (self.rows_per_group - 1) * output_share * self._shares_between_groups)

    def _binned_r2(self, feature: int, outputs: np.ndarray) -> float:
        rows_per_bin = max(8, self.block.shape[1] / 64)
        bins = mid_ranks(self.block[[feature]])[0] // rows_per_bin
        return float(LevelMeans.create(bins).explained(outputs).sum())

    @cached_property
    def factors(self) -> Factors:
        # A rank directly follows its value, and stands in for it.
        has_rank = np.roll(self.basis.kind == TermKind.RANK, -1)
        terms = np.flatnonzero(~has_rank & (self.basis.kind != TermKind.SPLINE))
        values = (self.basis.vectors[terms] * np.sqrt(self.block.shape[1])).astype(np.float32)
        return Factors(self.basis.feature[terms], values, np.square(values))

    @cached_property
    def _gram(self) -> np.ndarray:
        return self.basis.vectors @ self.basis.vectors.T

    @cached_property
    def _shares_between_groups(self) -> np.ndarray:
        """Of each term's variation: its intraclass correlation."""
        if self.groups is None:
            return np.zeros(len(self.basis.vectors))
        return self.groups.explained(self.basis.vectors).clip(0, 1)

    @cached_property
    def _level_means(self) -> dict[int, LevelMeans]:
        """For features whose whole values recur, and may be too many or too arbitrary for their terms."""
        ordered = np.sort(self.block, axis=1)
        n_distinct = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
        has_fractions = (np.floor(ordered) < ordered).any(axis=1)
        has_levels = ~has_fractions & (n_distinct >= 4) & (n_distinct <= self.block.shape[1] // 2)
        # A value that tells the subject would predict all that is constant within one.
        has_levels[self.basis.feature[self._shares_between_groups > 0.5]] = False
        features = np.flatnonzero(has_levels)
        most_varied = features[np.argsort(-n_distinct[features], kind="stable")[:32]]
        return {feature: LevelMeans.create(self.block[feature]) for feature in most_varied.tolist()}
