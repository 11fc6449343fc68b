"""The ways of deciding which columns carry signal."""

from importlib import import_module

from featsift.errors import InputError, quoted
from featsift.selection.relevance.evidence import Strategy

# Each is a module of this package, with a function `find_relevant` that is a Strategy.
STRATEGIES = ("shadow", "boruta", "stability", "lasso", "rfe")
# These grow no forest, and are not slowed by one just to show its scores.
LASSO_ONLY = ("stability", "lasso")
# These keep what a model uses, with no test against chance.
UNTESTED = ("lasso", "rfe")


def find_strategy(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise InputError(f"There is no strategy {name!r}; give {quoted(STRATEGIES, 'or')}.")
    return import_module(f"{__name__}.{name}").find_relevant
