"""The path under any loss, a stretch of penalties at a time, on the few variables that seem to matter there.

One matrix product then checks the whole stretch against every other variable.
"""

from typing import NamedTuple

import numpy as np

from featsift.models.linear.design import SPARSE_COST
from featsift.models.linear.loaded_design import LoadedDesign
from featsift.models.linear.penalty import ROUNDING, Penalties
from featsift.models.linear.response import Response
from featsift.models.linear.scaling import Scaling
from featsift.models.linear.solvers.base import FoldPath
from featsift.models.linear.solvers.descent import solve_by_descent
from featsift.models.linear.solvers.line_search import DataFit, Iterate, Stretch
from featsift.models.linear.solvers.newton import solve_by_newton

# With this few variables, choosing among them costs more than it saves.
FEW_VARIABLES = 96
# A stretch ends when the penalty has fallen to this share, or its residuals have this many values.
STRETCH_FALL = 0.25
STRETCH_CELLS = 1 << 21
# A working set takes in the variables that are expected to come this near to entering.
LIKELY_SHARE = 0.68


class FoldRows(NamedTuple):
    weights: np.ndarray  # for every row of the table; 0 outside the training set
    test: np.ndarray
    scaling: Scaling


class _Gradient(NamedTuple):
    """`neg_gradient` over the penalty weights: a variable enters once the penalty falls below its size."""

    values: np.ndarray  # (outputs, terms)
    penalty_index: int  # at which it was measured


class WorkingSetPath(FoldPath):
    def __init__(
        self, rows: FoldRows, design: LoadedDesign, response: Response, inverse_unit: np.ndarray | None
    ) -> None:
        super().__init__(rows.scaling, inverse_unit)
        self.design = design
        self.response = response
        self.train = np.flatnonzero(rows.weights)
        self.test = np.unique(rows.test)
        self.weights = rows.weights[self.train]
        self.targets = response.targets(self.train)
        self.width = len(self.penalty_weights)

        means = self.targets @ self.weights
        intercepts = response.loss.fit_intercept_only(means)
        null_scores = np.broadcast_to(intercepts[:, None], self.targets.shape)
        observed, expected = response.loss.expectations(null_scores, self.targets, self.weights)
        null_residuals = (observed - expected) * self.weights
        self.null_neg_gradient = self._term_products(null_residuals[None])[0] * self.scaling.scale
        self.null_training_loss = response.loss.mean_losses(null_scores, self.targets, self.weights)
        self.null_loss = self._held_out_losses(np.repeat(intercepts[None, :, None], len(self.test), 2))[0]

        self.intercept_variables = np.arange(len(means)) * self.width
        self.variables = self.intercept_variables  # the working set
        self.last_two = np.array([intercepts, intercepts])  # solutions, over the working set
        self.earlier = self.latest = _Gradient(self.null_neg_gradient / self.penalty_weights[1:], 0)
        self.has_missed = False  # whether the last working set lacked a variable that was needed

    def advance(self, penalties: Penalties, stop: int, tolerance: float) -> None:
        n_outputs = len(self.targets)
        takes_all = n_outputs * self.width <= FEW_VARIABLES
        longest = max(1, STRETCH_CELLS // (n_outputs * max(self.design.n_rows, self.width)))
        while len(self.solutions) < stop:
            start = len(self.solutions)
            end = min(start + longest, stop)
            if takes_all:
                self._set_variables(np.arange(n_outputs * self.width))
            else:
                end = min(end, penalties.last_above(start, STRETCH_FALL))
                self._set_variables(self._likely_variables(penalties.l1, end - 1))
            span = slice(start, end)
            stretch = self._solve(penalties, span, tolerance)
            gaps = stretch.gaps
            if not takes_all:
                excesses = self._check_left_out(stretch.residuals, penalties.l1[span], start, tolerance)
                # Shrinking the dual point by a further share costs at most that share of the objective.
                gaps = gaps[: len(excesses)] + excesses * self.null_training_loss
            n_solved = len(gaps)
            self.last_two = stretch.coefs[n_solved : n_solved + 2]
            self._record(stretch.coefs[2 : n_solved + 2], gaps)

    def _solve(self, penalties: Penalties, span: slice, tolerance: float) -> Stretch:
        loss = self.response.loss
        outputs, terms, block_terms = self._locate(self.variables)
        block = self.design.gather(terms, self.train, self.scaling)
        fit = DataFit.create(loss, block, self.targets, self.weights, block_terms, outputs)
        l1, l2 = penalties.weighted(span, self.weights_of(self.variables))
        # A least-squares path is straight in the penalty; the others are straighter in its logarithm.
        step_ratios = penalties.step_ratios(log_scale=not loss.has_constant_hessian)[span]
        stretch = Stretch.create(fit, l1, l2, step_ratios, self.last_two)
        solve = solve_by_newton if suits_newton(fit) else solve_by_descent
        solve(fit, Iterate.at_zero(fit, loss), stretch, tolerance)
        return stretch

    def _likely_variables(self, l1: np.ndarray, last: int) -> np.ndarray:
        """The variables in the model, and those whose gradients are heading past the penalty `last`."""
        earlier, latest = self.earlier, self.latest
        l1_earlier = l1[earlier.penalty_index]
        l1_latest = l1[latest.penalty_index]
        expected = np.abs(latest.values)
        if self.has_missed:
            np.maximum(expected, np.abs(earlier.values), out=expected)
        elif l1_earlier > l1_latest and last > latest.penalty_index:
            steps_ahead = (l1_latest - l1[last]) / (l1_earlier - l1_latest)
            extrapolated = latest.values + (latest.values - earlier.values) * steps_ahead
            expected = np.maximum(np.abs(extrapolated), expected * (l1[last] / l1_latest))

        kept = self.variables if self.has_missed else self.variables[self.last_two.any(axis=0)]
        expected = expected.ravel()
        expected[self._without_intercepts(kept)] = 0
        likely = np.flatnonzero(expected > LIKELY_SHARE * l1[last])
        most = max(2 * len(kept), 96)
        if len(likely) > most:
            likely = likely[np.argpartition(expected[likely], -most)[-most:]]

        is_chosen = np.zeros(len(self.targets) * self.width, bool)
        is_chosen[self.intercept_variables] = True
        is_chosen[kept] = True
        output_of_likely = likely // max(1, self.width - 1)
        is_chosen[likely + output_of_likely + 1] = True
        return np.flatnonzero(is_chosen)

    def _set_variables(self, variables: np.ndarray) -> None:
        is_used = self.last_two.any(axis=0)
        last_two = np.zeros((2, len(variables)))
        last_two[:, np.searchsorted(variables, self.variables[is_used])] = self.last_two[:, is_used]
        self.variables = variables
        self.last_two = last_two

    def _check_left_out(
        self, residuals: np.ndarray, l1: np.ndarray, start: int, tolerance: float
    ) -> np.ndarray:
        """The share by which left-out gradients exceed each penalty, up to the first that is too large.

        It also notes two of the gradients, from which the next working set is chosen.
        """
        products = self._term_products(residuals)
        products.reshape(len(l1), -1)[:, self._without_intercepts(self.variables)] = 0
        to_gradient = self.scaling.scale / self.penalty_weights[1:]
        sizes = np.abs(products)
        sizes *= np.minimum(to_gradient, np.finfo(sizes.dtype).max).astype(sizes.dtype)
        steepest = sizes.max(axis=(1, 2)).astype(np.float64)
        excesses = np.maximum(steepest - ROUNDING - l1, 0) / (steepest + 1e-300)

        missed = np.flatnonzero(excesses > tolerance / 2)
        self.has_missed = len(missed) > 0
        n_solved = int(missed[0]) if self.has_missed else len(l1)
        if self.has_missed or len(l1) > 1:
            index = n_solved if self.has_missed else max(n_solved - 3, 0)
            self.earlier = _Gradient(products[index] * to_gradient, start + index)
        else:
            self.earlier = self.latest
        self.latest = _Gradient(products[-1] * to_gradient, start + len(l1) - 1)
        return excesses[:n_solved]

    def _record(self, solutions: np.ndarray, gaps: np.ndarray) -> None:
        is_used = np.count_nonzero(solutions, axis=0) > 0
        is_used[np.searchsorted(self.variables, self.intercept_variables)] = True
        variables = self.variables[is_used]
        solutions = solutions[:, is_used]
        losses = np.zeros(len(gaps))
        if len(self.test) and len(gaps):
            outputs, terms, block_terms = self._locate(variables)
            block = self.design.gather(terms, self.test, self.scaling)
            coefs = np.zeros((len(gaps), len(self.targets), block.n_terms))
            coefs[:, outputs, block_terms] = solutions
            scores = block.combine(coefs.reshape(-1, block.n_terms))
            losses = self._held_out_losses(scores.reshape(len(gaps), len(self.targets), -1))
        self.keep(variables, solutions, gaps, losses)

    def _term_products(self, residuals: np.ndarray) -> np.ndarray:
        """From (penalties, outputs, training rows) to (penalties, outputs, terms), not yet scaled."""
        flat = residuals.reshape(-1, len(self.train))
        on_all_rows = np.zeros((len(flat), self.design.n_rows))
        # Centring the residuals stands in for centring the terms.
        on_all_rows[:, self.train] = flat - flat.sum(axis=1, keepdims=True) * self.weights
        return self.design.correlate(on_all_rows, self.scaling.fill).reshape(*residuals.shape[:2], -1)

    def _without_intercepts(self, variables: np.ndarray) -> np.ndarray:
        """Their positions in a flattened (outputs, terms) array."""
        outputs, columns = np.divmod(variables, self.width)
        return (variables - outputs - 1)[columns > 0]

    def _locate(self, variables: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each variable's output, the terms to gather, and each variable's term in the gathered block."""
        outputs, columns = np.divmod(variables, self.width)
        if len(self.targets) == 1:
            return outputs, columns[1:] - 1, np.arange(len(columns))
        columns, block_terms = np.unique(columns, return_inverse=True)
        return outputs, columns[1:] - 1, block_terms

    def _held_out_losses(self, scores: np.ndarray) -> np.ndarray:
        weights = self.response.weights[self.test]
        targets = self.response.targets(self.test)
        return self.response.loss.mean_losses(scores, targets, weights / (weights.sum() or 1))


def suits_newton(fit: DataFit) -> bool:
    """Whether a dense Hessian fits in memory, and costs less than the sweeps that it saves."""
    size = len(fit.terms)
    n_outputs, n_rows = fit.targets.shape
    # The Hessian of `newton` is for one output, or for outputs that the loss couples.
    if size > 4_000 or (fit.has_constant_hessian and n_outputs > 1):
        return False
    if size * n_rows > max(1 << 24, 2 * fit.block.dense.size):
        return False
    term_costs = fit.block.stored_counts()
    term_costs[len(fit.block.dense) :] *= SPARSE_COST
    sweep_cost = term_costs[fit.terms].sum()
    return bool(size * n_rows * (size + 200) <= max(4_000 * sweep_cost, 1e8))
