"""The search: the best set of each size, and the size that is enough."""

from dataclasses import dataclass

import numpy as np

from featsift.runtime.parallel import Runner
from featsift.selection.judges.comparison import Comparison, Trial
from featsift.selection.search.backward import EVERY_SIZE_UP_TO, eliminate
from featsift.selection.search.forward import SMALL, ForwardSearch
from featsift.selection.search.grouping import Grouping
from featsift.selection.search.size import smallest_enough
from featsift.selection.search.starting import sets_for_spread_signal, widen

# If so few feature groups are enough, forward steps may find a still smaller set that is.
NEARLY_SMALL = SMALL + 2


@dataclass(frozen=True, eq=False)
class SearchResult:
    trials: list[Trial]  # one of each size that was tried, from the smallest up to all columns
    enough: Trial


def search(
    comparison: Comparison,
    grouping: Grouping,
    is_relevant: np.ndarray,
    strength: np.ndarray,
    smallest_wanted: float,
    seed: int,
    runner: Runner,
    may_widen: bool = True,
) -> SearchResult:
    """Eliminate backward from the relevant columns, then improve the small sets by forward steps.

    `smallest_wanted` is the fewest columns that may be asked for; infinite if only enough will be.
    With `may_widen`, columns that are not relevant can join where they clearly help.
    """
    relevant = comparison.trial(is_relevant | grouping.forced)
    everything = comparison.trial(np.ones(len(grouping.forced), bool))
    start = relevant
    spread: list[Trial] = []  # sets for a signal that is spread over many faint columns, if it is
    # Where other columns could win by wandering, only the relevant ones compete.
    if may_widen and not comparison.wanders:
        spread = sets_for_spread_signal(comparison, grouping, relevant, everything)
        if not spread:
            start = widen(comparison, grouping, relevant, everything, strength)

    wants_other_sizes = smallest_wanted < np.inf
    best = _by_elimination(comparison, grouping, start, may_stop=not wants_other_sizes)
    enough = _enough(comparison, best, everything)

    may_be_small = len(grouping.free(enough.columns)) <= NEARLY_SMALL
    if may_be_small or smallest_wanted - np.count_nonzero(grouping.forced) <= NEARLY_SMALL:
        ForwardSearch(comparison, grouping, start.columns, seed, runner).improve(best)
    if may_be_small:
        enough = _enough(comparison, best, everything)

    if spread:
        enough = spread[-1]
    else:
        enough = _with_cover_for_near_identifiers(comparison, grouping, start, enough)

    padded = _padded(comparison, grouping, start, strength) if wants_other_sizes else []
    # Of two sets of one size, the later is taken.
    by_size = {trial.size: trial for trial in [*padded, *best.values(), *spread, everything, enough]}
    return SearchResult([by_size[size] for size in sorted(by_size)], enough)


def _by_elimination(
    comparison: Comparison, grouping: Grouping, start: Trial, may_stop: bool
) -> dict[int, Trial]:
    """The sets that backward elimination leaves, by their number of unforced feature groups."""
    best = {0: comparison.trial(grouping.forced), len(grouping.free(start.columns)): start}
    allowed = comparison.criterion.allowed_skill_loss(start.skill.value)
    for trial in eliminate(comparison, grouping, start):
        n_free = len(grouping.free(trial.columns))
        best[n_free] = trial
        # Below a set that is far from enough, none will be.
        if (
            may_stop
            and n_free > NEARLY_SMALL
            and comparison.is_clearly_better(start, trial, 2, by=3 * allowed)
        ):
            break
    return best


def _padded(comparison: Comparison, grouping: Grouping, start: Trial, strength: np.ndarray) -> list[Trial]:
    """The small sets that are larger than `start`: it and the next strongest feature groups."""
    largest = min(EVERY_SIZE_UP_TO, len(grouping.free(~grouping.forced)))
    n_missing = largest - len(grouping.free(start.columns))
    # `strongest` adds up a feature group's columns, and each of them holds the whole group's strength.
    per_column = strength / np.bincount(grouping.of_column)[grouping.of_column]
    trials = []
    for count in range(1, n_missing + 1):
        columns = start.columns | grouping.strongest(per_column, ~start.columns, count)
        trials.append(comparison.trial(columns))
    return trials


def _enough(comparison: Comparison, best: dict[int, Trial], everything: Trial) -> Trial:
    """The smallest set within tolerance. It is empty only if no column is a candidate."""
    trials = sorted((trial for trial in best.values() if trial.size > 0), key=lambda trial: trial.size)
    return smallest_enough(comparison, trials, everything) if trials else best[0]


def _with_cover_for_near_identifiers(
    comparison: Comparison, grouping: Grouping, start: Trial, enough: Trial
) -> Trial:
    """Add the columns that would be needed without any category of very many, small levels.

    Such a column says nothing of a row whose level is new, and many models cannot use it at all.
    """
    dataset = comparison.dataset
    most_levels = max(100, max(dataset.n_input_rows, dataset.n_rows) / 10)
    has_many_levels = dataset.feature_levels[dataset.first_feature] > most_levels
    near_identifiers = grouping.columns(grouping.free(has_many_levels)) & ~grouping.forced
    others = start.columns & ~near_identifiers
    if not (enough.columns & near_identifiers).any() or not (others & ~enough.columns).any():
        return enough
    without = comparison.trial(others)
    trials = [without, *eliminate(comparison, grouping, without)]
    cover = smallest_enough(comparison, trials[::-1], without)
    return comparison.trial(enough.columns | cover.columns)
