"""Columns that predict the target so well that they may be made from it.

A quick search on a small sample proposes columns, pairs and triples. Each is then cross-validated on more
rows, and must also fit too well for chance, given how many were searched.
"""

from collections import Counter
from dataclasses import replace
from itertools import combinations
from math import comb, log

import numpy as np

from featsift.dataset import Dataset
from featsift.results.records import Notice
from featsift.runtime.parallel import Runner, single_threaded_blas
from featsift.runtime.randomness import generator
from featsift.screening.leaks.held_out import HeldOutSkill
from featsift.screening.leaks.notices import LEAK_SKILL, Leak, leak_notices
from featsift.screening.leaks.search import MOST_FEATURES, promising_features, rough_skills
from featsift.screening.leaks.subsets import promising_subsets

# An honest column's gaps seldom say much, so they are suspect from a lower skill than its values.
GAP_SKILL = 0.7


def find_leaks(dataset: Dataset, runner: Runner, seed: int) -> list[Notice]:
    """A `possible_leak` notice for each leak. Its columns are those to drop."""
    search = HeldOutSkill(_search_sample(dataset, generator(seed, "leaks")), seed)
    if search.guess_loss == 0:
        return []
    with single_threaded_blas():
        singles = _single_leaks(dataset, search, runner)
        other_features = np.delete(dataset.first_feature, [leak.columns[0] for leak in singles])
        subsets = _linear_leaks(dataset, search, other_features)
    return leak_notices(dataset, singles, subsets)


def _search_sample(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """In random order. A wide table gets fewer rows, unless it is sparse and each row shows little."""
    n_rows = 10_000 if dataset.is_sparse else int(np.clip(2**22 // dataset.values.shape[1], 500, 2_000))
    sample = dataset.sample(max(n_rows, 8 * dataset.target.n_classes), rng)
    return sample.take(rng.permutation(sample.n_rows))


def _trial(dataset: Dataset, features: tuple[int, ...], seed: int) -> tuple[HeldOutSkill, list[int]]:
    """Those features' columns on enough rows to know every level and class, and their positions there."""
    columns = dataset.column_of_feature[list(features)]
    narrow = dataset.keep_columns(columns)
    positions = np.searchsorted(np.flatnonzero(np.isin(dataset.column_of_feature, columns)), features)
    n_levels = max(int(narrow.feature_levels.max()), dataset.target.n_classes)
    sample = narrow.sample(int(np.clip(100 * n_levels, 10_000, 200_000)), generator(seed, "leak rows"))
    return HeldOutSkill(sample, seed), positions.tolist()


def _single_leaks(dataset: Dataset, search: HeldOutSkill, runner: Runner) -> list[Leak]:
    """The strongest first."""
    values = search.dataset.values
    features = np.arange(values.shape[1])
    log_n_tried = log(len(features))
    if dataset.is_sparse:
        with_gaps = np.flatnonzero(dataset.values.missing_counts())[:MOST_FEATURES]
        features = np.union1d(promising_features(values, search.target, features), with_gaps)
    rough = rough_skills(values, search.target, features, runner)
    # A rough skill can fall well short of the real one.
    candidates = {
        "gaps": _best_first(features, rough.by_gaps, least=0.55),
        "value": _best_first(features, rough.by_value, least=0.75),
    }
    leaks: dict[int, Leak] = {}
    for kind in ("gaps", "value"):
        failures_left = 20
        for feature in candidates[kind]:
            column = int(dataset.column_of_feature[feature])
            if column in leaks or failures_left == 0:
                continue
            trial, (position,) = _trial(dataset, (feature,), search.seed)
            if kind == "gaps":
                skill = trial.level_skill(np.isnan(trial.dataset.feature(position)))
                is_high = skill >= GAP_SKILL
            else:
                skill = _value_skill(trial, position)
                is_high = skill >= LEAK_SKILL
            if is_high and trial.beats_chance(skill, 1, log_n_tried):
                leaks[column] = Leak((column,), skill, kind)
            else:
                failures_left -= 1
    return sorted(leaks.values(), key=lambda leak: (-round(leak.skill, 6), leak.columns))


def _best_first(features: np.ndarray, skills: np.ndarray, least: float) -> list[int]:
    order = np.argsort(-skills, kind="stable")
    return features[order[skills[order] >= least]].tolist()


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
    skill_of_time = timeless.curve_skill(rows.time.astype(np.float64))
    return timeless_skill if 1 - timeless_skill < (1 - skill_of_time) / 5 else skill


def _linear_leaks(dataset: Dataset, search: HeldOutSkill, features: np.ndarray) -> list[Leak]:
    """The smallest subsets of `features` that suffice."""
    leaks: list[Leak] = []
    leaking_columns: set[int] = set()
    # The candidates of each size come best first, so a few failures end them. Logistic fits cost more.
    most_failures = 3 if dataset.target.n_classes else 10
    failures_by_size: Counter[int] = Counter()
    for subset in promising_subsets(search.dataset, search.target, features):
        columns = set(dataset.column_of_feature[list(subset.features)].tolist())
        size = len(columns)
        if failures_by_size[size] >= most_failures or columns <= leaking_columns:
            continue
        if any(columns.issuperset(leak.columns) for leak in leaks):
            continue
        trial, positions = _trial(dataset, subset.features, search.seed)
        skill = trial.linear_skill(positions)
        is_leak = skill >= LEAK_SKILL and trial.beats_chance(skill, size, log(comb(len(features), size)))
        if is_leak and columns & leaking_columns:
            is_leak = _needs_every_feature(trial, positions)
        if not is_leak:
            failures_by_size[size] += 1
            continue
        leaks.append(Leak(tuple(sorted(columns)), skill, "linear"))
        leaking_columns |= columns
        if len(leaks) == 50:
            break
    return leaks


def _needs_every_feature(trial: HeldOutSkill, features: list[int]) -> bool:
    """Beside columns that are nearly enough, any bystander would pass."""
    nearly_enough = 1 - 1.5 * (1 - LEAK_SKILL)
    return all(
        trial.linear_skill(fewer) < nearly_enough for fewer in combinations(features, len(features) - 1)
    )
