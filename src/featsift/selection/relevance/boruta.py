"""Boruta (Kursa and Rudnicki): a relevant column beats the best shadow more often than not."""

from itertools import compress
from math import sqrt

import numpy as np
from scipy.special import bdtr

from featsift.dataset import Dataset
from featsift.errors import quoted
from featsift.models.trees.out_of_bag import score_trees
from featsift.models.trees.settings import ForestSettings, make_pools, make_training
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator, kernel_states
from featsift.selection.relevance.common import LEAST_Q, free_units, working_table
from featsift.selection.relevance.evidence import Evidence, Question
from featsift.selection.relevance.shadows.forest_score import with_shadows

MOST_ROUNDS = 100
# Rounds between decisions, which can run side by side.
WAVE = 4
LEVEL = 0.01
LEAST_SHADOWS = 5
DEPTH = 8
MOST_ROWS = 30_000


def find_relevant(dataset: Dataset, question: Question, seed: int, runner: Runner) -> Evidence:
    table, notices = working_table(dataset, question, MOST_ROWS, seed)
    table.binned(runner)
    units, undecided = question.feature_group_of_column, free_units(question)
    n_tests = undecided.sum()
    rejected, confirmed = np.zeros((2, len(undecided)), bool)
    hits, rounds, importance, p_values = *np.zeros((3, len(undecided))), np.ones(len(undecided))
    for first in range(0, MOST_ROUNDS, WAVE):
        active = np.flatnonzero(~rejected)
        for real, best_shadow in runner.map(_round, range(first, first + WAVE), table, units, active, seed):
            hits[active] += real > best_shadow
            importance[active] += real
        rounds[active] = count = first + WAVE
        p_values[undecided] = bdtr(count - hits[undecided], count, 0.5) * n_tests
        confirmed |= undecided & (p_values < LEVEL)
        rejected |= undecided & (bdtr(hits, count, 0.5) * n_tests < LEVEL)
        undecided &= ~(confirmed | rejected)
        if not undecided.any():
            break
    if names := list(compress(dataset.names, undecided[units])):
        message = f"After {MOST_ROUNDS} rounds Boruta is undecided about {quoted(names)}: not relevant."
        notices.append(Notice("undecided", message, names))
    strength = confirmed + hits / rounds + 0.01 * importance / (np.abs(importance).max() or 1)
    return Evidence(confirmed[units], p_values.clip(LEAST_Q, 1)[units], strength[units], notices)


def _round(
    number: int, table: Dataset, feature_group_of_column: np.ndarray, active: np.ndarray, seed: int
) -> tuple[np.ndarray, float]:
    """The out-of-bag MDA of each active unit, and of the best shadow."""
    rng = generator(seed, "boruta", number)
    feature_group_of_feature = feature_group_of_column[table.column_of_feature]
    features = np.flatnonzero(np.isin(feature_group_of_feature, active))
    owners = np.searchsorted(active, feature_group_of_feature[features])
    binned = table.binned().keep_features(features)
    units = np.concatenate([owners, owners + len(active)])
    # A lone shadow is too easy to beat, so a few columns get several, each shuffled afresh.
    best_shadow, real = -np.inf, np.zeros(len(active))
    n_forests = -(-LEAST_SHADOWS // len(active))
    target, n_feature_groups = table.target, 2 * len(active)
    targets = target.standardised()[0].values
    limits = ForestSettings(1, "auto", DEPTH, min_samples_leaf=min(5, 1 + table.n_rows // 25)).limits(
        table.n_rows, n_feature_groups
    )
    n_trees = int(np.clip(8 * sqrt(n_feature_groups), 60, 500))
    for _ in range(n_forests):
        both = with_shadows(binned, table.rows.shuffle(rng))
        training = make_training(both, targets, len(target.classes), table.weights)
        states = kernel_states(rng, n_trees)
        mda = score_trees(
            training, make_pools(units), limits, table.rows.bag_plan, states, mda_feature_groups=units
        ).mda[0]
        real += mda[: len(active)] / n_forests
        best_shadow = max(best_shadow, mda[len(active) :].max())
    return real, max(best_shadow, 0.0)
