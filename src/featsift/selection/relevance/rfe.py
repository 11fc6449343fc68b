"""Recursive elimination: drop the weakest columns step by step, and stop where cross-validation says."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.resampling import Split
from featsift.importance.forest.scores import default_forest_settings, run_forest
from featsift.models.trees.forest import fit_forest
from featsift.models.trees.out_of_bag import score_trees
from featsift.models.trees.settings import ForestSettings, make_pools, make_training
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator, kernel_states
from featsift.selection.judges import Judge
from featsift.selection.judges.built_in import working_copy
from featsift.selection.relevance.common import free_units, q_values_of, working_table
from featsift.selection.relevance.evidence import Evidence, Question

STEP_SHARE = 0.2
N_TREES = 50


def find_relevant(dataset: Dataset, question: Question, seed: int, runner: Runner) -> Evidence:
    # Whether a wandering target is filtered is for the judge to say.
    bench, units = question.judge.bench(dataset, seed, runner), question.feature_group_of_column
    table, notices = working_table(bench.dataset, question, bench.dataset.n_rows, seed, filter_target=False)
    if table.n_rows < 0.9 * dataset.n_rows and dataset.n_rows > 1_000:
        message = f"The selection used {table.n_rows:,} of the {dataset.n_rows:,} rows."
        notices.append(Notice("rows_sampled", message))
    splits = table.splits(None, seed) if bench.wanders else bench.splits
    sizes = _sizes(int(free_units(question).sum()))
    predictions = np.zeros((len(sizes), *bench.yardstick.guess.shape))
    folds = runner.map(_fold, splits, table, question, sizes, seed, stage="Eliminating")
    for (_, test), found in zip(splits, folds, strict=True):
        predictions[:, test] = found
    held_out = np.unique(np.concatenate([test for _, test in splits]))
    bench = replace(bench, yardstick=bench.yardstick.take(held_out, table.rows))
    marks = [bench.yardstick.marks(own[held_out]) for own in predictions]
    best = max((mark.skill for mark in marks), key=lambda skill: skill.value)
    # The smallest set within one standard error of the best, paired by row.
    chosen = max(
        step
        for step, mark in enumerate(marks)
        if (best - mark.skill).value <= bench.yardstick.error(best - mark.skill)
    )
    if best.value <= 2 * bench.yardstick.error(best):
        # The best of many sets can beat guessing by a little on pure noise.
        chosen = len(sizes) - 1
    steps = list(_eliminate(table, question, sizes, seed))
    forest = run_forest(
        table, default_forest_settings(table, 2 * N_TREES), seed, runner, feature_group_of_column=units
    )
    mda = forest.estimate(forest.mda)
    values, half_widths = mda.values, mda.half_widths
    q_values = q_values_of(values / np.maximum(half_widths / 2, 1e-150))[units]
    curve = [bench.point(columns.sum(), mark.score) for columns, mark in zip(steps, marks, strict=True)]
    return Evidence(
        steps[chosen], q_values, np.sum(steps, axis=0) - q_values, notices, is_final=True, curve=curve
    )


def _sizes(n_feature_groups: int) -> list[int]:
    """The number of free units at each step, down to none."""
    sizes = [n_feature_groups]
    while sizes[-1]:
        sizes.append(sizes[-1] - max(1, int(STEP_SHARE * sizes[-1])))
    return sizes


def _eliminate(table: Dataset, question: Question, sizes: list[int], seed: int) -> Iterator[np.ndarray]:
    """Marks the columns that are left at each size."""
    units, left = question.feature_group_of_column, np.flatnonzero(free_units(question))
    columns = np.ones(len(units), bool)
    for size in sizes:
        if 0 < size < len(left):
            part = table.keep_columns(np.flatnonzero(columns))
            importance = np.bincount(units[columns], _importance(part, question.judge, seed))
            left = left[np.argsort(-importance[left], kind="stable")]
        left = left[:size]
        columns = question.forced | np.isin(units, left)
        yield columns


def _importance(table: Dataset, judge: Judge, seed: int) -> np.ndarray:
    """Corrected Gini, or the permutation importance of the user's estimator."""
    if judge.estimator is not None:
        return (
            judge.bench(table, seed, Runner()).trial(np.ones(len(table.columns), bool), weigh=True).importance
        )
    target, columns = working_copy(table)[0].target, table.column_of_feature
    training = make_training(table.binned(), target.values, len(target.classes), table.weights)
    limits = _settings(table).limits(table.n_rows, len(table.columns))
    states = kernel_states(generator(seed, "elimination"), N_TREES)
    return score_trees(
        training, make_pools(columns), limits, table.rows.bag_plan, states, gini_feature_groups=columns
    ).corrected_gini[0]


def _settings(table: Dataset) -> ForestSettings:
    return default_forest_settings(table, N_TREES)


def _fold(split: Split, table: Dataset, question: Question, sizes: list[int], seed: int) -> np.ndarray:
    """Steps by held-out rows by outputs, with the elimination repeated on the training rows alone."""
    train, test = (table.take(rows) for rows in split)
    found = []
    for columns in _eliminate(train, question, sizes, seed):
        if question.judge.estimator is not None or not columns.any():
            found.append(question.judge.predict(train, test, columns, seed, Runner()))
        else:
            seen, unseen = (part.keep_columns(np.flatnonzero(columns)) for part in (train, test))
            forest = fit_forest(seen, _settings(seen), seed, Runner())
            found.append(
                forest.predict_codes(unseen.binned().codes, test.n_rows, Runner()).reshape(test.n_rows, -1)
            )
    return np.array(found)
