"""Boruta (Kursa and Rudnicki): a relevant column beats the best shadow more often than not."""

from itertools import compress
from math import ceil, sqrt

import numpy as np
from scipy.special import bdtr

from featsift.dataset import Dataset
from featsift.errors import quoted
from featsift.models.trees.out_of_bag import score_trees
from featsift.models.trees.settings import make_pools, make_training
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator, kernel_states
from featsift.selection.relevance.common import LEAST_Q, unforced_feature_groups, working_table
from featsift.selection.relevance.evidence import Evidence, Question
from featsift.selection.relevance.shadows.forest_score import shallow_tree_limits, with_shadows

MOST_ROUNDS = 100
# These can run side by side.
ROUNDS_PER_DECISION = 4
SIGNIFICANCE = 0.01
# A lone shadow is too easy to beat, so a few columns get several, each shuffled afresh.
LEAST_SHADOWS = 5
MOST_ROWS = 30_000


def find_relevant(dataset: Dataset, question: Question, seed: int, runner: Runner) -> Evidence:
    table, notices = working_table(dataset, question, MOST_ROWS, seed)
    table.binned(runner)
    of_column = question.feature_group_of_column
    undecided = unforced_feature_groups(question)
    n_tests = undecided.sum()
    # Each has an entry for each feature group.
    rejected = np.zeros(len(undecided), bool)
    confirmed = np.zeros(len(undecided), bool)
    hits = np.zeros(len(undecided))
    rounds_played = np.zeros(len(undecided))
    importance = np.zeros(len(undecided))
    p_values = np.ones(len(undecided))

    for first in range(0, MOST_ROUNDS, ROUNDS_PER_DECISION):
        n_rounds = first + ROUNDS_PER_DECISION
        active = np.flatnonzero(~rejected)
        for real, best_shadow in runner.map(_round, range(first, n_rounds), table, of_column, active, seed):
            hits[active[real > best_shadow]] += 1
            importance[active] += real
        rounds_played[active] = n_rounds
        # Binomial tests in both directions, with Bonferroni's correction.
        p_values[undecided] = bdtr(n_rounds - hits[undecided], n_rounds, 0.5) * n_tests
        confirmed |= undecided & (p_values < SIGNIFICANCE)
        rejected |= undecided & (bdtr(hits, n_rounds, 0.5) * n_tests < SIGNIFICANCE)
        undecided &= ~(confirmed | rejected)
        if not undecided.any():
            break

    if undecided.any():
        names = list(compress(dataset.names, undecided[of_column]))
        message = f"After {MOST_ROUNDS} rounds Boruta is undecided about {quoted(names)}: not relevant."
        notices.append(Notice("undecided", message, names))
    # The confirmed come first, then the share of hits decides, and importance breaks ties.
    strength = np.where(confirmed, 1, 0) + hits / rounds_played
    strength += 0.01 * importance / (np.abs(importance).max() or 1)
    q_values = p_values.clip(LEAST_Q, 1)
    return Evidence(confirmed[of_column], q_values[of_column], strength[of_column], notices)


def _round(
    number: int, table: Dataset, feature_group_of_column: np.ndarray, active: np.ndarray, seed: int
) -> tuple[np.ndarray, float]:
    """The out-of-bag permutation importance of each active feature group, and of the best shadow."""
    rng = generator(seed, "boruta", number)
    feature_group_of_feature = feature_group_of_column[table.column_of_feature]
    features = np.flatnonzero(np.isin(feature_group_of_feature, active))
    binned = table.binned().keep_features(features)
    owners = np.searchsorted(active, feature_group_of_feature[features])
    owners = np.concatenate([owners, owners + len(active)])
    target, _ = table.target.standardised()
    limits = shallow_tree_limits(table.n_rows, 2 * len(active), max_features="auto")
    n_trees = int(np.clip(8 * sqrt(2 * len(active)), 60, 500))
    n_forests = ceil(LEAST_SHADOWS / len(active))

    real = np.zeros(len(active))
    best_shadow = 0.0
    for _ in range(n_forests):
        both = with_shadows(binned, table.rows.shuffle(rng))
        training = make_training(both, target.values, target.n_classes, table.weights)
        states = kernel_states(rng, n_trees)
        pools = make_pools(owners)
        scores = score_trees(training, pools, limits, table.rows.bag_plan, states, mda_feature_groups=owners)
        of_real, of_shadows = np.split(scores.mda[0], 2)
        real += of_real / n_forests
        best_shadow = max(best_shadow, of_shadows.max())
    return real, best_shadow
