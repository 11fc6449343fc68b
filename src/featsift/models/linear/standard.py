"""A design standardised once, for callers that fit it many times at a single penalty."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset
from featsift.models.linear.block import Block
from featsift.models.linear.descent import solve_by_descent
from featsift.models.linear.design import Design
from featsift.models.linear.loss_codes import SQUARED
from featsift.models.linear.problem import SCORES, Problem, iterate_at_zero
from featsift.models.linear.store import Store
from featsift.runtime.parallel import Runner


class Fit(NamedTuple):
    coefs: np.ndarray  # (targets, terms)
    intercepts: np.ndarray
    residuals: np.ndarray  # (targets, rows), with a weighted mean of zero
    slopes: np.ndarray  # (targets, terms): the weighted mean of term times residual


@dataclass(frozen=True, eq=False)
class StandardDesign:
    """Terms of variance 1 (or 0), with the mean in their gaps. Only the dense ones are centred."""

    block: Block  # a column of ones, then the terms
    column_of_term: np.ndarray
    weights: np.ndarray  # they sum to 1

    @classmethod
    def create(cls, dataset: Dataset) -> "StandardDesign":
        design = Design.create(dataset.values, dataset.feature_levels)
        store = Store.create(design, np.float32, Runner())
        weights = np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights
        weights = weights / weights.sum()
        terms, rows = np.arange(len(design.terms)), np.arange(dataset.n_rows)
        block = store.gather(terms, rows, store.scalings(weights[None])[0])
        return cls(block, dataset.column_of_feature[design.terms.feature], weights)

    @property
    def dense(self) -> np.ndarray:
        """The leading terms by rows, in single precision."""
        return self.block.dense[1:]

    def fit(
        self,
        targets: np.ndarray,
        alpha: float | np.ndarray,
        start: np.ndarray | None = None,
        tolerance: float = 1e-3,
    ) -> Fit:
        """The squared-loss Lasso for each row of `targets`, which should have a scale of about 1.

        `alpha` is one penalty, or any shape that spreads over (targets, terms); 0 leaves a term unpenalised.
        `start` holds earlier `coefs`. It stops when the duality gap is `tolerance` of the objective.
        """
        targets = np.array(targets, np.float64, order="C", ndmin=2)
        shape = len(targets), self.block.n_terms
        l1, solutions = np.zeros(shape), np.zeros((3, *shape))
        l1[:, 1:] = alpha
        solutions[:2, :, 0] = targets @ self.weights
        if start is not None:
            solutions[:2, :, 1:] = start
        outputs, terms = np.divmod(np.arange(l1.size), shape[1])
        problem = Problem(SQUARED, targets, self.weights, terms, outputs)
        iterate = iterate_at_zero(problem)
        penalties = l1.reshape(1, -1), np.zeros((1, l1.size)), np.zeros(1)
        answers = solutions.reshape(3, -1), np.empty((1, *targets.shape)), np.empty(1)
        solve_by_descent(self.block, problem, iterate, penalties, tolerance, answers)
        residuals = targets - iterate.per_row[SCORES]
        means = residuals @ self.weights
        slopes = iterate.slopes.reshape(shape)[:, 1:]
        return Fit(solutions[2, :, 1:], solutions[2, :, 0] + means, residuals - means[:, None], slopes)
