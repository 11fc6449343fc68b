"""The user's own estimator as the judge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from featsift.dataset import Dataset, Target
from featsift.dataset.columns import Column
from featsift.dataset.resampling import Split
from featsift.dataset.targets.survival import Hazards
from featsift.dataset.values import as_values
from featsift.errors import InputError
from featsift.results import Notice
from featsift.results.records import Task
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.selection.judges.estimator_inputs import InputForm, Inputs, named_forms
from featsift.selection.judges.judge import HeldOut
from featsift.selection.judges.risk_scale import RiskScale

# For finding out which form of the table the estimator takes, and for shuffling its columns.
FEW_ROWS = 1_000
# Settings of scikit-learn, LightGBM, XGBoost and CatBoost that count on each column's position.
ONE_FOR_EACH_COLUMN = (
    "monotone_constraints",
    "monotone_constraint",
    "monotonic_cst",
    "feature_contri",
    "feature_weights",
    "max_bin_by_feature",
)
LISTS_OF_COLUMNS = (
    "interaction_constraints",
    "interaction_cst",
    "categorical_features",
    "categorical_feature",
    "cat_features",
)


def task_of(estimator: Any) -> Task:
    """Also refuses what is no estimator."""
    if not isinstance(estimator, type) and hasattr(estimator, "__sklearn_tags__"):
        if _is_for_survival(estimator):
            return "survival"
        if is_classifier(estimator):
            return "classification"
        if is_regressor(estimator):
            return "regression"
    raise InputError(
        f"The estimator is {estimator!r}; give a scikit-learn classifier or regressor, such as Ridge()."
    )


def _is_for_survival(estimator: Any) -> bool:
    """Whether it is, or ends in, a model of scikit-survival's."""
    return any(kind.__name__ == "SurvivalAnalysisMixin" for kind in type(_last_step(estimator)).__mro__)


def _last_step(estimator: Any) -> Any:
    return estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator


@dataclass(frozen=True, eq=False)
class EstimatorJudge:
    estimator: Any
    form: InputForm

    @classmethod
    def create(
        cls, estimator: Any, dataset: Dataset, all_columns: Sequence[Column], seed: int
    ) -> "EstimatorJudge":
        """With the first form of the table that the estimator takes. Only a fit can tell which that is."""
        is_pinned = _has_settings_by_column(estimator, len(all_columns))
        if dataset.is_sparse:
            return cls(estimator, InputForm(None, True, all_columns if is_pinned else None))
        forms = list(named_forms(all_columns))
        if is_pinned:
            forms = [form for form in forms if form.all_columns is not None]
        else:
            forms.append(InputForm(None, keeps_gaps=get_tags(estimator).input_tags.allow_nan))
        probe = _probe_rows(dataset, seed)
        errors = []
        for form in forms:
            judge = cls(estimator, form)
            try:
                judge._try_on(probe, seed)
            except InputError as error:
                errors.append(error)
            else:
                return judge
        raise errors[0]

    def _try_on(self, probe: Dataset, seed: int) -> None:
        """Fit on all columns, and on the first alone and the last alone."""
        for columns in np.arange(len(probe.columns)), [0], [len(probe.columns) - 1]:
            part = probe.keep_columns(columns)
            self.fit(part, seed).predict(part.values.matrix[:10])

    def can_learn(self, target: Target) -> bool:
        return is_classifier(self.estimator) == (target.n_classes > 0)

    def notices(self, dataset: Dataset) -> list[Notice]:
        if dataset.weights is None or has_fit_parameter(self.estimator, "sample_weight"):
            return []
        message = "The estimator takes no sample_weight, so the weights count in its scores but not its fit."
        return [Notice("weights_unused", message)]

    def cross_validation(
        self, dataset: Dataset, splits: Sequence[Split], typical: np.ndarray, seed: int, runner: Runner
    ) -> "EstimatorFolds":
        return EstimatorFolds(self, dataset, splits, seed, runner)

    def fit_predict(
        self, train: Dataset, test: Dataset, column_sets: Sequence[np.ndarray], seed: int, runner: Runner
    ) -> list[np.ndarray]:
        predictions = []
        for columns in column_sets:
            positions = np.flatnonzero(columns)
            fitted = self.fit(train.keep_columns(positions), seed)
            predictions.append(fitted.predict(test.keep_columns(positions).values.matrix))
        return predictions

    def fit(self, train: Dataset, seed: int) -> "FittedEstimator":
        inputs, guess = self.form.learn(train), train.target.guess(train.weights)
        classes, y = None, train.target.values
        if is_classifier(self.estimator):
            classes, y = np.unique(y, return_inverse=True)
            if len(classes) < 2:
                return FittedEstimator(None, inputs, guess, classes)
        if isinstance(train.target, Hazards) and _is_for_survival(self.estimator):
            y = train.target.as_records()
        model = clone(self.estimator)
        for name, value in model.get_params().items():
            if "random_state" in name and value is None:
                model.set_params(**{name: seed % 2**31})
        weights = {}
        if train.weights is not None and has_fit_parameter(model, "sample_weight"):
            weights["sample_weight"] = train.weights
        table = inputs.of(train.values.matrix)
        try:
            model.fit(table, y, **weights)
        except Exception as error:  # Each library has errors of its own.
            raise _failure(error) from error
        fitted = FittedEstimator(model, inputs, guess, classes)
        if _is_for_survival(self.estimator):
            return replace(fitted, risk_scale=RiskScale.create(fitted.predict(train.values.matrix), train))
        return fitted


def _has_settings_by_column(estimator: Any, n_columns: int) -> bool:
    """Whether a setting refers to columns by their positions.

    No fit may find that out: a wrong position can go unnoticed, and LightGBM ends the whole process over a
    list of the wrong length.
    """
    found = False
    for path, value in estimator.get_params().items():
        name = path.split("__")[-1]
        if name not in ONE_FOR_EACH_COLUMN + LISTS_OF_COLUMNS or value is None:
            continue
        if isinstance(value, str) and not any(character.isdigit() for character in value):
            continue  # such as "auto"
        found = True
        # Inside a pipeline, earlier steps decide how many columns there are.
        is_own_list = path in ONE_FOR_EACH_COLUMN and isinstance(value, list | tuple | np.ndarray)
        if is_own_list and len(value) != n_columns:
            raise InputError(
                f"The estimator's {name} has {len(value):,} entries for {n_columns:,} columns; give one "
                "for each column but the target, weights, groups, time and those that you drop."
            )
    return found


def _probe_rows(dataset: Dataset, seed: int) -> Dataset:
    """A few rows, with a gap in every feature that has one anywhere."""
    probe = dataset.sample(FEW_ROWS, generator(seed, "estimator's probe"))
    matrix = probe.values.matrix.copy()
    matrix[0, dataset.values.missing_counts() > 0] = np.nan
    return probe.with_values(as_values(matrix))


def _failure(error: Exception) -> InputError:
    return InputError(
        "The estimator failed; give one that takes this table's columns by name, or any number of unnamed "
        f"numeric columns. It said: {error}"
    )


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    model: Any  # None if the training rows hold one class
    inputs: Inputs
    guess: np.ndarray
    classes: np.ndarray | None  # those that it saw
    risk_scale: RiskScale | None = None

    def predict(self, matrix: Any) -> np.ndarray:
        """From rows by features to rows by outputs."""
        if self.model is None:
            return np.tile(self.guess, (matrix.shape[0], 1))
        table = self.inputs.of(matrix)
        try:
            if self.classes is None:
                predictions = np.asarray(self.model.predict(table), np.float64).reshape(matrix.shape[0], -1)
                return predictions if self.risk_scale is None else self.risk_scale.as_log_hazards(predictions)
            probabilities = np.zeros((matrix.shape[0], len(self.guess)))
            probabilities[:, self.classes] = self._probabilities(table, len(self.classes))
        except Exception as error:
            raise _failure(error) from error
        return probabilities

    def _probabilities(self, table: Any, n_classes: int) -> np.ndarray:
        if hasattr(self.model, "predict_proba"):
            return self.model.predict_proba(table)
        if hasattr(self.model, "decision_function"):
            margins = self.model.decision_function(table)
            return softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins, axis=1)
        return self.model.predict(table)[:, None] == np.arange(n_classes)

    def importance(self, train: Dataset, seed: int) -> np.ndarray:
        """Of each column: the estimator's own where it has them, otherwise the loss from shuffling it."""
        features = self.inputs.features
        own = self._own_importance(train)
        if own is None or len(own) != len(features):
            return self._shuffling_losses(train.sample(FEW_ROWS, generator(seed, "judge's shuffle")), seed)
        is_given = features >= 0
        return np.bincount(train.column_of_feature[features[is_given]], own[is_given], len(train.columns))

    def _own_importance(self, train: Dataset) -> np.ndarray | None:
        if self.risk_scale is not None:
            return None
        if hasattr(self.model, "feature_importances_"):
            return np.asarray(self.model.feature_importances_, np.float64)
        if not isinstance(getattr(self.model, "coef_", None), np.ndarray):
            return None
        table = self.inputs.of(train.values.matrix)
        if sparse.issparse(table):
            variances = np.ravel(table.power(2).mean(axis=0))
        else:
            variances = np.nanvar(np.asarray(table, np.float64), axis=0)
        return np.square(np.atleast_2d(self.model.coef_)).sum(axis=0) * variances

    def _shuffling_losses(self, rows: Dataset, seed: int) -> np.ndarray:
        target, (centre, scale) = rows.target.standardised()

        def loss(matrix: Any) -> float:
            return float(target.row_losses((self.predict(matrix) - centre) / scale) @ rows.row_weights)

        matrix = rows.values.matrix
        shuffled = matrix[generator(seed, "judge's shuffle").permutation(rows.n_rows)]
        losses = np.empty(len(rows.columns))
        for column in range(len(losses)):
            is_own = rows.column_of_feature == column
            if rows.is_sparse:
                losses[column] = loss(matrix.multiply(~is_own) + shuffled.multiply(is_own))
            else:
                losses[column] = loss(np.where(is_own, shuffled, matrix))
        return (losses - loss(matrix)) / rows.n_rows


@dataclass(frozen=True, eq=False)
class EstimatorFolds:
    judge: EstimatorJudge
    dataset: Dataset
    splits: Sequence[Split]
    seed: int
    runner: Runner

    def held_out(self, columns: np.ndarray, with_importance: bool) -> HeldOut:
        dataset = self.dataset
        tasks = list(zip(self.splits, columns, strict=True))
        folds = list(self.runner.map(_fit_fold, tasks, self.judge, dataset, with_importance, self.seed))
        times_held_out = np.bincount(np.concatenate([test for _, test in self.splits]), None, dataset.n_rows)
        predictions = np.zeros((dataset.n_rows, folds[0].predictions.shape[1]))
        for (_, test), fold in zip(self.splits, folds, strict=True):
            predictions[test] += fold.predictions / times_held_out[test, None]
        return HeldOut(predictions, np.array([fold.importance for fold in folds]))


def _fit_fold(
    task: tuple[Split, np.ndarray], judge: EstimatorJudge, dataset: Dataset, with_importance: bool, seed: int
) -> HeldOut:
    (train_rows, test_rows), columns = task
    part = dataset.keep_columns(np.flatnonzero(columns))
    train = part.take(train_rows)
    fitted = judge.fit(train, seed)
    importance = np.zeros(len(columns))
    if with_importance:
        importance[columns] = fitted.importance(train, seed)
    return HeldOut(fitted.predict(part.values.take(test_rows).matrix), importance)
