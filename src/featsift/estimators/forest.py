"""Our random forest behind scikit-learn's estimator interface."""

from dataclasses import fields
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from featsift.dataset import Dataset, Target
from featsift.dataset.columns import encode_columns, learn_columns
from featsift.dataset.metrics.kinds import safe_scale
from featsift.dataset.preparing import (
    check_alignment,
    checked_weights,
    normalised_weights,
    related_rows,
    row_values,
)
from featsift.dataset.targets import Classes, Numbers
from featsift.dataset.values import as_values
from featsift.errors import InputError
from featsift.estimators.checking import accept_raw_tables, checked_table
from featsift.models.trees.forest import fit_forest
from featsift.models.trees.settings import ForestSettings, MaxFeatures
from featsift.runtime.forking import survives_fork
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import RandomState, as_seed
from featsift.tables.containers import Table


class _Forest(BaseEstimator):
    def __init__(
        self,
        n_estimators: int,
        max_depth: int | None,
        min_samples_split: int | float,
        min_samples_leaf: int | float,
        min_weight_fraction_leaf: float,
        max_features: MaxFeatures,
        bootstrap: bool,
        max_samples: int | float | None,
        oob_score: Any,
        n_jobs: int | None,
        random_state: RandomState,
    ):
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        return accept_raw_tables(super().__sklearn_tags__())

    @survives_fork
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, time: Any = None) -> Self:
        """With `groups` or `time`, bags hold whole groups or blocks of time, so `oob_score_` is honest."""
        given = self.get_params()
        settings = ForestSettings(
            **{field.name: given[field.name] for field in fields(ForestSettings) if field.name in given}
        )
        if self.oob_score and not self.bootstrap:
            raise InputError("oob_score needs bootstrap=True, or no row is out of bag.")
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        table = checked_table(self, X, reset=True)
        labels = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_alignment(table, y, len(labels), "target")
        target = self._encode_target(labels)
        weights = self._weights(
            labels,
            None if sample_weight is None else checked_weights(row_values(table, sample_weight, "weight")),
        )
        self.columns_ = learn_columns(table, range(len(table.names)))
        values = self._values(table)
        related = [
            None if ids is None else row_values(table, ids, role)
            for ids, role in ((groups, "group"), (time, "time"))
        ]
        dataset = Dataset(
            columns=self.columns_,
            values=as_values(values),
            target=target,
            weights=weights,
            rows=related_rows(len(labels), None, *related),
        )
        if weights is not None and not weights.all():
            dataset = dataset.take(np.flatnonzero(weights))
        dataset.weights = normalised_weights(dataset.weights)
        # The rows of X that the bags are drawn from, where some had no weight.
        self.training_rows_ = dataset.input_rows

        runner = Runner.create(self.n_jobs)
        self.forest_ = fit_forest(dataset, settings, as_seed(self.random_state), runner)
        gini = np.bincount(dataset.column_of_feature, self.forest_.gini)
        self.feature_importances_ = gini / gini.sum() if gini.any() else gini
        if self.oob_score:
            self._score_out_of_bag(dataset, values, labels, weights, runner)
        return self

    def _score_out_of_bag(
        self, dataset: Dataset, values: Any, labels: np.ndarray, weights: Any, runner: Runner
    ) -> None:
        predictions = self.forest_.predict_out_of_bag(dataset.binned().codes, runner)
        if dataset.input_rows is not None:
            weightless = np.flatnonzero(weights == 0)
            others = self.forest_.predict(as_values(values).take(weightless).matrix, runner)
            predictions = np.concatenate([predictions, others])[
                np.argsort(np.concatenate([dataset.input_rows, weightless]))
            ]
        scored = ~np.isnan(predictions.reshape(len(labels), -1)[:, 0])
        if not scored.any():
            raise InputError("No row was out of bag; give more rows or more trees.")
        score, predicted = self._keep_out_of_bag(predictions)
        if callable(self.oob_score):
            self.oob_score_ = self.oob_score(labels[scored], predicted[scored])
        else:
            self.oob_score_ = score(
                labels[scored], predicted[scored], sample_weight=None if weights is None else weights[scored]
            )

    def _values(self, table: Table) -> Any:
        return encode_columns(table, range(len(table.names)), self.columns_)

    @survives_fork
    def _predictions(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "forest_")
        return self.forest_.predict(
            self._values(checked_table(self, X, reset=False)), Runner.create(self.n_jobs)
        )

    def _weights(self, labels: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        return weights

    def _encode_target(self, labels: np.ndarray) -> Target:
        raise NotImplementedError

    def _keep_out_of_bag(self, predictions: np.ndarray) -> tuple[Any, np.ndarray]:
        raise NotImplementedError


class ForestClassifier(ClassifierMixin, _Forest):
    """A random forest for classes, on raw tables: text, dates and missing values need no preparation.

    Parameters have the meanings of scikit-learn's `RandomForestClassifier`, but `n_jobs=None` uses every
    core. `class_weight` is None, "balanced" or a dict.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = "sqrt",
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: Any = False,
        class_weight: str | dict[Any, float] | None = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ):
        super().__init__(
            n_estimators, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf,
            max_features, bootstrap, max_samples, oob_score, n_jobs, random_state,
        )  # fmt: skip
        self.class_weight = class_weight

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predictions(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self._predictions(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self._predictions(X).argmax(axis=1)
        return self.classes_[best]

    def _encode_target(self, labels: np.ndarray) -> Target:
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.n_classes_ = len(self.classes_)
        return Classes("y", codes.astype(np.int32), tuple(map(str, self.classes_)))

    def _weights(self, labels: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        if self.class_weight is None:
            return weights
        weights = np.ones(len(labels)) if weights is None else weights
        if self.class_weight == "balanced":
            codes = np.searchsorted(self.classes_, labels)
            totals = np.bincount(codes, weights)
            return weights / np.where(totals > 0, totals, 1)[codes]
        if not isinstance(self.class_weight, dict):
            raise InputError(f"class_weight is {self.class_weight!r}; give None, 'balanced' or a dict.")
        return checked_weights(weights * compute_sample_weight(self.class_weight, labels))

    def _keep_out_of_bag(self, predictions: np.ndarray) -> tuple[Any, np.ndarray]:
        self.oob_decision_function_ = predictions
        return accuracy_score, self.classes_[predictions.argmax(axis=1)]


class ForestRegressor(RegressorMixin, _Forest):
    """A random forest for numbers, on raw tables: text, dates and missing values need no preparation.

    Parameters have the meanings of scikit-learn's `RandomForestRegressor`, but `n_jobs=None` uses every core.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = 1.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ):
        super().__init__(
            n_estimators, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf,
            max_features, bootstrap, max_samples, oob_score, n_jobs, random_state,
        )  # fmt: skip

    def predict(self, X: Any) -> np.ndarray:
        return self._predictions(X)

    def _encode_target(self, labels: np.ndarray) -> Target:
        return Numbers.from_numbers(
            check_array(labels, ensure_2d=False, dtype=np.float64, input_name="y"), "y"
        )

    def _keep_out_of_bag(self, predictions: np.ndarray) -> tuple[Any, np.ndarray]:
        self.oob_prediction_ = predictions
        return _r2, predictions


def _r2(labels: np.ndarray, predicted: np.ndarray, sample_weight: Any) -> float:
    numbers = labels.astype(np.float64)
    scale = safe_scale(numbers)
    return float(r2_score(numbers / scale, predicted / scale, sample_weight=sample_weight))
