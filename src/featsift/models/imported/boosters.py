"""LightGBM's and XGBoost's native `Booster`, behind scikit-learn's interface."""

from typing import Any

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from featsift.errors import InputError, quoted
from featsift.models.imported.encoding import column_names
from featsift.models.imported.models import sigmoid, softmax


def library_of(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def is_native_booster(model: Any) -> bool:
    return type(model).__name__ == "Booster" and library_of(model) in ("lightgbm", "xgboost")


def as_estimator(model: Any) -> Any:
    """A native booster becomes a classifier or a regressor, by its objective. Others stay as they are."""
    if not is_native_booster(model):
        return model
    if library_of(model) == "lightgbm":
        header = model.model_to_string(num_iteration=1).partition("\nTree=")[0]
        objective = header.partition("\nobjective=")[2].partition("\n")[0].partition(" ")[0]
        n_outputs = model.num_model_per_iteration()
    else:
        learner = msgspec.json.decode(model.save_config())["learner"]
        objective = learner["objective"]["name"]
        n_outputs = int(learner["learner_model_param"]["num_class"])
        if int(learner["learner_model_param"]["num_target"]) > 1:
            return BoosterRegressor(model)
    if objective.startswith(("binary", "multi")):
        return BoosterClassifier(model, objective, max(n_outputs, 2))
    return BoosterRegressor(model)


def booster_predictions(booster: Any, X: Any, *, raw: bool = False) -> np.ndarray:
    """Up to the best iteration, if training stopped early. `raw` gives the margin."""
    if library_of(booster) == "lightgbm":
        return booster.predict(X, raw_score=raw)
    best_iteration = booster.attr("best_iteration")
    n_iterations = 0 if best_iteration is None else int(best_iteration) + 1
    return booster.inplace_predict(
        X,
        iteration_range=(0, n_iterations),
        predict_type="margin" if raw else "value",
        # A model that was fitted with names takes an array too, as in XGBoost's own estimators.
        validate_features=hasattr(X, "columns"),
    )


class _FittedBooster(BaseEstimator):
    booster: Any

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any, **options: Any) -> None:
        raise InputError(
            "A native Booster cannot be fitted again; leave out cv, or give the library's scikit-learn model."
        )


class BoosterRegressor(RegressorMixin, _FittedBooster):
    def __init__(self, booster: Any) -> None:
        self.booster = booster

    def predict(self, X: Any) -> np.ndarray:
        return booster_predictions(self.booster, X)


class BoosterClassifier(ClassifierMixin, _FittedBooster):
    """Both libraries number the classes from 0."""

    def __init__(self, booster: Any, objective: str, n_classes: int) -> None:
        self.booster = booster
        self.objective = objective
        self.n_classes = n_classes

    @property
    def classes_(self) -> np.ndarray:
        return np.arange(self.n_classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        # With these two objectives XGBoost predicts a label and a margin.
        if self.objective == "multi:softmax":
            return softmax(booster_predictions(self.booster, X, raw=True))
        predicted = booster_predictions(self.booster, X)
        if self.objective == "binary:logitraw":
            predicted = sigmoid(predicted)
        if predicted.ndim == 1:
            return np.column_stack([1 - predicted, predicted])
        return predicted

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


def booster_of(model: Any) -> Any:
    """The native booster inside any model of LightGBM or XGBoost."""
    if isinstance(model, _FittedBooster):
        return model.booster
    if is_native_booster(model):
        return model
    return model.booster_ if library_of(model) == "lightgbm" else model.get_booster()


def require_column_order(model: Any, X: Any) -> None:
    """LightGBM reads a table by position, and would quietly take one column for another."""
    names = column_names(X)
    if names is None or library_of(model) != "lightgbm":
        return
    fitted_names = booster_of(model).feature_name()
    names = [str(name).replace(" ", "_") for name in names]
    if names != fitted_names and sorted(names) == sorted(fitted_names):
        raise InputError(f"X has the model's columns in another order; give them as {quoted(fitted_names)}.")
