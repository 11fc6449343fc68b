"""Columns that predict the target so well that they may be made from it."""

from dataclasses import dataclass, replace
from itertools import combinations
from math import comb, log

import numpy as np

from featsift.dataset import Dataset
from featsift.errors import quoted
from featsift.results.records import Notice
from featsift.runtime.parallel import Runner, single_threaded_blas
from featsift.runtime.randomness import generator
from featsift.screening.leaks.held_out import HeldOutSkill
from featsift.screening.leaks.search import POOL, linear_candidates, promising_features, single_shares
from featsift.screening.phrases import option

LEAK_SKILL = 0.99
GAP_SKILL = 0.7
BETTER_THAN_TIME = 5
# What a quick look must show before a column is tried on held-out rows.
WORTH_TRYING = (0.75, 0.55)
SEARCH_ROWS = (500, 2_000)
SEARCH_CELLS = 1 << 22
SPARSE_SEARCH_ROWS = 10_000
JUDGED_ROWS = 10_000
MOST_JUDGED_ROWS = 200_000
# The search of each kind ends after this many candidates have failed.
MOST_FAILURES = {"single": 20, "regression": 10, "classification": 3}
MOST_SETS = 50
MOST_NOTICES = 5


@dataclass(frozen=True)
class Leak:
    columns: tuple[int, ...]
    skill: float
    way: str  # "value", "gaps" or "linear"


def find_leaks(dataset: Dataset, runner: Runner, seed: int) -> list[Notice]:
    """A `possible_leak` notice for each leak. Its columns are those to drop."""
    rng = generator(seed, "leaks")
    n_features, n_classes = len(dataset.feature_levels), len(dataset.target.classes)
    most = SPARSE_SEARCH_ROWS if dataset.is_sparse else int(np.clip(SEARCH_CELLS // n_features, *SEARCH_ROWS))
    sample = dataset.sample(max(most, 8 * n_classes), rng)
    search = HeldOutSkill(sample.take(rng.permutation(sample.n_rows)), seed)
    if search.spread == 0:
        return []
    with single_threaded_blas():
        singles = _single_leaks(dataset, search, runner)
        sets = _linear_leaks(dataset, search, [leak.columns[0] for leak in singles])
    return _notices(dataset, singles, sets)


def _judge(dataset: Dataset, features: tuple[int, ...], seed: int) -> tuple[HeldOutSkill, list[int]]:
    """On enough rows to know every level and class, and the features' positions in that judge."""
    narrow = dataset.keep_columns(dataset.column_of_feature[list(features)])
    kept = np.flatnonzero(np.isin(dataset.column_of_feature, dataset.column_of_feature[list(features)]))
    variety = max(int(narrow.feature_levels.max()), len(dataset.target.classes))
    most = int(np.clip(100 * variety, JUDGED_ROWS, MOST_JUDGED_ROWS))
    return HeldOutSkill(narrow.sample(most, generator(seed, "leak rows")), seed), np.searchsorted(
        kept, features
    ).tolist()


def _single_leaks(dataset: Dataset, search: HeldOutSkill, runner: Runner) -> list[Leak]:
    features = np.arange(len(dataset.feature_levels))
    log_tries = log(len(features))
    if dataset.is_sparse:
        gappy = np.flatnonzero(dataset.values.missing_counts())
        features = np.union1d(promising_features(search, features), gappy[:POOL])
    by_value, by_gaps = single_shares(search, features, runner)
    leaks: dict[int, Leak] = {}
    for way, shares, worth, needed in (
        ("gaps", by_gaps, WORTH_TRYING[1], GAP_SKILL),
        ("value", by_value, WORTH_TRYING[0], LEAK_SKILL),
    ):
        failures = 0
        for at in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= worth)]:
            column = int(dataset.column_of_feature[features[at]])
            if column in leaks or failures >= MOST_FAILURES["single"]:
                continue
            judge, (feature,) = _judge(dataset, (features[at],), search.seed)
            skill = (
                judge.cell_skill(np.isnan(judge.dataset.feature(feature)))
                if way == "gaps"
                else _value_skill(judge, feature)
            )
            if skill >= needed and judge.beats_chance(skill, 1, log_tries):
                leaks[column] = Leak((column,), skill, way)
            else:
                failures += 1
    return sorted(leaks.values(), key=lambda leak: (-round(leak.skill, 6), leak.columns))


def _value_skill(judge: HeldOutSkill, feature: int) -> float:
    values = judge.dataset.feature(feature)
    if judge.dataset.feature_levels[feature]:
        return judge.cell_skill(values)
    skill = 0.0 if judge.n_classes else judge.linear_skill([feature])
    if skill < LEAK_SKILL:
        skill = judge.curve_skill(values)
    rows = judge.dataset.rows
    if skill >= LEAK_SKILL or rows.time is None:
        return skill
    # A curve cannot reach the new values of a later period. Rows held out from all periods will do,
    # if the column predicts them far better than their neighbours in time can.
    timeless = HeldOutSkill(replace(judge.dataset, rows=replace(rows, time=None)), judge.seed)
    anywhere = timeless.curve_skill(values)
    is_better = 1 - anywhere < (1 - timeless.curve_skill(rows.time.astype(np.float64))) / BETTER_THAN_TIME
    return anywhere if is_better else skill


def _linear_leaks(dataset: Dataset, search: HeldOutSkill, known: list[int]) -> list[Leak]:
    """The smallest sets that suffice, among the columns that are no leak alone."""
    features = np.delete(dataset.first_feature, known)
    is_category = dataset.feature_levels[features] > 2
    quantities = promising_features(search, features[~is_category])
    leaks: list[Leak] = []
    flagged: set[int] = set()
    failures = {2: 0, 3: 0}
    for _, own in linear_candidates(search, quantities, features[is_category]):
        columns = tuple(sorted(dataset.column_of_feature[list(own)].tolist()))
        if (
            failures[len(own)] >= MOST_FAILURES[dataset.target.task]
            or len(leaks) >= MOST_SETS
            or flagged.issuperset(columns)
            or any(set(leak.columns) < set(columns) for leak in leaks)
        ):
            continue
        judge, positions = _judge(dataset, own, search.seed)
        skill = judge.linear_skill(positions)
        is_leak = skill >= LEAK_SKILL and judge.beats_chance(
            skill, len(own), log(comb(len(features), len(own)))
        )
        # Beside columns that are nearly enough, any bystander would pass.
        if is_leak and not flagged.isdisjoint(columns):
            fewer = combinations(positions, len(positions) - 1)
            is_leak = all(1 - judge.linear_skill(part) > 1.5 * (1 - LEAK_SKILL) for part in fewer)
        if is_leak:
            leaks.append(Leak(columns, skill, "linear"))
            flagged.update(columns)
        else:
            failures[len(own)] += 1
    return leaks


def _notices(dataset: Dataset, singles: list[Leak], sets: list[Leak]) -> list[Notice]:
    """One for each leak; sets that share a column, and the last of very many columns, share a notice."""
    families = [[leak] for leak in singles[: MOST_NOTICES - 1]]
    families += [singles[MOST_NOTICES - 1 :]] if len(singles) >= MOST_NOTICES else []
    linear: list[list[Leak]] = []
    for leak in sets:
        related = [
            family for family in linear if any(set(leak.columns) & set(other.columns) for other in family)
        ]
        linear = [family for family in linear if family not in related]
        linear.append([*(other for family in related for other in family), leak])
    return [_notice(dataset, family) for family in families + linear]


def _notice(dataset: Dataset, family: list[Leak]) -> Notice:
    names = [dataset.names[column] for column in dict.fromkeys(at for leak in family for at in leak.columns)]
    first = family[0]
    own, others = names[: len(first.columns)], names[len(first.columns) :]
    subject = {
        "value": f"{own[0]!r} alone",
        "gaps": f"Whether {own[0]!r} is missing",
        "linear": f"A linear fit on {quoted(own)}",
    }[first.way]
    measure = "Brier skill" if dataset.target.classes else "R2"
    how = "largely gives away" if first.skill < LEAK_SKILL else "all but gives away"
    message = f"{subject} {how} {dataset.target.name!r} (held-out {measure} {first.skill:.2f})."
    if others:
        message += f" {quoted(others)} can serve in the same way."
    shown = names[:20]
    more = (
        ""
        if shown == names
        else f", and likewise the other {len(names) - len(shown):,} columns of this notice"
    )
    message += (
        f" Would {'it' if len(names) == 1 else 'they'} be known at the time of prediction? If not, add "
        f"{option('--drop', shown)} (drop={shown!r} in Python){more}."
    )
    return Notice("possible_leak", message, names)
