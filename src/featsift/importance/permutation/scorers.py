"""What each of the user's scorers needs from a model, and who computes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor
from sklearn.metrics import check_scoring, d2_tweedie_score, get_scorer, make_scorer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from featsift.dataset.metrics import METRICS, OF_POSITIVE_CLASS, undefined_score
from featsift.dataset.metrics.foreign import apply_scorer, call_scorer
from featsift.dataset.metrics.kinds import OfAllRows, safe_scale
from featsift.errors import InputError
from featsift.importance.permutation.measuring import Predictions
from featsift.importance.permutation.tallies import (
    Request,
    Tally,
    Truth,
    WholeScores,
    make_tally,
    no_class_scores,
)
from featsift.models.imported.models import Unsupported

_ACCURACY = [
    kind.score for kind in (ClassifierMixin, DummyClassifier, KNeighborsClassifier, RadiusNeighborsClassifier)
]
_R2 = [RegressorMixin.score, DummyRegressor.score]
_METHODS = ("predict", "predict_proba", "decision_function")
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


@dataclass(frozen=True, eq=False)
class Outcome:
    """The target and the weights as the user gave them, which is how scorers get them."""

    y: Any
    weights: Any

    def take(self, rows: np.ndarray) -> "Outcome":
        return Outcome(
            *(None if given is None else _safe_indexing(given, rows) for given in (self.y, self.weights))
        )


class Scorer(NamedTuple):
    """One that looks only at one method's predictions."""

    title: str
    request: Request
    call: Any  # scikit-learn's, which takes (model, X, y) and gives a dict if there are several scorers
    own_name: str | None  # of the metric of ours that does the same
    tolerates_rounding: bool


@dataclass(frozen=True, eq=False)
class Scorers:
    estimator: Any
    whole: Any  # what scikit-learn would call
    parts: dict[str, Scorer] | None  # None if some scorer must be given the model and the table themselves
    classes: np.ndarray | None

    @property
    def requests(self) -> list[Request]:
        return list(dict.fromkeys(part.request for part in (self.parts or {}).values()))

    @property
    def are_ours(self) -> bool:
        return self.parts is not None and all(part.own_name for part in self.parts.values())

    def tallies(self, baseline: Predictions, outcome: Outcome, per_class: bool) -> dict[str, Tally]:
        """A metric of ours serves only once it has given scikit-learn's score for the unshuffled table."""
        tallies = {}
        for key, part in (self.parts or {}).items():
            predicted = baseline[part.request]
            theirs = partial(_score_each, key, part, outcome, self.classes)
            truth = self._truth(outcome, per_class) if part.own_name else None
            tally = None
            if truth and part.own_name:
                tally = make_tally(part.title, METRICS[part.own_name], part.request, truth, predicted)
            # For a target near the ends of float64, scikit-learn's squares overflow or vanish.
            if truth is None or safe_scale(truth.y) == 1:
                expected = theirs(None, predicted[None], None)[0]
                if np.isnan(expected):
                    raise undefined_score(part.title, len(predicted))
                if tally:
                    found = tally.scores(tally.add(predicted[None], slice(None)))[0, 0]
                    tally = tally if np.isclose(found, expected, rtol=1e-5, atol=1e-6) else None
            if tally is None and per_class:
                raise no_class_scores(part.title)
            nothing = Truth(np.empty(0), None)
            foreign = OfAllRows(part.request.needs, theirs, tolerates_rounding=part.tolerates_rounding)
            tallies[key] = tally or make_tally(key, foreign, part.request, nothing, predicted)
        return tallies

    def _truth(self, outcome: Outcome, per_class: bool) -> Truth | None:
        y = np.asarray(outcome.y)
        if y.size != len(y):
            return None
        weights = (
            None if outcome.weights is None else np.broadcast_to(np.asarray(outcome.weights, float), len(y))
        )
        if self.classes is None:
            return Truth(y.ravel().astype(float), weights)
        numbers = class_numbers(y.ravel(), self.classes)
        n_classes = len(self.classes)
        if (unseen := numbers < 0).any():  # in training: they are counted as further classes
            numbers[unseen] = n_classes + np.unique(y.ravel()[unseen], return_inverse=True)[1]
        return Truth(numbers.astype(np.int32), weights, max(n_classes, numbers.max() + 1), per_class)


def read_scorers(estimator: Any, scoring: Any, y: Any) -> Scorers:
    """A single scorer has the key ""."""
    try:
        whole = check_scoring(estimator, scoring=scoring)
    except (TypeError, ValueError) as error:
        raise InputError(f"{error} sklearn.metrics.get_scorer_names() lists the scorers.") from error
    classes = getattr(estimator, "classes_", None) if has_kind(is_classifier, estimator) else None
    has_labels = isinstance(classes, np.ndarray) and classes.ndim == 1 and len(classes) > 1
    has_labels = has_labels and y is not None and np.shape(y)[1:] in ((), (1,))
    scorers = Scorers(estimator, whole, None, classes if has_labels else None)
    if y is None or not (has_labels or has_kind(is_regressor, estimator)):
        return scorers
    several = isinstance(scoring, list | tuple | set | dict)
    given = (
        (scoring if isinstance(scoring, dict) else {name: name for name in scoring})
        if several
        else {"": scoring}
    )
    parts = {}
    for key, one in given.items():
        scorer = _default_scorer(estimator) if one is None else get_scorer(one)
        if type(scorer) is not type(_own_scorers()["r2"]):
            return scorers
        wanted = scorer._response_method
        methods = [
            name for name in ([wanted] if isinstance(wanted, str) else wanted) if hasattr(estimator, name)
        ]
        if not methods or methods[0] not in (_METHODS if has_labels else _METHODS[:1]):
            return scorers
        name = _own_name(scorer, scorers.classes)
        needs: Any = "values" if not has_labels else "labels" if methods[0] == "predict" else "ranks"
        if name and METRICS[name].needs == "probabilities":
            needs = "probabilities"
        name = name if name and METRICS[name].needs == needs else None
        call = check_scoring(estimator, {key: scorer}) if several else scorer
        title = (
            key or name or (one if isinstance(one, str) else getattr(scorer._score_func, "__name__", "score"))
        )
        tolerates_rounding = name is not None or scorer._score_func in _CONTINUOUS_SCORES
        parts[key] = Scorer(title, Request(methods[0], needs), call, name, tolerates_rounding)
    return replace(scorers, parts=parts)


def has_kind(test: Any, estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and test(estimator)


def _default_scorer(estimator: Any) -> Any:
    """The scorer that `estimator.score` amounts to, if that is known."""
    if "score" in getattr(estimator, "__dict__", ()):
        return None
    method = getattr(type(estimator), "score", None)
    if type(estimator) is Pipeline:
        return _default_scorer(estimator.steps[-1][1])
    if type(estimator) is FrozenEstimator:
        return _default_scorer(estimator.estimator)
    if isinstance(estimator, BaseSearchCV) and method is BaseSearchCV.score:
        if estimator.scoring is None:
            return _default_scorer(estimator.best_estimator_)
        return (
            estimator.scorer_[estimator.refit] if isinstance(estimator.scorer_, dict) else estimator.scorer_
        )
    if type(estimator) in (PoissonRegressor, GammaRegressor, TweedieRegressor):
        power = getattr(estimator, "power", 1 if type(estimator) is PoissonRegressor else 2)
        return make_scorer(d2_tweedie_score, power=power)
    return get_scorer("accuracy") if method in _ACCURACY else get_scorer("r2") if method in _R2 else None


@cache
def _own_scorers() -> dict[str, Any]:
    return {name: get_scorer(name) for name in METRICS}


def _own_name(scorer: Any, classes: np.ndarray | None) -> str | None:
    def essence(scorer: Any) -> tuple[Any, ...]:
        options = {"average": "binary", "pos_label": None} | scorer._kwargs
        return scorer._score_func, scorer._sign, repr(sorted(options.items()))

    same = (name for name, ours in _own_scorers().items() if ours._score_func is scorer._score_func)
    name = next((name for name in same if essence(_own_scorers()[name]) == essence(scorer)), None)
    # These take the label 1 as the positive class, and ours take the second.
    if name in (*OF_POSITIVE_CLASS, "average_precision") and classes is not None:
        return name if classes[1] == 1 or (len(classes) > 2 and name == "average_precision") else None
    return name


def _score_each(
    key: str,
    scorer: Scorer,
    outcome: Outcome,
    classes: Any,
    y: object,
    predicted: np.ndarray,
    weights: object,
) -> np.ndarray:
    found = [
        apply_scorer(scorer.call, {scorer.request.method: one}, outcome.y, outcome.weights, classes)
        for one in predicted
    ]
    return np.array([score[key] if isinstance(score, dict) else score for score in found], float)


def class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Positions in `classes`, or -1."""
    order = np.argsort(classes)
    numbers = order[np.searchsorted(classes[order], labels).clip(max=len(classes) - 1)]
    return np.where(classes[numbers] == labels, numbers, -1)


def ask_model(estimator: Any, classes: np.ndarray | None, X: Any, requests: Sequence[Request]) -> Predictions:
    """The model's own predictions, in the form that our metrics take."""
    answers = {
        method: np.array(getattr(estimator, method)(X)) for method in {request.method for request in requests}
    }
    for method, found in answers.items():
        if method != "predict":
            answers[method] = found.reshape(len(found), -1)
        elif found.size == len(found):
            answers[method] = found.ravel() if classes is None else class_numbers(found.ravel(), classes)
        if (
            method == "predict"
            and classes is not None
            and (found.size != len(found) or answers[method].min() < 0)
        ):
            raise Unsupported("it predicts labels that are not among its classes")
    return {request: answers[request.method] for request in requests}


def ask_scorer(scorers: Scorers, outcome: Outcome, X: Any, requests: Sequence[Request] = ()) -> Predictions:
    """The scores themselves, each under a request that carries its key."""
    found = call_scorer(scorers.whole, scorers.estimator, X, outcome.y, outcome.weights)
    return {
        Request(key, "values"): np.array([score], float)
        for key, score in (found if isinstance(found, Mapping) else {"": found}).items()
    }


def ready_scores(baseline: Predictions) -> dict[str, Tally]:
    """Tallies for what `ask_scorer` gives."""
    return {request.method: WholeScores(request, Truth(np.empty(0), None)) for request in baseline}
