"""Which solver suits a table's shape and loss."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featsift.dataset.resampling import Split
from featsift.models.linear.design import Design
from featsift.models.linear.loaded_design import LoadedDesign
from featsift.models.linear.penalty import Penalties
from featsift.models.linear.response import Response
from featsift.models.linear.solvers.gram import GramPath
from featsift.models.linear.solvers.moments import moments_of_folds
from featsift.models.linear.solvers.working_set import FoldRows, WorkingSetPath
from featsift.runtime.parallel import Runner

# With this few terms, summing a Gram matrix costs little more than reading the table.
FEW_TERMS = 128


@dataclass(frozen=True, eq=False)
class SeparateFolds:
    """A `PathSolver` that follows each fold on its own."""

    folds: Sequence[GramPath | WorkingSetPath]
    runner: Runner
    search_fall: float = 0.55

    @classmethod
    def create(
        cls,
        design: Design,
        response: Response,
        splits: Sequence[Split],
        inverse_unit: np.ndarray | None,
        precision: type,
        runner: Runner,
        stops_early: bool,
    ) -> "SeparateFolds":
        if suits_gram(design, response, len(splits), stops_early):
            moments = moments_of_folds(design, response, splits, runner)
            return cls(list(runner.map(GramPath, moments, inverse_unit, precision)), runner)
        loaded = LoadedDesign.create(design, precision, runner)
        folds = [(np.arange(design.n_rows), np.arange(0)), *splits]
        weights = np.array([response.weight_shares(train) for train, _ in folds])
        scalings = loaded.scalings(weights)
        rows = [FoldRows(weights[fold], test, scalings[fold]) for fold, (_, test) in enumerate(folds)]
        return cls(list(runner.map(WorkingSetPath, rows, loaded, response, inverse_unit)), runner)

    def advance(self, penalties: Penalties, stop: int, tolerances: Sequence[float]) -> None:
        tasks = list(zip(self.folds, tolerances, strict=True))
        list(self.runner.map(_advance_fold, tasks, penalties, stop))


def _advance_fold(task: tuple[GramPath | WorkingSetPath, float], penalties: Penalties, stop: int) -> None:
    fold, tolerance = task
    if len(fold.solutions) < stop:
        fold.advance(penalties, stop, tolerance)


def suits_tall(design: Design, response: Response, n_splits: int) -> bool:
    """Whether the rows are so many, for each variable, that one Hessian can serve every fold."""
    n_variables = (1 + len(design.terms)) * response.n_outputs
    if response.loss.has_constant_hessian or response.loss.couples_rows:
        return False
    if n_variables > 1_000 or n_splits > 20:
        return False
    if _is_mostly_sparse(design) or design.n_rows < 50 * n_variables:
        return False
    # Rare levels give each fold a Hessian of its own, so with them it is worth only the copy that it saves.
    least_cells = 20_000_000 if design.sparse.nnz else 200_000
    return design.n_rows * design.terms.n_dense >= least_cells


def suits_gram(design: Design, response: Response, n_splits: int, stops_early: bool) -> bool:
    """Whether a Gram matrix for each fold fits in memory, and is worth its sums."""
    if not response.loss.has_constant_hessian:
        return False
    if design.is_streamed:
        return True
    n_terms = len(design.terms)
    width = 1 + n_terms + len(design.terms_with_gaps)
    if (n_splits + 1) * width * (width + response.n_outputs) > 1 << 26 or n_splits > 50:
        return False
    if width <= FEW_TERMS:
        return True
    if _is_mostly_sparse(design) and design.n_rows * width * width > 2e9 * response.n_outputs:
        return False
    # A path that stops early seldom needs most of a wide table's products.
    if stops_early and response.n_outputs == 1:
        return n_terms <= 0.2 * design.n_rows
    return n_terms <= 1.5 * design.n_rows


def _is_mostly_sparse(design: Design) -> bool:
    return len(design.terms) > 4 * design.terms.n_dense
