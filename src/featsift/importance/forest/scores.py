"""Growing many trees in batches, and adding up what each scores on its out-of-bag rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset, Target
from featsift.dataset.binning.bins import Binned
from featsift.dataset.dataset import reweighted, sampling_notice
from featsift.dataset.resampling import Buckets, Rows
from featsift.importance.estimate import Estimate
from featsift.importance.forest.intervals import out_of_bag_estimate, shares_over_batches
from featsift.importance.forest.settings import MAX_TREE_ROWS
from featsift.importance.forest.skill import out_of_bag_losses, skill_estimate
from featsift.models.trees.grower.workspace import FeaturePools
from featsift.models.trees.out_of_bag import Replacements, TreeScores, score_trees
from featsift.models.trees.settings import ForestSettings, make_pools, make_training
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator, kernel_states


@dataclass(frozen=True, eq=False)
class ForestScores:
    """Corrected Gini and MDA are shares of the target's impurity, kept by bucket of rows."""

    gini_by_batch: np.ndarray  # by batch of trees and column
    corrected_gini: np.ndarray  # by bucket and column
    mda: np.ndarray  # by bucket and feature group
    buckets: Buckets
    weights: np.ndarray | None
    skill: Estimate | None  # the forest's out-of-bag R2 or Brier skill
    notices: list[Notice]

    def plain_gini(self, feature_group_of_column: np.ndarray) -> Estimate:
        return shares_over_batches(_summed_by(feature_group_of_column, self.gini_by_batch))

    def corrected_gini_of(self, feature_group_of_column: np.ndarray) -> Estimate:
        return self.estimate(_summed_by(feature_group_of_column, self.corrected_gini))

    def estimate(self, sums: np.ndarray) -> Estimate:
        return out_of_bag_estimate(sums, self.buckets, self.weights)


class _TreeRows(NamedTuple):
    """The rows that trees are grown on. The exact values of the features are not needed."""

    binned: Binned
    target: Target
    weights: np.ndarray | None
    rows: Rows
    buckets: Buckets

    def sample(self, rng: np.random.Generator) -> "_TreeRows":
        chosen, class_factors = self.rows.sample(MAX_TREE_ROWS, rng)
        weights = None if self.weights is None else self.weights[chosen]
        return _TreeRows(
            self.binned.take(chosen),
            self.target.take(chosen),
            reweighted(weights, class_factors),
            self.rows.take(chosen),
            Buckets(self.buckets.of_row[chosen], self.buckets.shape),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class _ForestJob:
    """What every batch of trees shares."""

    table: _TreeRows
    settings: ForestSettings
    pools: FeaturePools
    gini_feature_groups: np.ndarray | None
    mda_feature_groups: np.ndarray | None
    n_repeats: int
    replacements: Sequence[Replacements]
    wants_skill: bool
    is_sampled: bool  # each batch draws its own rows
    seed: int


def run_forest(
    dataset: Dataset,
    settings: ForestSettings,
    seed: int,
    runner: Runner,
    *,
    cluster_of_column: np.ndarray | None = None,
    corrected: bool = False,
    feature_group_of_column: np.ndarray | None = None,
    n_repeats: int = 1,
    replacements: Sequence[Replacements] = (),
    skill: bool = False,
    stage: str = "Growing trees",
) -> ForestScores:
    """Plain Gini importance, and whichever other scores are asked for.

    A cluster's columns are drawn as one candidate. `feature_group_of_column` asks for MDA, with `n_repeats`
    shuffles for each tree; any `replacements` are used in turn in place of the shuffles.
    """
    n_table_rows = dataset.n_rows
    dataset.binned(runner)
    dataset = dataset.held_for_sampling()
    columns = dataset.column_of_feature
    buckets = dataset.rows.buckets(int(np.clip(2**18 // len(dataset.columns), 25, 256)))
    target = _tree_target(dataset)
    job = _ForestJob(
        table=_TreeRows(dataset.held_codes(), target, dataset.weights, dataset.rows, buckets),
        settings=settings,
        pools=make_pools(columns if cluster_of_column is None else cluster_of_column[columns]),
        gini_feature_groups=columns if corrected else None,
        mda_feature_groups=None if feature_group_of_column is None else feature_group_of_column[columns],
        n_repeats=n_repeats,
        replacements=replacements,
        wants_skill=skill,
        is_sampled=dataset.n_rows > MAX_TREE_ROWS,
        seed=seed,
    )
    assert not (replacements and job.is_sampled)

    plain_gini = []
    corrected_gini, mda, votes = np.zeros(1), np.zeros(1), np.zeros(1)
    losses = np.zeros((2, buckets.count))
    batches = _batches(settings.n_estimators, dataset.n_rows)
    for scores, batch_losses in runner.map(_score_batch, batches, job, stage=stage):
        plain_gini.append(np.bincount(columns, scores.plain_gini))
        corrected_gini = corrected_gini + scores.corrected_gini
        mda = mda + scores.mda
        votes = votes + scores.votes
        losses += batch_losses
    if skill and not job.is_sampled:
        losses = out_of_bag_losses(votes, target, dataset.weights, buckets)

    total_impurity = settings.n_estimators * max(target.impurity(dataset.weights), np.finfo(float).tiny)
    n_used = min(dataset.n_rows, MAX_TREE_ROWS)
    notices = [sampling_notice("Each tree", n_used, n_table_rows)] if n_used < n_table_rows else []
    return ForestScores(
        np.array(plain_gini),
        corrected_gini / total_impurity,
        mda / total_impurity,
        buckets,
        dataset.weights,
        skill_estimate(losses, buckets, dataset.weights),
        notices,
    )


def _tree_target(dataset: Dataset) -> Target:
    target, _ = dataset.target.standardised()
    if not target.has_uneven_noise:
        return target
    # Its MDA is the lost covariance with the predictions, for which it must be centred.
    return replace(target, values=target.values - np.average(target.values, weights=dataset.weights))


def _batches(n_trees: int, n_rows: int) -> list[tuple[int, int]]:
    """Each batch's number and count of trees. Small ones let progress show and Ctrl-C be heard."""
    wanted = n_trees * min(n_rows, MAX_TREE_ROWS) // 50_000
    n_batches = min(int(np.clip(wanted, 8, max(32, n_trees // 8))), n_trees)
    return [(number, len(trees)) for number, trees in enumerate(np.array_split(range(n_trees), n_batches))]


def _score_batch(batch: tuple[int, int], job: _ForestJob) -> tuple[TreeScores, np.ndarray | float]:
    """Also the out-of-bag losses, where its rows are its own and so its votes cannot be added to others'."""
    number, n_trees = batch
    rng = generator(job.seed, "importance", number)
    table = job.table.sample(rng) if job.is_sampled else job.table
    score = partial(
        score_trees,
        make_training(table.binned, table.target.values, table.target.n_classes, table.weights),
        job.pools,
        job.settings.limits(table.rows.count, len(job.pools.tickets)),
        table.rows.bag_plan,
        kernel_states(rng, n_trees),
        buckets=table.buckets,
        gini_feature_groups=job.gini_feature_groups,
        mda_feature_groups=job.mda_feature_groups,
        count_spread=not table.target.has_uneven_noise,
        votes=job.wants_skill,
    )
    if job.replacements:
        turns = [(number + repeat) % len(job.replacements) for repeat in range(job.n_repeats)]
        repeats = [score(replacements=job.replacements[turn]) for turn in turns]
        scores = repeats[0]._replace(mda=np.mean([repeat.mda for repeat in repeats], axis=0))
    else:
        scores = score(n_repeats=job.n_repeats)
    if job.is_sampled and job.wants_skill:
        losses = out_of_bag_losses(scores.votes, table.target, table.weights, table.buckets)
        return scores._replace(votes=np.zeros(1)), losses
    return scores, 0.0


def _summed_by(feature_group_of_column: np.ndarray, by_column: np.ndarray) -> np.ndarray:
    return np.array([np.bincount(feature_group_of_column, row) for row in by_column])
