"""The ways of deciding which columns carry signal."""

from dataclasses import dataclass

from featsift.errors import InputError, quoted
from featsift.selection.relevance import boruta, lasso, rfe, shadow, stability
from featsift.selection.relevance.evidence import Strategy


@dataclass(frozen=True)
class StrategyEntry:
    name: str
    find_relevant: Strategy
    tests_against_chance: bool  # otherwise it keeps whatever a model uses
    needs_forest: bool  # otherwise none is grown just to show its scores


STRATEGIES = {
    entry.name: entry
    for entry in (
        StrategyEntry("shadow", shadow.find_relevant, tests_against_chance=True, needs_forest=True),
        StrategyEntry("boruta", boruta.find_relevant, tests_against_chance=True, needs_forest=True),
        StrategyEntry("stability", stability.find_relevant, tests_against_chance=True, needs_forest=False),
        StrategyEntry("lasso", lasso.find_relevant, tests_against_chance=False, needs_forest=False),
        StrategyEntry("rfe", rfe.find_relevant, tests_against_chance=False, needs_forest=True),
    )
}


def find_strategy(name: str) -> Strategy:
    if not isinstance(name, str) or name not in STRATEGIES:
        raise InputError(f"There is no strategy {name!r}; give {quoted(list(STRATEGIES), 'or')}.")
    return STRATEGIES[name].find_relevant
