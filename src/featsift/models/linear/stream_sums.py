"""The loss and its derivatives for many classifiers at once, in one pass over a tall table."""

from typing import NamedTuple

import numpy as np

from featsift.models.linear.design import Design
from featsift.models.linear.fold import Scaling, unstandardised
from featsift.models.linear.response import Response
from featsift.runtime.parallel import Runner, spans

TASK_ROWS = 16_384
TILE_ROWS = 2_048
# A table of up to this many values is read once, and a larger one in every pass.
MOST_KEPT_CELLS = 1 << 25


class Totals(NamedTuple):
    """Sums over rows. All but the last have one entry for each model."""

    losses: np.ndarray
    misfits: np.ndarray
    held_out_losses: np.ndarray
    slopes: np.ndarray  # (models, outputs, columns)
    curvature: np.ndarray


class Stream:
    """Its columns are [1, standardised terms with 0 in their gaps, an indicator of each term's gaps]."""

    def __init__(
        self, design: Design, response: Response, scaling: Scaling, weights: np.ndarray, dtype: type
    ) -> None:
        """`weights` is (2, folds, rows): each fold's weights for training and for testing."""
        self.design, self.response, self.scaling, self.weights = design, response, scaling, weights
        self.dtype, self.gappy = dtype, np.flatnonzero(design.has_gaps)
        self.width = 1 + len(design.terms)
        self.is_kept = design.n_rows * (self.width + len(self.gappy)) <= MOST_KEPT_CELLS
        self.tiles: dict[int, np.ndarray] = {}

    def totals(self, coefs: np.ndarray, folds: np.ndarray, curved: int | None, runner: Runner) -> Totals:
        """For (models, outputs, columns) coefficients. The curvature is that of model `curved`."""
        tasks = spans(self.design.n_rows, TASK_ROWS)
        # Standardising the coefficients and the sums is cheaper than standardising the rows.
        raw = coefs.copy()
        raw[..., : self.width] = unstandardised(coefs[..., : self.width], self.scaling)
        parts = runner.map(self._sum_span, tasks, raw.astype(self.dtype), folds, curved)
        total = next(parts)
        for part in parts:
            total = Totals(*map(np.add, total, part))
        self._standardise(total.slopes)
        if curved is not None:
            blocks = total.curvature.reshape(coefs.shape[1], self.width, coefs.shape[1], self.width)
            self._standardise(blocks)
            self._standardise(blocks.swapaxes(1, 3))
        return total

    def _standardise(self, sums: np.ndarray) -> None:
        terms = sums[..., 1 : self.width]
        terms -= sums[..., :1] * self.scaling.centre
        terms *= self.scaling.scale

    def _sum_span(self, span: slice, coefs: np.ndarray, folds: np.ndarray, curved: int | None) -> Totals:
        n_models, n_outputs, n_columns = coefs.shape
        size = 0 if curved is None else n_outputs * self.width
        losses, misfits, held_out_losses = np.zeros((3, n_models))
        slopes, curvature = np.zeros(coefs.shape), np.zeros((size, size))
        for start in range(span.start, span.stop, TILE_ROWS):
            rows = slice(start, min(start + TILE_ROWS, span.stop))
            tile = self._tile(rows)
            targets = self.response.read(rows).astype(tile.dtype)
            train, test = self.weights[:, folds, rows].astype(self.dtype, copy=False)
            scores = (coefs.reshape(-1, n_columns) @ tile.T).reshape(n_models, n_outputs, -1)
            residuals, surprises, odds = _misses(scores, targets)
            losses += np.vecdot(surprises, train)
            misfits += np.vecdot(odds, train)
            held_out_losses += np.vecdot(surprises, test)
            if curved is not None:
                shares = targets - residuals[curved]
                curvature += _curvature(tile[:, : self.width], shares, self.weights[0, 0, rows])
            residuals *= train[:, None]
            slopes += (residuals.reshape(-1, len(tile)) @ tile).reshape(coefs.shape)
        return Totals(losses, misfits, held_out_losses, slopes, curvature)

    def _tile(self, rows: slice) -> np.ndarray:
        if rows.start in self.tiles:
            return self.tiles[rows.start]
        shape = rows.stop - rows.start, self.width + len(self.gappy)
        tile: np.ndarray = np.empty(shape, self.dtype, self.design.order)
        terms = tile[:, 1 : self.width]
        tile[:, 0] = 1
        self.design.read(rows, terms)
        if len(self.gappy):
            tile[:, self.width :] = np.isnan(terms[:, self.gappy])
            np.copyto(terms, self.scaling.fill, "same_kind", where=np.isnan(terms))
        if self.is_kept:
            self.tiles[rows.start] = tile
        return tile


def _misses(scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Residuals, and each row's log loss and odds against its true class. `scores` is overwritten."""
    if len(targets) == 1:
        side, against = 2 * targets[0] - 1, scores[:, 0]
        against *= -side
        capped = np.minimum(against, 40)
        odds = np.exp(capped)
        residuals = odds + 1
        surprises = np.log(residuals)
        against -= capped
        surprises += against
        np.divide(odds, residuals, out=residuals)
        residuals *= side
        return residuals[:, None], surprises, odds
    scores -= scores.max(axis=1, keepdims=True)
    shares = np.exp(scores)
    summed = shares.sum(axis=1)
    surprises = np.log(summed) - np.einsum("mor,or->mr", scores, targets)
    shares /= summed[:, None]
    return targets - shares, surprises, np.exp(np.minimum(surprises, 40)) - 1


def _curvature(tile: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    def gram(roots: np.ndarray) -> np.ndarray:
        parts = [tile * root[:, None] for root in roots.astype(tile.dtype)]
        weighted = np.hstack(parts) if len(parts) > 1 else parts[0]
        return weighted.T @ weighted

    own = np.sqrt(np.maximum(shares * (1 - shares), 1e-12) * weights)
    if len(shares) == 1:
        return gram(own)
    curvature = -gram(shares * np.sqrt(weights))
    for output, block in enumerate(spans(len(curvature), tile.shape[1])):
        curvature[block, block] = gram(own[output : output + 1])
    return curvature
