"""The logistic or multinomial path of a tall table, in every fold at once.

Each pass over the rows serves all folds and a stretch of penalties. One Hessian serves them all too: with
many rows to each term, it differs little among them. Everything is solved in the scaling of the whole table,
where a fold's own scaling is only a weight on each penalty.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from featsift.dataset.resampling import Split
from featsift.models.linear.design import Design
from featsift.models.linear.factor import empty_factor
from featsift.models.linear.fold import FoldPath, Penalties, Scaling, Solution
from featsift.models.linear.loss_codes import guessing_scores
from featsift.models.linear.moments import Moments, Parts
from featsift.models.linear.penalty import allowed_gap, duality_gap, penalty_of
from featsift.models.linear.quadratic import solve_quadratics
from featsift.models.linear.response import Response
from featsift.models.linear.stream_sums import Stream, Totals
from featsift.runtime.parallel import Runner

MOST_PASSES = 50
# It has stalled if this many passes do not halve the largest gap.
PATIENCE = 6
PASSES_PER_HESSIAN = 4


class StalledError(Exception):
    """The shared Hessian does not fit some fold, so the path needs a solver that holds the rows."""


class StreamFold(FoldPath):
    def __init__(self, scaling: Scaling, whole: Scaling, intercepts: np.ndarray) -> None:
        super().__init__()
        self.scaling = scaling
        is_live = (scaling.scale > 0) & (whole.scale > 0)
        # A coefficient in the fold's scaling is `ratios` times the same one in the whole table's.
        self.ratios = np.r_[1.0, np.where(is_live, whole.scale / np.where(is_live, scaling.scale, 1), 1e30)]
        self.shifts = (scaling.fill - whole.fill) * whole.scale
        # The latest point at which the slopes were measured.
        self.coefs = np.zeros((len(intercepts), len(self.ratios)))
        self.coefs[:, 0] = intercepts
        self.slopes = np.zeros(self.coefs.size)

    def keep(self, coefs: np.ndarray, gap: float, held_out_loss: float, slopes: np.ndarray) -> None:
        self.coefs, self.slopes = coefs.reshape(self.coefs.shape), slopes
        own = self.coefs * self.ratios
        own[:, 0] += self.coefs[:, 1:] @ self.shifts
        variables = np.flatnonzero(own)
        self.solutions.append(Solution(variables, own.ravel()[variables], gap, held_out_loss))


class StreamPaths:
    # Going too far costs a stream little, and a further pass much.
    search_fall = 0.3

    def __init__(
        self, design: Design, response: Response, splits: Sequence[Split], dtype: type, runner: Runner
    ) -> None:
        self.runner, gappy = runner, np.flatnonzero(design.has_gaps)
        parts = Parts.create(design.n_rows, splits)
        moments = parts.moments(design, response, runner)
        totals = [Moments.total([moments[at] for at in train]) for train, _ in parts.splits]
        whole = totals[0].scaling(gappy)
        means = [total.with_targets[:, 0] / total.gram[0, 0] for total in totals]
        self.folds = [
            StreamFold(total.scaling(gappy), whole, guessing_scores(response.loss, mean))
            for total, mean in zip(totals, means, strict=True)
        ]
        weights: np.ndarray = np.zeros((2, len(self.folds), design.n_rows), dtype)
        for at, split in enumerate([(np.arange(design.n_rows),), *splits]):
            for side, rows in enumerate(split):
                weights[side, at] = response.shares(rows)
        self.stream, self.length = Stream(design, response, whole, weights, dtype), 6.0

        found = self._measure(np.array([fold.coefs for fold in self.folds]), np.arange(len(self.folds)), 0)
        for fold, slopes, loss in zip(self.folds, found.slopes, found.held_out_losses, strict=True):
            fold.slopes, fold.null_loss, fold.null_slopes = (
                slopes.ravel(),
                loss,
                slopes[:, 1:] / fold.ratios[1:],
            )
        # The first penalty must leave every column out, which takes double precision.
        _, sums = totals[0].filled(gappy, whole.fill)
        self.folds[0].null_slopes = (
            (sums[:, 1:] - sums[:, :1] * whole.centre) * whole.scale / totals[0].gram[0, 0]
        )
        self.folds[0].slopes.reshape(len(sums), -1)[:, 1:] = self.folds[0].null_slopes

    def advance(self, penalties: Penalties, stop: int, tolerances: Sequence[float]) -> None:
        sizes = penalties.l1 + penalties.l2
        while (start := len(self.folds[0].solutions)) < stop:
            end = min(start + int(self.length), stop, int(np.sum(sizes >= 0.25 * sizes[start])))
            passes = self._solve_stretch(penalties, slice(start, end), tolerances)
            growth = 1.5 if passes <= 5 else 1.0 if passes <= 7 else 0.5
            self.length = min(max((end - start) * growth, self.length * min(growth, 1), 2), 24)

    def _solve_stretch(self, penalties: Penalties, span: slice, tolerances: Sequence[float]) -> int:
        """Returns the number of passes that it took."""
        shape, size = (len(self.folds), span.stop - span.start), self.folds[0].coefs.size
        l1s, l2s, coefs, slopes = np.empty((4, *shape, size))
        for row, fold in enumerate(self.folds):
            ratios = np.resize(fold.ratios, size)
            l1, l2 = fold.penalties_of(penalties, span, np.arange(size))
            l1s[row], l2s[row] = l1 * ratios, l2 * ratios**2
            coefs[row], slopes[row] = fold.coefs.ravel(), fold.slopes
        gaps, held_out_losses, objectives = np.full((3, *shape), np.inf)
        is_open, shares = np.ones(shape, bool), np.ones(shape)
        worst_gaps = [np.inf] * PATIENCE
        for count in itertools.count():
            proposals = coefs.copy()
            for row in np.flatnonzero(is_open.any(axis=1)).tolist():
                pick = row, is_open[row]
                best = self._newton_points(coefs[pick], slopes[pick], l1s[pick], l2s[pick])
                proposals[pick] = best + (1 - shares[pick][:, None]) * (coefs[pick] - best)
            of_fold, of_penalty = np.nonzero(is_open)
            middle = int(np.sum(of_fold == of_fold[0])) // 2
            curved = middle if count % PASSES_PER_HESSIAN == 0 else None
            found = self._measure(
                proposals[is_open].reshape(len(of_fold), *self.folds[0].coefs.shape), of_fold, curved
            )
            for model, at in enumerate(zip(of_fold, of_penalty, strict=True)):
                loss, misfit = found.losses[model], found.misfits[model]
                objective = loss + penalty_of(proposals[at], l1s[at], l2s[at])
                if not objective <= objectives[at] * (1 + 1e-6):
                    shares[at] /= 2
                    continue
                coefs[at], slopes[at] = proposals[at], found.slopes[model].ravel()
                objectives[at], held_out_losses[at] = objective, found.held_out_losses[model]
                gap = duality_gap(coefs[at], slopes[at], l1s[at], l2s[at], loss, misfit)
                # Near the end the objective is too coarse to show an overshoot, but the gap is not.
                overshot = count > 2 and gap >= gaps[at]
                gaps[at], shares[at] = gap, 0.6 if overshot else min(2 * shares[at], 1)
                is_open[at] = gaps[at] > allowed_gap(objective, tolerances[int(at[0])])
            if not is_open.any():
                break
            worst_gaps.append(gaps[is_open].max())
            if count == MOST_PASSES or not worst_gaps[-1] < worst_gaps[-1 - PATIENCE] / 2:
                raise StalledError
        for fold, *found_in_fold in zip(self.folds, coefs, gaps, held_out_losses, slopes, strict=True):
            for solution in zip(*found_in_fold, strict=True):
                fold.keep(*solution)
        return count + 1

    def _newton_points(
        self, coefs: np.ndarray, slopes: np.ndarray, l1s: np.ndarray, l2s: np.ndarray
    ) -> np.ndarray:
        """The minimum of the quadratic model about each row of `coefs`."""
        size, bent = len(self.hessian), coefs @ self.hessian
        best, gaps = np.empty(coefs.shape), np.empty(len(coefs))
        # The model's constant is arbitrary, so long as its loss stays positive.
        problem = self.hessian, slopes + bent, 1 + bent[-1] @ coefs[-1], l1s, l2s, 1e-13
        state = empty_factor(size), np.arange(size), coefs[0].copy(), -bent[0]
        solve_quadratics(*problem, *state, best, gaps)
        return best

    def _measure(self, coefs: np.ndarray, of_fold: np.ndarray, curved: int | None) -> Totals:
        """Totals for (models, outputs, 1 + terms) coefficients, with each fold's own filling of gaps."""
        gappy, width = self.stream.gappy, self.stream.width
        shifts = np.array([fold.shifts[gappy] for fold in self.folds])[of_fold, None]
        widened = np.concatenate([coefs, coefs[..., 1 + gappy] * shifts], axis=-1)
        found = self.stream.totals(widened, of_fold, curved, self.runner)
        slopes = found.slopes[..., :width].copy()
        slopes[..., 1 + gappy] += found.slopes[..., width:] * shifts
        if curved is not None:
            self.hessian = found.curvature
            # Rounding must not leave it indefinite.
            self.hessian[np.diag_indices(len(self.hessian))] *= 1 + 30 * np.finfo(self.stream.dtype).eps
        return found._replace(slopes=slopes)
