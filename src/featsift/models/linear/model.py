"""One fitted linear model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featsift.dataset import Dataset
from featsift.errors import InputError
from featsift.models.linear.block import Block
from featsift.models.linear.design import Design, Terms
from featsift.models.linear.fold import Scaling
from featsift.models.linear.loss_codes import Loss, predictions_of

BLOCK_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class LinearModel:
    terms: Terms
    scaling: Scaling
    coefs: np.ndarray  # (outputs, 1 + terms): the intercept, then standardised terms, in working units
    loss: Loss
    offset: float  # these two lead from working units to the target's
    unit: float

    def natural_coefs(self) -> tuple[np.ndarray, np.ndarray]:
        """The intercepts, and the coefficients in the terms' own units."""
        _, centre, scale = self.scaling
        intercepts = self.coefs[..., 0] - self.coefs[..., 1:] @ ((centre + self.terms.shift) * scale)
        # The two units' exponents are added, since either alone may overflow where the result does not.
        term_fractions, term_exponents = np.frexp(self.terms.inverse_unit)
        fraction, exponent = np.frexp(self.unit)
        with np.errstate(over="ignore"):
            intercepts = self.offset + self.unit * intercepts
            coefs = np.ldexp(
                self.coefs[..., 1:] * scale * term_fractions * fraction, term_exponents + exponent
            )
        if np.isinf(coefs).any() or np.isinf(intercepts).any():
            raise InputError(
                "A coefficient is beyond 1e308, the largest number there is room for; multiply the "
                "smallest columns, or divide the target, by a power of ten."
            )
        return intercepts, coefs

    def scores(self, design: Design) -> np.ndarray:
        """Outputs by rows, in working units."""
        return np.hstack([part for parts in design.map_parts(_block_scores, None, self) for part in parts])

    def predict(self, dataset: Dataset) -> np.ndarray:
        """For a Dataset with the same columns: a value for each row, or rows by classes of probabilities."""
        predictions = predictions_of(self.loss, self.scores(Design.of_terms(self.terms, dataset.values)))
        if self.loss == "logistic":
            return np.column_stack([1 - predictions[0], predictions[0]])
        if len(predictions) == 1:
            return self.offset + self.unit * predictions[0]
        # Squared loss on many classes can leave the range of probabilities.
        predictions = np.maximum(predictions, 0.01 / len(predictions) if self.loss == "squared" else 0)
        return (predictions / predictions.sum(axis=0)).T


def _block_scores(design: Design, _: None, model: LinearModel) -> list[np.ndarray]:
    return [block.combine(model.coefs) for _, block in standard_blocks(design, model.scaling)]


def standard_blocks(design: Design, scaling: Scaling) -> Iterator[tuple[slice, Block]]:
    """A column of ones and every standardised term, some rows at a time."""
    n_dense, part = design.terms.n_dense, design.sparse
    fill, _, scale = scaling
    row_spans = design.row_spans(BLOCK_CELLS)
    for rows in row_spans:
        count = rows.stop - rows.start
        dense = np.empty((1 + n_dense, count), order="C" if design.order == "F" else "F")
        design.read_dense(rows, dense[1:].T)
        dense[0] = 1
        dense[1:] -= fill[:n_dense, None]
        dense[1:] *= scale[:n_dense, None]
        if design.is_ragged.any():
            np.copyto(dense, 0.0, where=np.isnan(dense))
        if len(row_spans) > 1:
            part = design.sparse_by_row[rows].tocsc()
        counts, values = np.diff(part.indptr), part.data
        if design.has_gaps[n_dense:].any():
            values = np.where(np.isnan(values), fill[n_dense:].repeat(counts), values)
        block = Block.of_sparse(count, part.indptr, part.indices, values * scale[n_dense:].repeat(counts))
        yield rows, block._replace(dense=dense)
