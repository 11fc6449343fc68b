"""The columns that a cross-validated Lasso uses."""

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.importance.lasso.evidence import weigh_evidence
from featsift.importance.lasso.extremes import without_extreme_rows
from featsift.importance.lasso.layout import Layout
from featsift.models.linear.path import Path
from featsift.models.linear.tuning import bounded_sample, quick_path
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.selection.relevance.common import q_values_of, working_table
from featsift.selection.relevance.evidence import Evidence, Question


def find_relevant(dataset: Dataset, question: Question, seed: int, runner: Runner) -> Evidence:
    """The columns in the sparsest model whose held-out loss is within one standard error of the least."""
    table, notices = lasso_table(dataset, question, bounded_sample(dataset, seed).n_rows, seed)
    path, layout, z = cross_validated(table, question, seed, runner)
    sizes, units = unit_sizes(path, _within_one_error(path), layout), question.feature_group_of_column
    q_values = q_values_of(z)
    strength = np.where(sizes > 0, 1 + sizes / (sizes.max() or 1), -q_values)
    return Evidence(sizes[units] > 0, q_values[units], strength[units], notices, is_final=True)


def lasso_table(
    dataset: Dataset, question: Question, most_rows: int, seed: int
) -> tuple[Dataset, list[Notice]]:
    table, notices = working_table(dataset, question, most_rows, seed)
    tame = without_extreme_rows(table)
    return tame, notices + tame.notices[len(table.notices) :]


def _within_one_error(path: Path) -> int:
    """Five folds can agree by luck, so the error is at least that of a mean of squared normal errors."""
    losses, best = path.fold_losses.mean(axis=0), path.best()
    error = max(path.loss_errors()[best], losses[best] * np.sqrt(2 / path.design.n_rows))
    return int(np.argmax(losses <= losses[best] + error))


def as_units(question: Question) -> FeatureGroups:
    return FeatureGroups(
        [""] * (question.feature_group_of_column.max() + 1), question.feature_group_of_column
    )


def cross_validated(
    table: Dataset, question: Question, seed: int, runner: Runner
) -> tuple[Path, Layout, np.ndarray]:
    """The path, its layout, and each unit's debiased z-statistic."""
    path = quick_path(table, seed, runner)
    layout = Layout.create(table, path.design.terms, as_units(question))
    return path, layout, weigh_evidence(path, path.best(), layout, table.rows).z


def unit_sizes(path: Path, index: int, layout: Layout) -> np.ndarray:
    return layout.total(np.abs(path.model(index).coefs[:, 1:]).sum(0))
