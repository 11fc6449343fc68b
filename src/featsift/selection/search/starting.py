"""The columns from which elimination starts: the relevant ones, unless they are too few."""

from dataclasses import replace

import numpy as np

from featsift.selection.judges.comparison import Comparison, Trial
from featsift.selection.search.grouping import Grouping

GROWTH = 1.4


def widen(
    comparison: Comparison, grouping: Grouping, relevant: Trial, everything: Trial, strength: np.ndarray
) -> Trial:
    """Add the next strongest columns while all columns do clearly better: their signal is worth keeping."""
    allowed = comparison.criterion.allowed_skill_loss(everything.skill.value)
    start = relevant
    while comparison.is_clearly_better(everything, start, 2.5, by=allowed):
        absent = grouping.free(~start.columns)
        best_members = np.full(grouping.count, -np.inf)
        np.maximum.at(best_members, grouping.of_column, strength)
        n_added = max(len(grouping.free(start.columns)), 4)
        if n_added >= len(absent):
            return everything
        added = absent[np.argsort(-best_members[absent], kind="stable")[:n_added]]
        start = comparison.trial(start.columns | grouping.columns(added))
    return start


def sets_for_spread_signal(
    comparison: Comparison, grouping: Grouping, relevant: Trial, everything: Trial
) -> list[Trial]:
    """Ever larger sets, up to the first that is enough, if the signal is spread over many faint columns.

    Columns that were picked on all rows flatter themselves on those rows, so the relevant ones can seem to be
    enough when they are not. Here each fold picks as many for itself, which does not flatter.
    """
    count = max(1, len(grouping.free(relevant.columns)))
    n_free = len(grouping.free(everything.columns))
    allowed = comparison.criterion.allowed_skill_loss(everything.skill.value)
    has_signal = everything.skill.value > 2.5 * comparison.by_skill.standard_error(everything.skill)
    if GROWTH * count >= n_free or not has_signal:
        return []

    honest = _picked_in_folds(comparison, grouping, relevant, everything, count)
    if not comparison.is_clearly_better(everything, honest, 2, by=allowed):
        return []
    # The relevant columns may be better chosen than these, by more than the flattery.
    favourites = grouping.strongest(everything.importance, everything.columns, count)
    flattery = comparison.trial(favourites, with_importance=False).skill.value - honest.skill.value
    if relevant.skill.value - flattery >= everything.skill.value - allowed:
        return []

    trials = [honest]
    while everything.skill.value - trials[-1].skill.value > allowed:
        count = int(np.ceil(GROWTH * count))
        if count >= n_free:
            return [*trials, everything]
        trials.append(_picked_in_folds(comparison, grouping, relevant, everything, count))
    return trials


def _picked_in_folds(
    comparison: Comparison, grouping: Grouping, relevant: Trial, everything: Trial, count: int
) -> Trial:
    """Scored on each fold's own picks. It stands for the relevant columns and the folds' favourites."""
    by_fold = [grouping.strongest(own, everything.columns, count) for own in everything.fold_importance]
    n_others = count - len(grouping.free(relevant.columns))
    columns = relevant.columns | grouping.strongest(everything.importance, ~relevant.columns, n_others)
    trial = comparison.trial_by_fold(np.array(by_fold), columns, with_importance=False)
    return replace(trial, fold_importance=everything.fold_importance)
