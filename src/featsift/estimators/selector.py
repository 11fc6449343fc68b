"""`select` as a scikit-learn transformer."""

import warnings
from collections.abc import Sequence
from typing import Any, Self, TypeVar

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from featsift.dataset import FeatureGroupsLike
from featsift.docstrings import shared_parameters
from featsift.errors import InputError
from featsift.estimators.checking import accept_raw_tables, checked_table
from featsift.keywords import corrects_keywords
from featsift.results import Selection
from featsift.results.records import Task
from featsift.results.subsetting import take_named, take_positions
from featsift.runtime.memory import Memory
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState
from featsift.selection import select

AnyTable = TypeVar("AnyTable")


@shared_parameters()
class FeatureSelector(SelectorMixin, BaseEstimator):
    """A transformer that keeps the columns that `featsift.select` keeps.

    They come back untouched, in the kind of table that was given.

    Parameters
    ----------
    strategy : {"shadow", "boruta", "stability", "lasso", "rfe"}, default="shadow"
        How the relevant columns are found.
    fdr : float, default=0.1
        The share of relevant columns that may be noise.
    tolerance : float, optional
        How much of the score the kept columns may lose. By default 2% of the gain over guessing, and at
        most 0.01.
    keep : list of str or int, optional
        Columns to keep in any case. The others are judged by what they add to these.
    max_columns : int, optional
        The most columns to keep.
    n_columns : int, optional
        Keep exactly this many.
    estimator : scikit-learn estimator, optional
        The model that judges sets of columns. By default, featsift's own.
    cv : int, splitter or iterable of splits, optional
        The folds, as for `select`.
    test : table, path or (X, y), optional
        Rows for the proof in place of folds. Giving them asks for the proof.
    proof : bool, default=False
        Whether to test the choice on unseen rows. Inside cross-validation, the outer folds are that test.
    $task
    $drop
    $include
    $feature_groups
    scoring : str or callable, optional
        A scikit-learn scorer, or its name. By default it suits the target.
    $keep_codes
    $random_state
    $n_jobs
    $client
    $memory
    $progress

    Attributes
    ----------
    selection_ : Selection
        The whole result, with a verdict for every column.
    support_ : ndarray of bool
        Whether each column is kept.
    ranking_ : ndarray of int
        As in scikit-learn's `RFE`: 1 for each kept column, and from 2 up for the others, the best first.
    n_features_in_ : int
        The number of columns that `fit` was given.
    feature_names_in_ : ndarray of str
        Their names, if all were strings.

    Examples
    --------
    >>> import numpy as np
    >>> import featsift as fs
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.pipeline import make_pipeline
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> y = X[:, 0] - X[:, 3]
    >>> pipeline = make_pipeline(fs.FeatureSelector(), Ridge()).fit(X, y)
    >>> pipeline[0].get_feature_names_out().tolist()
    ['x0', 'x3']
    """

    @corrects_keywords
    def __init__(
        self,
        strategy: str = "shadow",
        *,
        fdr: float = 0.1,
        tolerance: float | None = None,
        keep: Sequence[Any] = (),
        max_columns: int | None = None,
        n_columns: int | None = None,
        estimator: Any = None,
        cv: Any = None,
        test: Any = None,
        proof: bool = False,
        task: Task | None = None,
        drop: Sequence[Any] = (),
        include: Sequence[Any] = (),
        feature_groups: FeatureGroupsLike | None = None,
        scoring: Any = None,
        keep_codes: bool = False,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        client: Any = None,
        memory: Memory = None,
        progress: Progress = None,
    ):
        self.strategy = strategy
        self.fdr = fdr
        self.tolerance = tolerance
        self.keep = keep
        self.max_columns = max_columns
        self.n_columns = n_columns
        self.estimator = estimator
        self.cv = cv
        self.test = test
        self.proof = proof
        self.task = task
        self.drop = drop
        self.include = include
        self.feature_groups = feature_groups
        self.scoring = scoring
        self.keep_codes = keep_codes
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.client = client
        self.memory = memory
        self.progress = progress

    def __sklearn_tags__(self) -> Tags:
        tags = accept_raw_tables(super().__sklearn_tags__())
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @corrects_keywords
    @shared_parameters()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, time: Any = None) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X : table, array or sparse matrix
            Text, dates and gaps need no preparation.
        $y
        $sample_weight
        $groups
        $time

        Returns
        -------
        FeatureSelector
            Itself, fitted.

        Examples
        --------
        >>> import numpy as np
        >>> import featsift as fs
        >>> X = np.random.default_rng(0).normal(size=(200, 5))
        >>> fs.FeatureSelector().fit(X, X[:, 0] - X[:, 3]).selection_.kept
        ['x0', 'x3']
        """
        if y is None:
            raise InputError("FeatureSelector requires y to be passed, but the target y is None.")
        table = checked_table(self, X, reset=True, least_rows=2)
        options = self.get_params(deep=False)
        options["proof"] = self.proof or self.test is not None
        self.selection_ = select(table, y, sample_weight=sample_weight, groups=groups, time=time, **options)
        forced = set(self.selection_.settings["keep"])
        for notice in self.selection_.warnings:
            # In a pipeline nobody reads the result, and a leak would pass for a good model.
            if notice.code == "possible_leak" and not forced.issuperset(notice.columns):
                warnings.warn(notice.message, UserWarning, stacklevel=3)
        kept = set(self.selection_.kept)
        self.support_ = np.array([name in kept for name in table.names])
        self.ranking_ = _ranking(self.selection_, table.names)
        return self

    def transform(self, X: AnyTable) -> AnyTable:
        """Cut a table down to the kept columns.

        Parameters
        ----------
        X : table, array or sparse matrix
            If `fit` was given names, a table needs only the kept columns, in any order. Otherwise it
            needs all the columns, in the same order.

        Returns
        -------
        table, array or sparse matrix
            The same kind of table, unless `set_output` chose another.

        Examples
        --------
        >>> import numpy as np
        >>> import featsift as fs
        >>> X = np.random.default_rng(0).normal(size=(200, 5))
        >>> fs.FeatureSelector().fit(X, X[:, 0] - X[:, 3]).transform(X).shape
        (200, 2)
        """
        check_is_fitted(self, "support_")
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            X = check_array(
                X, accept_sparse=["csr", "csc"], dtype=None, ensure_all_finite=False, estimator=self
            )
        if not self.support_.any():
            warnings.warn(f"No features were selected. {self.selection_.summary}", UserWarning, stacklevel=2)
        if isinstance(frame, nw.DataFrame) and self._can_match_names(frame.columns):
            return take_named(X, self.get_feature_names_out().tolist(), self.n_features_in_)
        validate_data(self, X, reset=False, skip_check_array=True)
        return take_positions(X, np.flatnonzero(self.support_).tolist())

    def _can_match_names(self, labels: Sequence[Any]) -> bool:
        return hasattr(self, "feature_names_in_") and any(isinstance(label, str) for label in labels)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_


def _ranking(selection: Selection, names: list[str]) -> np.ndarray:
    """Dropped columns come in the order in which larger sets take them up, and unscored ones last."""
    on_path = [name for point in selection.path for name in point.columns]
    kept = set(selection.kept)
    dropped = [name for name in dict.fromkeys([*on_path, *selection.names, *names]) if name not in kept]
    rank_of = {name: rank for rank, name in enumerate(dropped, start=2)}
    return np.array([rank_of.get(name, 1) for name in names])
