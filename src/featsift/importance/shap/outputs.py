"""What a model's SHAP values add up to, and the check that they do."""

from copy import copy
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble._forest import BaseForest
from threadpoolctl import ThreadpoolController

from featsift.errors import InputError
from featsift.models.imported.boosters import as_estimator, booster_predictions, is_native_booster, library_of
from featsift.models.imported.models import ImportedLinear, TreeModel, Unsupported, identity

_BOOSTING_LIBRARIES = ("lightgbm", "xgboost", "catboost")


class ModelOutput:
    """The sum of a model's parts, before any link, as the model itself computes it."""

    def __init__(self, estimator: Any, imported: TreeModel | ImportedLinear) -> None:
        self.library = library_of(estimator)
        self.classes = np.asarray(getattr(as_estimator(estimator), "classes_", [])).tolist() or None
        self.link = imported.link.response
        self.estimator = estimator
        if self.library not in _BOOSTING_LIBRARIES and getattr(estimator, "n_jobs", 1) != 1:
            # It is asked from our own threads.
            self.estimator = copy(estimator)
            self.estimator.n_jobs = 1

        if self.link is not identity:
            self.name = "margin"
        elif self.classes is None:
            self.name = "prediction"
        elif self.library in _BOOSTING_LIBRARIES:
            self.name = "margin"
        else:
            self.name = "probability"

    def ask(self, X: Any) -> np.ndarray:
        """(rows, outputs). It also lets the model refuse rows that are not like those of its fit."""
        try:
            with _thread_pools(self.library).limit(limits=1):
                return np.asarray(self._ask(X)).reshape(X.shape[0], -1)
        except MemoryError:
            raise
        except Exception as error:  # Each library has its own kinds.
            raise refused_by_model(error) from error

    def _ask(self, X: Any) -> np.ndarray:
        estimator = self.estimator
        if self.library == "lightgbm":
            return estimator.predict(X, raw_score=True, num_threads=1)
        if is_native_booster(estimator):
            return booster_predictions(estimator, X, raw=True)
        if self.library == "xgboost":
            return estimator.predict(X, output_margin=True)
        if self.library == "catboost":
            return estimator.predict(X, prediction_type="RawFormulaVal", thread_count=1)
        if isinstance(estimator, BaseForest):
            return _mean_of_trees(estimator, X)
        if self.name == "probability":
            return estimator.predict_proba(X)
        if self.classes is not None:
            return estimator.decision_function(X)
        if self.link is identity:
            return estimator.predict(X)
        # The only other link of scikit-learn's regressors is the logarithm.
        return np.log(estimator.predict(X))


def _mean_of_trees(forest: Any, X: Any) -> np.ndarray:
    """A forest's `predict` without joblib, whose cost for each tree exceeds that of explaining a row."""
    X = forest._validate_X_predict(X)
    total = forest.estimators_[0].tree_.predict(X)
    for member in forest.estimators_[1:]:
        total += member.tree_.predict(X)
    return total / len(forest.estimators_)


def refused_by_model(error: Exception) -> InputError:
    return InputError(f"The model cannot predict X; give the columns of its fit, in the same form. {error}")


@cache
def _thread_pools(library: str) -> ThreadpoolController:
    """Finding them is slow. It is done once for each library, which has by then loaded its own."""
    return ThreadpoolController().select(user_api="openmp")


class SummedTerms(NamedTuple):
    """What a model adds up for a row, which sets how far its own sum may be rounded."""

    n_terms: int
    size: float  # of their absolute sum
    dtype: np.dtype


def check_sums(sums: np.ndarray, expected: np.ndarray, terms: SummedTerms) -> None:
    """Raises Unsupported unless they differ by no more than rounding."""
    is_single = np.float32 in (terms.dtype, expected.dtype)
    rounding = np.finfo(np.float32).eps / 2 if is_single else 1e-13
    tolerance = rounding * (terms.n_terms + 64) * max(terms.size, np.abs(expected).max())
    if sums.shape != expected.shape or not (np.abs(sums - expected) <= tolerance).all():
        raise Unsupported("the values would not add up to its own predictions")
