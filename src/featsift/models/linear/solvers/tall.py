"""The path of a tall table under any loss but the squared, in every fold at once.

Each pass over the rows serves all folds and a stretch of penalties. One Hessian serves them all too: with
many rows to each term, it differs little among them. Everything is solved in the scaling of the whole table,
where a fold's own scaling is only a weight on each penalty.

Why a third solver: `working_set` copies the table for each fold and passes over it for each penalty. On
tables of 30,000 to 400,000 rows that takes two to three times as long, and up to five times the memory.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from featsift.dataset.resampling import Split
from featsift.models.linear.design import Design
from featsift.models.linear.penalty import Penalties, allowed_gap, duality_gap, penalty_of
from featsift.models.linear.response import Response
from featsift.models.linear.scaling import Scaling
from featsift.models.linear.solvers.base import FoldPath, Solution
from featsift.models.linear.solvers.cholesky import Cholesky
from featsift.models.linear.solvers.moments import Moments, moments_of_folds
from featsift.models.linear.solvers.quadratic import Quadratics, solve_quadratics
from featsift.models.linear.solvers.tall_sums import PassTotals, RowPasses
from featsift.runtime.parallel import Runner

MOST_PASSES = 50
# It has stalled if this many passes do not halve the largest gap.
PATIENCE = 6
PASSES_PER_HESSIAN = 4


class StalledError(Exception):
    """The shared Hessian does not fit some fold, so the path needs another solver."""


class TallFold(FoldPath):
    def __init__(
        self, scaling: Scaling, inverse_unit: np.ndarray | None, whole: Scaling, intercepts: np.ndarray
    ) -> None:
        super().__init__(scaling, inverse_unit)
        # A coefficient in the fold's scaling is `ratios` times the same one in the whole table's.
        # A huge ratio is a huge penalty, which keeps a constant term out.
        varies = (scaling.scale > 0) & (whole.scale > 0)
        self.ratios = np.r_[1.0, np.full(len(varies), 1e30)]
        self.ratios[1:][varies] = whole.scale[varies] / scaling.scale[varies]
        self.mean_shifts = (scaling.fill - whole.fill) * whole.scale
        # The latest solution, in the whole table's scaling. Both are (outputs, 1 + terms).
        self.coefs = np.zeros((len(intercepts), len(self.ratios)))
        self.coefs[:, 0] = intercepts
        self.neg_gradient = np.zeros(self.coefs.shape)

    def record(self, coefs: np.ndarray, neg_gradient: np.ndarray, gap: float, held_out_loss: float) -> None:
        self.coefs = coefs.reshape(self.coefs.shape)
        self.neg_gradient = neg_gradient.reshape(self.coefs.shape)
        own_coefs = self.coefs * self.ratios
        own_coefs[:, 0] += self.coefs[:, 1:] @ self.mean_shifts
        variables = np.flatnonzero(own_coefs)
        self.solutions.append(Solution(variables, own_coefs.ravel()[variables], gap, held_out_loss))


class _Fits:
    """The fits of one stretch, each starting from its fold's latest. Arrays are (folds, penalties, ...)."""

    def __init__(self, folds: Sequence[TallFold], penalties: Penalties, span: slice) -> None:
        shape = len(folds), span.stop - span.start
        n_variables = folds[0].coefs.size
        self.l1, self.l2, self.coefs, self.neg_gradient = np.empty((4, *shape, n_variables))
        for position, fold in enumerate(folds):
            ratios = np.resize(fold.ratios, n_variables)
            l1, l2 = penalties.weighted(span, fold.weights_of(np.arange(n_variables)))
            self.l1[position] = l1 * ratios
            self.l2[position] = l2 * ratios**2
            self.coefs[position] = fold.coefs.ravel()
            self.neg_gradient[position] = fold.neg_gradient.ravel()
        self.gaps, self.held_out_losses, self.objectives = np.full((3, *shape), np.inf)
        self.step_sizes = np.ones(shape)
        self.is_open = np.ones(shape, bool)

    def propose(self, hessian: np.ndarray) -> np.ndarray:
        """For each open fit in order, its coefficients after a proximal Newton step."""
        proposals = []
        for fold in np.flatnonzero(self.is_open.any(axis=1)):
            fits = fold, self.is_open[fold]
            coefs = self.coefs[fits]
            products = coefs @ hessian
            # The quadratic's constant is arbitrary, so long as its loss stays positive.
            constant = 1 + products[-1] @ coefs[-1]
            linear = self.neg_gradient[fits] + products
            problems = Quadratics(hessian, linear, constant, self.l1[fits], self.l2[fits])
            factor = Cholesky.empty(len(hessian))
            minima, _ = solve_quadratics(problems, 1e-13, factor, coefs[0].copy(), -products[0])
            proposals.append(minima + (1 - self.step_sizes[fits][:, None]) * (coefs - minima))
        return np.vstack(proposals)

    def update(
        self, proposals: np.ndarray, totals: PassTotals, tolerances: Sequence[float], is_late: bool
    ) -> None:
        """Accept each proposal that lowers its objective, and halve the step of any other."""
        for model, (fold, penalty) in enumerate(np.argwhere(self.is_open).tolist()):
            fit = fold, penalty
            coefs = proposals[model]
            loss = totals.losses[model]
            objective = loss + penalty_of(coefs, self.l1[fit], self.l2[fit])
            if not objective <= self.objectives[fit] * (1 + 1e-6):
                self.step_sizes[fit] /= 2
                continue
            neg_gradient = totals.neg_gradient[model].ravel()
            gap = duality_gap(
                coefs, neg_gradient, self.l1[fit], self.l2[fit], loss, totals.chi_squares[model]
            )
            # Near the end the objective is too coarse to show an overshoot, but the gap is not.
            has_overshot = is_late and gap >= self.gaps[fit]
            self.step_sizes[fit] = 0.6 if has_overshot else min(2 * self.step_sizes[fit], 1)
            self.coefs[fit] = coefs
            self.neg_gradient[fit] = neg_gradient
            self.objectives[fit] = objective
            self.held_out_losses[fit] = totals.held_out_losses[model]
            self.gaps[fit] = gap
            self.is_open[fit] = gap > allowed_gap(objective, tolerances[fold])


class TallSolver:
    """A `PathSolver` that follows all folds together."""

    # Going too far costs it little, and a further pass much.
    search_fall = 0.3

    def __init__(
        self,
        design: Design,
        response: Response,
        splits: Sequence[Split],
        inverse_unit: np.ndarray | None,
        precision: type,
        runner: Runner,
    ) -> None:
        self.runner = runner
        self.stretch_length = 6.0
        moments = [Moments.total(fold.train) for fold in moments_of_folds(design, response, splits, runner)]
        whole = moments[0].scaling()
        self.passes = RowPasses(design, response, splits, whole, precision)
        self.folds: list[TallFold] = []
        for train in moments:
            intercepts = response.loss.fit_intercept_only(train.target_means())
            self.folds.append(TallFold(train.scaling(), inverse_unit, whole, intercepts))

        null_coefs = np.array([fold.coefs for fold in self.folds])
        totals = self._pass_over_rows(null_coefs, np.arange(len(self.folds)), hessian_model=0)
        # The first penalty must leave every column out, which takes the moments' double precision.
        sums = moments[0].filled(whole.fill).with_targets
        centred_sums = sums[:, 1:] - sums[:, :1] * whole.centre
        totals.neg_gradient[0, :, 1:] = centred_sums * whole.scale / moments[0].gram[0, 0]
        for position, fold in enumerate(self.folds):
            fold.neg_gradient = totals.neg_gradient[position]
            fold.null_neg_gradient = fold.neg_gradient[:, 1:] / fold.ratios[1:]
            fold.null_loss = totals.held_out_losses[position]

    def advance(self, penalties: Penalties, stop: int, tolerances: Sequence[float]) -> None:
        while len(self.folds[0].solutions) < stop:
            start = len(self.folds[0].solutions)
            end = min(start + int(self.stretch_length), stop, penalties.last_above(start, 0.25))
            n_passes = self._solve_stretch(penalties, slice(start, end), tolerances)
            # A longer stretch shares each pass among more penalties, but starts further from their solutions.
            if n_passes <= 5:
                self.stretch_length = min(max(self.stretch_length, 1.5 * (end - start)), 24)
            elif n_passes > 7:
                self.stretch_length = max(self.stretch_length / 2, 2)

    def _solve_stretch(self, penalties: Penalties, span: slice, tolerances: Sequence[float]) -> int:
        """Returns the number of passes that it took."""
        fits = _Fits(self.folds, penalties, span)
        worst_gaps = [np.inf] * PATIENCE
        for count in itertools.count():
            proposals = fits.propose(self.hessian)
            fold_of_model, _ = np.nonzero(fits.is_open)
            hessian_model = None
            if count % PASSES_PER_HESSIAN == 0:
                # The middle penalty of the first open fold.
                hessian_model = int(np.sum(fold_of_model == fold_of_model[0])) // 2
            coefs = proposals.reshape(len(proposals), *self.folds[0].coefs.shape)
            totals = self._pass_over_rows(coefs, fold_of_model, hessian_model)
            fits.update(proposals, totals, tolerances, is_late=count > 2)
            if not fits.is_open.any():
                break
            worst_gaps.append(fits.gaps[fits.is_open].max())
            if count == MOST_PASSES or not worst_gaps[-1] < worst_gaps[-1 - PATIENCE] / 2:
                raise StalledError
        for fit in np.ndindex(fits.gaps.shape):
            fold = self.folds[fit[0]]
            fold.record(fits.coefs[fit], fits.neg_gradient[fit], fits.gaps[fit], fits.held_out_losses[fit])
        return count + 1

    def _pass_over_rows(
        self, coefs: np.ndarray, fold_of_model: np.ndarray, hessian_model: int | None
    ) -> PassTotals:
        """Totals for (models, outputs, 1 + terms) coefficients, with each fold's own filling of gaps."""
        with_gaps = self.passes.design.terms_with_gaps
        width = coefs.shape[-1]
        # A fold's own fill is the whole table's, plus a coefficient on the indicator of the gaps.
        shifts = np.array([fold.mean_shifts[with_gaps] for fold in self.folds])[fold_of_model, None]
        with_indicators = np.concatenate([coefs, coefs[..., 1 + with_gaps] * shifts], axis=-1)
        totals = self.passes.totals(with_indicators, fold_of_model, hessian_model, self.runner)
        neg_gradient = totals.neg_gradient[..., :width].copy()
        neg_gradient[..., 1 + with_gaps] += totals.neg_gradient[..., width:] * shifts
        if hessian_model is not None:
            self.hessian = totals.hessian
            # Rounding must not leave it indefinite.
            self.hessian[np.diag_indices(len(self.hessian))] *= 1 + 30 * np.finfo(self.passes.precision).eps
        return totals._replace(neg_gradient=neg_gradient)
