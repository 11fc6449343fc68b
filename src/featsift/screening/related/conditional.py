"""Shuffle a feature group only among rows that agree on what the other columns say about it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.resampling import Rows
from featsift.dataset.values import Values
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.screening.related.association import Associations
from featsift.screening.related.level_means import LevelMeans
from featsift.screening.related.predictors import MOST_PREDICTORS, Prediction, Predictors, PredictorSample
from featsift.screening.related.products import ProductFit, fit_products
from featsift.screening.related.similar_pairs import BUCKETS_FROM, closest_pairs


@dataclass(eq=False)
class Conditioning:
    """Each feature group is fitted when it is first asked for, so asking for a few of very many is cheap."""

    values: Values
    rows: Rows
    sample: PredictorSample
    features_of_feature_group: list[np.ndarray]  # for each feature group
    associations: Any  # of a wide table's features, as a CSR matrix; otherwise None
    seed: int
    _strata: dict[int, np.ndarray | None] = field(default_factory=dict)

    def strata(self, feature_group: int) -> np.ndarray | None:
        """A number for each row, shared by rows that may trade values. None if all rows may."""
        if feature_group in self._strata:
            return self._strata[feature_group]
        strata = self._find_strata(feature_group)
        has_room = len(self._strata) * self.rows.count < 2**24
        if has_room or strata is None:
            self._strata[feature_group] = strata
        return strata

    @cached_property
    def _all_predictors(self) -> Predictors:
        return self.sample.predictors(np.arange(self.values.shape[1]))

    def _find_strata(self, feature_group: int) -> np.ndarray | None:
        own = self.features_of_feature_group[feature_group]
        with single_threaded_blas():
            if self.associations is None:
                features = np.arange(self.values.shape[1])
                predictors = self._all_predictors
            else:
                partners = _strongest_partners(self.associations, own)
                if len(partners) == 0:
                    return None
                features = np.concatenate([own, partners])
                predictors = self.sample.predictors(features)
            positions = np.flatnonzero(np.isin(features, own))
            prediction = _best_prediction(predictors, positions)
        if not prediction.features:
            return None
        if isinstance(prediction, Prediction) and prediction.fit is None:
            return LevelMeans.create(self.values.dense(features[prediction.features])[0]).levels
        predicted = self._predict_all_rows(feature_group, prediction, predictors, features)
        # Rows agree once their predictions vary by little, next to what the prediction leaves unexplained.
        return _agreeing_rows(predicted, tolerance=0.03 * max(1 - prediction.r2, 1e-6))

    def _predict_all_rows(
        self,
        feature_group: int,
        prediction: Prediction | ProductFit,
        predictors: Predictors,
        features: np.ndarray,
    ) -> np.ndarray:
        """Outputs by rows, scaled so that a perfect prediction has a total variance of one."""

        def sampled_rows(position: int) -> np.ndarray:
            return _nearest_sampled_rows(
                predictors.block[position], self.values.dense([features[position]])[0]
            )

        if isinstance(prediction, ProductFit):
            coefs = self._scaled(prediction.coefs, feature_group)
            return prediction.predict(
                coefs, {position: sampled_rows(position) for position in prediction.features}
            )
        assert prediction.fit is not None
        terms, coefs = prediction.fit.terms, self._scaled(prediction.fit.coefs, feature_group)
        predicted = np.zeros((coefs.shape[1], self.rows.count))
        for position in prediction.features:
            is_own = predictors.basis.feature[terms] == position
            effects = np.einsum("to,tr->or", coefs[is_own], predictors.basis.vectors[terms[is_own]])
            predicted += effects[:, sampled_rows(position)]
        return predicted

    def _scaled(self, coefs: np.ndarray, feature_group: int, most_outputs: int = 6) -> np.ndarray:
        coefs = coefs * np.sqrt(self.sample.values.shape[0])
        if coefs.shape[1] <= most_outputs:
            return coefs
        # A random projection keeps the distances between rows, in less time and memory.
        rng = generator(self.seed, "conditioning", feature_group)
        return coefs @ rng.standard_normal((coefs.shape[1], most_outputs)) / np.sqrt(most_outputs)


def _best_prediction(predictors: Predictors, own: np.ndarray) -> Prediction | ProductFit:
    """Of the features at `own` from the others: by a sum, or with products where those do better."""
    predictions: list[Prediction | ProductFit] = []
    for outputs in predictors.basis.as_outputs(own):
        additive = predictors.predict_outputs(outputs, without=own)
        predictions.append(fit_products(predictors, outputs, additive, without=own) or additive)
    return max(predictions, key=lambda prediction: prediction.r2, default=Prediction())


def fit_conditioning(
    dataset: Dataset, feature_groups: FeatureGroups | None, runner: Runner, seed: int
) -> Conditioning:
    """With no `feature_groups`, each column is one."""
    feature_group_of_feature = dataset.column_of_feature
    if feature_groups is not None:
        feature_group_of_feature = feature_groups.of_column[dataset.column_of_feature]
    return condition_values(
        dataset.values, dataset.feature_levels, feature_group_of_feature, runner, seed, dataset.rows
    )


def condition_values(
    values: Values,
    feature_levels: np.ndarray,
    feature_group_of_feature: np.ndarray,
    runner: Runner,
    seed: int,
    rows: Rows,
) -> Conditioning:
    """The same for a table that has no `Dataset`. The target plays no part."""
    rng = generator(seed, "conditioning")
    sample = PredictorSample.draw(values, feature_levels, rows, rng)
    associations = None
    if values.shape[1] > MOST_PREDICTORS:
        with single_threaded_blas():
            associations = _association_matrix(sample, runner, rng)
    ends = np.cumsum(np.bincount(feature_group_of_feature))
    members = np.split(np.argsort(feature_group_of_feature, kind="stable"), ends[:-1])
    return Conditioning(values, rows, sample, members, associations, seed)


def conditional_donors(
    conditioning: Conditioning, feature_group: int, rng: np.random.Generator
) -> np.ndarray:
    """For each row, the row whose values of the feature group it takes."""
    strata = conditioning.strata(feature_group)
    if strata is None:
        return conditioning.rows.shuffle(rng)
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    # Each row takes from the next in its stratum, so none keeps its own value unless it is alone.
    sizes = np.bincount(strata)
    sizes = sizes[sizes > 0]
    ends = np.cumsum(sizes)
    following = np.arange(1, len(strata) + 1)
    following[ends - 1] = ends - sizes
    donors = np.empty(len(strata), np.int64)
    donors[order] = order[following]
    return donors


def _association_matrix(sample: PredictorSample, runner: Runner, rng: np.random.Generator) -> Any:
    """Strong links of any kind; and where all pairs can be compared, rank correlations that beat chance."""
    from scipy.sparse import csr_array

    n_rows, n_features = sample.values.shape
    associations = Associations.create(sample.values, sample.feature_levels, runner)
    links = associations.links(np.arange(n_features), least=0.7, runner=runner, rng=rng)
    matrix = csr_array((links.strengths, tuple(links.pairs)), (n_features, n_features))
    ranks = associations.ranks
    if n_features <= BUCKETS_FROM and ranks.is_dense:
        # About the largest correlation that a column has with that many unrelated ones.
        by_chance = np.sqrt(-np.expm1(-2 * np.log(n_features) / n_rows))
        pairs = closest_pairs(ranks.matrix, by_chance)
        matrix = matrix.maximum(csr_array((np.abs(ranks.correlations(*pairs)), tuple(pairs)), matrix.shape))
    return matrix.maximum(matrix.T).tocsr()


def _strongest_partners(associations: Any, own: np.ndarray, n_each: int = 12) -> np.ndarray:
    """The other features that are most associated with any of `own`, the strongest first."""
    starts = associations.indptr
    entries = np.concatenate([np.arange(starts[feature], starts[feature + 1]) for feature in own])
    partners = associations.indices[entries[np.argsort(-associations.data[entries], kind="stable")]]
    others = [partner for partner in dict.fromkeys(partners.tolist()) if partner not in own]
    return np.array(others[: min(n_each * len(own), MOST_PREDICTORS)], np.int64)


def _nearest_sampled_rows(sampled: np.ndarray, column: np.ndarray) -> np.ndarray:
    """For each value of `column`, a row of `sampled` that has the next value up, or the largest."""
    distinct, first_rows = np.unique(sampled, return_index=True)
    # Gaps sort last, and only a gap may take one.
    last_known = max(0, int(np.count_nonzero(~np.isnan(distinct))) - 1)
    last_allowed = np.where(np.isnan(column), len(distinct) - 1, last_known)
    return first_rows[np.minimum(np.searchsorted(distinct, column), last_allowed)]


def _agreeing_rows(predicted: np.ndarray, tolerance: float) -> np.ndarray:
    """Halve strata at the mean of their most varied output, until each is tight or small."""
    n_rows = predicted.shape[1]
    smallest_to_split = max(6, n_rows / 1_000)
    strata = np.zeros(n_rows, np.int64)
    while True:
        sizes = np.bincount(strata)
        deviations = np.array(
            [output - (np.bincount(strata, output) / sizes)[strata] for output in predicted]
        )
        variances = np.array([np.bincount(strata, output**2) / sizes for output in deviations])
        is_split = (variances.sum(axis=0) > tolerance) & (sizes >= smallest_to_split)
        is_above_mean = deviations[variances.argmax(axis=0)[strata], np.arange(n_rows)] > 0
        halves = 2 * strata + np.where(is_split[strata] & is_above_mean, 1, 0)
        is_used = np.bincount(halves) > 0
        if np.count_nonzero(is_used) == len(sizes):
            return strata.astype(np.min_scalar_type(len(sizes)))
        strata = (np.cumsum(is_used) - 1)[halves]
