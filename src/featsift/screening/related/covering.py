"""Which of some columns predict another: the evidence that it is redundant."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.values import TILE_CELLS, as_values
from featsift.dataset.vectors import Vectors, normalised_rows
from featsift.runtime.parallel import single_threaded_blas, spans
from featsift.runtime.randomness import generator
from featsift.screening.related.basis import Basis
from featsift.screening.related.conditional import (
    MOST_LEVELS,
    NARROW,
    best_prediction,
    sample_rows,
    sampled_predictors,
)
from featsift.screening.related.predictors import Prediction

MOST_NAMED = 3
# Among very many candidates, a column is predicted from those that correlate with it most.
MOST_PARTNERS = 4
# A candidate is named if it adds this share of what is explained.
LEAST_PART = 0.05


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
    sample, related = sample_rows(dataset.values, dataset.rows, generator(seed, "covering"))
    levels, owners = dataset.feature_levels, dataset.column_of_feature
    starts = np.append(dataset.first_feature, len(owners))
    many = len(offered) > NARROW
    with single_threaded_blas():
        if many:
            vectors = Vectors.create(sample[:, offered])
        else:
            partners, predictors = offered, sampled_predictors(sample, levels, offered, related)
        for part in spans(len(columns), 16 if many else TILE_CELLS // 4 // sample.shape[0]):
            members = [np.arange(starts[column], starts[column + 1]) for column in columns[part]]
            features = np.concatenate(members)
            block = as_values(sample).dense(features)
            if many:
                closeness = np.abs(vectors.times(normalised_rows(block).T))
                partners = offered[np.unique(np.argpartition(closeness, -MOST_PARTNERS, 0)[-MOST_PARTNERS:])]
                predictors = sampled_predictors(sample, levels, partners, related)
            terms = Basis.create(block, levels[features], MOST_LEVELS, bends=False)
            place = np.repeat(np.arange(len(members)), [len(own) for own in members])
            for at in np.unique(place[terms.feature[predictors.may_predict(terms.vectors)]]):
                without = np.flatnonzero(owners[partners] == columns[part][at])
                prediction = best_prediction(predictors, terms, np.flatnonzero(place == at), without)
                covers[part.start + at] = _cover(prediction, owners[partners])
    return covers


def _cover(prediction: Prediction, owners: np.ndarray) -> Cover:
    telling = [
        int(owners[feature])
        for feature, gain in zip(prediction.features, prediction.gains, strict=True)
        if gain >= LEAST_PART * sum(prediction.gains) or feature == prediction.features[0]
    ]
    return Cover(prediction.r2, list(dict.fromkeys(telling))[:MOST_NAMED])
