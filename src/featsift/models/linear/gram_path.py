"""The squared-loss path of a table with few terms, from its moments alone."""

from collections.abc import Sequence

import numpy as np

from featsift.models.linear.factor import empty_factor
from featsift.models.linear.fold import FoldPath, Penalties, Scaling, Solution, unstandardised
from featsift.models.linear.moments import Moments
from featsift.models.linear.quadratic import MANY_VARIABLES, solve_quadratics
from featsift.runtime.parallel import spans


class GramPath(FoldPath):
    def __init__(
        self, train: Sequence[Moments], test: Sequence[Moments], gappy: np.ndarray, precision: type
    ) -> None:
        super().__init__()
        total = Moments.total(train)
        weight = total.gram[0, 0]
        self.scaling = fill, centre, scale = total.scaling(gappy)
        self.gram, self.pulls = total.filled(gappy, fill)
        standardise_gram(self.gram, self.scaling)
        self.pulls /= weight
        self.pulls[:, 1:] = (self.pulls[:, 1:] - self.pulls[:, :1] * centre) * scale
        self.null_slopes = self.pulls[:, 1:]
        self.losses_at_zero = total.target_squares / (2 * weight)
        self.test = [(*part.filled(gappy, fill), part.target_squares) for part in test]
        self.coefs, self.slopes = np.zeros((2, *self.pulls.shape))
        # A large fold is slowed by memory, and gives only a held-out loss, which needs no more digits.
        if test and len(self.gram) > MANY_VARIABLES:
            self.gram = self.gram.astype(precision, copy=False)
        self.factor = empty_factor(len(self.gram), self.gram.dtype)
        guess = np.zeros((1, *self.pulls.shape))
        guess[0, :, 0] = self.pulls[:, 0]
        self.null_loss = self._held_out_losses(guess)[0]

    def advance(self, penalties: Penalties, stop: int, tolerance: float) -> None:
        span, (n_outputs, width) = slice(len(self.solutions), stop), self.pulls.shape
        slots = np.arange(width)
        l1s, l2s = self.penalties_of(penalties, span, slots)
        solutions, gaps = np.empty((n_outputs, *l1s.shape)), np.empty((n_outputs, len(l1s)))
        pulls = np.empty(l1s.shape)
        for output in range(n_outputs):
            if n_outputs > 1:
                self.factor.is_member[:], self.factor.size[0] = False, 0
            pulls[:] = self.pulls[output]
            problem = self.gram, pulls, self.losses_at_zero[output], l1s, l2s
            state = self.factor, slots, self.coefs[output], self.slopes[output]
            solve_quadratics(*problem, tolerance, *state, solutions[output], gaps[output])
        solutions = solutions.swapaxes(0, 1)
        flat = solutions.reshape(len(l1s), -1)
        variables = np.flatnonzero(flat.any(axis=0))
        found = zip(flat[:, variables], gaps.sum(axis=0), self._held_out_losses(solutions), strict=True)
        self.solutions += [Solution(variables, *parts) for parts in found]

    def _held_out_losses(self, solutions: np.ndarray) -> np.ndarray:
        losses = np.zeros(len(solutions))
        raw = unstandardised(solutions, self.scaling)
        used = np.flatnonzero(raw.any(axis=(0, 1)))
        flat = raw.reshape(-1, len(self.gram))
        for gram, with_targets, target_squares in self.test:
            bent = (flat[:, used] @ gram[used] if 2 * len(used) < len(gram) else flat @ gram).reshape(
                raw.shape
            )
            losses += target_squares.sum() + np.einsum("pot,pot->p", raw, bent - 2 * with_targets)
        return np.maximum(losses, 0) / (2 * sum(gram[0, 0] for gram, _, _ in self.test) or 1)


def standardise_gram(gram: np.ndarray, scaling: Scaling) -> None:
    """In place: from sums over [1, terms] to means over [1, standardised terms]."""
    _, centre, scale = scaling
    weight = gram[0, 0]
    for span in spans(len(scale), 32):
        band = gram[1:, 1:][span]
        band -= np.outer(centre[span] * weight, centre)
        band *= np.outer(scale[span] / weight, scale)
    gram[0] = gram[:, 0] = 0
    gram[0, 0] = 1
