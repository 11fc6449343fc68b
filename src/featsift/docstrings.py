"""The numpydoc text of the parameters that several public functions share."""

import inspect
from collections.abc import Callable
from string import Template
from typing import TypeVar

Documented = TypeVar("Documented", bound=Callable[..., object])

SHARED_PARAMETERS = {
    "X": """X : table, array, sparse matrix or path
    A pandas, polars, Arrow or Dask table, a dict of columns, an array, or the path of a file or folder.
    Text, dates and gaps need no preparation. An array's columns are named `x0`, `x1` and so on.""",
    "y": """y : array-like, str, int, Counts, Survival, or several of these
    The target: a value for each row, or the name or position of a column of `X`. `Counts` adds an exposure,
    and `Survival` or scikit-survival's record array gives censored times. Several targets are a list of
    any of these, a table or a 2-D array; `by_target` then holds each one's own result.""",
    "task": """task : {"classification", "regression", "count", "survival"} or dict, optional
    By default the target decides. The result says which was taken. Several targets take a dict, by name.""",
    "drop": """drop : list of str or int, optional
    Columns to leave out, by name or by position in `X`.""",
    "include": """include : list of str or int, optional
    Columns to score although they look like identifiers or constants.""",
    "keep_codes": """keep_codes : bool, default=False
    Keep a number such as -999 that stands far apart from the rest. By default it is read as missing.""",
    "sample_weight": """sample_weight : array-like or str, optional
    A number from 0 up for each row, or the name of a column. Their scale does not matter.""",
    "groups": """groups : array-like, str or False, optional
    The subject of each row, or the name of a column. A subject's rows are held out together. By default,
    subjects that clearly show in the table are found; False turns that off.""",
    "time": """time : array-like, str or False, optional
    The time of each row, or the name of a column. Rows are held out in blocks of time. By default, a table
    that clearly wanders in time is taken for a series; False turns that off.""",
    "feature_groups": """feature_groups : dict of lists or list of lists, optional
    Columns that are scored as one, such as one-hot indicators, by name or by position in `X`.""",
    "random_state": """random_state : int, Generator or None, default=0
    The seed. None draws a fresh one.""",
    "n_jobs": """n_jobs : int, optional
    The number of threads; by default every core. It never changes a result.""",
    "client": """client : distributed.Client or str, optional
    A Dask client, or a scheduler's address. It never changes a result.""",
    "memory": """memory : str or int, optional
    The most that a large table may fill before it goes to scratch files, such as `"2GB"`.""",
    "progress": """progress : bool or callable, optional
    True for a bar, or a function of `(stage, done, total)`.""",
    "n_estimators": """n_estimators : int, optional
    The number of trees. By default it suits the table's shape.""",
    "max_features": """max_features : {"auto", "sqrt", "log2"}, int, float or None, default="auto"
    The columns tried at each split. "auto" is a third of them, held to between once and twice their
    square root.""",
    "min_samples_leaf": """min_samples_leaf : int or float, optional
    The fewest rows in a leaf. By default from 1 to 5, to suit the table.""",
    "max_depth": """max_depth : int, optional
    The greatest depth of a tree.""",
}


def shared_parameters(**more: str) -> Callable[[Documented], Documented]:
    """Fill in each `$name` of a docstring from `SHARED_PARAMETERS`, or from `more`."""

    def fill(documented: Documented) -> Documented:
        # Python's -OO removes docstrings.
        if documented.__doc__:
            template = Template(inspect.cleandoc(documented.__doc__))
            documented.__doc__ = template.substitute(SHARED_PARAMETERS | more)
        return documented

    return fill
