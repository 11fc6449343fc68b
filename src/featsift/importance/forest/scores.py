"""One importance run: many trees in bounded tasks, their scores, and the intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset, Target
from featsift.dataset.binning.bins import Binned
from featsift.dataset.dataset import reweighted
from featsift.dataset.resampling import Buckets, Rows
from featsift.dataset.resampling.buckets import t_quantile
from featsift.models.trees.grower.workspace import Pools
from featsift.models.trees.out_of_bag import Replacements, TreeScores, score_trees
from featsift.models.trees.settings import (
    ForestSettings,
    MaxFeatures,
    make_pools,
    make_training,
)
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator, kernel_states

# In a larger table, each batch of trees draws this many rows afresh.
MAX_TREE_ROWS = 100_000
MAX_TASKS = 32
MANY_CLASSES = 100
# From this many rows a tree has splits enough, however many columns there are.
WIDE_ROWS = 10_000
# A row also acts through the trees that it is in the bag of, which its out-of-bag part does not show.
# In theory that multiplies the standard error by the root of 2 for noise, and by up to 2 for a clear signal.
IN_BAG_ALLOWANCE = 1.5, 2.0


class Estimate(NamedTuple):
    values: np.ndarray
    half_widths: np.ndarray  # of the 95% intervals

    def take(self, positions: np.ndarray) -> "Estimate":
        return Estimate(self.values[positions], self.half_widths[positions])


@dataclass(frozen=True, eq=False)
class ForestScores:
    """Corrected Gini and MDA are shares of the target's impurity, kept by bucket of rows."""

    gini_by_task: np.ndarray  # by task and column
    corrected_gini: np.ndarray  # by bucket and column
    mda: np.ndarray  # by bucket and unit
    buckets: Buckets
    weights: np.ndarray | None
    skill: Estimate | None  # the forest's out-of-bag R2 or Brier skill
    notices: list[Notice]

    def plain_gini(self, feature_group_of_column: np.ndarray) -> Estimate:
        """Summing to 1, with an interval over batches of trees."""
        by_task = np.array([np.bincount(feature_group_of_column, task) for task in self.gini_by_task])
        by_task = by_task / max(by_task.sum(), np.finfo(float).tiny)
        values, n_tasks = by_task.sum(0), len(by_task)
        deviations = by_task - np.outer(by_task.sum(1), values)
        error = np.sqrt(np.square(deviations).sum(0) * n_tasks / max(1, n_tasks - 1))
        return Estimate(values, t_quantile(n_tasks - 1) * error)

    def estimate(self, sums: np.ndarray) -> Estimate:
        values, half_widths = sums.sum(0), self.buckets.half_width(sums, self.weights)
        clearness = values / np.maximum(IN_BAG_ALLOWANCE[0] * half_widths, 1e-150)
        return Estimate(values, half_widths * np.interp(clearness, (1, 2), IN_BAG_ALLOWANCE))


@dataclass(frozen=True, eq=False)
class _Run:
    """What every task of a run shares."""

    binned: Binned
    targets: np.ndarray
    n_classes: int
    weights: np.ndarray | None
    rows: Rows
    buckets: Buckets
    settings: ForestSettings
    pools: Pools
    gini_feature_groups: np.ndarray | None
    mda_feature_groups: np.ndarray | None
    n_repeats: int
    replacements: Sequence[Replacements]
    count_spread: bool
    votes: bool
    seed: int


def default_forest_settings(
    dataset: Dataset,
    n_estimators: int | None = None,
    max_features: MaxFeatures = "auto",
    min_samples_leaf: int | float | None = None,
    max_depth: int | None = None,
) -> ForestSettings:
    """The forest that we grow where the user leaves the choice to us."""
    n_rows, n_columns = min(dataset.n_rows, MAX_TREE_ROWS), len(dataset.columns)
    # A node costs time for every class, so very many classes get fewer trees and fewer nodes.
    crowding = max(1, len(dataset.target.classes) / MANY_CLASSES)
    if n_estimators is None:
        # Many rows steady a tree by themselves. Few rows give few splits, to be shared by all columns.
        wideness = min(n_columns / n_rows, 8, WIDE_ROWS / n_rows)
        n_estimators = int(max(min(1e7 / n_rows, 500) / crowding, 128) * max(1, wideness))
    if min_samples_leaf is None:
        # Leaves of a few rows are steadier, but must leave room for the rarest class.
        rarest = (
            np.bincount(dataset.target.values).min() if dataset.target.classes and crowding == 1 else n_rows
        )
        min_samples_leaf = int(np.clip(min(n_rows // 20, rarest // 4), 1, 5))
    if max_depth is None and dataset.is_sparse and not isinstance(dataset.binned().codes, np.ndarray):
        # A split on a sparse column peels off a few rows, so depth, and time, would grow with the rows.
        max_depth = 64
    return ForestSettings(n_estimators, max_features, max_depth, min_samples_leaf=min_samples_leaf)


def run_forest(
    dataset: Dataset,
    settings: ForestSettings,
    seed: int,
    runner: Runner,
    *,
    pool_of_column: np.ndarray | None = None,
    corrected: bool = False,
    feature_group_of_column: np.ndarray | None = None,
    n_repeats: int = 1,
    replacements: Sequence[Replacements] = (),
    skill: bool = False,
    stage: str = "Growing trees",
) -> ForestScores:
    """`feature_group_of_column` asks for MDA. Any `replacements` are used in turn, in place of the shuffles."""
    assert not replacements or dataset.n_rows <= MAX_TREE_ROWS
    columns, target = dataset.column_of_feature, dataset.target
    targets = target.standardised()[0].values
    if target.is_prewhitened:
        # Wandering columns tell calm times from restless ones. Shuffling them then spreads the predictions
        # out, which is no sign that they predicted anything.
        targets = targets - np.average(targets, weights=dataset.weights)
    buckets = dataset.rows.buckets(int(np.clip(2**18 // len(dataset.columns), 25, 256)))
    run = _Run(
        dataset.binned(runner), targets, len(target.classes), dataset.weights, dataset.rows, buckets,
        settings, make_pools(columns if pool_of_column is None else pool_of_column[columns]),
        columns if corrected else None, None if feature_group_of_column is None else feature_group_of_column[columns],
        n_repeats, replacements, not target.is_prewhitened, skill, seed,
    )  # fmt: skip
    n_trees, sampled = settings.n_estimators, dataset.n_rows > MAX_TREE_ROWS
    # Large tasks are cut finer, so that progress shows and Ctrl-C is heard.
    n_tasks = int(
        np.clip(n_trees * min(dataset.n_rows, MAX_TREE_ROWS) // 50_000, 8, max(MAX_TASKS, n_trees // 8))
    )
    tasks = [
        (number, len(part))
        for number, part in enumerate(np.array_split(range(n_trees), min(n_tasks, n_trees)))
    ]

    plain, corrected_sums, mda_sums, votes = [], np.zeros(1), np.zeros(1), np.zeros(1)
    errors = np.zeros((2, buckets.count))
    for scores, task_errors in runner.map(_run_task, tasks, run, stage=stage):
        plain.append(np.bincount(columns, scores.plain_gini))
        corrected_sums, mda_sums = corrected_sums + scores.corrected_gini, mda_sums + scores.mda
        votes, errors = votes + scores.votes, errors + task_errors
    if skill and not sampled:
        errors = _bucket_errors(votes, targets, dataset.weights, buckets)

    scale = n_trees * guessing_error(target, targets, dataset.weights)
    message = (
        f"Each tree drew on {MAX_TREE_ROWS:,} of the {dataset.n_rows:,} rows, sampled from the whole table."
    )
    return ForestScores(
        np.array(plain),
        corrected_sums / scale,
        mda_sums / scale,
        buckets,
        dataset.weights,
        _skill(errors, buckets, dataset.weights) if errors[1].any() else None,
        [Notice("rows_sampled", message)] if sampled else [],
    )


def _run_task(task: tuple[int, int], run: _Run) -> tuple[TreeScores, np.ndarray | float]:
    number, n_trees = task
    rng = generator(run.seed, "importance", number)
    binned, targets, weights, related, buckets = run.binned, run.targets, run.weights, run.rows, run.buckets
    rows, factors = related.sample(MAX_TREE_ROWS, rng)
    sampled = related.count > MAX_TREE_ROWS
    if sampled:
        binned, targets, related = binned.take(rows), targets[rows], related.take(rows)
        buckets = Buckets(buckets.of_row[rows], buckets.shape)
        weights = reweighted(None if weights is None else weights[rows], factors)
    score = partial(
        score_trees,
        make_training(binned, targets, run.n_classes, weights),
        run.pools,
        run.settings.limits(len(rows), len(run.pools.tickets)),
        related.bag_plan,
        kernel_states(rng, n_trees),
        buckets=buckets,
        gini_feature_groups=run.gini_feature_groups,
        mda_feature_groups=run.mda_feature_groups,
        count_spread=run.count_spread,
        votes=run.votes,
    )
    if run.replacements:
        turns = [(number + repeat) % len(run.replacements) for repeat in range(run.n_repeats)]
        repeats = [score(replacements=run.replacements[turn]) for turn in turns]
        scores = repeats[0]._replace(mda=np.mean([repeat.mda for repeat in repeats], axis=0))
    else:
        scores = score(n_repeats=run.n_repeats)
    if sampled and run.votes:
        return scores._replace(votes=np.zeros(1)), _bucket_errors(scores.votes, targets, weights, buckets)
    return scores, 0.0


def guessing_error(target: Target, targets: np.ndarray, weights: np.ndarray | None) -> float:
    """The squared error of always guessing the mean."""
    if len(target.classes) > 2:
        shares = np.bincount(targets, weights)
        return max(float(1 - np.square(shares / shares.sum()).sum()), np.finfo(float).tiny)
    deviations = targets - np.average(targets, weights=weights)
    return max(float(np.average(np.square(deviations), weights=weights)), np.finfo(float).tiny)


def _bucket_errors(
    votes: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, buckets: Buckets
) -> np.ndarray:
    """The summed squared errors of the forest, and of guessing.

    The part of the forest's error that is only due to a row having few trees is taken out.
    """
    weights = (votes[:, -1] >= 2) * (1.0 if weights is None else weights)
    if not weights.any():
        return np.zeros((2, buckets.count))
    counts = np.maximum(votes[:, -1], 2)
    means = votes[:, :-2] / counts[:, None]
    length = np.square(means).sum(1)
    length -= (votes[:, -2] / counts - length) / (counts - 1)
    if means.shape[1] == 1:
        forest = length - 2 * means[:, 0] * targets + np.square(targets)
        guess = np.square(targets - np.average(targets, weights=weights))
    else:
        shares = np.bincount(targets, weights) / weights.sum()
        forest = length - 2 * means[np.arange(len(targets)), targets] + 1
        guess = np.square(shares).sum() - 2 * shares[targets] + 1
    return np.array(
        [np.bincount(buckets.of_row, errors * weights, buckets.count) for errors in (forest, guess)]
    )


def _skill(errors: np.ndarray, buckets: Buckets, weights: np.ndarray | None) -> Estimate:
    gains = (errors[1] - errors[0])[:, None] / errors[1].sum()
    return Estimate(np.minimum(gains.sum(0), 1), buckets.half_width(gains, weights))
