"""The columns that a cross-validated Lasso uses."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.importance.lasso.evidence import gather_evidence
from featsift.importance.lasso.extremes import without_extreme_rows
from featsift.importance.lasso.term_grouping import TermGrouping
from featsift.models.linear.path import Path
from featsift.models.linear.tuning import bounded_sample, quick_path
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.selection.relevance.common import benjamini_hochberg, working_table
from featsift.selection.relevance.evidence import Evidence, Question


@dataclass(frozen=True, eq=False)
class CrossValidatedLasso:
    path: Path
    grouping: TermGrouping
    z: np.ndarray  # of each feature group, from the debiased Lasso

    @classmethod
    def fit(cls, table: Dataset, question: Question, seed: int, runner: Runner) -> "CrossValidatedLasso":
        path = quick_path(table, seed, runner)
        grouping = TermGrouping.create(table, path.design.terms, unnamed_feature_groups(question))
        return cls(path, grouping, gather_evidence(path, path.best(), grouping, table.rows).z)

    def sizes(self, step: int) -> np.ndarray:
        """Each feature group's summed absolute coefficients, at one step of the path."""
        return self.grouping.total(np.abs(self.path.model(step).coefs[:, 1:]).sum(axis=0))


def find_relevant(dataset: Dataset, question: Question, seed: int, runner: Runner) -> Evidence:
    """The columns in the sparsest model whose held-out loss is within one standard error of the least."""
    table, notices = lasso_table(dataset, question, bounded_sample(dataset, seed).n_rows, seed)
    lasso = CrossValidatedLasso.fit(table, question, seed, runner)
    of_column = question.feature_group_of_column
    sizes = lasso.sizes(_within_one_error(lasso.path))[of_column]
    q_values = benjamini_hochberg(lasso.z)[of_column]
    # The columns in use come first, by size, and the others follow by q-value.
    strength = np.where(sizes > 0, 1 + sizes / (sizes.max() or 1), -q_values)
    return Evidence(sizes > 0, q_values, strength, notices, is_final=True)


def lasso_table(
    dataset: Dataset, question: Question, most_rows: int, seed: int
) -> tuple[Dataset, list[Notice]]:
    """The working table, without rows so extreme that they alone would decide the fit."""
    table, notices = working_table(dataset, question, most_rows, seed)
    trimmed = without_extreme_rows(table)
    return trimmed, notices + trimmed.notices[len(table.notices) :]


def unnamed_feature_groups(question: Question) -> FeatureGroups:
    of_column = question.feature_group_of_column
    return FeatureGroups([""] * (of_column.max() + 1), of_column)


def _within_one_error(path: Path) -> int:
    """The first step of the path whose held-out loss is within one standard error of the least."""
    losses = path.fold_losses.mean(axis=0)
    best = path.best()
    # Five folds can agree by luck, so the error is at least that of a mean of squared normal errors.
    error = max(path.loss_errors()[best], losses[best] * np.sqrt(2 / path.design.n_rows))
    return int(np.argmax(losses <= losses[best] + error))
