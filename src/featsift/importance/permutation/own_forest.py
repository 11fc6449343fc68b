"""Permutation importance of a forest that featsift has just grown on a Dataset. It needs no scikit-learn."""

from functools import partial

import numpy as np

from featsift.dataset import Dataset, FeatureGroups, Target
from featsift.dataset.metrics import METRICS, Scoring
from featsift.dataset.metrics.kinds import Metric, OfAllRows
from featsift.importance.permutation.measuring import measure
from featsift.importance.permutation.shuffles import conditional_shuffles, related_shuffles
from featsift.importance.permutation.summary import Fold
from featsift.importance.permutation.tallies import Request, Truth, make_tally
from featsift.importance.permutation.tree_engine import TreeEngine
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
        wanted = np.arange(n_feature_groups)
        shuffles = conditional_shuffles(test, feature_groups, wanted, n_repeats, as_seed(rng), runner)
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
    metric = _metric(scoring, test.target)
    method = "predict" if metric.needs in ("values", "labels") else "predict_proba"
    request = Request(method, metric.needs)
    truth = Truth(test.target.values, test.weights, test.target.n_classes)
    tally = make_tally(str(scoring), metric, request, truth, engine.baseline([request])[request])
    scores = measure(engine, {"": tally}, shuffles, runner)[""]
    if not np.isfinite(scores.after).all():
        return None
    return Fold(scores, test.rows, train.n_rows)


def _metric(scoring: Scoring, target: Target) -> Metric:
    if isinstance(scoring, str) and scoring in METRICS:
        return METRICS[scoring]
    return OfAllRows("probabilities" if target.n_classes else "values", partial(_score_each, scoring, target))


def _score_each(
    scoring: Scoring, target: Target, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """The score of each set of predictions. `y` is the target's own values."""
    if target.n_classes == 2 and predicted.shape[-1] == 1:
        predicted = np.concatenate([1 - predicted, predicted], axis=-1)
    return np.array([target.score(scoring, predictions, weights) for predictions in predicted])
