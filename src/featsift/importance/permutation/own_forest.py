"""Permutation importance of a forest that featsift has just grown on a Dataset. It needs no scikit-learn."""

from functools import partial

import numpy as np

from featsift.dataset import Dataset, FeatureGroups, Target
from featsift.dataset.metrics import METRICS, Scoring
from featsift.dataset.metrics.kinds import Needs
from featsift.importance.permutation.accumulators import (
    Accumulator,
    AllRowsAccumulator,
    Truth,
    make_accumulator,
)
from featsift.importance.permutation.engines.trees import TreeEngine
from featsift.importance.permutation.measuring import measure
from featsift.importance.permutation.predictions import Request
from featsift.importance.permutation.shuffles import conditional_shuffles, related_shuffles
from featsift.importance.permutation.subsamples import (
    N_SUBSAMPLES,
    Subsamples,
    measure_predictions,
    with_half_widths_over_rows,
)
from featsift.importance.permutation.summary import Fold
from featsift.models.imported.bags import forest_bags, rows_out_of_bag
from featsift.models.imported.own_forest import forest_model
from featsift.models.trees.forest import Forest
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import as_seed


def score_forest_shuffles(
    forest: Forest,
    train: Dataset,
    test: Dataset | None,
    *,
    scoring: Scoring,
    feature_groups: FeatureGroups,
    n_repeats: int,
    conditional: bool,
    is_only_fold: bool,
    rng: np.random.Generator,
    runner: Runner,
) -> Fold | None:
    """The forest's score on `test` before and after each shuffle, or None if it is not defined there.

    With no `test`, each row of `train` is predicted by the trees that did not see it.
    """
    bags = None
    if test is None:
        rows, bags = rows_out_of_bag(forest_bags(forest, train.n_rows), train.n_rows)
        test = train if len(rows) == train.n_rows else train.take(rows)

    n_feature_groups = len(feature_groups.names)
    if conditional:
        shuffles = conditional_shuffles(
            test.columns,
            test.values,
            test.rows,
            feature_group_of_column=feature_groups.of_column,
            wanted=np.arange(n_feature_groups),
            n_repeats=n_repeats,
            seed=as_seed(rng),
            runner=runner,
        )
    else:
        shuffles = related_shuffles(test.rows, n_repeats, rng)

    engine = TreeEngine(
        forest_model(forest, train.columns),
        test.binned().codes,
        n_rows=test.n_rows,
        feature_group_of_column=feature_groups.of_column,
        n_feature_groups=n_feature_groups,
        n_bytes=8 * round(test.n_rows * test.values.stored_per_row),
        runner=runner,
        in_bag=bags,
    )
    accumulators = {"": _accumulator(scoring, test, engine)}
    scores = measure(engine, accumulators, shuffles, runner)
    if not np.isfinite(scores[""].after).all():
        return None
    if is_only_fold:
        scores = with_half_widths_over_rows(
            scores,
            test.rows,
            partial(Subsamples.draw, test.rows, test.rows.strata, N_SUBSAMPLES, rng),
            partial(measure_predictions, engine, accumulators, shuffles, runner),
        )
    return Fold(scores[""], test.rows, train.n_rows)


def _accumulator(scoring: Scoring, test: Dataset, engine: TreeEngine) -> Accumulator:
    if not (isinstance(scoring, str) and scoring in METRICS):
        request = _request("probabilities" if test.target.n_classes else "values")
        return AllRowsAccumulator(
            request, partial(_score_sets, scoring, test.target, test.weights), tolerates_rounding=False
        )
    metric = METRICS[scoring]
    request = _request(metric.needs)
    truth = Truth(test.target.values, test.weights, test.target.n_classes)
    return make_accumulator(scoring, metric, request, truth, engine.baseline([request])[request])


def _request(needs: Needs) -> Request:
    return Request("predict" if needs in ("values", "labels") else "predict_proba", needs)


def _score_sets(
    scoring: Scoring,
    target: Target,
    weights: np.ndarray | None,
    predicted: np.ndarray,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    if rows is not None:
        target = target.take(rows)
        weights = None if weights is None else weights[rows]
    if target.n_classes == 2 and predicted.shape[-1] == 1:
        predicted = np.concatenate([1 - predicted, predicted], axis=-1)
    return np.array([target.score(scoring, predictions, weights) for predictions in predicted])
