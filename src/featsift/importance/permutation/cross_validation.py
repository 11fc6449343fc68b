"""`cv=`: a copy of the model is fitted for each fold, and the fold's unseen rows are shuffled."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import has_fit_parameter

from featsift.dataset.resampling import Split
from featsift.dataset.resampling.splits import make_splits
from featsift.errors import InputError
from featsift.importance.permutation.fitted import (
    MeasuredModel,
    PermutationOptions,
    ScoredTable,
    measure_fitted,
)
from featsift.importance.permutation.measuring import counting
from featsift.importance.permutation.scorer_reading import has_kind
from featsift.importance.permutation.summary import shufflable


def measure_folds(
    estimator: Any, data: ScoredTable, cv: Any, options: PermutationOptions
) -> list[MeasuredModel]:
    splits = _splits(estimator, data, cv, options.seed)
    measured = []
    with counting(options.runner, "Folds", len(splits)) as advance:
        for train, test in splits:
            outcome = data.outcome.take(train)
            fit_options = {}
            if outcome.weights is not None:
                fit_options[_weight_parameter(estimator)] = outcome.weights
            fitted = clone(estimator).fit(data.table.take(train), outcome.y, **fit_options)
            measured.append(measure_fitted(fitted, data.take(test), options, len(train), len(splits)))
            advance()
    return measured


def _splits(estimator: Any, data: ScoredTable, cv: Any, seed: int) -> list[Split]:
    """A classifier's folds are stratified."""
    rows = data.rows
    y = np.zeros(rows.count) if data.outcome.y is None else np.asarray(data.outcome.y)
    if has_kind(is_classifier, estimator) and type_of_target(y) in ("binary", "multiclass"):
        _, y = np.unique(y.ravel(), return_inverse=True)
        rows = replace(rows, strata=y)
    return shufflable(make_splits(cv, rows, y, None, rows.count, seed))


def _weight_parameter(estimator: Any) -> str:
    """The keyword by which its `fit` takes weights."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    if not (has_fit_parameter(estimator, "sample_weight") or hasattr(estimator, "estimator")):
        raise InputError(
            f"{type(estimator).__name__} cannot be fitted with weights; leave out sample_weight or cv."
        )
    return "sample_weight"
