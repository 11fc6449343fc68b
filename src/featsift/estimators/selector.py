"""`select` as a scikit-learn transformer."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from featsift.dataset import FeatureGroupsLike
from featsift.errors import InputError
from featsift.estimators.checking import accept_raw_tables, checked_table
from featsift.results.records import Task
from featsift.results.subsetting import take_positions
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState
from featsift.selection import select


class FeatureSelector(SelectorMixin, BaseEstimator):
    """Keeps the columns that `featsift.select` keeps, untouched and in the kind of table that was given.

    The parameters are those of `select`, but the proof is off by default: inside cross-validation, the
    outer folds are the proof. After `fit`, `selection_` is the whole result.
    """

    def __init__(
        self,
        strategy: str = "shadow",
        *,
        fdr: float = 0.1,
        tolerance: float = 0.01,
        keep: Sequence[Any] = (),
        max_columns: int | None = None,
        estimator: Any = None,
        cv: Any = None,
        proof: bool = False,
        task: Task | None = None,
        drop: Sequence[Any] = (),
        include: Sequence[Any] = (),
        feature_groups: FeatureGroupsLike | None = None,
        scoring: Any = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        client: Any = None,
        progress: Progress = None,
    ):
        self.strategy = strategy
        self.fdr = fdr
        self.tolerance = tolerance
        self.keep = keep
        self.max_columns = max_columns
        self.estimator = estimator
        self.cv = cv
        self.proof = proof
        self.task = task
        self.drop = drop
        self.include = include
        self.feature_groups = feature_groups
        self.scoring = scoring
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.client = client
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = accept_raw_tables(super().__sklearn_tags__())
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, time: Any = None) -> Self:
        if y is None:
            raise InputError("FeatureSelector requires y to be passed, but the target y is None.")
        table = checked_table(self, X, reset=True, least_rows=2)
        options = self.get_params(deep=False)
        self.selection_ = select(table, y, sample_weight=sample_weight, groups=groups, time=time, **options)
        kept = set(self.selection_.kept)
        self.support_ = np.array([name in kept for name in table.names])
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "support_")
        if not isinstance(nw.from_native(X, eager_only=True, pass_through=True), nw.DataFrame):
            X = check_array(
                X, accept_sparse=["csr", "csc"], dtype=None, ensure_all_finite=False, estimator=self
            )
        validate_data(self, X, reset=False, skip_check_array=True)
        if not self.support_.any():
            warnings.warn(f"No features were selected. {self.selection_.summary}", UserWarning, stacklevel=2)
        return take_positions(X, np.flatnonzero(self.support_).tolist())

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_
