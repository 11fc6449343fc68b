"""A first model, for a kind of target whose values are residuals about one."""

from dataclasses import replace

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.resampling import Rows
from featsift.models.cross_fitting import Folds
from featsift.models.linear.design import Design
from featsift.models.linear.tuning import bounded_sample, quick_path
from featsift.models.trees.boosting import BoostingCodes, boost
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator

BOOSTED_ROWS = (200, 200_000)
MOST_NEWTON_STEPS = 3
# A model of pure noise would lend its columns a signal. Chance seldom gives as much as this.
LEAST_SKILL_TIMES_ROWS = 10


def with_pilot_fit(dataset: Dataset, seed: int, runner: Runner, columns: np.ndarray | None = None) -> Dataset:
    """By a Lasso and boosted trees on all columns, or on those that `columns` marks. Most kinds need none."""
    if not dataset.target.needs_pilot_fit:
        return dataset
    scores = np.zeros(dataset.n_rows)
    if columns is None or columns.any():
        dataset.binned(runner)
        part = dataset if columns is None else dataset.keep_columns(np.flatnonzero(columns))
        with single_threaded_blas():
            scores = _lasso_scores(part, seed, runner)
            if not part.is_streamed and BOOSTED_ROWS[0] <= part.n_rows <= BOOSTED_ROWS[1]:
                scores = _with_trees(part, scores, seed)
    return replace(dataset, target=dataset.target.given_pilot_fit(scores, dataset.row_weights))


def _lasso_scores(dataset: Dataset, seed: int, runner: Runner) -> np.ndarray:
    path = quick_path(bounded_sample(dataset, seed), seed, Runner(runner.n_threads), per_decade=5)
    if path.skill(path.best()) * path.design.n_rows < LEAST_SKILL_TIMES_ROWS:
        return np.zeros(dataset.n_rows)
    model = path.model(path.best())
    scores = model.scores(Design.of_terms(model.terms, dataset.values))[0]
    # One wild value in a column must not give its row a wild score.
    low, middle, high = np.quantile(scores, [0.01, 0.5, 0.99])
    return (scores - middle).clip(max(low - middle - 1, -15), min(high - middle + 1, 15))


def _with_trees(dataset: Dataset, scores: np.ndarray, seed: int) -> np.ndarray:
    """Add the curves and interactions that the Lasso missed, each row's from trees that did not see it.

    What a pilot misses shows more in rows that were followed for long, and so would seem to interact with
    any column that predicts censoring.
    """
    rows = dataset.rows
    sets = rows.sets if rows.sets is not None and rows.sets.max() >= 3 else None
    # The folds stay the same, so that no row's own outcome comes straight back in its next step.
    splits = Rows(rows.count, rows.strata, sets).folds(4, generator(seed, "pilot's folds"))
    codes = BoostingCodes.create(dataset.binned(), np.arange(len(dataset.feature_levels)))
    allowed = np.ones((len(splits), len(codes.features)), bool)
    for _ in range(MOST_NEWTON_STEPS):
        steps, weights = dataset.target.newton_steps(scores, dataset.row_weights)
        folds = Folds.create(splits, weights)
        outputs = steps[None].astype(np.float32)
        predicted = boost(codes, outputs, folds, allowed, 3, seed).held_out
        if folds.loss(outputs - predicted) > (1 - LEAST_SKILL_TIMES_ROWS / rows.count) * folds.loss(outputs):
            break
        scores = scores + predicted[0]
    return scores
