"""Working out what each of the user's scorers needs from a model, and whether a metric of ours matches it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor
from sklearn.metrics import check_scoring, get_scorer, make_scorer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.pipeline import Pipeline

from featsift.dataset.metrics import METRICS, OF_POSITIVE_CLASS
from featsift.dataset.metrics.kinds import Needs
from featsift.errors import InputError
from featsift.importance.permutation.predictions import Request
from featsift.importance.permutation.scorers import PredictionScorer, Scorers

_SCORER_OF_SCORE_METHOD = {
    ClassifierMixin.score: "accuracy",
    DummyClassifier.score: "accuracy",
    KNeighborsClassifier.score: "accuracy",
    RadiusNeighborsClassifier.score: "accuracy",
    RegressorMixin.score: "r2",
    DummyRegressor.score: "r2",
}
# Whatever their options, a change in a prediction's last bits moves only the last bits of these.
_CONTINUOUS_SCORES = (
    metrics.d2_absolute_error_score,
    metrics.d2_pinball_score,
    metrics.d2_tweedie_score,
    metrics.mean_absolute_error,
    metrics.mean_pinball_loss,
    metrics.mean_squared_error,
    metrics.r2_score,
    metrics.root_mean_squared_error,
)


def read_scorers(estimator: Any, scoring: Any, y: Any) -> Scorers:
    try:
        combined = check_scoring(estimator, scoring=scoring)
    except (TypeError, ValueError) as error:
        raise InputError(f"{error} sklearn.metrics.get_scorer_names() lists the scorers.") from error
    classes = _classes(estimator, y)
    by_key = {}
    if y is not None and (classes is not None or has_kind(is_regressor, estimator)):
        by_key = _prediction_scorers(estimator, scoring, classes)
    return Scorers(estimator, combined, by_key, classes)


def has_kind(is_kind: Callable[[Any], bool], estimator: Any) -> bool:
    """`is_classifier` or `is_regressor`, which themselves refuse a model without scikit-learn's tags."""
    return hasattr(estimator, "__sklearn_tags__") and is_kind(estimator)


def _classes(estimator: Any, y: Any) -> np.ndarray | None:
    """None unless it is a classifier of several classes, and each row has one label."""
    if not has_kind(is_classifier, estimator) or y is None or np.shape(y)[1:] not in ((), (1,)):
        return None
    classes = getattr(estimator, "classes_", None)
    if isinstance(classes, np.ndarray) and classes.ndim == 1 and len(classes) > 1:
        return classes
    return None


def _prediction_scorers(
    estimator: Any, scoring: Any, classes: np.ndarray | None
) -> dict[str, PredictionScorer]:
    """Empty unless every scorer is known to look at predictions alone."""
    is_several = isinstance(scoring, list | tuple | set | dict)
    if isinstance(scoring, dict):
        given_by_key = scoring
    elif is_several:
        given_by_key = {name: name for name in scoring}
    else:
        given_by_key = {"": scoring}

    by_key = {}
    for key, given in given_by_key.items():
        scorer = _default_scorer(estimator) if given is None else get_scorer(given)
        method = _prediction_method(scorer, estimator, classes)
        if method is None:
            return {}
        metric_name = _metric_name(scorer, classes)
        needs = _needs(method, metric_name, classes)
        if metric_name and METRICS[metric_name].needs != needs:
            metric_name = None
        given_name = given if isinstance(given, str) else getattr(scorer._score_func, "__name__", "score")
        by_key[key] = PredictionScorer(
            title=key or metric_name or given_name,
            request=Request(method, needs),
            call=check_scoring(estimator, {key: scorer}) if is_several else scorer,
            metric_name=metric_name,
            tolerates_rounding=metric_name is not None or scorer._score_func in _CONTINUOUS_SCORES,
        )
    return by_key


def _prediction_method(scorer: Any, estimator: Any, classes: np.ndarray | None) -> str | None:
    """The one method that a scorer from `make_scorer` calls, if it is one that engines can stand in for."""
    if type(scorer) is not type(_scorers_of_our_metrics()["r2"]):
        return None
    preferred = scorer._response_method
    if isinstance(preferred, str):
        preferred = [preferred]
    method = next((name for name in preferred if hasattr(estimator, name)), None)
    known = ["predict"] if classes is None else ["predict", "predict_proba", "decision_function"]
    return method if method in known else None


def _needs(method: str, metric_name: str | None, classes: np.ndarray | None) -> Needs:
    if metric_name and METRICS[metric_name].needs == "probabilities":
        return "probabilities"
    if classes is None:
        return "values"
    return "labels" if method == "predict" else "ranks"


def _default_scorer(estimator: Any) -> Any:
    """The scorer that `estimator.score` amounts to, or None if that is not known."""
    if "score" in getattr(estimator, "__dict__", ()):
        return None
    kind = type(estimator)
    score_method = getattr(kind, "score", None)
    if kind is Pipeline:
        return _default_scorer(estimator[-1])
    if kind is FrozenEstimator:
        return _default_scorer(estimator.estimator)
    if isinstance(estimator, BaseSearchCV) and score_method is BaseSearchCV.score:
        if estimator.scoring is None:
            return _default_scorer(estimator.best_estimator_)
        if isinstance(estimator.scorer_, dict):
            return estimator.scorer_[estimator.refit]
        return estimator.scorer_
    if kind is PoissonRegressor:
        return make_scorer(metrics.d2_tweedie_score, power=1)
    if kind is GammaRegressor:
        return make_scorer(metrics.d2_tweedie_score, power=2)
    if kind is TweedieRegressor:
        return make_scorer(metrics.d2_tweedie_score, power=estimator.power)
    return get_scorer(_SCORER_OF_SCORE_METHOD.get(score_method))


@cache
def _scorers_of_our_metrics() -> dict[str, Any]:
    return {name: get_scorer(name) for name in METRICS}


def _metric_name(scorer: Any, classes: np.ndarray | None) -> str | None:
    """Of the metric of ours that computes what the scorer does."""
    named = _scorers_of_our_metrics().items()
    name = next((name for name, known in named if _is_same_scorer(known, scorer)), None)
    if classes is None:
        return name
    has_positive_class = name in OF_POSITIVE_CLASS or (name == "average_precision" and len(classes) == 2)
    # scikit-learn takes the label 1 as the positive class, and we take the second.
    if has_positive_class and classes[1] != 1:
        return None
    return name


def _is_same_scorer(first: Any, second: Any) -> bool:
    if first._score_func is not second._score_func or first._sign != second._sign:
        return False
    defaults = {"average": "binary", "pos_label": None}
    # Compared as text, since an option may be an array.
    first_options = repr(sorted((defaults | first._kwargs).items()))
    second_options = repr(sorted((defaults | second._kwargs).items()))
    return first_options == second_options
