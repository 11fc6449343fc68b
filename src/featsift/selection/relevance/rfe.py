"""Recursive elimination: drop the weakest columns step by step, and stop where cross-validation says."""

import numpy as np

from featsift.dataset import Dataset
from featsift.importance.forest.scores import run_forest
from featsift.importance.forest.settings import default_forest_settings
from featsift.runtime.parallel import Runner
from featsift.selection.judges.comparison import Comparison, Trial
from featsift.selection.relevance.common import benjamini_hochberg, working_table
from featsift.selection.relevance.evidence import Evidence, Question
from featsift.selection.search.grouping import Grouping

STEP_SHARE = 0.2


def find_relevant(dataset: Dataset, question: Question, seed: int, runner: Runner) -> Evidence:
    """Relevant is the set at which elimination stops. It is kept as it is, with no further search."""
    grouping = Grouping(question.feature_group_of_column, question.forced)
    every_column = np.ones(len(dataset.columns), bool)
    comparison = Comparison.create(dataset, question.criterion, every_column, seed, runner)
    steps = _eliminate(comparison, grouping, every_column)

    # The smallest set within one standard error of the best, paired by row.
    best = max(steps, key=lambda step: step.skill.value)
    chosen = next(step for step in reversed(steps) if not comparison.is_clearly_better(best, step, 1))
    # The best of many sets can beat the forced columns alone by a little on pure noise.
    if not comparison.is_clearly_better(best, steps[-1], 2):
        chosen = steps[-1]

    q_values = _q_values(comparison.dataset, question, seed, runner)
    steps_survived = np.sum([step.columns for step in steps], axis=0)
    curve = [comparison.curve_point(step) for step in steps]
    return Evidence(chosen.columns, q_values, steps_survived - q_values, is_final=True, curve=curve)


def _eliminate(comparison: Comparison, grouping: Grouping, columns: np.ndarray) -> list[Trial]:
    """Down to the forced columns. Each fold eliminates by its own training rows, so no score flatters.

    A step's `columns` are those that the folds' mean importance would leave.
    """
    by_fold = np.tile(columns, (len(comparison.splits), 1))
    steps = [comparison.trial(columns)]
    size = len(grouping.free(columns))
    while size > 0:
        size -= max(1, int(STEP_SHARE * size))
        last = steps[-1]
        for fold, importance in enumerate(last.fold_importance):
            by_fold[fold] = grouping.strongest(importance, by_fold[fold], size)
        steps.append(
            comparison.trial_by_fold(by_fold, grouping.strongest(last.importance, last.columns, size))
        )
    return steps


def _q_values(dataset: Dataset, question: Question, seed: int, runner: Runner) -> np.ndarray:
    """From out-of-bag permutation importance with all columns."""
    table, _ = working_table(dataset, question, dataset.n_rows, seed, filter_target=False)
    of_column = question.feature_group_of_column
    settings = default_forest_settings(table, 100)
    forest = run_forest(table, settings, seed, runner, feature_group_of_column=of_column)
    mda = forest.estimate(forest.mda)
    return benjamini_hochberg(mda.values / np.maximum(mda.half_widths / 2, 1e-150))[of_column]
