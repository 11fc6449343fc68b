"""The ways of deciding which columns carry signal."""

from collections.abc import Callable
from dataclasses import dataclass

from featsift.dataset import Dataset
from featsift.errors import InputError, quoted
from featsift.runtime.parallel import Runner
from featsift.selection.relevance import boruta, lasso, rfe, shadow, stability
from featsift.selection.relevance.evidence import Evidence, Question


@dataclass(frozen=True)
class Strategy:
    name: str
    find_relevant: Callable[[Dataset, Question, int, Runner], Evidence]  # the int is a seed
    tests_against_chance: bool  # otherwise it keeps whatever a model uses
    needs_forest: bool  # otherwise none is grown just to show its scores


STRATEGIES = {
    entry.name: entry
    for entry in (
        Strategy("shadow", shadow.find_relevant, tests_against_chance=True, needs_forest=True),
        Strategy("boruta", boruta.find_relevant, tests_against_chance=True, needs_forest=True),
        Strategy("stability", stability.find_relevant, tests_against_chance=True, needs_forest=False),
        Strategy("lasso", lasso.find_relevant, tests_against_chance=False, needs_forest=False),
        Strategy("rfe", rfe.find_relevant, tests_against_chance=False, needs_forest=True),
    )
}


def find_strategy(name: str) -> Strategy:
    if not isinstance(name, str) or name not in STRATEGIES:
        raise InputError(f"There is no strategy {name!r}; give {quoted(list(STRATEGIES), 'or')}.")
    return STRATEGIES[name]
