"""The smallest set of columns that predicts as well as all of them."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np

from featsift.results import CurvePoint
from featsift.selection.judges import Bench, Trial
from featsift.selection.relevance.evidence import Evidence, Question
from featsift.selection.search.overlap import Overlap
from featsift.selection.search.thin_signal import thin_signal

# The share of the units that one step removes: while there are many, and then.
MANY_UNITS = 60
STEP_SHARES = (0.3, 0.2)
# Single removals are tried from the smallest good set, until this many have failed or been tried.
MOST_FAILURES = 3
MOST_SINGLE_TRIALS = 8
# A category with more levels than this, and fewer rows than this for each, is nearly an identifier.
MANY_LEVELS = 100
FEW_ROWS_PER_LEVEL = 10


@dataclass(frozen=True, eq=False)
class Compact:
    kept: np.ndarray  # bool
    curve: list[CurvePoint] = field(default_factory=list)
    is_capped: bool = False  # more columns would have been kept but for the cap


def first_units(
    order: np.ndarray, feature_group_of_column: np.ndarray, start: np.ndarray, most: float
) -> np.ndarray:
    """The marked columns and then whole units, in the order of their columns, up to `most` columns."""
    sizes, room = np.bincount(feature_group_of_column), most - start.sum()
    taken = np.bincount(feature_group_of_column, start) > 0
    for unit in feature_group_of_column[order].tolist():
        if room <= 0:
            break
        if not taken[unit] and sizes[unit] <= room:
            taken[unit], room = True, room - sizes[unit]
    return taken[feature_group_of_column]


def compact(bench: Bench, question: Question, evidence: Evidence, most: float, whole_curve: bool) -> Compact:
    """`most` caps the number of columns. `whole_curve` carries the curve on below the sets that are good."""
    units, forced = question.feature_group_of_column, question.forced
    start = evidence.relevant | forced
    # The form of the model is settled once, on the relevant columns.
    starts = {stack: bench.trial(start, True, stack) for stack in (False, True)[: 1 + bench.can_stack]}
    stack, first = max(starts.items(), key=lambda item: item[1].skill.value)
    # Where other columns could win by wandering, only the relevant ones compete.
    is_closed = start.all() or bench.wanders
    everything = first if is_closed else bench.trial(np.ones(len(units), bool), stack=stack)
    search = _Search(bench, stack, units, forced, everything, [first])
    if not is_closed and (thin := thin_signal(bench, first, everything)):
        order = np.lexsort((-thin.strength, ~evidence.relevant))
        return Compact(
            first_units(order, units, forced, min(most, thin.n_columns)), thin.curve, most < thin.n_columns
        )
    # Signal that no column could be convicted of is still worth keeping.
    order = np.argsort(-evidence.strength, kind="stable")
    while search.falls_clearly_short(first) and not first.columns.all():
        wider = first_units(order, units, first.columns, max(2 * first.columns.sum(), 4))
        first = search.run(wider if wider.sum() > first.columns.sum() else everything.columns)
    if not (first.columns & ~forced).any():
        return Compact(forced, search.curve())
    kept = search.shrink(first, most, whole_curve)
    is_capped = not search.is_good(kept)
    return Compact(_with_backing(search, first, kept.columns, most), search.curve(), is_capped)


def _with_backing(search: "_Search", first: Trial, kept: np.ndarray, most: float) -> np.ndarray:
    """The kept columns, and those that would be needed without any near-identifiers among them.

    Such a column says nothing of a row whose level is new, and many models cannot use it at all.
    """
    bench, units, forced, dataset = search.bench, search.units, search.forced, search.bench.dataset
    limit = max(MANY_LEVELS, max(dataset.n_input_rows, dataset.n_rows) / FEW_ROWS_PER_LEVEL)
    is_fine = np.isin(units, units[dataset.feature_levels[dataset.first_feature] > limit]) & ~forced
    if (
        bench.estimator is not None
        or not (kept & is_fine).any()
        or not (first.columns & ~is_fine & ~kept).any()
    ):
        return kept
    start = bench.trial(first.columns & ~is_fine, True, search.stack)
    without = _Search(bench, search.stack, units, forced, start, [start])
    both = without.shrink(start, np.inf, False).columns | kept
    return both if both.sum() <= most and not search.is_hopeless(search.run(both)) else kept


@dataclass(eq=False)
class _Search:
    bench: Bench
    stack: bool
    units: np.ndarray
    forced: np.ndarray
    everything: Trial
    trials: list[Trial]

    @cached_property
    def allowance(self) -> float:
        return self.bench.yardstick.allowance(self.bench.tolerance)

    def run(self, columns: np.ndarray) -> Trial:
        self.trials.append(self.bench.trial(columns, True, self.stack))
        return self.trials[-1]

    def falls_clearly_short(self, trial: Trial) -> bool:
        error = self.bench.yardstick.error
        lost, lost_skill = self.everything.score - trial.score, self.everything.skill - trial.skill
        return lost.value > self.allowance and lost_skill.value > 2.5 * error(lost_skill)

    @property
    def best(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.skill.value)

    def is_good(self, trial: Trial) -> bool:
        """As good as all columns, and near the best set that was tried: all columns can be a low bar."""
        error, tolerance, best = self.bench.yardstick.error, self.bench.tolerance, self.best
        behind = best.skill - trial.skill
        # The error of an estimate counts against it: a loss that few rows hide is still a loss.
        # So does its distance from the first set, as the best may itself be one that was lucky.
        doubt = max(error(behind), error(self.trials[0].skill - trial.skill) * (trial is not best))
        if behind.value > min(tolerance, 2 * (tolerance - doubt)):
            return False
        lost = min(self.everything.score, best.score, key=lambda figure: figure.value) - trial.score
        if lost.value <= self.allowance - min(2 * error(lost), self.allowance / 2):
            return True
        # A coarse metric, such as accuracy on few rows, moves by chance where the skill does not.
        return lost.value <= 2 * error(lost) and behind.value <= tolerance / 2 * best.skill.value

    def is_hopeless(self, trial: Trial) -> bool:
        behind = self.best.skill - trial.skill
        return behind.value > self.bench.tolerance + self.bench.yardstick.error(behind)

    def shrink(self, trial: Trial, most: float, whole_curve: bool) -> Trial:
        overlap = Overlap(self.bench.terms, self.units, np.unique(self.units[trial.columns]))
        least, n_bad = int(not self.forced.any()), 0
        while (count := len(self._free(trial))) > least and (n_bad < 2 or trial.columns.sum() > most):
            trial = self._step(overlap, trial, STEP_SHARES[count <= MANY_UNITS] * count, most)
            n_bad = n_bad + 1 if self.is_hopeless(trial) else 0
        self._prune(overlap, least)
        while whole_curve and (count := len(self._free(trial))) > 1:
            trial = self._step(overlap, trial, count / 2, most)
        allowed = [other for other in self.trials if other.columns.sum() <= most] or [self.run(self.forced)]
        return self._smallest_good(allowed) or max(allowed, key=lambda other: other.skill.value)

    def _free(self, trial: Trial) -> np.ndarray:
        return np.unique(self.units[trial.columns & ~self.forced])

    def _spare_first(self, overlap: Overlap, trial: Trial, skipped: list[int], count: int) -> list[int]:
        present, free = (
            np.bincount(self.units, mask) > 0 for mask in (trial.columns, trial.columns & ~self.forced)
        )
        free[skipped] = False
        return list(
            islice(overlap.spare_first(present, free, np.bincount(self.units, trial.importance)), count)
        )

    def _step(self, overlap: Overlap, trial: Trial, count: float, most: float) -> Trial:
        """Remove about `count` units, but stop at the cap on the way."""
        spared = self._spare_first(overlap, trial, [], max(1, int(count)))
        left = trial.columns.sum() - np.cumsum(np.bincount(self.units)[spared])
        if trial.columns.sum() > most:
            spared = spared[: np.count_nonzero(left > most) + 1]
        return self.run(trial.columns & ~np.isin(self.units, spared))

    def _prune(self, overlap: Overlap, least: int) -> None:
        """The order can be wrong: a column that is needed may stand before one that is not."""
        needed: list[int] = []
        tried = {trial.columns.tobytes() for trial in self.trials}
        for _ in range(MOST_SINGLE_TRIALS):
            trial = self._smallest_good(self.trials)
            count = len(self._free(trial)) if trial else 0
            if trial is None or not least < count <= MANY_UNITS or len(needed) >= min(count, MOST_FAILURES):
                return
            spared = self._spare_first(overlap, trial, needed, 1)
            if not spared:
                return
            columns = trial.columns & (self.units != spared[0])
            if columns.tobytes() in tried or not self.is_good(self.run(columns)):
                needed += spared

    def _smallest_good(self, trials: list[Trial]) -> Trial | None:
        good = [trial for trial in trials if self.is_good(trial)]
        return min(good, key=lambda trial: (trial.columns.sum(), -trial.skill.value), default=None)

    def curve(self) -> list[CurvePoint]:
        """From the most columns down, with the best set of each size."""
        by_skill = sorted([self.everything, *self.trials], key=lambda trial: trial.skill.value)
        best = {int(trial.columns.sum()): trial.score for trial in by_skill}
        return [self.bench.point(count, best[count]) for count in sorted(best, reverse=True)]
