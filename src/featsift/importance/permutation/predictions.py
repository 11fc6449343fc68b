"""A model's predictions, in the form that our metrics take."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from featsift.dataset.metrics.kinds import Needs
from featsift.models.imported.models import Unsupported


class Request(NamedTuple):
    """Which predictions a score is computed from."""

    method: str  # of the estimator, such as "predict_proba"
    needs: Needs


Predictions = Mapping[Request, np.ndarray]


def ask_model(estimator: Any, classes: np.ndarray | None, X: Any, requests: Sequence[Request]) -> Predictions:
    """Each method is called once, however many requests name it."""
    methods = {request.method for request in requests}
    answers = {method: _call_method(estimator, method, classes, X) for method in methods}
    return {request: answers[request.method] for request in requests}


def _call_method(estimator: Any, method: str, classes: np.ndarray | None, X: Any) -> np.ndarray:
    predicted = np.array(getattr(estimator, method)(X))
    if method != "predict":
        return predicted.reshape(len(predicted), -1)
    has_one_output = predicted.size == len(predicted)
    if classes is None:
        return predicted.ravel() if has_one_output else predicted
    numbers = class_numbers(predicted.ravel(), classes)
    if not has_one_output or numbers.min() < 0:
        raise Unsupported("it predicts labels that are not among its classes")
    return numbers


def class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's position in `classes`, or -1."""
    order = np.argsort(classes)
    numbers = order[np.searchsorted(classes[order], labels).clip(max=len(classes) - 1)]
    return np.where(classes[numbers] == labels, numbers, -1)


def agree_within_rounding(found: np.ndarray, expected: np.ndarray) -> bool:
    """The differences must be small beside both the size of the predictions and their range."""
    if found.shape != expected.shape:
        return False
    size = np.abs(expected).max()
    spread = np.ptp(expected.astype(float))
    if np.float32 in (found.dtype, expected.dtype):
        tolerance = min(1e-5 * size, 1e-4 * spread)
    else:
        tolerance = min(1e-12 * size, 1e-6 * spread)
    return bool((np.abs(found - expected) <= tolerance).all())
