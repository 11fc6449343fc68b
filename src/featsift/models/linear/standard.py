"""A design standardised once, for callers that fit it many times at a single penalty."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset
from featsift.models.linear.block import TermBlock
from featsift.models.linear.design import Design
from featsift.models.linear.loaded_design import LoadedDesign
from featsift.models.linear.losses import LOSSES
from featsift.models.linear.solvers.descent import solve_by_descent
from featsift.models.linear.solvers.line_search import DataFit, Iterate, Stretch
from featsift.runtime.parallel import Runner


class SinglePenaltyFit(NamedTuple):
    coefs: np.ndarray  # (targets, terms)
    intercepts: np.ndarray


@dataclass(frozen=True, eq=False)
class StandardDesign:
    """Terms of variance 1 (or 0), with the mean in their gaps. Only the dense ones are centred."""

    block: TermBlock  # a column of ones, then the terms
    column_of_term: np.ndarray
    weights: np.ndarray  # they sum to 1

    @classmethod
    def create(cls, dataset: Dataset) -> "StandardDesign":
        design = Design.create(dataset.values, dataset.feature_levels)
        loaded = LoadedDesign.create(design, np.float32, Runner())
        weights = dataset.row_weights / dataset.row_weights.sum()
        scaling = loaded.scalings(weights[None])[0]
        block = loaded.gather(np.arange(len(design.terms)), np.arange(dataset.n_rows), scaling)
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
    ) -> SinglePenaltyFit:
        """The squared-loss Lasso for each row of `targets`, which should have a scale of about 1.

        `alpha` is one penalty, or any shape that spreads over (targets, terms); 0 leaves a term unpenalised.
        `start` holds earlier `coefs`. It stops when the duality gap is `tolerance` of the objective.
        """
        targets = np.array(targets, np.float64, order="C", ndmin=2)
        shape = len(targets), self.block.n_terms
        l1 = np.zeros(shape)
        l1[:, 1:] = alpha
        first_coefs = np.zeros(shape)
        first_coefs[:, 0] = targets @ self.weights
        if start is not None:
            first_coefs[:, 1:] = start

        loss = LOSSES["squared"]
        outputs, terms = np.divmod(np.arange(l1.size), self.block.n_terms)
        fit = DataFit.create(loss, self.block, targets, self.weights, terms, outputs)
        last_two = np.tile(first_coefs.ravel(), (2, 1))
        stretch = Stretch.create(fit, l1.reshape(1, -1), np.zeros((1, l1.size)), np.zeros(1), last_two)
        iterate = Iterate.at_zero(fit, loss)
        solve_by_descent(fit, iterate, stretch, tolerance)

        coefs = iterate.coefs.reshape(shape)
        mean_residuals = (targets - iterate.scores) @ self.weights
        return SinglePenaltyFit(coefs[:, 1:], coefs[:, 0] + mean_residuals)
