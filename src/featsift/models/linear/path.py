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
from featsift.models.linear.fold import MAX_PENALTY_WEIGHT, FoldPath, Penalties, Scaling
from featsift.models.linear.model import LinearModel
from featsift.models.linear.response import Response
from featsift.models.linear.solvers import SeparatePaths, suits_stream
from featsift.models.linear.stream_path import StalledError, StreamPaths
from featsift.runtime.parallel import Runner, single_threaded_blas

# Where a penalty is less than this share of the last, others are solved in between.
STEEPEST_FALL = 0.7
# They fall by this share each, and end at a millionth of the first penalty.
STONE_FALL, MOST_STONES = 0.8, 61
# A grid that began lower would have too few digits left to tell its penalties apart.
LEAST_TOP_ALPHA = 1e-314
# A ridge penalty at its cap leaves standardised coefficients under this, which a tiny unit would inflate.
NO_EFFECT = 1e-22
# Below this many values, threads cost more than they save.
THREADED_CELLS = 100_000


@dataclass(frozen=True)
class Settings:
    l1_ratio: float = 1.0
    standardize: bool = True
    # The duality gap at which to stop, as a share of the objective: on all rows, and in the folds.
    tolerance: float = 1e-6
    fold_tolerance: float = 1e-3

    @property
    def precision(self) -> type:
        """Of a solver's copy of the table. Single precision is twice as fast, and moves slopes by 1e-8."""
        return np.float32 if self.tolerance >= 1e-6 else np.float64


@dataclass(frozen=True)
class Grid:
    """Penalties that fall evenly, on a log scale, from the least that leaves every column out."""

    count: int
    lowest_share: float
    stops_early: bool = False  # once the held-out loss has turned or levelled off
    hurried_from: float = np.inf  # with more coefficients than this, a short level stretch is enough


@dataclass(frozen=True, eq=False)
class Path:
    design: Design
    response: Response
    splits: Sequence[Split]
    alphas: np.ndarray  # in the target's units
    positions: np.ndarray  # of each alpha among the folds' solutions
    folds: Sequence[FoldPath]  # the first trains on all rows

    def model(self, index: int | np.ndarray, fold: int = 0) -> LinearModel:
        """With an array of indexes, the model's coefficients have a leading axis for it."""
        terms, response, path = self.design.terms, self.response, self.folds[fold]
        coefs = np.zeros((*np.shape(index), response.n_outputs, 1 + len(terms)))
        for position, flat in zip(
            np.ravel(self.positions[index]), coefs.reshape(np.size(index), -1), strict=True
        ):
            solution = path.solutions[position]
            flat[solution.variables] = np.where(np.abs(solution.coefs) < NO_EFFECT, 0.0, solution.coefs)
        # Some solvers centre the sparse terms; a model never does.
        fill, centre, scale = path.scaling
        sparse = slice(terms.n_dense, None)
        coefs[..., 0] -= coefs[..., 1:][..., sparse] @ (centre * scale)[sparse]
        scaling = Scaling(fill, centre * (np.arange(len(terms)) < terms.n_dense), scale)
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

    def best(self) -> int:
        """The largest alpha that has the least held-out loss."""
        losses = self.fold_losses.mean(axis=0)
        return int(np.argmax(np.where(losses <= losses.min(), self.alphas, -1)))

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
    runner = (
        runner.local if design.n_cells * response.n_outputs > THREADED_CELLS else Runner(report=runner.report)
    )
    with single_threaded_blas():
        if suits_stream(design, response, len(splits)):
            with suppress(StalledError):
                precision = settings.precision if settings.l1_ratio == 1 else np.float64
                streams = StreamPaths(design, response, splits, precision, runner)
                return _follow(streams, design, response, splits, alphas, settings, runner)
        stops_early = isinstance(alphas, Grid) and alphas.stops_early
        paths = SeparatePaths.create(design, response, splits, stops_early, settings.precision, runner)
        return _follow(paths, design, response, splits, alphas, settings, runner)


def _follow(
    paths: SeparatePaths | StreamPaths,
    design: Design,
    response: Response,
    splits: Sequence[Split],
    alphas: Grid | np.ndarray,
    settings: Settings,
    runner: Runner,
) -> Path:
    folds, search = paths.folds, alphas if isinstance(alphas, Grid) and alphas.stops_early else None
    for fold in folds:
        fold.weigh(None if settings.standardize else design.terms.inverse_unit)
    steepest = float(np.max(np.abs(folds[0].null_slopes) / folds[0].penalty_weights[1:], initial=0)) or 1.0
    # A hair above, so that rounding lets no column in.
    top = steepest * (1 + 1e-10) * float(response.unit) / max(settings.l1_ratio, 1e-3)
    # With every penalty a number, each stretch of every solver takes in at least one, and so ends.
    if not LEAST_TOP_ALPHA <= top < np.inf:
        raise InputError(
            "The Lasso's penalties would be too large or too small to compute with; "
            "bring the target and the columns nearer to 1 by powers of ten."
        )
    if isinstance(alphas, Grid):
        alphas = top * np.geomspace(1, alphas.lowest_share, alphas.count)
    solved = _with_stepping_stones(alphas, top)
    with np.errstate(over="ignore"):
        l1 = np.minimum(solved * settings.l1_ratio / response.unit, 1e200)
    penalties = Penalties(l1, np.minimum(solved * (1 - settings.l1_ratio), 1e200))
    # With a ridge the gap falls as the square of the error, and so must be smaller to mean as much.
    tolerances = [settings.tolerance * (1 if settings.l1_ratio == 1 else 1e-3)] + [
        settings.fold_tolerance
    ] * len(splits)
    report, stop = runner.report or (lambda *_: None), 0
    while stop < len(solved) and not (search and _has_turned(folds, solved[:stop], search.hurried_from)):
        report("Lasso", stop, len(solved))
        stop = int(np.sum(solved >= (paths.search_fall if search else 0.009) * solved[stop]))
        paths.advance(penalties, stop, tolerances)
    report("Lasso", len(solved), len(solved))
    if not settings.standardize:
        _check_raw_scales(folds[0], design.terms.inverse_unit)
    positions = np.searchsorted(-solved, -alphas)
    return Path(design, response, splits, alphas[positions < stop], positions[positions < stop], folds)


def _check_raw_scales(fold: FoldPath, inverse_unit: np.ndarray) -> None:
    """Penalty weights are clipped, which changes nothing only for a tiny term that stayed out even so."""
    with np.errstate(over="ignore"):
        weights = fold.scaling.scale * inverse_unit
    is_used = np.zeros(1 + len(weights), bool)
    for solution in fold.solutions:
        is_used[solution.variables[np.abs(solution.coefs) > NO_EFFECT] % len(is_used)] = True
    is_huge = (fold.scaling.scale > 0) & (weights < 1 / MAX_PENALTY_WEIGHT)
    is_tiny = np.isinf(weights) | (is_used[1:] & (weights > MAX_PENALTY_WEIGHT))
    if is_huge.any() or is_tiny.any():
        raise InputError(
            "With standardize=False, a column's standard deviation must lie between 1e-100 and 1e100; "
            "rescale the columns, or leave standardize=True."
        )


def _with_stepping_stones(alphas: np.ndarray, top: float) -> np.ndarray:
    """Falling and distinct. A solver that starts near its answer needs few steps and few variables."""
    solved, last, stones_left = [], top, MOST_STONES
    for alpha in np.unique(alphas)[::-1]:
        while stones_left and last * STEEPEST_FALL > max(alpha, top * 1e-6):
            last *= STONE_FALL
            stones_left -= 1
            solved.append(last)
        solved.append(alpha)
        last = min(alpha, top)
    return np.array(solved)


def _held_out_losses(folds: Sequence[FoldPath], positions: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.array([[fold.solutions[at].held_out_loss for at in positions] for fold in folds[1:]])


def _has_turned(folds: Sequence[FoldPath], alphas: np.ndarray, hurried_from: float) -> bool:
    if len(alphas) < 3:
        return False
    losses = _held_out_losses(folds, range(len(alphas))).mean(axis=0)
    best = np.argmin(losses)
    if alphas[best] > 1.4 * alphas[-1] and losses[-1] > 1.03 * losses[best]:
        return True
    # A level stretch need not be the end: columns that matter only as a pair enter late.
    is_hurried = np.count_nonzero(folds[0].solutions[len(alphas) - 1].coefs) > hurried_from
    fall, least_gain = (1.5, 0.02) if is_hurried else (3.5, 0.002)
    earlier, gain = losses[alphas >= fall * alphas[-1]], losses[0] - losses[best]
    return len(earlier) > 0 and earlier.min() - losses[best] <= least_gain * min(gain, losses[best])
