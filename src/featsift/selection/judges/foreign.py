"""The user's own estimator as the judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from featsift.dataset import Dataset
from featsift.dataset.resampling import Split
from featsift.errors import InputError
from featsift.results.records import Task
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator

MOST_LEVELS = 32


def task_of(estimator: Any) -> Task:
    """Also refuses what is no estimator."""
    if not isinstance(estimator, type) and hasattr(estimator, "__sklearn_tags__"):
        if is_classifier(estimator):
            return "classification"
        if is_regressor(estimator):
            return "regression"
    raise InputError(
        f"The estimator is {estimator!r}; give a scikit-learn classifier or regressor, such as Ridge()."
    )


def takes_weights(estimator: Any) -> bool:
    return bool(has_fit_parameter(estimator, "sample_weight"))


@dataclass(frozen=True, eq=False)
class _Inputs:
    """How features become the estimator's inputs: quantities as they are, common levels as indicators."""

    feature: np.ndarray
    level: np.ndarray  # -1 for a quantity
    fill: np.ndarray | None  # for gaps, unless the estimator takes them

    @classmethod
    def learn(cls, dataset: Dataset, estimator: Any) -> "_Inputs":
        pairs = []
        for feature, n_levels in enumerate(dataset.feature_levels):
            levels = [-1]
            if n_levels > 2 and not dataset.is_sparse:
                counts = np.bincount(np.nan_to_num(dataset.feature(feature), nan=n_levels).astype(np.int64))
                levels = np.argsort(-counts[:n_levels], kind="stable")[:MOST_LEVELS].tolist()
            pairs += [(feature, level) for level in levels]
        table = np.array(pairs)
        inputs = cls(table[:, 0], table[:, 1], None)
        if dataset.is_sparse or get_tags(estimator).input_tags.allow_nan:
            return inputs
        medians = np.ma.median(np.ma.masked_invalid(inputs.of(dataset)), axis=0)
        return cls(inputs.feature, inputs.level, np.ma.filled(medians, 0))

    def of(self, dataset: Dataset) -> Any:
        if dataset.is_sparse:
            return dataset.values.matrix.tocsr()
        inputs, is_level = dataset.values.matrix[:, self.feature], self.level >= 0
        inputs[:, is_level] = inputs[:, is_level] == self.level[is_level]
        return np.where(np.isfinite(inputs), inputs, np.nan if self.fill is None else self.fill)


@dataclass(frozen=True, eq=False)
class _Model:
    fitted: Any  # None if the training rows hold one class
    inputs: _Inputs
    guess: np.ndarray
    present: np.ndarray | None  # the classes that it saw

    @classmethod
    def fit(cls, estimator: Any, train: Dataset, seed: int) -> "_Model":
        inputs, guess = _Inputs.learn(train, estimator), train.target.guess(train.weights)
        present, y = None, train.target.values
        if train.target.classes:
            present, y = np.unique(y, return_inverse=True)
            if len(present) < 2:
                return cls(None, inputs, guess, present)
        model = clone(estimator)
        unseeded = [
            key for key, value in model.get_params().items() if "random_state" in key and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, seed % 2**31))
        weighted = train.weights is not None and takes_weights(model)
        try:
            model.fit(inputs.of(train), y, **({"sample_weight": train.weights} if weighted else {}))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"The estimator failed on {len(train.columns):,} of the columns; give one that takes any "
                f"number of unnamed numeric columns. It said: {error}"
            ) from error
        return cls(model, inputs, guess, present)

    def predict(self, inputs: Any) -> np.ndarray:
        model, n_rows = self.fitted, inputs.shape[0]
        if model is None:
            return np.tile(self.guess, (n_rows, 1))
        if self.present is None:
            return np.asarray(model.predict(inputs), np.float64).reshape(n_rows, 1)
        chances = np.zeros((n_rows, len(self.guess)))
        if hasattr(model, "predict_proba"):
            chances[:, self.present] = model.predict_proba(inputs)
        elif hasattr(model, "decision_function"):
            margins = model.decision_function(inputs)
            chances[:, self.present] = softmax(np.c_[-margins, margins] if margins.ndim == 1 else margins, 1)
        else:
            chances[np.arange(n_rows), self.present[model.predict(inputs)]] = 1
        return chances


def predict(estimator: Any, train: Dataset, test: Dataset, seed: int) -> np.ndarray:
    model = _Model.fit(estimator, train, seed)
    return model.predict(model.inputs.of(test))


def trial(
    estimator: Any, dataset: Dataset, splits: Sequence[Split], weigh: bool, seed: int, runner: Runner
) -> tuple[np.ndarray, np.ndarray]:
    """Held-out predictions, and if `weigh`, each column's importance."""
    predictions = np.tile(dataset.target.guess(dataset.weights), (dataset.n_rows, 1))
    importance = np.zeros(len(dataset.columns))
    for (_, test), found in zip(
        splits, runner.map(_fold, splits, estimator, dataset, weigh, seed), strict=True
    ):
        predictions[test] = found[0]
        importance += found[1]
    return predictions, importance


def _fold(split: Split, estimator: Any, dataset: Dataset, weigh: bool, seed: int) -> tuple[np.ndarray, Any]:
    test, model = dataset.take(split[1]), _Model.fit(estimator, dataset.take(split[0]), seed)
    inputs = model.inputs.of(test)
    predictions = model.predict(inputs)
    return predictions, _importance(model, test, inputs, predictions, seed) if weigh else 0


def _importance(model: _Model, test: Dataset, inputs: Any, predictions: np.ndarray, seed: int) -> np.ndarray:
    """The estimator's own importances where it has them; otherwise the loss from shuffling the column."""
    columns, n_columns = test.column_of_feature[model.inputs.feature], len(test.columns)
    if hasattr(model.fitted, "feature_importances_"):
        return np.bincount(columns, model.fitted.feature_importances_, n_columns)
    if hasattr(model.fitted, "coef_") and isinstance(model.fitted.coef_, np.ndarray):
        spreads = inputs.power(2).mean(0) if test.is_sparse else np.nanvar(inputs, axis=0)
        sizes = np.square(np.atleast_2d(model.fitted.coef_)).sum(0)
        return np.bincount(columns, sizes * np.ravel(spreads), n_columns)
    truth, unit = test.target.outputs(), test.target.standardised()[1].scale
    donors, importance = generator(seed, "judge's shuffle").permutation(test.n_rows), np.zeros(n_columns)
    for column in range(n_columns):
        own = columns == column
        if test.is_sparse:
            shuffled = inputs.multiply(~own).tocsr() + inputs[donors].multiply(own).tocsr()
        else:
            shuffled = np.where(own, inputs[donors], inputs)
        rises = np.square((model.predict(shuffled) - truth) / unit) - np.square((predictions - truth) / unit)
        importance[column] = np.average(rises.sum(1), weights=test.weights) * unit**2
    return importance
