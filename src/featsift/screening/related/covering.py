"""Which of some columns predict another: the evidence that it is redundant."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.values import TILE_CELLS
from featsift.dataset.vectors import Vectors, normalised_rows
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.parallel import spans
from featsift.runtime.randomness import generator
from featsift.screening.related.basis import Basis
from featsift.screening.related.predictors import MOST_LEVELS, MOST_PREDICTORS, Prediction, PredictorSample


class Cover(NamedTuple):
    r2: float  # on left-out rows; 0 where the candidates say nothing
    columns: list[int]  # the few candidates that do most of the predicting, the best first


def cover_columns(
    dataset: Dataset,
    columns: Sequence[int] | np.ndarray,
    candidates: Sequence[int] | np.ndarray,
    seed: int = 0,
) -> list[Cover]:
    """For each of `columns`. Columns are positions in the dataset, and none covers itself."""
    covers = [Cover(0.0, []) for _ in columns]
    offered = np.flatnonzero(np.isin(dataset.column_of_feature, candidates))
    if len(offered) == 0 or len(columns) == 0:
        return covers
    sample = PredictorSample.draw(
        dataset.values, dataset.feature_levels, dataset.rows, generator(seed, "covering")
    )
    has_too_many = len(offered) > MOST_PREDICTORS
    with single_threaded_blas():
        if has_too_many:
            # Each small batch of columns is predicted from the candidates that correlate with it most.
            batch_size = 16
            offered_vectors = Vectors.create(sample.values.keep_features(offered))
        else:
            batch_size = TILE_CELLS // 4 // sample.values.shape[0]
            partners = offered
            predictors = sample.predictors(partners)
        for batch in spans(len(columns), batch_size):
            features, position_in_batch = _features_of(dataset, columns[batch])
            block = sample.values.dense(features)
            if has_too_many:
                partners = offered[_most_correlated(offered_vectors, block)]
                predictors = sample.predictors(partners)
            partner_columns = dataset.column_of_feature[partners]
            basis = Basis.create(block, dataset.feature_levels[features], MOST_LEVELS, splines=False)
            predictable = basis.feature[predictors.may_predict(basis.vectors)]
            for position in np.unique(position_in_batch[predictable]):
                itself = np.flatnonzero(partner_columns == columns[batch.start + position])
                prediction = predictors.predict(basis, np.flatnonzero(position_in_batch == position), itself)
                covers[batch.start + position] = _cover(prediction, partner_columns)
    return covers


def _features_of(dataset: Dataset, columns: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their features, and for each feature the position of its column in `columns`."""
    widths = [dataset.columns[column].n_features for column in columns]
    starts = dataset.first_feature[np.asarray(columns)]
    features = [start + np.arange(width) for start, width in zip(starts, widths, strict=True)]
    return np.concatenate(features), np.repeat(np.arange(len(columns)), widths)


def _most_correlated(vectors: Vectors, block: np.ndarray, n_each: int = 4) -> np.ndarray:
    """The positions of the vectors that are among the closest to some feature of `block`."""
    correlations = np.abs(vectors.times(normalised_rows(block).T))
    return np.unique(np.argpartition(correlations, -n_each, axis=0)[-n_each:])


def _cover(prediction: Prediction, column_of_predictor: np.ndarray) -> Cover:
    """Names the best column, and up to two more that each add a twentieth of what is explained."""
    named: list[int] = []
    for feature, gain in zip(prediction.features, prediction.gains, strict=True):
        column = int(column_of_predictor[feature])
        if not named or (column not in named and gain >= 0.05 * sum(prediction.gains)):
            named.append(column)
    # Rounding can lift a perfect fit above 1.
    return Cover(min(prediction.r2, 1.0), named[:3])
