"""The squared-loss path of a table with few terms, from its moments alone."""

import numpy as np

from featsift.models.linear.penalty import Penalties
from featsift.models.linear.scaling import Scaling
from featsift.models.linear.solvers.base import FoldPath
from featsift.models.linear.solvers.cholesky import Cholesky
from featsift.models.linear.solvers.moments import FoldMoments, Moments
from featsift.models.linear.solvers.quadratic import MANY_VARIABLES, Quadratics, solve_quadratics
from featsift.runtime.parallel import spans


class GramPath(FoldPath):
    def __init__(self, moments: FoldMoments, inverse_unit: np.ndarray | None, precision: type) -> None:
        train = Moments.total(moments.train)
        super().__init__(train.scaling(), inverse_unit)
        fill, centre, scale = self.scaling
        train = train.filled(fill)
        self.held_out = [part.filled(fill) for part in moments.test]

        total_weight = train.gram[0, 0]
        self.losses_at_zero = train.target_squares / (2 * total_weight)
        self.linear = train.with_targets / total_weight
        self.linear[:, 1:] = (self.linear[:, 1:] - self.linear[:, :1] * centre) * scale
        self.gram = train.gram
        _standardise_in_place(self.gram, self.scaling)
        # A large fold is slowed by memory, and gives only a held-out loss, which needs no more digits.
        if self.held_out and len(self.gram) > MANY_VARIABLES:
            self.gram = self.gram.astype(precision, copy=False)

        self.factor = Cholesky.empty(len(self.gram), self.gram.dtype)
        self.coefs = np.zeros(self.linear.shape)
        self.neg_gradient = np.zeros(self.linear.shape)
        null_model = np.zeros((1, *self.linear.shape))
        null_model[0, :, 0] = self.linear[:, 0]
        self.null_loss = self._held_out_losses(null_model)[0]
        self.null_neg_gradient = self.linear[:, 1:]

    def advance(self, penalties: Penalties, stop: int, tolerance: float) -> None:
        n_outputs, width = self.linear.shape
        l1, l2 = penalties.weighted(slice(len(self.solutions), stop), self.penalty_weights)
        solutions = np.empty((len(l1), n_outputs, width))
        gaps = np.zeros(len(l1))
        for output in range(n_outputs):
            if n_outputs > 1:
                # Each output has its own active set.
                self.factor.is_active[:] = False
                self.factor.size[0] = 0
            linear = np.tile(self.linear[output], (len(l1), 1))
            problems = Quadratics(self.gram, linear, self.losses_at_zero[output], l1, l2)
            solutions[:, output], output_gaps = solve_quadratics(
                problems, tolerance, self.factor, self.coefs[output], self.neg_gradient[output]
            )
            gaps += output_gaps
        by_variable = solutions.reshape(len(l1), -1)
        variables = np.flatnonzero(by_variable.any(axis=0))
        self.keep(variables, by_variable[:, variables], gaps, self._held_out_losses(solutions))

    def _held_out_losses(self, solutions: np.ndarray) -> np.ndarray:
        """For (penalties, outputs, 1 + terms) coefficients b: half the mean of `y'y - 2 b'X'y + b'X'Xb`."""
        coefs = self.scaling.unstandardise(solutions)
        used = np.flatnonzero(coefs.any(axis=(0, 1)))
        flat = coefs.reshape(-1, len(self.gram))
        squared_errors = np.zeros(len(solutions))
        total_weight = 0.0
        for part in self.held_out:
            is_mostly_zero = 2 * len(used) < len(part.gram)
            products = flat[:, used] @ part.gram[used] if is_mostly_zero else flat @ part.gram
            products = products.reshape(coefs.shape) - 2 * part.with_targets
            squared_errors += part.target_squares.sum() + np.einsum("pot,pot->p", coefs, products)
            total_weight += part.gram[0, 0]
        return np.maximum(squared_errors, 0) / (2 * total_weight or 1)


def _standardise_in_place(gram: np.ndarray, scaling: Scaling) -> None:
    """From sums over [1, terms] to means over [1, standardised terms]."""
    _, centre, scale = scaling
    weight = gram[0, 0]
    for span in spans(len(scale), 32):
        band = gram[1:, 1:][span]
        band -= np.outer(centre[span] * weight, centre)
        band *= np.outer(scale[span] / weight, scale)
    gram[0] = gram[:, 0] = 0
    gram[0, 0] = 1
