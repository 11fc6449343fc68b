"""The path on all rows and on each training set, by whichever solver suits the table's shape."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from featsift.dataset.resampling import Split
from featsift.errors import InputError
from featsift.models.linear.design import Design
from featsift.models.linear.grid import Grid, with_warm_starts
from featsift.models.linear.model import LinearModel
from featsift.models.linear.penalty import MAX_PENALTY_WEIGHT, Penalties
from featsift.models.linear.response import Response
from featsift.models.linear.solvers.base import FoldPath, PathSolver
from featsift.models.linear.solvers.choice import SeparateFolds, suits_tall
from featsift.models.linear.solvers.tall import StalledError, TallSolver
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.parallel import Runner

# A ridge penalty at its cap leaves standardised coefficients under this, which a tiny unit would inflate.
NO_EFFECT = 1e-22
# Below this many values, threads cost more than they save.
THREADED_CELLS = 100_000


@dataclass(frozen=True)
class LassoSettings:
    l1_ratio: float = 1.0
    standardize: bool = True
    # The duality gap at which to stop, as a share of the objective: on all rows, and in the folds.
    tolerance: float = 1e-6
    fold_tolerance: float = 1e-3

    @property
    def precision(self) -> type:
        """Of a solver's copy of the table. Single precision is twice as fast, and moves gradients by 1e-8."""
        return np.float32 if self.tolerance >= 1e-6 else np.float64

    def tolerances(self, n_splits: int) -> list[float]:
        """On all rows, and then in each fold."""
        # With a ridge the gap falls as the square of the error, and so must be smaller to mean as much.
        on_all_rows = self.tolerance if self.l1_ratio == 1 else self.tolerance * 1e-3
        return [on_all_rows] + [self.fold_tolerance] * n_splits

    def penalties(self, alphas: np.ndarray, target_unit: float) -> Penalties:
        with np.errstate(over="ignore"):
            l1 = alphas * self.l1_ratio / target_unit
        return Penalties(np.minimum(l1, 1e200), np.minimum(alphas * (1 - self.l1_ratio), 1e200))


@dataclass(frozen=True, eq=False)
class Path:
    """The models at each penalty, and their held-out losses."""

    design: Design
    response: Response
    splits: Sequence[Split]
    alphas: np.ndarray  # in the target's units
    positions: np.ndarray  # of each alpha among the folds' solutions
    folds: Sequence[FoldPath]  # the first trains on all rows

    def model(self, index: int | np.ndarray, fold: int = 0) -> LinearModel:
        """With an array of indexes, the model's coefficients have a leading axis for it."""
        terms = self.design.terms
        response = self.response
        positions = np.ravel(self.positions[index])
        coefs = np.zeros((len(positions), response.n_outputs * (1 + len(terms))))
        for row, position in enumerate(positions):
            solution = self.folds[fold].solutions[position]
            coefs[row, solution.variables] = np.where(np.abs(solution.coefs) < NO_EFFECT, 0.0, solution.coefs)
        coefs = coefs.reshape(*np.shape(index), response.n_outputs, 1 + len(terms))
        # Some solvers centre the sparse terms; a model never does.
        scaling = self.folds[fold].scaling
        coefs[..., 0] -= coefs[..., 1 + terms.n_dense :] @ (scaling.centre * scaling.scale)[terms.n_dense :]
        scaling = scaling.centring_only(terms.n_dense)
        return LinearModel(terms, scaling, coefs, response.loss, response.centre, response.unit)

    def gap(self, index: int) -> float:
        """In working units, as are the losses."""
        return self.folds[0].solutions[self.positions[index]].gap

    def in_target_units(self, losses: Any) -> Any:
        """The square of a huge target has no float, and is given as the largest that there is."""
        with np.errstate(over="ignore"):
            scaled = np.multiply(losses, self.response.unit) * self.response.unit
        return np.minimum(scaled, np.finfo(float).max)

    @cached_property
    def fold_losses(self) -> np.ndarray:
        """Held out, folds by alphas."""
        return _held_out_losses(self.folds, self.positions)

    def best(self) -> int:
        """The position of the largest alpha that has the least held-out loss."""
        losses = self.fold_losses.mean(axis=0)
        return int(np.argmax(np.where(losses <= losses.min(), self.alphas, -1)))

    def loss_errors(self) -> np.ndarray:
        """The standard error of the held-out loss at each alpha."""
        return self.fold_losses.std(axis=0) / np.sqrt(max(1, len(self.splits) - 1))

    def skill(self, index: int) -> float:
        """On held-out rows; for most losses, 1 - loss / that of guessing."""
        guessing = np.mean([fold.null_loss for fold in self.folds[1:]])
        return float(self.response.loss.skill(self.fold_losses[:, index].mean(), float(guessing)))


def follow_path(
    design: Design,
    response: Response,
    splits: Sequence[Split],
    alphas: Grid | np.ndarray,
    settings: LassoSettings,
    runner: Runner,
) -> Path:
    """Fit on all rows and on each split's training rows. Given `alphas` may come in any order."""
    is_large = design.n_cells * response.n_outputs > THREADED_CELLS
    runner = runner.local if is_large else Runner(report=runner.report)
    inverse_unit = None if settings.standardize else design.terms.inverse_unit
    search = alphas if isinstance(alphas, Grid) and alphas.stops_early else None

    def follow(solver: PathSolver) -> Path:
        top = top_alpha(solver.folds[0], response.unit, settings.l1_ratio)
        wanted = alphas.alphas(top) if isinstance(alphas, Grid) else alphas
        falling = with_warm_starts(wanted, top)
        n_solved = _solve_in_turn(solver, falling, response.unit, search, settings, runner)
        if inverse_unit is not None:
            _check_natural_scales(solver.folds[0], inverse_unit)
        positions = np.searchsorted(-falling, -wanted)
        is_solved = positions < n_solved
        return Path(design, response, splits, wanted[is_solved], positions[is_solved], solver.folds)

    with single_threaded_blas():
        if suits_tall(design, response, len(splits)):
            precision = settings.precision if settings.l1_ratio == 1 else np.float64
            with suppress(StalledError):
                return follow(TallSolver(design, response, splits, inverse_unit, precision, runner))
        solver = SeparateFolds.create(
            design, response, splits, inverse_unit, settings.precision, runner, stops_early=search is not None
        )
        return follow(solver)


def top_alpha(whole: FoldPath, target_unit: float, l1_ratio: float) -> float:
    """The least penalty that leaves every column out."""
    steepest = float(np.max(np.abs(whole.null_neg_gradient) / whole.penalty_weights[1:], initial=0)) or 1.0
    # A hair above, so that rounding lets no column in.
    top = steepest * (1 + 1e-10) * float(target_unit) / max(l1_ratio, 1e-3)
    # A grid that began any lower would have too few digits left to tell its penalties apart.
    if not 1e-314 <= top < np.inf:
        raise InputError(
            "The Lasso's penalties would be too large or too small to compute with; "
            "bring the target and the columns nearer to 1 by powers of ten."
        )
    return top


def _solve_in_turn(
    solver: PathSolver,
    alphas: np.ndarray,
    target_unit: float,
    search: Grid | None,
    settings: LassoSettings,
    runner: Runner,
) -> int:
    """Solve the falling `alphas`, or as many as `search` needs. Returns how many that was."""
    penalties = settings.penalties(alphas, target_unit)
    tolerances = settings.tolerances(len(solver.folds) - 1)
    # With no search, it pauses only to report progress, about once in two decades.
    fall = solver.search_fall if search else 0.009
    n_solved = 0
    while n_solved < len(alphas):
        if runner.report:
            runner.report("Lasso", n_solved, len(alphas))
        n_solved = int(np.sum(alphas >= fall * alphas[n_solved]))
        solver.advance(penalties, n_solved, tolerances)
        if search:
            losses = _held_out_losses(solver.folds, range(n_solved)).mean(axis=0)
            n_coefs = int(np.count_nonzero(solver.folds[0].solutions[n_solved - 1].coefs))
            if search.has_passed_best(alphas[:n_solved], losses, n_coefs):
                break
    if runner.report:
        runner.report("Lasso", len(alphas), len(alphas))
    return n_solved


def _held_out_losses(folds: Sequence[FoldPath], positions: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.array(
        [[fold.solutions[position].held_out_loss for position in positions] for fold in folds[1:]]
    )


def _check_natural_scales(whole: FoldPath, inverse_unit: np.ndarray) -> None:
    """Penalty weights are clipped, which changes nothing only for a tiny term that stayed out even so."""
    with np.errstate(over="ignore"):
        weights = whole.scaling.scale * inverse_unit
    is_used = np.zeros(1 + len(weights), bool)
    for solution in whole.solutions:
        is_used[solution.variables[np.abs(solution.coefs) > NO_EFFECT] % len(is_used)] = True
    is_huge = (whole.scaling.scale > 0) & (weights < 1 / MAX_PENALTY_WEIGHT)
    is_tiny = np.isinf(weights) | (is_used[1:] & (weights > MAX_PENALTY_WEIGHT))
    if is_huge.any() or is_tiny.any():
        raise InputError(
            "With standardize=False, a column's standard deviation must lie between 1e-100 and 1e100; "
            "rescale the columns, or leave standardize=True."
        )
