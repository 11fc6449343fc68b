"""The loss and its derivatives for many models at once, in one pass over a tall table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featsift.dataset.resampling import Split
from featsift.models.linear.design import Design
from featsift.models.linear.losses import Loss
from featsift.models.linear.response import Response
from featsift.models.linear.scaling import Scaling
from featsift.runtime.parallel import Runner, spans

TASK_ROWS = 16_384
TILE_ROWS = 2_048
# A table of up to this many values is read once, and a larger one in every pass.
MOST_KEPT_CELLS = 1 << 25


class PassTotals(NamedTuple):
    """Weighted sums over rows. All but the Hessian have one entry for each model."""

    losses: np.ndarray
    chi_squares: np.ndarray
    held_out_losses: np.ndarray
    neg_gradient: np.ndarray  # (models, outputs, columns)
    hessian: np.ndarray  # (variables, variables), or empty


class RowPasses:
    """Its columns are [1, standardised terms with 0 in their gaps, an indicator of each term's gaps]."""

    def __init__(
        self, design: Design, response: Response, splits: Sequence[Split], scaling: Scaling, precision: type
    ) -> None:
        self.design = design
        self.response = response
        self.scaling = scaling
        self.precision = precision
        self.width = 1 + len(design.terms)
        self.n_columns = self.width + len(design.terms_with_gaps)
        self.kept_tiles: dict[int, np.ndarray] = {}
        # Fold 0 trains on all rows.
        self.train_weights: np.ndarray = np.zeros((1 + len(splits), design.n_rows), precision)
        self.test_weights = np.zeros_like(self.train_weights)
        self.train_weights[0] = response.weight_shares(np.arange(design.n_rows))
        for fold, (train, test) in enumerate(splits, 1):
            self.train_weights[fold] = response.weight_shares(train)
            self.test_weights[fold] = response.weight_shares(test)

    def totals(
        self, coefs: np.ndarray, fold_of_model: np.ndarray, hessian_model: int | None, runner: Runner
    ) -> PassTotals:
        """For (models, outputs, columns) coefficients, with the Hessian of one model over all rows."""
        # Standardising the coefficients and the sums is cheaper than standardising the rows.
        raw = coefs.copy()
        raw[..., : self.width] = self.scaling.unstandardise(coefs[..., : self.width])
        tasks = spans(self.design.n_rows, TASK_ROWS)
        parts = runner.map(self._sum_span, tasks, raw.astype(self.precision), fold_of_model, hessian_model)
        total = next(parts)
        for part in parts:
            total = PassTotals(*map(np.add, total, part))
        self._standardise(total.neg_gradient)
        if hessian_model is not None:
            n_outputs = coefs.shape[1]
            by_output = total.hessian.reshape(n_outputs, self.width, n_outputs, self.width)
            self._standardise(by_output)
            self._standardise(by_output.swapaxes(1, 3))
        return total

    def _standardise(self, sums: np.ndarray) -> None:
        terms = sums[..., 1 : self.width]
        terms -= sums[..., :1] * self.scaling.centre
        terms *= self.scaling.scale

    def _sum_span(
        self, span: slice, coefs: np.ndarray, fold_of_model: np.ndarray, hessian_model: int | None
    ) -> PassTotals:
        loss = self.response.loss
        n_models, n_outputs, n_columns = coefs.shape
        hessian_size = 0 if hessian_model is None else n_outputs * self.width
        hessian = np.zeros((hessian_size, hessian_size))
        neg_gradient = np.zeros(coefs.shape)
        losses, chi_squares, held_out_losses = np.zeros((3, n_models))
        for start in range(span.start, span.stop, TILE_ROWS):
            rows = slice(start, min(start + TILE_ROWS, span.stop))
            tile = self._tile(rows)
            targets = self.response.targets(rows).astype(tile.dtype)
            weights = self.train_weights[fold_of_model, rows]
            scores = (coefs.reshape(-1, n_columns) @ tile.T).reshape(n_models, n_outputs, -1)
            row_losses, residuals, row_chi_squares = loss.evaluate(scores, targets)
            losses += np.vecdot(row_losses, weights)
            chi_squares += np.vecdot(row_chi_squares, weights)
            held_out_losses += np.vecdot(row_losses, self.test_weights[fold_of_model, rows])
            if hessian_model is not None:
                predictions = targets - residuals[hessian_model]
                hessian += _hessian(loss, tile[:, : self.width], predictions, self.train_weights[0, rows])
            residuals *= weights[:, None]
            neg_gradient += (residuals.reshape(-1, len(tile)) @ tile).reshape(coefs.shape)
        return PassTotals(losses, chi_squares, held_out_losses, neg_gradient, hessian)

    def _tile(self, rows: slice) -> np.ndarray:
        if rows.start in self.kept_tiles:
            return self.kept_tiles[rows.start]
        shape = rows.stop - rows.start, self.n_columns
        tile: np.ndarray = np.empty(shape, self.precision, self.design.order)
        self.design.read_with_gap_indicators(rows, tile, self.scaling.fill)
        if self.design.n_rows * self.n_columns <= MOST_KEPT_CELLS:
            self.kept_tiles[rows.start] = tile
        return tile


def _hessian(loss: Loss, tile: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    n_outputs = len(predictions)
    width = tile.shape[1]
    if loss.couples_outputs:
        weighted = np.hstack([tile * factors[:, None] for factors in predictions * np.sqrt(weights)])
        hessian = -(weighted.T @ weighted)
    else:
        hessian = np.zeros((n_outputs * width, n_outputs * width), tile.dtype)
    row_factors = np.sqrt(np.maximum(loss.hessian(predictions), 1e-12) * weights)
    for output, own in enumerate(spans(len(hessian), width)):
        weighted = tile * row_factors[output, :, None]
        hessian[own, own] = weighted.T @ weighted
    return hessian
