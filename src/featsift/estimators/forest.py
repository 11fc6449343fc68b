"""Our random forest behind scikit-learn's estimator interface."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from featsift.dataset import Dataset, Target
from featsift.dataset.columns import encode_columns, learn_columns
from featsift.dataset.metrics.kinds import safe_scale
from featsift.dataset.missing_codes import certain_codes, find_column_codes, with_codes
from featsift.dataset.roles import (
    check_alignment,
    checked_weights,
    is_given,
    normalised_weights,
    related_rows,
    row_values,
)
from featsift.dataset.targets import Classes, Numbers
from featsift.dataset.values import Values, as_values
from featsift.docstrings import shared_parameters
from featsift.errors import InputError
from featsift.estimators.checking import accept_raw_tables, checked_table
from featsift.models.trees.forest import fit_forest
from featsift.models.trees.settings import ForestSettings, MaxFeatures
from featsift.runtime.forking import survives_fork
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import RandomState, as_seed
from featsift.tables.cells.missing_codes import Codes, code_notices, find_codes, is_code
from featsift.tables.containers import Table

_TABLE = """X : table, array or sparse matrix
    A pandas or polars table, or an array. Text, dates and gaps need no preparation."""

_NEW_ROWS = """X : table, array or sparse matrix
    Rows with the columns that the forest was fitted on."""

_TREE_PARAMETERS = """n_estimators : int, default=100
    The number of trees.
max_depth : int, optional
    The greatest depth of a tree. By default there is no limit.
min_samples_split : int or float, default=2
    The fewest rows that a node needs to be split. A float is a share of the rows.
min_samples_leaf : int or float, default=1
    The fewest rows in a leaf. A float is a share of the rows.
min_weight_fraction_leaf : float, default=0.0
    The least share of the total weight in a leaf, up to 0.5."""

_BAG_PARAMETERS = """bootstrap : bool, default=True
    Whether each tree sees a bootstrap sample of the rows, rather than all of them.
max_samples : int or float, optional
    The draws in a bootstrap sample. A float is a share of the rows; by default, as many as there are rows.
oob_score : bool or callable, default=False
    Whether to score each row by the trees that did not see it. A function of `(y_true, y_pred)` replaces
    the metric of `score`."""

_RANDOM_STATE = """random_state : int, Generator, RandomState or None, default=None
    The seed. None draws a fresh one."""

_ATTRIBUTES = """feature_importances_ : ndarray of shape (n_features_in_,)
    Each column's share of the fall in impurity (plain Gini importance).
n_features_in_ : int
    The number of columns seen in `fit`.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if `X` had any."""


class _Forest(BaseEstimator):
    """What the classifier and the regressor share. Each sets the parameters in its own `__init__`."""

    def __sklearn_tags__(self) -> Tags:
        return accept_raw_tables(super().__sklearn_tags__())

    @survives_fork
    @shared_parameters(X=_TABLE)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, time: Any = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        $X
        y : array-like of shape (n_rows,)
            The target.
        sample_weight : array-like of shape (n_rows,), optional
            A number from 0 up for each row. Their scale does not matter, and rows of weight 0 are left out.
        groups : array-like of shape (n_rows,), optional
            The subject of each row. Bags then hold whole subjects, so that `oob_score_` does not leak.
        time : array-like of shape (n_rows,), optional
            The time of each row. Bags then hold whole blocks of time.

        Returns
        -------
        self
            The fitted forest.

        Examples
        --------
        >>> import pandas as pd
        >>> import featsift as fs
        >>> X = pd.DataFrame({"shop": ["north", "south"] * 20})
        >>> forest = fs.ForestRegressor(random_state=0).fit(X, [1.0, 5.0] * 20)
        >>> forest.feature_importances_.tolist()
        [1.0]
        """
        settings = self._settings()
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        table = checked_table(self, X, reset=True)
        labels = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_alignment(table, y, len(labels), "target")
        target = self._encode_target(labels)
        weights = None
        if sample_weight is not None:
            weights = checked_weights(row_values(table, sample_weight, "weight"))
        weights = self._with_class_weights(labels, weights)

        self.columns_ = learn_columns(table, range(len(table.names)))
        values = self._encode(table)
        if not self.keep_codes:
            values, weights = self._without_codes(table, values, target, weights)
        group_ids = row_values(table, groups, "group") if is_given(groups) else None
        times = row_values(table, time, "time") if is_given(time) else None
        rows = related_rows(len(labels), None, group_ids, times)
        dataset = Dataset(columns=self.columns_, values=values, target=target, weights=weights, rows=rows)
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
            self._score_out_of_bag(self._predict_out_of_bag(dataset, values, runner), labels, weights)
        return self

    def _without_codes(
        self, table: Table, values: Values, target: Target, weights: np.ndarray | None
    ) -> tuple[Values, np.ndarray | None]:
        """The values with codes such as -999 as gaps, and no weight for a row whose target is one."""
        found = find_column_codes(values, self.columns_)
        if certain_codes(found):
            self.columns_ = with_codes(self.columns_, certain_codes(found))
            values = self._encode(table)
        # Classes are the user's own labels, which `classes_` must list in full.
        of_target = Codes() if target.n_classes else find_codes(target.values)
        if of_target.certain:
            is_known = ~is_code(target.values, of_target.certain)
            weights = np.where(is_known, 1.0 if weights is None else weights, 0.0)
        for notice in code_notices(found) + code_notices({"y": of_target}):
            if notice.code == "missing_code":
                warnings.warn(notice.message, stacklevel=4)
        return values, weights

    def _settings(self) -> ForestSettings:
        settings = ForestSettings(
            n_estimators=self.n_estimators,
            max_features=self.max_features,
            max_depth=self.max_depth,
            min_samples_split=self.min_samples_split,
            min_samples_leaf=self.min_samples_leaf,
            min_weight_fraction_leaf=self.min_weight_fraction_leaf,
            bootstrap=self.bootstrap,
            max_samples=self.max_samples,
        )
        if self.oob_score and not self.bootstrap:
            raise InputError("oob_score needs bootstrap=True, or no row is out of bag.")
        return settings

    def _predict_out_of_bag(self, dataset: Dataset, values: Values, runner: Runner) -> np.ndarray:
        """For every row of X. One of weight 0 was in no bag, so the whole forest predicts it."""
        of_training_rows = self.forest_.predict_out_of_bag(dataset.binned().codes, runner)
        if dataset.input_rows is None:
            return of_training_rows
        n_rows = values.shape[0]
        left_out = np.delete(np.arange(n_rows), dataset.input_rows)
        predictions = np.empty((n_rows, *of_training_rows.shape[1:]))
        predictions[dataset.input_rows] = of_training_rows
        predictions[left_out] = self.forest_.predict(values.take(left_out).matrix, runner)
        return predictions

    def _score_out_of_bag(
        self, predictions: np.ndarray, labels: np.ndarray, weights: np.ndarray | None
    ) -> None:
        is_scored = ~np.isnan(predictions.reshape(len(labels), -1)[:, 0])
        if not is_scored.any():
            raise InputError("No row was out of bag; give more rows or more trees.")
        predicted = self._keep_out_of_bag(predictions)[is_scored]
        if callable(self.oob_score):
            self.oob_score_ = self.oob_score(labels[is_scored], predicted)
        else:
            scored_weights = None if weights is None else weights[is_scored]
            self.oob_score_ = self._default_score(labels[is_scored], predicted, scored_weights)

    def _encode(self, table: Table) -> Values:
        return as_values(encode_columns(table, range(len(table.names)), self.columns_))

    @survives_fork
    def _predictions(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "forest_")
        values = self._encode(checked_table(self, X, reset=False))
        return self.forest_.predict(values.matrix, Runner.create(self.n_jobs))

    def _with_class_weights(self, labels: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        return weights

    def _encode_target(self, labels: np.ndarray) -> Target:
        raise NotImplementedError

    def _keep_out_of_bag(self, predictions: np.ndarray) -> np.ndarray:
        """Store them under scikit-learn's name for them, and return them as `predict` would."""
        raise NotImplementedError

    def _default_score(self, labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> float:
        raise NotImplementedError


_document_forest = shared_parameters(
    tree_parameters=_TREE_PARAMETERS,
    bag_parameters=_BAG_PARAMETERS,
    random_state=_RANDOM_STATE,
    attributes=_ATTRIBUTES,
)


@_document_forest
class ForestClassifier(ClassifierMixin, _Forest):
    """A random forest for classes, on raw tables: text, dates and missing values need no preparation.

    Parameters have the meanings of scikit-learn's `RandomForestClassifier`, but `n_jobs=None` uses every
    core.

    Parameters
    ----------
    $tree_parameters
    max_features : {"sqrt", "log2"}, int, float or None, default="sqrt"
        The columns tried at each split. A float is a share of them, and None is all.
    $bag_parameters
    class_weight : "balanced" or dict, optional
        A factor on the weight of each class's rows. "balanced" gives every class the same total weight.
    $n_jobs
    $random_state
    $keep_codes

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes_,)
        The labels, sorted.
    n_classes_ : int
        Their number.
    $attributes
    oob_score_ : float
        The out-of-bag accuracy. Only with `oob_score`.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes_)
        The out-of-bag probabilities, NaN for a row that every tree saw. Only with `oob_score`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import featsift as fs
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = fs.ForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> forest.oob_score_ > 0.9
    True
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
        oob_score: bool | Callable[..., float] = False,
        class_weight: str | dict[Any, float] | None = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        keep_codes: bool = False,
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
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.keep_codes = keep_codes

    @shared_parameters(X=_NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class of each row.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`.

        Examples
        --------
        >>> import featsift as fs
        >>> forest = fs.ForestClassifier(random_state=0).fit([[0], [1]] * 20, ["no", "yes"] * 20)
        >>> forest.predict([[1], [0]]).tolist()
        ['yes', 'no']
        """
        most_probable = self._predictions(X).argmax(axis=1)
        return self.classes_[most_probable]

    @shared_parameters(X=_NEW_ROWS)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict each class's probability: its share of the row's leaf, averaged over the trees.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_rows, n_classes_)
            In the order of `classes_`.

        Examples
        --------
        >>> import featsift as fs
        >>> forest = fs.ForestClassifier(random_state=0).fit([[0], [1]] * 20, ["no", "yes"] * 20)
        >>> forest.predict_proba([[1]]).tolist()
        [[0.0, 1.0]]
        """
        return self._predictions(X)

    @shared_parameters(X=_NEW_ROWS)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Predict the natural logarithm of each class's probability.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_rows, n_classes_)
            In the order of `classes_`, with `-inf` for a probability of 0.

        Examples
        --------
        >>> import featsift as fs
        >>> forest = fs.ForestClassifier(random_state=0).fit([[0], [1]] * 20, ["no", "yes"] * 20)
        >>> forest.predict_log_proba([[1]]).tolist()
        [[-inf, 0.0]]
        """
        with np.errstate(divide="ignore"):
            return np.log(self._predictions(X))

    def _encode_target(self, labels: np.ndarray) -> Target:
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.n_classes_ = len(self.classes_)
        return Classes("y", codes.astype(np.int32), tuple(map(str, self.classes_)))

    def _with_class_weights(self, labels: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        if self.class_weight is None:
            return weights
        if weights is None:
            weights = np.ones(len(labels))
        if self.class_weight == "balanced":
            codes = np.searchsorted(self.classes_, labels)
            class_totals = np.bincount(codes, weights)
            return weights / np.where(class_totals > 0, class_totals, 1)[codes]
        if not isinstance(self.class_weight, dict):
            raise InputError(f"class_weight is {self.class_weight!r}; give None, 'balanced' or a dict.")
        return checked_weights(weights * compute_sample_weight(self.class_weight, labels))

    def _keep_out_of_bag(self, predictions: np.ndarray) -> np.ndarray:
        self.oob_decision_function_ = predictions
        return self.classes_[predictions.argmax(axis=1)]

    def _default_score(self, labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> float:
        return float(accuracy_score(labels, predicted, sample_weight=weights))


@_document_forest
class ForestRegressor(RegressorMixin, _Forest):
    """A random forest for numbers, on raw tables: text, dates and missing values need no preparation.

    Parameters have the meanings of scikit-learn's `RandomForestRegressor`, but `n_jobs=None` uses every core.

    Parameters
    ----------
    $tree_parameters
    max_features : {"sqrt", "log2"}, int, float or None, default=1.0
        The columns tried at each split. A float is a share of them, and None is all.
    $bag_parameters
    $n_jobs
    $random_state
    $keep_codes

    Attributes
    ----------
    $attributes
    oob_score_ : float
        The out-of-bag R2. Only with `oob_score`.
    oob_prediction_ : ndarray of shape (n_rows,)
        The out-of-bag predictions, NaN for a row that every tree saw. Only with `oob_score`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> import featsift as fs
    >>> X, y = make_friedman1(500, random_state=0)
    >>> forest = fs.ForestRegressor(oob_score=True, random_state=0).fit(X, y)
    >>> forest.oob_score_ > 0.75
    True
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
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        keep_codes: bool = False,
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
        self.keep_codes = keep_codes

    @shared_parameters(X=_NEW_ROWS)
    def predict(self, X: Any) -> np.ndarray:
        """Predict the mean target of each row's leaf, averaged over the trees.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions.

        Examples
        --------
        >>> import featsift as fs
        >>> forest = fs.ForestRegressor(random_state=0).fit([[0], [1]] * 20, [1.0, 5.0] * 20)
        >>> forest.predict([[1], [0]]).tolist()
        [5.0, 1.0]
        """
        return self._predictions(X)

    def _encode_target(self, labels: np.ndarray) -> Target:
        numbers = check_array(labels, ensure_2d=False, dtype=np.float64, input_name="y")
        return Numbers.from_numbers(numbers, "y")

    def _keep_out_of_bag(self, predictions: np.ndarray) -> np.ndarray:
        self.oob_prediction_ = predictions
        return predictions

    def _default_score(self, labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> float:
        # Scaled, as the squares of a huge or tiny target would overflow or vanish.
        numbers = labels.astype(np.float64)
        scale = safe_scale(numbers)
        return float(r2_score(numbers / scale, predicted / scale, sample_weight=weights))
