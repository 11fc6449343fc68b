"""What scikit-learn expects of any estimator's input."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, validate_data

from featsift.errors import InputError
from featsift.tables.containers import Table, as_table


def checked_table(estimator: BaseEstimator, X: Any, reset: bool, least_rows: int = 1) -> Table:
    """scikit-learn's checks of shape and column names, leaving text, dates and gaps to us."""
    if not hasattr(X, "columns"):
        X = check_array(
            X,
            accept_sparse=True,
            dtype=None,
            ensure_all_finite=False,
            ensure_min_samples=least_rows,
            estimator=estimator,
        )
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    table = as_table(X)
    if table.n_rows == 0 or not table.names:
        raise InputError("X has no rows or no columns; check that the right table was given.")
    return table


def accept_raw_tables(tags: Tags) -> Tags:
    """Tell scikit-learn that gaps, sparse matrices and text are welcome, and that a target is needed."""
    tags.input_tags.allow_nan = True
    tags.input_tags.sparse = True
    tags.input_tags.string = True
    tags.target_tags.required = True
    return tags
