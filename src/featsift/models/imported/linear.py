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
    link = _link(estimator, n_outputs=len(coef))
    intercept = estimator.intercept_
    if not isinstance(intercept, np.ndarray | np.generic):
        intercept = coef.dtype.type(intercept)  # a Python number does not widen float32
    return ImportedLinear(coef=coef, intercept=np.broadcast_to(intercept, len(coef)), link=link)


def _link(estimator: Any, n_outputs: int) -> Link:
    if not is_classifier(estimator):
        is_generalised = hasattr(estimator, "_base_loss")
        return Link(estimator._base_loss.link.inverse) if is_generalised else Link()
    n_classes = len(estimator.classes_)
    if n_outputs != (1 if n_classes == 2 else n_classes):
        raise Unsupported("it does not have one margin for each class")
    if n_classes == 2:
        return Link(sigmoid, labels_from_totals=True)
    if isinstance(estimator, SGDClassifier):
        return Link(_one_against_rest, labels_from_totals=True)
    return Link(softmax, labels_from_totals=True)


def _one_against_rest(totals: np.ndarray) -> np.ndarray:
    """A row whose probabilities are all zero gets equal ones."""
    probabilities = sigmoid(totals)
    return as_shares(np.where(probabilities.any(axis=-1, keepdims=True), probabilities, 1))
