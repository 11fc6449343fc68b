"""In a table with a time: whether each chosen column's effect lasts, and the set that suits later rows."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from featsift.results import EffectOverTime
from featsift.screening.periods import Periods, effect_over_time
from featsift.selection.judges.comparison import Comparison, Trial
from featsift.selection.judges.scoring import HeldOutRows
from featsift.selection.search.grouping import Grouping
from featsift.selection.search.searching import SearchResult

# Each column that is looked at costs a fit.
MOST_FOLLOWED = 20
MOST_NEWCOMERS = 4
# A near-copy may take the place of a column that was left out, and fail in the same way.
MOST_SEARCHES = 4


class LastingSets(NamedTuple):
    found: SearchResult
    effects: list[EffectOverTime]  # of the columns that are enough, and of the outdated ones
    outdated: np.ndarray  # the columns that were left out because they would harm later rows


def search_for_later_rows(
    comparison: Comparison,
    grouping: Grouping,
    is_relevant: np.ndarray,
    search_among: Callable[[np.ndarray, np.ndarray], SearchResult],
    n_columns: int | None,
) -> LastingSets:
    """Search again without any column whose effect is over, then add any whose effect has only begun.

    `search_among` takes the candidates, and the outdated columns, which are to come last.
    """
    outdated = np.zeros(len(is_relevant), bool)
    found = search_among(is_relevant, outdated)
    if _periods(comparison) is None:
        return LastingSets(found, [], outdated)
    candidates = is_relevant | found.enough.columns
    of_outdated: list[EffectOverTime] = []
    for n_searches in range(1, MOST_SEARCHES + 1):
        chosen = found.enough
        if n_columns is not None:
            chosen = next((trial for trial in found.trials if trial.size >= n_columns), found.trials[-1])
        effects = follow_effects(comparison, grouping, chosen.columns & ~outdated)
        harmful = {effect.column for effect in effects if harms_later_rows(effect)}
        is_harmful = np.array([name in harmful for name in comparison.dataset.names]) & ~grouping.forced
        if not is_harmful.any() or n_searches == MOST_SEARCHES:
            break
        left_out = set(compress(comparison.dataset.names, is_harmful))
        of_outdated += [effect for effect in effects if effect.column in left_out]
        outdated |= is_harmful
        found = search_among(candidates & ~outdated, outdated)

    if n_columns is None:
        wider = _with_newcomers(comparison, grouping, found, is_relevant & ~outdated)
        if wider is not found.enough:
            trials = [trial for trial in found.trials if trial.size != wider.size]
            found = SearchResult(sorted([*trials, wider], key=lambda trial: trial.size), wider)
            effects = follow_effects(comparison, grouping, wider.columns)
    return LastingSets(found, effects + of_outdated, outdated)


def follow_effects(comparison: Comparison, grouping: Grouping, columns: np.ndarray) -> list[EffectOverTime]:
    """The effect over time of the leading marked columns. The members of a feature group share one.

    The comparison holds out blocks from all periods, so its model is the one that a user would fit.
    """
    periods = _periods(comparison)
    if periods is None or not columns.any():
        return []
    outcomes, whole = comparison.dataset.target.outputs(), comparison.trial(columns)
    present = np.unique(grouping.of_column[columns])
    followed = present[np.argsort(-grouping.totals(whole.importance)[present], kind="stable")][:MOST_FOLLOWED]
    effects = []
    for feature_group in followed:
        is_member = columns & (grouping.of_column == feature_group)
        without = comparison.trial(columns & ~is_member, with_importance=False)
        effect = effect_over_time(
            "", periods, outcomes, whole.predictions, without.predictions, len(followed)
        )
        effects += [replace(effect, column=name) for name in compress(comparison.dataset.names, is_member)]
    return effects


def harms_later_rows(effect: EffectOverTime) -> bool:
    """With under half of the effect that the model assumes, a column adds more error than it removes."""
    return effect.later_effect is not None and effect.later_effect < 0.5


def _periods(comparison: Comparison) -> Periods | None:
    """The periods over which to follow effects, if any.

    A comparison of a target that wanders holds out only later rows, and so is judged by them already.
    """
    if comparison.wanders:
        return None
    return Periods.create(comparison.dataset.rows, comparison.dataset.weights)


def _with_newcomers(
    comparison: Comparison, grouping: Grouping, found: SearchResult, candidates: np.ndarray
) -> Trial:
    """Add the relevant columns that clearly help in the last quarter of the rows, if too little overall."""
    dataset, chosen = comparison.dataset, found.enough
    spare = candidates & ~chosen.columns
    if not spare.any():
        return chosen
    quarters = dataset.rows.time_blocks(4)
    rows = np.flatnonzero(quarters == quarters.max())
    weights = None if dataset.weights is None else dataset.weights[rows]
    # Rows of one time share their luck, but a quarter may have too few times to show how much.
    related = dataset.rows.take(rows)
    if related.time is not None and related.time.max() < 10:
        related = replace(related, time=None)
    later = HeldOutRows(comparison.criterion.scoring, dataset.target.take(rows), weights, related.buckets(64))
    leading = grouping.strongest(found.trials[-1].importance, spare, MOST_NEWCOMERS)
    for feature_group in grouping.free(leading):
        wider = comparison.trial(chosen.columns | grouping.columns([feature_group]))
        skill = later.skill(wider.predictions[rows])
        gain = skill - later.skill(chosen.predictions[rows])
        if gain.value > max(comparison.criterion.allowed_skill_loss(skill.value), later.half_width(gain)):
            chosen = wider
    return chosen
