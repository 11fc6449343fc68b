"""The path under any loss, a stretch of penalties at a time, on the few variables that seem to matter there.

One matrix product then checks the whole stretch against every other variable.
"""

import numpy as np

from featsift.linear.block import Block
from featsift.linear.descent import solve_by_descent
from featsift.linear.fold import FoldPath, Penalties, Scaling, Solution
from featsift.linear.losses import LOSS_CODES, guessing_scores, row_losses
from featsift.linear.newton import solve_exactly
from featsift.linear.penalty import ROUNDING
from featsift.linear.problem import Problem, iterate_at_zero
from featsift.linear.response import Response
from featsift.linear.store import Store

# With this few variables, choosing among them costs more than it saves.
FEW_VARIABLES = 96
STRETCH_FALL = 0.55
STRETCH_CELLS = 1 << 21
MOST_FACTORED = 3_000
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
        self.null_slopes = self._slopes((self.targets - means[:, None])[None] * self.weights)[0]
        self.null_loss = self._held_out_losses(np.repeat(intercepts[None, :, None], len(self.test), 2))[0]
        # The last two solutions, and the slopes from which to guess the next working set.
        self.variables = self.intercepts = np.arange(len(means)) * self.width
        self.recent = np.array([intercepts, intercepts])
        self.known_slopes, self.known_at = np.array([self.null_slopes] * 2), (0, 0)
        self.is_stuck = False

    def advance(self, penalties: Penalties, stop: int, tolerance: float) -> None:
        n_outputs = len(self.targets)
        has_all = n_outputs * self.width <= FEW_VARIABLES
        reaches, sizes = penalties.reaches(self.response.loss == "squared"), penalties.l1 + penalties.l2
        longest = max(1, STRETCH_CELLS // (n_outputs * max(self.store.n_rows, self.width)))
        while (start := len(self.solutions)) < stop:
            end = stop if has_all else int(np.count_nonzero(sizes >= STRETCH_FALL * sizes[start]))
            span = slice(start, min(end, start + longest))
            self._adopt(
                np.arange(n_outputs * self.width) if has_all else self._choose(penalties, span.stop - 1)
            )
            outputs, of_variable = np.divmod(self.variables, self.width)
            terms, of_variable = np.unique(of_variable, return_inverse=True)
            block = self.store.gather(terms[1:] - 1, self.train, self.scaling)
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
                count = self._count_optimal(residuals, penalties.l1[span], start)
            self.recent = solutions[count : count + 2]
            self._keep(solutions[2 : count + 2], gaps[:count])

    def _slopes(self, residuals: np.ndarray) -> np.ndarray:
        """From (penalties, outputs, training rows) to (penalties, outputs, terms)."""
        flat = residuals.reshape(-1, len(self.train))
        spread = np.zeros((len(flat), self.store.n_rows))
        # Centring the residuals stands in for centring the terms.
        spread[:, self.train] = flat - flat.sum(axis=1, keepdims=True) * self.weights
        slopes = self.store.correlate(spread, self.scaling.fill)
        slopes *= self.scaling.scale
        return slopes.reshape(*residuals.shape[:2], -1)

    def _choose(self, penalties: Penalties, last: int) -> np.ndarray:
        """The variables in the model, and those whose slopes are heading past the penalty `last`."""
        l1, (before, latest), (first, second) = penalties.l1, self.known_slopes, self.known_at
        urges = np.abs(latest)
        if l1[first] > l1[second] and last > second:
            ahead = latest + (latest - before) * ((l1[second] - l1[last]) / (l1[first] - l1[second]))
            urges = np.maximum(np.abs(ahead), urges * (l1[last] / l1[second]))
        elif self.is_stuck:
            urges = np.maximum(urges, np.abs(before))
        scores = np.hstack([np.zeros((len(urges), 1)), urges / self.penalty_weights[1:]]).ravel()
        kept = self.variables if self.is_stuck else self.variables[self.recent.any(axis=0)]
        scores[kept] = 0
        likely = np.flatnonzero(scores > (0.8 if len(kept) > 200 else 0.6) * l1[last])
        most = max(2 * len(kept), 128)
        if len(likely) > most:
            likely = likely[np.argpartition(scores[likely], -most)[-most:]]
        return np.unique(np.concatenate([self.intercepts, kept, likely]))

    def _adopt(self, variables: np.ndarray) -> None:
        recent, is_used = np.zeros((2, len(variables))), self.recent.any(axis=0)
        recent[:, np.searchsorted(variables, self.variables[is_used])] = self.recent[:, is_used]
        self.variables, self.recent = variables, recent

    def _suits_factor(self, block: Block, terms: np.ndarray) -> bool:
        size, n_rows = len(terms), len(self.train)
        if size > MOST_FACTORED or (self.response.loss == "squared" and len(self.targets) > 1):
            return False
        # What one pass costs: a sparse value takes about as long as six dense ones.
        cells = np.r_[np.full(len(block.dense), n_rows), 6 * np.diff(block.starts)][terms].sum()
        fits = size * n_rows <= max(MOST_FACTORED_CELLS, 2 * block.dense.size)
        return bool(fits and size * n_rows * (size + 200) <= max(4_000 * cells, 1e8))

    def _count_optimal(self, residuals: np.ndarray, l1s: np.ndarray, start: int) -> int:
        """How many of the solutions come before the first that a left-out variable would improve."""
        slopes = self._slopes(residuals)
        outputs, terms = np.divmod(self.variables, self.width)
        slopes[:, outputs[terms > 0], terms[terms > 0] - 1] = 0
        urges = np.abs(slopes)
        urges -= ROUNDING
        urges /= self.penalty_weights[1:]
        is_short = urges.max(axis=(1, 2)) > l1s
        count = int(np.argmax(is_short)) if is_short.any() else len(l1s)
        self.is_stuck = count < len(l1s)
        if self.is_stuck:
            self.known_slopes, self.known_at = slopes[[count, -1]], (start + count, start + count)
        else:
            earlier = slopes[-2] if count > 1 else self.known_slopes[1]
            earlier_at = start + count - 2 if count > 1 else self.known_at[1]
            self.known_slopes, self.known_at = (
                np.array([earlier, slopes[-1]]),
                (earlier_at, start + count - 1),
            )
        return count

    def _keep(self, solutions: np.ndarray, gaps: np.ndarray) -> None:
        is_used = solutions.any(axis=0)
        variables, solutions = self.variables[is_used], solutions[:, is_used]
        losses = np.zeros(len(gaps))
        if len(self.test) and len(gaps):
            outputs, of_variable = np.divmod(variables, self.width)
            terms = np.union1d(of_variable, [0])
            coefs = np.zeros((len(gaps), len(self.targets), len(terms)))
            coefs[:, outputs, np.searchsorted(terms, of_variable)] = solutions
            block = self.store.gather(terms[1:] - 1, self.test, self.scaling)
            scores = block.combine(coefs.reshape(-1, len(terms)))
            losses = self._held_out_losses(scores.reshape(len(gaps), len(self.targets), -1))
        self.solutions += [Solution(variables, *parts) for parts in zip(solutions, gaps, losses, strict=True)]

    def _held_out_losses(self, scores: np.ndarray) -> np.ndarray:
        weights = self.response.weights[self.test]
        losses = row_losses(self.response.loss, scores, self.response.read(self.test))
        return losses @ weights / (weights.sum() or 1)
