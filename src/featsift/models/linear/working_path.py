"""The path under any loss, a stretch of penalties at a time, on the few variables that seem to matter there.

One matrix product then checks the whole stretch against every other variable.
"""

import numpy as np

from featsift.models.linear.block import Block
from featsift.models.linear.descent import solve_by_descent
from featsift.models.linear.design import SPARSE_COST
from featsift.models.linear.fold import FoldPath, Penalties, Scaling, Solution
from featsift.models.linear.loss_codes import LOSS_CODES, guessing_scores, row_losses
from featsift.models.linear.newton import solve_exactly
from featsift.models.linear.penalty import ROUNDING
from featsift.models.linear.problem import Problem, iterate_at_zero
from featsift.models.linear.response import Response
from featsift.models.linear.store import Store

# With this few variables, choosing among them costs more than it saves.
FEW_VARIABLES = 96
# A stretch ends when the penalty has fallen to this share.
STRETCH_FALL = 0.25
# It takes in the variables that are expected to come this near to entering.
LIKELY_SHARE = 0.68
LEAST_NEWCOMERS = 96
STRETCH_CELLS = 1 << 21
MOST_FACTORED = 4_000
MOST_FACTORED_CELLS = 1 << 24


class WorkingSetPath(FoldPath):
    def __init__(
        self, store: Store, response: Response, weights: np.ndarray, test: np.ndarray, scaling: Scaling
    ) -> None:
        """`weights` covers every row, and is 0 outside the training set."""
        super().__init__()
        self.store, self.response, self.scaling = store, response, scaling
        self.train, self.test = np.flatnonzero(weights), np.unique(test)
        self.weights, self.targets = weights[self.train], response.read(self.train)
        self.width = 1 + len(scaling.scale)
        means = self.targets @ self.weights
        intercepts = guessing_scores(response.loss, means)
        self.null_slopes = (
            self._slopes((self.targets - means[:, None])[None] * self.weights)[0] * scaling.scale
        )
        self.first_loss = (
            row_losses(response.loss, np.broadcast_to(intercepts[:, None], self.targets.shape), self.targets)
            @ self.weights
        )
        self.null_loss = self._held_out_losses(np.repeat(intercepts[None, :, None], len(self.test), 2))[0]
        # The last two solutions.
        self.variables = self.intercepts = np.arange(len(means)) * self.width
        self.recent = np.array([intercepts, intercepts])
        self.is_stuck = False

    def advance(self, penalties: Penalties, stop: int, tolerance: float) -> None:
        n_outputs = len(self.targets)
        has_all = n_outputs * self.width <= FEW_VARIABLES
        reaches, sizes = penalties.reaches(self.response.loss == "squared"), penalties.l1 + penalties.l2
        longest = max(1, STRETCH_CELLS // (n_outputs * max(self.store.n_rows, self.width)))
        while (start := len(self.solutions)) < stop:
            end = stop if has_all else int(np.count_nonzero(sizes >= STRETCH_FALL * sizes[start]))
            span = slice(start, min(end, start + longest, stop))
            self._adopt(
                np.arange(n_outputs * self.width) if has_all else self._choose(penalties.l1, span.stop - 1)
            )
            outputs, terms, of_variable = self._parts_of(self.variables)
            block = self.store.gather(terms, self.train, self.scaling)
            problem = Problem(
                LOSS_CODES[self.response.loss], self.targets, self.weights, of_variable, outputs
            )

            count = span.stop - start
            solutions = np.vstack([self.recent, np.empty((count, len(outputs)))])
            residuals, gaps = np.empty((count, *self.targets.shape)), np.empty(count)
            solve = solve_exactly if self._suits_factor(block, of_variable) else solve_by_descent
            penalty = *self.penalties_of(penalties, span, self.variables), reaches[span]
            solve(block, problem, iterate_at_zero(problem), penalty, tolerance, (solutions, residuals, gaps))
            del block

            if not has_all:
                excess = self._excesses(residuals, penalties.l1[span], start, tolerance)
                count = len(excess)
                # Shrinking the dual point by a further share costs at most that share of the objective.
                gaps = gaps[:count] + excess * self.first_loss
            self.recent = solutions[count : count + 2]
            self._keep(solutions[2 : count + 2], gaps[:count])

    def _slopes(self, residuals: np.ndarray) -> np.ndarray:
        """From (penalties, outputs, training rows) to (penalties, outputs, terms), not yet scaled."""
        flat = residuals.reshape(-1, len(self.train))
        spread = np.zeros((len(flat), self.store.n_rows))
        # Centring the residuals stands in for centring the terms.
        spread[:, self.train] = flat - flat.sum(axis=1, keepdims=True) * self.weights
        return self.store.correlate(spread, self.scaling.fill).reshape(*residuals.shape[:2], -1)

    def weigh(self, inverse_unit: np.ndarray | None) -> None:
        super().weigh(inverse_unit)
        # An urge is the penalty below which a variable would enter.
        self.urge_per_slope = self.scaling.scale / self.penalty_weights[1:]
        self.urges, self.urges_at = np.array([self.null_slopes / self.penalty_weights[1:]] * 2), (0, 0)

    def _choose(self, l1: np.ndarray, last: int) -> np.ndarray:
        """The variables in the model, and those whose urges are heading past the penalty `last`."""
        (before, latest), (first, second) = self.urges, self.urges_at
        scores = np.abs(latest)
        if self.is_stuck:
            np.maximum(scores, np.abs(before), out=scores)
        elif l1[first] > l1[second] and last > second:
            ahead = latest + (latest - before) * ((l1[second] - l1[last]) / (l1[first] - l1[second]))
            scores = np.maximum(np.abs(ahead), scores * (l1[last] / l1[second]))
        kept = self.variables if self.is_stuck else self.variables[self.recent.any(axis=0)]
        scores = scores.ravel()
        scores[self._among_terms(kept)] = 0
        likely = np.flatnonzero(scores > LIKELY_SHARE * l1[last])
        most = max(2 * len(kept), LEAST_NEWCOMERS)
        if len(likely) > most:
            likely = likely[np.argpartition(scores[likely], -most)[-most:]]
        is_chosen = np.zeros(len(self.intercepts) * self.width, bool)
        is_chosen[np.concatenate([self.intercepts, kept, likely + 1 + likely // max(1, self.width - 1)])] = (
            True
        )
        return np.flatnonzero(is_chosen)

    def _among_terms(self, variables: np.ndarray) -> np.ndarray:
        """Their positions in (outputs, terms), which has no intercepts."""
        return (variables - variables // self.width - 1)[variables % self.width > 0]

    def _adopt(self, variables: np.ndarray) -> None:
        recent, is_used = np.zeros((2, len(variables))), self.recent.any(axis=0)
        recent[:, np.searchsorted(variables, self.variables[is_used])] = self.recent[:, is_used]
        self.variables, self.recent = variables, recent

    def _suits_factor(self, block: Block, terms: np.ndarray) -> bool:
        size, n_rows = len(terms), len(self.train)
        if size > MOST_FACTORED or (self.response.loss == "squared" and len(self.targets) > 1):
            return False
        cells = np.r_[np.full(len(block.dense), n_rows), SPARSE_COST * np.diff(block.starts)][terms].sum()
        fits = size * n_rows <= max(MOST_FACTORED_CELLS, 2 * block.dense.size)
        return bool(fits and size * n_rows * (size + 200) <= max(4_000 * cells, 1e8))

    def _excesses(self, residuals: np.ndarray, l1s: np.ndarray, start: int, tolerance: float) -> np.ndarray:
        """The share by which left-out variables exceed each penalty, until it is too large to accept."""
        slopes = self._slopes(residuals)
        flat = slopes.reshape(len(l1s), -1)
        flat[:, self._among_terms(self.variables)] = 0
        urges = np.abs(slopes)
        urges *= np.minimum(self.urge_per_slope, np.finfo(urges.dtype).max).astype(urges.dtype)
        steepest = urges.max(axis=(1, 2)).astype(np.float64)
        excess = np.maximum(steepest - ROUNDING - l1s, 0) / (steepest + 1e-300)
        is_short = excess > tolerance / 2
        count = int(np.argmax(is_short)) if is_short.any() else len(l1s)
        self.is_stuck = count < len(l1s)
        earlier, latest = count if self.is_stuck else max(count - 3, 0), len(l1s) - 1
        urges = slopes[[earlier, latest]] * self.urge_per_slope
        if earlier == latest and not self.is_stuck:
            urges[0], earlier = self.urges[1], self.urges_at[1] - start
        self.urges, self.urges_at = urges, (start + earlier, start + latest)
        return excess[:count]

    def _keep(self, solutions: np.ndarray, gaps: np.ndarray) -> None:
        is_used = np.count_nonzero(solutions, axis=0) > 0
        is_used[np.searchsorted(self.variables, self.intercepts)] = True
        variables, solutions = self.variables[is_used], solutions[:, is_used]
        losses = np.zeros(len(gaps))
        if len(self.test) and len(gaps):
            outputs, terms, of_variable = self._parts_of(variables)
            coefs = np.zeros((len(gaps), len(self.targets), len(terms) + 1))
            coefs[:, outputs, of_variable] = solutions
            scores = self.store.gather(terms, self.test, self.scaling).combine(
                coefs.reshape(-1, len(terms) + 1)
            )
            losses = self._held_out_losses(scores.reshape(len(gaps), len(self.targets), -1))
        self.solutions += [Solution(variables, *parts) for parts in zip(solutions, gaps, losses, strict=True)]

    def _parts_of(self, variables: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each variable's output, the terms to gather, and each variable's term in the gathered block."""
        outputs, terms = np.divmod(variables, self.width)
        terms, of_variable = (
            np.unique(terms, return_inverse=True) if outputs[-1] else (terms, np.arange(len(terms)))
        )
        return outputs, terms[1:] - 1, of_variable

    def _held_out_losses(self, scores: np.ndarray) -> np.ndarray:
        weights = self.response.weights[self.test]
        losses = row_losses(self.response.loss, scores, self.response.read(self.test))
        return losses @ weights / (weights.sum() or 1)
