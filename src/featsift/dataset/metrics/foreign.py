"""Applying one of scikit-learn's scorers, or the user's own, to predictions that are already made."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.utils.metaestimators import available_if

from featsift.errors import InputError


class _ReplayedRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, answers: dict[str, np.ndarray]) -> None:
        self.answers = answers

    def predict(self, X: object) -> np.ndarray:
        return self.answers["predict"]


class _ReplayedClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, answers: dict[str, np.ndarray], classes: np.ndarray) -> None:
        self.answers = answers
        self.classes_ = classes

    def predict(self, X: object) -> np.ndarray:
        return self.classes_[self.answers["predict"]]

    @available_if(lambda self: "predict_proba" in self.answers)
    def predict_proba(self, X: object) -> np.ndarray:
        found = self.answers["predict_proba"]
        return found if found.shape[1] > 1 else np.hstack([1 - found, found])

    @available_if(lambda self: "decision_function" in self.answers)
    def decision_function(self, X: object) -> np.ndarray:
        found = self.answers["decision_function"]
        return found if found.shape[1] > 1 else found[:, 0]


def apply_scorer(
    scorer: Callable[..., Any],
    answers: dict[str, np.ndarray],
    y: Any,
    weights: Any,
    classes: np.ndarray | None,
) -> Any:
    """Call `scorer(model, X, y)` with a model whose methods give `answers`; X has no columns.

    A classifier's answers are in the form that our metrics take, and `y` holds the labels themselves.
    """
    model = _ReplayedRegressor(answers) if classes is None else _ReplayedClassifier(answers, classes)
    return call_scorer(scorer, model, np.empty((len(y), 0)), y, weights)


def call_scorer(scorer: Callable[..., Any], model: Any, X: Any, y: Any, weights: Any) -> Any:
    return scorer(model, X, y) if weights is None else scorer(model, X, y, sample_weight=weights)


def score_through_scikit_learn(
    scoring: Any, y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None, classes: Any
) -> float:
    """As `score_predictions`, for a scorer that is none of our metrics."""
    answers = {"predict": predictions}
    if classes is not None:
        answers = {"predict": predictions.argmax(axis=1), "predict_proba": predictions}
        # Named scorers take the class 1 as the positive one, whatever the user's labels are.
        classes = np.array(classes) if callable(scoring) else np.arange(len(classes))
        y = classes[y]
    if callable(scoring):
        return float(apply_scorer(scoring, answers, y, weights, classes))
    try:
        return float(apply_scorer(get_scorer(scoring), answers, y, weights, classes))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"The score {scoring!r} does not suit this target; try another. {error}") from error
