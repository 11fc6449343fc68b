"""SHAP values of tree models, in the shapes and units of `shap.TreeExplainer`."""

from typing import Any

import numpy as np

from featsift.importance.shap.outputs import ModelOutput, SummedTerms
from featsift.models.imported.models import TreeModel
from featsift.models.trees.shap.explainer import TreeShap


class TreeExplainer:
    """The background is the training rows, through the weight that each node recorded."""

    def __init__(self, model: TreeModel, column_of_input: np.ndarray, output: ModelOutput) -> None:
        self._model = model
        # LightGBM's raw score, and so its SHAP, sums even the trees of a random forest.
        self._divisor = 1 if output.library == "lightgbm" else model.divisor
        # Probabilities sum to 1, so the first class's values follow from those of the others.
        n_classes = len(output.estimator.classes_) if output.name == "probability" else 0
        self._infers_first_class = n_classes > 1
        trees = model.trees
        if self._infers_first_class and trees.values.shape[1] == n_classes:
            trees = trees._replace(values=np.ascontiguousarray(trees.values[:, 1:]))

        column_of_feature = column_of_input[model.column_of_feature]
        self._shap = TreeShap(trees, model.node_weights, model.first_output, column_of_feature)
        self.columns = self._shap.columns
        mean = self._shap.mean / self._divisor
        if self._infers_first_class:
            self.base_values = np.concatenate([[1 - mean.sum()], mean])
        else:
            self.base_values = model.start + mean
        # The largest leaves of all trees bound every partial sum, and so its rounding.
        size = np.abs(model.start).max() + self._shap.largest_leaves.sum() / self._divisor
        self.terms = SummedTerms(len(trees.roots), size, model.start.dtype)

    def rows_per_batch(self, n_rows: int, n_threads: int) -> int:
        return self._shap.rows_per_batch(n_rows, n_threads)

    def values(self, X: Any) -> np.ndarray:
        """(rows, `columns`, outputs)."""
        values = self._shap.values(self._model.encode(X), X.shape[0])
        values /= self._divisor
        if self._infers_first_class:
            return np.concatenate([-values.sum(axis=2, keepdims=True), values], axis=2)
        return values
