"""Telling the Python name of an option to someone who wrote the command line's."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# For a name that the command line uses: the parameter, and how to give it.
_IN_PYTHON = {
    "target": ("y", "y=, the second argument"),
    "file": ("X", "X=, the first argument"),
    "group": ("groups", "groups="),
    "no_group": ("groups", "groups=False"),
    "no_time": ("time", "time=False"),
    "weight": ("sample_weight", "sample_weight="),
    "seed": ("random_state", "random_state="),
    "jobs": ("n_jobs", "n_jobs="),
    "scheduler": ("client", "client="),
    "columns": ("n_columns", "n_columns="),
    "no_proof": ("proof", "proof=False"),
    "quiet": ("progress", "progress=False"),
    "event": ("y", "y=featsift.Survival(time, event)"),
    "exposure": ("y", "y=featsift.Counts(values, exposure)"),
    "json": ("X", ".to_json() on the result"),
    "report": ("X", ".to_html(path) on the result"),
    "output": ("X", ".to_frame() on the result"),
    "top": ("X", ".to_frame() on the result"),
}
_READING = (
    "encoding",
    "delimiter",
    "header",
    "na",
    "sheet",
    "categorical",
    "numeric",
    "decimal",
    "date_order",
    "transpose",
)
_IN_PYTHON |= {name: ("X", f"X=featsift.read_table(path, {name}=...)") for name in _READING}
# An estimator takes what belongs to the rows in `fit`, as scikit-learn's do.
_OF_FIT = ("y", "groups", "time", "sample_weight")


def corrects_keywords(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Add the right name to Python's TypeError for a keyword such as `seed=`."""
    parameters = inspect.signature(function).parameters
    is_constructor = function.__name__ == "__init__"

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        for name in options:
            if name in parameters:
                continue
            parameter, usage = _IN_PYTHON.get(name, (name, f"{name}="))
            problem = f"{function.__qualname__}() got an unexpected keyword argument {name!r}."
            if parameter in parameters:
                raise TypeError(f"{problem} In Python, use {usage}.")
            if is_constructor and parameter in _OF_FIT:
                raise TypeError(f"{problem} Give it to fit(), as {usage}.")
        return function(*arguments, **options)

    return call
