"""Mean absolute SHAP as a method of `rank`."""

import numpy as np

from featsift.dataset import Dataset
from featsift.importance.estimate import Estimate
from featsift.importance.forest.settings import default_forest_settings
from featsift.importance.method_scores import MethodScores
from featsift.models.imported.own_forest import forest_model
from featsift.models.trees.forest import Forest, fit_forest
from featsift.models.trees.shap.explainer import TreeShap
from featsift.runtime.parallel import Runner, spans
from featsift.runtime.randomness import generator
from featsift.study import Study


def mean_absolute_shap(study: Study) -> MethodScores:
    """It favours columns with many values, so it has no say in the order.

    The interval is over the rows that were explained, for the one forest that was grown.
    """
    rng = generator(study.seed, "shap")
    # The time is the product of the two samples' sizes.
    training = study.prewhitened.sample(20_000, rng, "The forest for SHAP")
    explained = training.sample(1_000, rng)
    settings = default_forest_settings(training, n_estimators=128)
    forest = fit_forest(training, settings, study.seed, study.runner)
    model = forest_model(forest, training.columns)
    shap = TreeShap(model.trees, model.node_weights, model.first_output, model.column_of_feature)

    weights = explained.row_weights
    shares = weights / weights.sum()
    buckets = explained.rows.buckets(most=64)
    sums = np.zeros((buckets.count, len(training.columns)))
    batches = spans(explained.n_rows, shap.rows_per_batch(explained.n_rows, study.runner.n_threads))
    results = study.runner.local.map(_sizes, batches, shap, forest, explained, stage="SHAP values")
    for rows, sizes in zip(batches, results, strict=True):
        np.add.at(
            sums, np.ix_(buckets.of_row[rows], shap.columns), sizes * shares[rows, None] / model.divisor
        )

    estimate = Estimate.around(sums.sum(axis=0), buckets.half_width(sums, explained.weights))
    return MethodScores(by_column=estimate._replace(low=estimate.low.clip(0)), notices=training.notices)


def _sizes(rows: slice, shap: TreeShap, forest: Forest, explained: Dataset) -> np.ndarray:
    """The absolute values of those rows, averaged over the outputs."""
    codes = forest.encode(explained.values.load(np.arange(rows.start, rows.stop)).matrix, Runner())
    return np.abs(shap.values(codes, rows.stop - rows.start)).mean(axis=2)
