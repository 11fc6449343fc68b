"""scikit-learn's linear models."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.linear_model import SGDClassifier

from featsift.models.imported.models import ImportedLinear, Link, Unsupported, as_shares, sigmoid, softmax


def read_linear(estimator: Any) -> ImportedLinear:
    coef = estimator.coef_
    coef = np.atleast_2d(coef.toarray() if sparse.issparse(coef) else coef)
    link = Link()
    if is_classifier(estimator):
        n_classes = len(estimator.classes_)
        if len(coef) != (1 if n_classes == 2 else n_classes):
            raise Unsupported("it does not have one margin for each class")
        many = _one_against_rest if isinstance(estimator, SGDClassifier) else softmax
        link = Link(sigmoid if n_classes == 2 else many, labels_from_totals=True)
    elif hasattr(estimator, "_base_loss"):  # a generalised linear model
        link = Link(estimator._base_loss.link.inverse)
    intercept = estimator.intercept_
    if not isinstance(intercept, np.ndarray | np.generic):
        intercept = coef.dtype.type(intercept)  # a Python number does not widen float32
    return ImportedLinear(coef=coef, intercept=np.broadcast_to(intercept, len(coef)), link=link)


def _one_against_rest(totals: np.ndarray) -> np.ndarray:
    chances = sigmoid(totals)
    return as_shares(np.where(chances.any(axis=-1, keepdims=True), chances, 1))
