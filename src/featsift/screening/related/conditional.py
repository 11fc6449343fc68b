"""Shuffle a column only among rows that agree on what the other columns say about it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.resampling import Rows
from featsift.dataset.values import SparseValues, Values, as_values
from featsift.runtime.parallel import Runner, single_threaded_blas
from featsift.runtime.randomness import generator
from featsift.screening.related.association import Associations
from featsift.screening.related.basis import Basis
from featsift.screening.related.predictors import Lookup, Prediction, Predictors
from featsift.screening.related.similar_pairs import BUCKETS_FROM, closest_pairs

SAMPLE_ROWS = 3_000
WIDE_SAMPLE_ROWS = 1_000
SPARSE_SAMPLE_ROWS = 10_000
# With more features than this, each is predicted only from those most associated with it.
NARROW = 400
MOST_PARTNERS = 12
LEAST_WIDE_ASSOCIATION = 0.7
TERMS_PER_FEATURE = 6
MOST_LEVELS = 24
# Rows agree once their predictions vary by this share of what the prediction leaves unexplained.
AGREEMENT = 0.03
SMALLEST_SPLIT = 6
MOST_CELLS = 1_000
MOST_DIMENSIONS = 6
CACHED_ROWS = 1 << 24


@dataclass(eq=False)
class Conditioning:
    """Each unit is fitted when it is first asked for, so asking for a few of very many is cheap."""

    values: Values
    sample: Any
    feature_levels: np.ndarray
    features_of_unit: list[np.ndarray]
    rows: Rows
    related: np.ndarray | None  # the group or period of each sampled row
    partners: Any  # None if every feature is a partner; otherwise a CSR matrix of associations
    seed: int
    _r2: dict[int, float] = field(default_factory=dict)
    _cells: dict[int, np.ndarray | None] = field(default_factory=dict)

    def predictability_of(self, unit: int) -> float:
        """The share of the unit's variation that the others predict on left-out rows."""
        if unit not in self._r2:
            self._fit(unit)
        return self._r2[unit]

    def cells(self, unit: int) -> np.ndarray | None:
        """A number for each row, shared by rows that may trade values. None if all rows may."""
        if unit in self._cells:
            return self._cells[unit]
        fit = self._fit(unit) if self._r2.get(unit, 1) else None
        cells = None if fit is None else self._find_cells(unit, *fit)
        if len(self._cells) * self.rows.count < CACHED_ROWS:
            self._cells[unit] = cells
        return cells

    @cached_property
    def _everything(self) -> Predictors:
        return sampled_predictors(
            self.sample, self.feature_levels, np.arange(len(self.feature_levels)), self.related
        )

    def _fit(self, unit: int) -> tuple[Prediction, Predictors, np.ndarray] | None:
        own = self.features_of_unit[unit]
        self._r2.setdefault(unit, 0.0)
        partners = None if self.partners is None else _strongest(self.partners, own)
        if partners is not None and len(partners) == 0:
            return None
        with single_threaded_blas():
            if partners is None:
                features, predictors = np.arange(len(self.feature_levels)), self._everything
            else:
                features, own = np.concatenate([own, partners]), np.arange(len(own))
                predictors = sampled_predictors(self.sample, self.feature_levels, features, self.related)
            prediction = best_prediction(predictors, predictors.terms, own, own)
        self._r2[unit] = prediction.r2
        return (prediction, predictors, features) if prediction.r2 else None

    def _find_cells(
        self, unit: int, prediction: Prediction, predictors: Predictors, features: np.ndarray
    ) -> np.ndarray:
        if prediction.terms is None or prediction.coefficients is None:
            return Lookup.create(self.values.dense(features[prediction.features])[0]).cells
        coefficients = prediction.coefficients * np.sqrt(self.sample.shape[0])
        if coefficients.shape[1] > MOST_DIMENSIONS:
            shape = (coefficients.shape[1], MOST_DIMENSIONS)
            turn = generator(self.seed, "conditioning", unit).standard_normal(shape)
            coefficients = coefficients @ turn / np.sqrt(MOST_DIMENSIONS)
        predicted = np.zeros((coefficients.shape[1], self.rows.count))
        for feature in prediction.features:
            own = predictors.terms.feature[prediction.terms] == feature
            effect = np.einsum(
                "to,tr->or", coefficients[own], predictors.terms.vectors[prediction.terms[own]]
            )
            seen, first = np.unique(predictors.block[feature], return_index=True)
            # Every row takes the effect of the next sampled value; gaps sort last in both.
            column = self.values.dense(features[[feature]])[0]
            last = np.where(np.isnan(column), len(seen), max(1, int((~np.isnan(seen)).sum()))) - 1
            predicted += effect[:, first[np.minimum(np.searchsorted(seen, column), last)]]
        return _agreeing_rows(predicted, AGREEMENT * max(1 - prediction.r2, 1e-6))


def fit_conditioning(
    dataset: Dataset, units: FeatureGroups | None, runner: Runner, seed: int
) -> Conditioning:
    """With no `units`, each column is one."""
    feature_group_of_feature = (
        dataset.column_of_feature if units is None else units.of_column[dataset.column_of_feature]
    )
    return condition_values(
        dataset.values, dataset.feature_levels, feature_group_of_feature, runner, seed, dataset.rows
    )


def condition_values(
    values: Values,
    feature_levels: np.ndarray,
    feature_group_of_feature: np.ndarray,
    runner: Runner,
    seed: int,
    rows: Rows | None = None,
) -> Conditioning:
    """The same without a target, from rows by features as in `Dataset.values`."""
    rng, rows = generator(seed, "conditioning"), rows or Rows(values.shape[0])
    sample, related = sample_rows(values, rows, rng)
    partners = _associations(sample, feature_levels, runner, rng) if len(feature_levels) > NARROW else None
    ends = np.cumsum(np.bincount(feature_group_of_feature))
    features_of_unit = np.split(np.argsort(feature_group_of_feature, kind="stable"), ends[:-1])
    return Conditioning(values, sample, feature_levels, features_of_unit, rows, related, partners, seed)


def conditional_donors(conditioning: Conditioning, unit: int, rng: np.random.Generator) -> np.ndarray:
    """For each row, the row whose values of the unit it takes."""
    cells = conditioning.cells(unit)
    if cells is None:
        return conditioning.rows.shuffle(rng)
    order = rng.permutation(len(cells))
    order = order[np.argsort(cells[order], kind="stable")]
    # Each row gives to the next in its cell, so none keeps its own value unless it is alone.
    sizes = np.bincount(cells)
    ends = np.cumsum(sizes)[sizes > 0]
    following = np.arange(1, len(cells) + 1)
    following[ends - 1] = ends - sizes[sizes > 0]
    donors = np.empty(len(cells), np.int64)
    donors[order] = order[following]
    return donors


def sample_rows(values: Values, rows: Rows, rng: np.random.Generator) -> tuple[Any, np.ndarray | None]:
    """A bounded sample in random order, and the group or period of each of its rows."""
    wide = SPARSE_SAMPLE_ROWS if isinstance(values, SparseValues) else WIDE_SAMPLE_ROWS
    most = SAMPLE_ROWS if values.shape[1] <= NARROW else wide
    taken = rows.draw(most, rng)
    related = rows.sets
    return values.load(taken).matrix, None if related is None else related[taken]


def sampled_predictors(
    sample: Any, feature_levels: np.ndarray, features: np.ndarray, related: np.ndarray | None
) -> Predictors:
    block = as_values(sample).dense(features)
    most_levels = min(MOST_LEVELS, NARROW * TERMS_PER_FEATURE // len(features))
    terms = Basis.create(block, feature_levels[features], most_levels)
    return Predictors(block, terms, max(1, len(terms.kind), len(feature_levels)), related)


def best_prediction(
    predictors: Predictors, terms: Basis, features: np.ndarray, without: Any = ()
) -> Prediction:
    """Of those features of `terms`, by value or by rank."""
    found = [
        predictors.predict(terms.vectors[own] * scales[:, None], without)
        for own, scales in terms.descriptions(features)
    ]
    return max(found, key=lambda prediction: prediction.r2, default=Prediction())


def _associations(sample: Any, feature_levels: np.ndarray, runner: Runner, rng: np.random.Generator) -> Any:
    from scipy.sparse import csr_array

    count = len(feature_levels)
    with single_threaded_blas():
        associations = Associations.create(sample, feature_levels, runner)
        pairs, strengths = associations.links(np.arange(count), LEAST_WIDE_ASSOCIATION, runner, rng)
        found = csr_array((strengths, tuple(pairs)), (count, count))
        ranks = associations.views[1]
        if count <= BUCKETS_FROM and isinstance(ranks.matrix, np.ndarray):
            beyond_chance = np.sqrt(-np.expm1(-2 * np.log(count) / ranks.n_rows))
            pairs = closest_pairs(ranks.matrix, beyond_chance)
            found = found.maximum(csr_array((np.abs(ranks.correlations(*pairs)), tuple(pairs)), found.shape))
    return found.maximum(found.T).tocsr()


def _strongest(associations: Any, own: np.ndarray) -> np.ndarray:
    starts = associations.indptr
    listed = np.concatenate([np.arange(starts[feature], starts[feature + 1]) for feature in own])
    partners = associations.indices[listed[np.argsort(-associations.data[listed], kind="stable")]]
    others = [partner for partner in dict.fromkeys(partners.tolist()) if partner not in own]
    return np.array(others[: min(MOST_PARTNERS * len(own), NARROW)], np.int64)


def _agreeing_rows(predicted: np.ndarray, tolerance: float) -> np.ndarray:
    """Halve cells at the mean of their most varied prediction until each is tight or small."""
    n_rows = predicted.shape[1]
    cells, rows = np.zeros(n_rows, np.int64), np.arange(n_rows)
    while True:
        sizes = np.bincount(cells)
        deviations = np.array([row - (np.bincount(cells, row) / sizes)[cells] for row in predicted])
        variances = np.array([np.bincount(cells, row * row) / sizes for row in deviations])
        loose = (variances.sum(0) > tolerance) & (sizes >= max(SMALLEST_SPLIT, n_rows / MOST_CELLS))
        halves = 2 * cells + (loose[cells] & (deviations[variances.argmax(0)[cells], rows] > 0))
        numbers = np.cumsum(np.bincount(halves) > 0) - 1
        if numbers[-1] < len(sizes):
            return cells.astype(np.min_scalar_type(len(sizes)))
        cells = numbers[halves]
