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
from featsift.dataset.values import DenseValues
from featsift.results.records import Notice
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.screening.leaks.held_out import HeldOutSkill, trial_of
from featsift.screening.leaks.notices import LEAK_SKILL, Leak, leak_notices
from featsift.screening.leaks.singles import SingleSearch
from featsift.screening.leaks.subsets import promising_subsets


def find_leaks(dataset: Dataset, runner: Runner, seed: int) -> list[Notice]:
    """A `possible_leak` notice for each leak. Its columns are those to drop."""
    search = HeldOutSkill(_search_sample(dataset, generator(seed, "leaks")), seed)
    if search.guess_loss == 0:
        return []
    with single_threaded_blas():
        single_search = SingleSearch.create(dataset, search, runner)
        singles = single_search.find()
        other_features = np.delete(dataset.first_feature, [leak.columns[0] for leak in singles])
        subsets = _linear_leaks(dataset, search, other_features, single_search.rival_skill())
        if not subsets:
            subsets = _product_leaks(search, other_features)
    return leak_notices(dataset, singles, subsets)


def _search_sample(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """In random order. A wide table gets fewer rows, unless it is sparse and each row shows little."""
    n_rows = 10_000 if dataset.is_sparse else int(np.clip(2**22 // dataset.values.shape[1], 500, 2_000))
    sample = dataset.sample(max(n_rows, 8 * dataset.target.n_classes), rng)
    rows = rng.permutation(sample.n_rows)
    groups = sample.rows.groups
    if groups is not None and groups.max() >= max(30, sample.n_rows / 5):
        # Copies of a row are neighbours in every column, so all would look telling. One of each will do.
        _, first_of_group = np.unique(groups[rows], return_index=True)
        rows = rows[np.sort(first_of_group)]
    return sample.take(rows)


def _linear_leaks(
    dataset: Dataset, search: HeldOutSkill, features: np.ndarray, rival_skill: float
) -> list[Leak]:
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
        trial, positions = trial_of(dataset, subset.features, search.seed)
        skill = trial.linear_skill(positions)
        log_n_tried = log(comb(len(features), size))
        is_leak = skill >= LEAK_SKILL and trial.beats_chance(skill, size, log_n_tried, rival_skill)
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


def _product_leaks(search: HeldOutSkill, features: np.ndarray) -> list[Leak]:
    """Products and ratios are sums of logarithms. They are sought, and tried, on a few hundred rows."""
    sample = search.dataset
    if sample.target.n_classes or sample.is_sparse or (sample.target.values < 0).any():
        return []
    rows = np.flatnonzero(sample.target.values > 0)[:500]
    quantities = features[sample.feature_levels[features] == 0]
    if len(rows) < 30 or not 2 <= len(quantities) <= len(rows) / 2:
        return []
    sample = sample.take(rows)
    is_positive = sample.values.matrix > 0
    quantities = quantities[is_positive[:, quantities].mean(axis=0) >= 0.99]
    logs = np.log(sample.values.matrix, out=np.full(is_positive.shape, np.nan), where=is_positive)
    target = replace(sample.target, values=np.log(sample.target.values))
    sample = replace(sample.with_values(DenseValues(logs)), target=target)
    in_logs = HeldOutSkill(sample, search.seed)
    if len(quantities) < 2 or in_logs.guess_loss == 0:
        return []
    # Honest sizes and prices often follow a power law closely, so only a nearly exact one counts.
    leaks = _linear_leaks(sample, in_logs, quantities, rival_skill=0)
    return [replace(leak, kind="product") for leak in leaks if leak.skill >= 0.998]
