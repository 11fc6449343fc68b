"""Single columns that give the target away. The more a column looks made from it, the less skill it takes."""

from dataclasses import dataclass, field, replace
from math import log

import numpy as np
from scipy.special import entr, gammaln

from featsift.dataset import Dataset
from featsift.dataset.vectors import mid_ranks
from featsift.runtime.parallel import Runner
from featsift.screening.leaks import copies
from featsift.screening.leaks.held_out import MOST_LINEAR_CLASSES, HeldOutSkill, trial_of
from featsift.screening.leaks.notices import LEAK_SKILL, Leak
from featsift.screening.leaks.one_sided import marks, one_sided, outcomes
from featsift.screening.leaks.search import MOST_FEATURES, RoughSkills, promising_features, rough_skills

# An honest column's gaps seldom say much, so they are suspect from a lower skill than its values.
GAP_SKILL = 0.7
# Candidates come best first, so this many failures end those of one kind.
MOST_FAILURES = 12


@dataclass(eq=False)
class SingleSearch:
    dataset: Dataset
    sample: HeldOutSkill
    features: np.ndarray
    rough: RoughSkills  # of `features`
    leaks: dict[int, Leak] = field(default_factory=dict)  # by column
    _trials: dict[int, tuple[HeldOutSkill, int]] = field(default_factory=dict)  # by feature

    @classmethod
    def create(cls, dataset: Dataset, sample: HeldOutSkill, runner: Runner) -> "SingleSearch":
        values = sample.dataset.values
        features = np.arange(values.shape[1])
        if dataset.is_sparse:
            with_gaps = np.flatnonzero(dataset.values.missing_counts())[:MOST_FEATURES]
            features = np.union1d(promising_features(values, sample.target, features), with_gaps)
        return cls(dataset, sample, features, rough_skills(sample.dataset, features, runner))

    def find(self) -> list[Leak]:
        """The strongest first."""
        self._find_gaps()
        self._find_values()
        self._find_bands()
        self._find_one_sided()
        self._find_far_ahead()
        return sorted(self.leaks.values(), key=lambda leak: (-round(leak.skill, 6), leak.columns))

    def rival_skill(self, but_for: int | None = None) -> float:
        """The rough skill of the best column that is no leak."""
        leaking = [*self.leaks] if but_for is None else [*self.leaks, but_for]
        is_rival = ~np.isin(self.dataset.column_of_feature[self.features], leaking)
        return float(self.rough.by_value[is_rival].max(initial=0))

    @property
    def _log_n_tried(self) -> float:
        return log(self.dataset.values.shape[1])

    def _column(self, feature: int) -> int:
        return int(self.dataset.column_of_feature[feature])

    def _rough_skill(self, feature: int) -> float:
        return float(self.rough.by_value[np.searchsorted(self.features, feature)])

    def _candidates(self, scores: np.ndarray, least: float) -> list[int]:
        """The best first, without those of columns that are known to leak."""
        order = np.argsort(-scores, kind="stable")
        features = self.features[order[scores[order] >= least]].tolist()
        return [feature for feature in features if self._column(feature) not in self.leaks]

    def _trial(self, feature: int) -> tuple[HeldOutSkill, int]:
        if feature not in self._trials:
            trial, (position,) = trial_of(self.dataset, (feature,), self.sample.seed)
            self._trials[feature] = trial, position
        return self._trials[feature]

    def _find_gaps(self) -> None:
        n_failures = 0
        # A rough skill can fall well short of the real one.
        for feature in self._candidates(self.rough.by_gaps, least=0.55):
            trial, position = self._trial(feature)
            skill = trial.level_skill(np.isnan(trial.dataset.feature(position)))
            if skill >= GAP_SKILL and trial.beats_chance(skill, 1, self._log_n_tried):
                self.leaks[self._column(feature)] = Leak((self._column(feature),), skill, "gaps")
                continue
            n_failures += 1
            if n_failures == MOST_FAILURES:
                break

    def _find_values(self) -> None:
        # With many rows and few classes, a rough skill is close to the real one.
        is_close = self.sample.dataset.n_rows >= 1_000 and self.sample.target.n_classes <= MOST_LINEAR_CLASSES
        least_rough_skill = 0.9 if is_close else 0.75
        separating = {}
        n_failures = 0
        for feature in self._candidates(self.rough.by_value, least=0.65):
            column = self._column(feature)
            if column in self.leaks:
                continue
            trial, position = self._trial(feature)
            leak = _copy(trial, position, column)
            if leak is None and self._rough_skill(feature) >= least_rough_skill:
                leak = _near_perfect(trial, position, column)
            if leak is not None and trial.beats_chance(leak.skill, 1, self._log_n_tried):
                self.leaks[column] = leak
                if leak.kind == "value" and trial.target.n_classes:
                    separating[column] = trial
                continue
            n_failures += 1
            if n_failures == MOST_FAILURES:
                break
        # Among many strong measurements, such as genes, the luckiest parts a few dozen rows perfectly.
        rival_skill = self.rival_skill()
        for column, trial in separating.items():
            if not trial.beats_chance(self.leaks[column].skill, 1, self._log_n_tried, rival_skill):
                del self.leaks[column]

    def _find_bands(self) -> None:
        for feature in self._candidates(self.rough.has_bands.astype(np.float64), least=1)[:MOST_FAILURES]:
            trial, position = self._trial(feature)
            values = trial.dataset.feature(position)
            # Any rare flag may fall on the highest targets, and an honest rare signal does.
            _, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
            is_common = sizes.sum() - sizes.max() >= max(20, 0.05 * len(values))
            entropy = entr(sizes / sizes.sum()).sum()
            evidence = entropy * _n_independent_targets(trial) - gammaln(len(sizes) + 1)
            if not is_common or not trial.is_beyond_chance(evidence, self._log_n_tried):
                continue
            if copies.is_cut_from(values, trial.target.values):
                column = self._column(feature)
                self.leaks[column] = Leak((column,), trial.level_skill(values), "bands")

    def _find_one_sided(self) -> None:
        flags: dict[int, tuple[float, Leak]] = {}
        for kind, evidence in self.rough.one_sided.items():
            for feature in self._candidates(evidence, least=self._log_n_tried + 3)[:8]:
                column = self._column(feature)
                # Honest words are one-sided: only bad reviews say "terrible".
                if self.dataset.columns[column].words and kind in ("nonzero", "unusual"):
                    continue
                trial, position = self._trial(feature)
                values = trial.dataset.feature(position)
                indicators = outcomes(trial.dataset.target)
                if indicators is None:
                    return
                is_marked = marks(values[None], kind)
                found = one_sided(is_marked, indicators)
                outcome = found.outcome[0]
                coverage = found.coverage[0]
                strength = found.evidence[0]
                if not trial.is_beyond_chance(strength * trial.independent_share, self._log_n_tried + log(4)):
                    continue
                # Any honest part of an amount is zero where the amount is.
                if trial.dataset.target.strata is None and coverage < 0.8 and kind != "present":
                    continue
                leak = Leak((column,), float(coverage), kind)
                is_amount = kind == "nonzero" and len(np.unique(values[is_marked[0]])) > 5
                is_event = indicators[:, outcome].mean() <= 0.5
                if kind == "present" or (is_amount and indicators.shape[1] == 2):
                    if coverage >= 0.05:
                        self.leaks[column] = leak
                elif coverage >= (0.15 if is_event else 0.8) and column not in self.leaks:
                    flags.setdefault(column, (strength, leak))
        # Honest flags and levels can rule a class out too. Where several do, that is the table's nature.
        strengths = sorted((strength for strength, _ in flags.values()), reverse=True)
        usual_strength = strengths[2] if len(strengths) > 2 else 0
        for column, (strength, leak) in flags.items():
            if strength >= 3 * usual_strength:
                self.leaks.setdefault(column, leak)

    def _find_far_ahead(self) -> None:
        """Honest columns that tell classes apart so well have company. A leak leaves the next far behind."""
        if not self.sample.target.n_classes:
            return
        for feature in self._candidates(self.rough.by_value, least=0.6)[:1]:
            column = self._column(feature)
            rival_skill = self.rival_skill(but_for=column)
            if rival_skill > 0.8 or 2 * (1 - self._rough_skill(feature)) > 1 - rival_skill:
                return
            trial, position = self._trial(feature)
            skill = _value_skill(trial, position)
            if _has_a_level_for_each_class(trial, position):
                least_skill, least_lead = 0.7, 3
            elif self.leaks:
                # What is computed from a leak, such as its share of an income, blurs it.
                least_skill, least_lead = 0.8, 4
            else:
                least_skill, least_lead = 0.9, 5
            is_far_ahead = skill >= least_skill and least_lead * (1 - skill) <= 1 - rival_skill
            if is_far_ahead and trial.beats_chance(skill, 1, self._log_n_tried, rival_skill):
                self.leaks[column] = Leak((column,), skill, "ahead")


def _n_independent_targets(trial: HeldOutSkill) -> float:
    """Equal measurements come from related rows, while ratings and counts are often equal anyway."""
    values = trial.dataset.target.values
    n_rows = trial.independent_share * len(values)
    n_distinct = len(np.unique(values))
    return min(n_rows, n_distinct) if (np.floor(values) < values).any() else n_rows


def _has_a_level_for_each_class(trial: HeldOutSkill, feature: int) -> bool:
    """And at most one more, such as "unknown"."""
    values = trial.dataset.feature(feature)
    return len(np.unique(values[~np.isnan(values)])) <= trial.target.n_classes + 1


def _copy(trial: HeldOutSkill, feature: int, column: int) -> Leak | None:
    """A column with the target's own form: its classes under other names, or its numbers in their units."""
    values, target = trial.dataset.feature(feature), trial.dataset.target
    if target.n_classes and _has_a_level_for_each_class(trial, feature):
        skill = trial.level_skill(values)
        return Leak((column,), skill, "copy") if skill >= 0.9 else None
    if trial.dataset.feature_levels[feature]:
        return None
    if target.n_classes:
        skill = copies.squared_correlation(values, target.values)
    else:
        share = copies.equal_share(values, target.values)
        if share >= 0.85 and 3 * (1 - share) < _share_of_changes(trial.dataset):
            return Leak((column,), share, "equal")
        skill = copies.noisy_copy_skill(values, target.values)
    return Leak((column,), skill, "copy") if skill >= 0.95 else None


def _share_of_changes(dataset: Dataset) -> float:
    """A target that seldom changes over time equals its own past, which is known in time."""
    rows = dataset.rows
    if rows.time is None:
        return 1.0
    keys = [rows.time] if rows.groups is None else [rows.time, rows.groups]
    return float(np.mean(np.diff(dataset.target.values[np.lexsort(keys)]) != 0))


def _near_perfect(trial: HeldOutSkill, feature: int, column: int) -> Leak | None:
    skill = _value_skill(trial, feature)
    if skill >= LEAK_SKILL:
        return Leak((column,), skill, "value")
    if trial.target.n_classes:
        return None
    # The few largest values of a skewed target hold most of its variance, and no bin or level pins them.
    ranks = replace(trial.dataset.target, values=mid_ranks(trial.dataset.target.values[None])[0])
    by_rank = HeldOutSkill(replace(trial.dataset, target=ranks), trial.seed)
    values = trial.dataset.feature(feature)
    if trial.dataset.feature_levels[feature]:
        skill = by_rank.level_skill(values)
    else:
        skill = copies.squared_correlation(mid_ranks(values[None])[0], ranks.values)
        # Any two trends rise together.
        if trial.dataset.rows.time is not None:
            return None
    return Leak((column,), skill, "ranks") if skill >= LEAK_SKILL else None


def _value_skill(trial: HeldOutSkill, feature: int) -> float:
    values = trial.dataset.feature(feature)
    if trial.dataset.feature_levels[feature]:
        return trial.level_skill(values)
    if not trial.target.n_classes:
        # A line reaches extreme values, which a curve cannot.
        skill = trial.linear_skill([feature])
        if skill >= LEAK_SKILL:
            return skill
    skill = trial.curve_skill(values)
    rows = trial.dataset.rows
    if skill >= LEAK_SKILL or rows.time is None:
        return skill
    # Nor can a curve reach the new values of a later period. Rows held out from all periods will do, if
    # the column predicts them far better than time itself does; otherwise any trend would be a leak.
    timeless = HeldOutSkill(replace(trial.dataset, rows=replace(rows, time=None)), trial.seed)
    timeless_skill = timeless.curve_skill(values)
    if timeless_skill < LEAK_SKILL:
        return skill
    skill_of_time = timeless.curve_skill(rows.time.astype(np.float64))
    return timeless_skill if 1 - timeless_skill < (1 - skill_of_time) / 5 else skill
