"""The default judge: a forest and a linear model, blended as far as each helps on unseen rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from scipy import sparse

from featsift.dataset import Dataset
from featsift.dataset.resampling import Split
from featsift.dataset.resampling.bags import BagPlan
from featsift.dataset.targets import Numbers
from featsift.errors import InputError
from featsift.importance.forest.scores import default_forest_settings
from featsift.models.linear.ridge import as_probabilities, fit_ridge
from featsift.models.linear.term_matrix import TermMatrix, indicators
from featsift.models.linear.tuning import quick_path
from featsift.models.trees.forest import fit_forest
from featsift.models.trees.grower.workspace import Limits, Pools, Training
from featsift.models.trees.out_of_bag import TreeScores, score_trees
from featsift.models.trees.settings import ForestSettings, make_pools, make_training
from featsift.runtime.parallel import Runner, spans
from featsift.runtime.randomness import generator, kernel_states

TREES = (64, 160)
ROW_TREES = 200_000
TASK_TREES = 16
CANDIDATE_SHARE = {"classification": 0.42, "regression": 0.6}
LEAF_ROWS = {"classification": 2, "regression": 3}
MOST_LINEAR_CLASSES = 30
# With fewer rows than this for each term, ridge regression may be far behind the Lasso.
ROWS_PER_TERM = 10


class _Predictions(NamedTuple):
    held_out: np.ndarray  # for the training rows
    unseen: np.ndarray  # for the test rows


def working_copy(dataset: Dataset) -> tuple[Dataset, float, float]:
    """With a numeric target brought near 1 in size; then the centre and the scale that undo it."""
    target, (centre, scale) = dataset.target.standardised()
    return replace(dataset, target=target), centre, scale


def _settings(dataset: Dataset) -> ForestSettings:
    settings = default_forest_settings(dataset, int(np.clip(ROW_TREES // dataset.n_rows, *TREES)))
    # With few candidates a copy of a strong column would help, only by being drawn more often.
    n_columns, task = len(dataset.columns), dataset.target.task
    n_candidates = min(ceil(CANDIDATE_SHARE[task] * n_columns), max(12, round(2 * sqrt(n_columns))))
    return replace(
        settings, max_features=n_candidates, min_samples_leaf=min(settings.min_samples_leaf, LEAF_ROWS[task])
    )


def forest_trial(dataset: Dataset, weigh: bool, seed: int, runner: Runner) -> tuple[np.ndarray, np.ndarray]:
    """Out-of-bag predictions, and if `weigh`, the squared error that each column accounts for."""
    settings, n_classes, columns = _settings(dataset), len(dataset.target.classes), dataset.column_of_feature
    training = make_training(dataset.binned(runner), dataset.target.values, n_classes, dataset.weights)
    states = kernel_states(generator(seed, "judge's forest"), settings.n_estimators)
    shared = training, make_pools(columns), settings.limits(dataset.n_rows, len(dataset.columns))
    tasks = [states[span] for span in spans(len(states), TASK_TREES)]
    votes, importance = np.zeros(1), np.zeros(len(dataset.columns))
    for scores in runner.local.map(_grow, tasks, *shared, dataset.rows.bag_plan, columns if weigh else None):
        votes = votes + scores.votes
        importance += scores.mda[0] / (2 * len(states)) if weigh else 0
    with np.errstate(invalid="ignore"):
        means = votes[:, :-2] / votes[:, -1:]
    return _filled(np.hstack([1 - means, means]) if n_classes == 2 else means, dataset), importance


def _grow(
    states: np.ndarray,
    training: Training,
    pools: Pools,
    limits: Limits,
    plan: BagPlan,
    units: np.ndarray | None,
) -> TreeScores:
    return score_trees(training, pools, limits, plan, states, mda_feature_groups=units, votes=True)


def _filled(predictions: np.ndarray, dataset: Dataset) -> np.ndarray:
    return np.where(np.isnan(predictions), dataset.target.guess(dataset.weights), predictions)


def linear_trial(
    dataset: Dataset, terms: TermMatrix, splits: Sequence[Split], allowed: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Held-out predictions, and by fold and term the squared error that the term accounts for.

    `terms` may go on past the dataset's rows; those are predicted by the whole fit.
    """
    n_classes, extra = len(dataset.target.classes), (0, terms.n_rows - dataset.n_rows)
    if n_classes > MOST_LINEAR_CLASSES:
        guess = dataset.target.guess(dataset.weights)
        return np.tile(guess, (terms.n_rows, 1)), np.zeros((len(splits) + 1, len(terms)))
    values, weights = np.pad(dataset.target.values, extra), np.pad(dataset.row_weights, extra)
    fit = fit_ridge(
        terms, indicators(values, n_classes) if n_classes else values[None], weights, splits, allowed
    )
    predictions = as_probabilities(fit.held_out, values, weights) if n_classes else fit.held_out.T
    return _in_range(predictions, dataset), np.square(fit.coefs).sum(1)


def _in_range(predictions: np.ndarray, dataset: Dataset) -> np.ndarray:
    """One wild value in a column must not decide a score."""
    values = dataset.target.values
    if dataset.target.classes:
        return predictions
    reach = np.ptp(values) / 2
    return predictions.clip(values.min() - reach, values.max() + reach)


def blend_shares(dataset: Dataset, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The shares, from 0 up and at most 1 in all, with the least squared error. The rest goes to guessing."""
    guess, roots = dataset.target.guess(dataset.weights), np.sqrt(dataset.row_weights)[:, None]
    *models, truth = (((part - guess) * roots).ravel() for part in (first, second, dataset.target.outputs()))
    gram, pulls = np.array([[a @ b for b in models] for a in models]), np.array([a @ truth for a in models])
    grid = np.array([(a, b) for a in range(21) for b in range(21 - a)]) / 20
    return grid[np.argmin(((grid @ gram - 2 * pulls) * grid).sum(1).round(9))]


def blended(dataset: Dataset, shares: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    guess = dataset.target.guess(dataset.weights)
    return shares[0] * first + shares[1] * second + max(0, 1 - shares.sum()) * guess


def can_stack(dataset: Dataset) -> bool:
    return len(dataset.target.classes) <= 2


def leftovers(dataset: Dataset, linear: np.ndarray) -> Dataset:
    """With what the linear model leaves as the target.

    A forest spends its splits on large straight effects and still fits them badly, which can hide the
    worth of small ones.
    """
    target = Numbers(dataset.target.name, dataset.target.values - linear[:, -1])
    return replace(dataset, target=target)


def stacked(linear: np.ndarray, corrections: np.ndarray) -> np.ndarray:
    if linear.shape[1] == 1:
        return linear + corrections
    # Short of 0 and 1, so that the rows keep an order.
    chances = (linear[:, 1:] + corrections).clip(linear[:, 1:] / 10, 1 - linear[:, :1] / 10)
    return np.hstack([1 - chances, chances])


def predict(train: Dataset, test: Dataset, splits: Sequence[Split], seed: int, runner: Runner) -> np.ndarray:
    """For the rows of `test`. `splits` divides the training rows."""
    train, centre, scale = working_copy(train)
    forests = [_forest(train, test, seed, runner)]
    parts = [train.values.matrix, test.values.matrix]
    terms = TermMatrix.of_values(sparse.vstack(parts, "csc") if train.is_sparse else np.vstack(parts), train)
    linear = _Predictions(*np.split(linear_trial(train, terms, splits)[0], [train.n_rows]))
    is_ahead = _loss(train, linear.held_out) < _loss(train, forests[0].held_out)
    is_crowded = len(terms) * (ROWS_PER_TERM if is_ahead else 1) > train.n_rows
    del terms
    if is_crowded and len(train.target.classes) <= MOST_LINEAR_CLASSES:
        # A fold's training rows can be too few, or too closely related, to be divided again.
        with suppress(InputError):
            linear = min(
                linear, _lasso(train, test, seed, runner), key=lambda own: _loss(train, own.held_out)
            )
    if can_stack(train):
        corrections = _forest(leftovers(train, linear.held_out), test, seed, runner)
        forests.append(_Predictions(*map(stacked, linear, corrections)))
    blends = []
    for forest in forests:
        shares = blend_shares(train, forest.held_out, linear.held_out)
        blends.append(
            _Predictions(*(blended(train, shares, *pair) for pair in zip(forest, linear, strict=True)))
        )
    return centre + scale * min(blends, key=lambda own: _loss(train, own.held_out)).unseen


def _forest(train: Dataset, test: Dataset, seed: int, runner: Runner) -> _Predictions:
    forest = fit_forest(train, _settings(train), seed, runner.local)
    own = forest.predict_out_of_bag(train.binned().codes, runner).reshape(train.n_rows, -1)
    return _Predictions(
        _filled(own, train), forest.predict(test.values.matrix, runner).reshape(test.n_rows, -1)
    )


def _lasso(train: Dataset, test: Dataset, seed: int, runner: Runner) -> _Predictions:
    path = quick_path(train, seed, runner, n_folds=3, per_decade=5)
    best, held_out = path.best(), np.tile(train.target.guess(train.weights), (train.n_rows, 1))
    for fold, (_, rows) in enumerate(path.splits, 1):
        held_out[rows] = path.model(best, fold).predict(train.take(rows)).reshape(len(rows), -1)
    unseen = path.model(best).predict(test).reshape(test.n_rows, -1)
    return _Predictions(_in_range(held_out, train), _in_range(unseen, train))


def _loss(dataset: Dataset, predictions: np.ndarray) -> float:
    return float(np.square(predictions - dataset.target.outputs()).sum(1) @ dataset.row_weights)
