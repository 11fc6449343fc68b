"""Applying one of scikit-learn's scorers, or the user's own, to predictions that are already made."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


class _Regressor(RegressorMixin, BaseEstimator):
    def __init__(self, predictions: np.ndarray) -> None:
        self.predictions = predictions

    def predict(self, X: object) -> np.ndarray:
        return self.predictions


class _Classifier(ClassifierMixin, BaseEstimator):
    def __init__(self, probabilities: np.ndarray, classes: np.ndarray) -> None:
        self.probabilities, self.classes = probabilities, classes

    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    def predict(self, X: object) -> np.ndarray:
        return self.classes[self.probabilities.argmax(axis=1)]

    def predict_proba(self, X: object) -> np.ndarray:
        return self.probabilities


def apply_scorer(
    scorer: Callable[..., Any],
    y: np.ndarray,
    predictions: np.ndarray,
    weights: np.ndarray | None,
    classes: np.ndarray | None,
) -> float:
    """Call `scorer(model, X, y)` with a model that answers with `predictions`; X has no columns."""
    model = _Regressor(predictions) if classes is None else _Classifier(predictions, classes)
    options = {} if weights is None else {"sample_weight": weights}
    return float(scorer(model, np.empty((len(y), 0)), y if classes is None else classes[y], **options))
