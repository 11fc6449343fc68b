"""The path on all rows and on each training set, by whichever solver suits the table's shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from featsift.linear.design import Design
from featsift.linear.fold import FoldPath, Penalties, Scaling
from featsift.linear.gram_path import GramPath
from featsift.linear.model import LinearModel
from featsift.linear.moments import Moments, Parts
from featsift.linear.response import Response
from featsift.linear.store import Store
from featsift.linear.working_path import WorkingSetPath
from featsift.parallel import Runner, single_threaded_blas
from featsift.resampling import Split

# Where a penalty is less than this share of the last, others are solved in between.
STEEPEST_FALL = 0.7
MOST_GRAM_CELLS = 1 << 25
# Below this many values, threads cost more than they save.
THREADED_CELLS = 50_000


@dataclass(frozen=True)
class Settings:
    l1_ratio: float = 1.0
    standardize: bool = True
    # The duality gap at which to stop, as a share of the objective: on all rows, and in the folds.
    tolerance: float = 1e-6
    fold_tolerance: float = 1e-4


@dataclass(frozen=True)
class Grid:
    """Penalties that fall evenly, on a log scale, from the least that leaves every column out."""

    count: int
    lowest_share: float
    stops_early: bool = False  # once the held-out loss has turned or levelled off


@dataclass(frozen=True, eq=False)
class Path:
    design: Design
    response: Response
    splits: Sequence[Split]
    alphas: np.ndarray  # in the target's units
    positions: np.ndarray  # of each alpha among the folds' solutions
    folds: list[FoldPath]  # the first trains on all rows

    def model(self, index: int, fold: int = 0) -> LinearModel:
        terms, response, path = self.design.terms, self.response, self.folds[fold]
        solution = path.solutions[self.positions[index]]
        coefs = np.zeros((response.n_outputs, 1 + len(terms)))
        coefs.ravel()[solution.variables] = solution.coefs
        # Some solvers centre the sparse terms; a model never does.
        fill, centre, scale = path.scaling
        of_sparse = centre * (np.arange(len(terms)) >= terms.n_dense)
        coefs[:, 0] -= coefs[:, 1:] @ (of_sparse * scale)
        scaling = Scaling(fill, centre - of_sparse, scale)
        return LinearModel(terms, scaling, coefs, response.loss, response.offset, response.unit)

    def gap(self, index: int) -> float:
        """In working units, as are the losses."""
        return self.folds[0].solutions[self.positions[index]].gap

    def in_target_units(self, losses: Any) -> Any:
        """The square of a huge target has no float, and is given as the largest that there is."""
        with np.errstate(over="ignore"):
            return np.minimum(
                np.multiply(losses, self.response.unit) * self.response.unit, np.finfo(float).max
            )

    @cached_property
    def fold_losses(self) -> np.ndarray:
        """Held out, folds by alphas."""
        return _held_out_losses(self.folds, self.positions)

    def best(self, standard_errors: float = 0.0) -> int:
        """The largest alpha whose held-out loss is within that many standard errors of the least."""
        losses = self.fold_losses.mean(axis=0)
        least = np.argmin(losses)
        is_near = losses <= losses[least] + standard_errors * self.loss_errors()[least]
        return int(np.argmax(np.where(is_near, self.alphas, -1)))

    def loss_errors(self) -> np.ndarray:
        return self.fold_losses.std(axis=0) / np.sqrt(max(1, len(self.splits) - 1))

    def skill(self, index: int) -> float:
        """1 - held-out loss / that of guessing."""
        guessing = np.mean([fold.null_loss for fold in self.folds[1:]])
        return float(1 - self.fold_losses[:, index].mean() / guessing) if guessing > 0 else 0.0


def follow_path(
    design: Design,
    response: Response,
    splits: Sequence[Split],
    alphas: Grid | np.ndarray,
    settings: Settings,
    runner: Runner,
) -> Path:
    """Given `alphas` may come in any order, and each is solved."""
    cells = design.n_rows * design.terms.n_dense + 6 * design.sparse.nnz
    runner = runner.local if cells * response.n_outputs > THREADED_CELLS else Runner(report=runner.report)
    stops_early = isinstance(alphas, Grid) and alphas.stops_early
    with single_threaded_blas():
        folds = _start_folds(design, response, splits, stops_early, runner)
        for fold in folds:
            fold.weigh(None if settings.standardize else design.terms.inverse_unit)
        steepest = np.max(np.abs(folds[0].null_slopes) / folds[0].penalty_weights[1:], initial=0)
        # A hair above, so that rounding lets no column in.
        top = (steepest if steepest > 0 else 1.0) * (1 + 1e-10) * response.unit / max(settings.l1_ratio, 1e-3)
        if isinstance(alphas, Grid):
            alphas = min(top, np.finfo(float).max) * np.geomspace(1, alphas.lowest_share, alphas.count)
        solved = _with_stepping_stones(alphas, top)
        with np.errstate(over="ignore"):
            l1 = np.minimum(solved * settings.l1_ratio / response.unit, 1e200)
        penalties = Penalties(l1, np.minimum(solved * (1 - settings.l1_ratio), 1e200))
        tolerances = [settings.tolerance] + [settings.fold_tolerance] * len(splits)
        tasks, stop = list(zip(folds, tolerances, strict=True)), 0
        while stop < len(solved) and not (stops_early and _has_turned(folds, solved[:stop])):
            stop = max(stop + 1, int(np.sum(solved >= 0.55 * solved[stop]))) if stops_early else len(solved)
            list(runner.map(_advance, tasks, penalties, stop, stage="" if stops_early else "Lasso"))
            if runner.report and stops_early and stop < len(solved):
                runner.report("Lasso", stop, len(solved))
        if runner.report and stops_early:
            runner.report("Lasso", len(solved), len(solved))
    positions = np.searchsorted(-solved, -alphas)
    return Path(design, response, splits, alphas[positions < stop], positions[positions < stop], folds)


def _advance(task: tuple[FoldPath, float], penalties: Penalties, stop: int) -> None:
    fold, tolerance = task
    if len(fold.solutions) < stop:
        fold.advance(penalties, stop, tolerance)


def _with_stepping_stones(alphas: np.ndarray, top: float) -> np.ndarray:
    """Falling and distinct. A solver that starts near its answer needs few steps and few variables."""
    solved, last = [], top
    for alpha in np.unique(alphas)[::-1]:
        while last * STEEPEST_FALL > max(alpha, top * 1e-6):
            last *= 0.8
            solved.append(last)
        solved.append(alpha)
        last = min(alpha, top)
    return np.array(solved)


def _held_out_losses(folds: list[FoldPath], positions: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.array([[fold.solutions[at].held_out_loss for at in positions] for fold in folds[1:]])


def _has_turned(folds: list[FoldPath], alphas: np.ndarray) -> bool:
    if len(alphas) < 3:
        return False
    losses = _held_out_losses(folds, range(len(alphas))).mean(axis=0)
    best = np.argmin(losses)
    if alphas[best] > 1.4 * alphas[-1] and losses[-1] > 1.03 * losses[best]:
        return True
    earlier = losses[alphas >= 2.5 * alphas[-1]]
    gain = losses[0] - losses[best]
    return len(earlier) > 0 and earlier.min() - losses[best] <= 0.005 * min(gain, losses[best])


def _start_folds(
    design: Design, response: Response, splits: Sequence[Split], stops_early: bool, runner: Runner
) -> list[FoldPath]:
    if response.loss == "squared" and _suits_gram(design, response, len(splits), stops_early):
        parts = Parts.create(design.n_rows, splits)
        moments = parts.moments(design, response, runner)
        return list(runner.map(_start_gram_path, parts.splits, moments, np.flatnonzero(design.has_gaps)))
    store = Store.create(design, runner)
    weights = np.array(
        [np.ones(design.n_rows), *(np.bincount(rows, None, design.n_rows) for rows, _ in splits)]
    )
    weights *= response.weights
    weights /= weights.sum(axis=1, keepdims=True)
    tasks = zip(weights, [np.arange(0), *(test for _, test in splits)], store.scalings(weights), strict=True)
    return list(runner.map(_start_working_path, list(tasks), store, response))


def _suits_gram(design: Design, response: Response, n_splits: int, stops_early: bool) -> bool:
    n_rows, n_terms = design.n_rows, len(design.terms)
    width = 1 + n_terms + np.count_nonzero(design.has_gaps)
    if (n_splits + 1) * width * (width + response.n_outputs) > MOST_GRAM_CELLS or n_splits > 50:
        return False
    if width <= 128:
        return True
    if n_terms > 4 * design.terms.n_dense and n_rows * width * width > 2e9 * response.n_outputs:
        return False
    # A path that stops early seldom needs most of a wide table's products.
    return n_terms <= n_rows * (0.2 if stops_early and response.n_outputs == 1 else 1.5)


def _start_gram_path(split: Split, moments: list[Moments], gappy: np.ndarray) -> FoldPath:
    return GramPath([moments[at] for at in split[0]], [moments[at] for at in split[1]], gappy)


def _start_working_path(task: tuple, store: Store, response: Response) -> FoldPath:
    return WorkingSetPath(store, response, *task)
