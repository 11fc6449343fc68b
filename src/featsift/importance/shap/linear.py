"""SHAP values of linear models: a coefficient times the distance from the background's mean."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from featsift.importance.shap.outputs import SummedTerms
from featsift.models.imported.encoding import as_numbers
from featsift.models.imported.models import ImportedLinear


class LinearExplainer:
    """Columns are taken as independent, as in `shap.LinearExplainer`. The background comes in batches."""

    def __init__(self, model: ImportedLinear, column_of_input: np.ndarray, background: Iterable[Any]) -> None:
        n_outputs, n_inputs = model.coef.shape
        totals = np.zeros(n_inputs)
        sizes = np.zeros(n_inputs)
        n_rows = 0
        for batch in background:
            numbers = as_numbers(batch)
            totals += np.asarray(numbers.sum(axis=0)).ravel()
            sizes += np.asarray(abs(numbers).sum(axis=0)).ravel()
            n_rows += numbers.shape[0]

        self.columns, positions = np.unique(column_of_input, return_inverse=True)
        # One product with this matrix weighs the inputs and sums them by column and output.
        inputs = np.tile(np.arange(n_inputs), n_outputs)
        cells = (positions * n_outputs + np.arange(n_outputs)[:, None]).ravel()
        shape = (n_inputs, len(self.columns) * n_outputs)
        self._weights = sparse.csr_array((model.coef.ravel().astype(float), (inputs, cells)), shape=shape)
        self._mean_parts = totals / n_rows @ self._weights
        self.base_values = model.totals(totals / n_rows)
        size = (np.abs(model.coef) @ sizes / n_rows + np.abs(model.intercept)).max()
        self.terms = SummedTerms(n_inputs, size, model.coef.dtype)

    def rows_per_batch(self, n_rows: int, n_threads: int) -> int:
        return max(2**19 // max(self._weights.shape), 32)

    def values(self, X: Any) -> np.ndarray:
        """(rows, `columns`, outputs)."""
        parts = as_numbers(X) @ self._weights
        if sparse.issparse(parts):
            parts = parts.toarray()
        return (parts - self._mean_parts).reshape(len(parts), len(self.columns), -1)
