"""The textbook form of the three methods, for people who follow a tutorial."""

from collections.abc import Collection
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.resampling import Split
from featsift.dataset.resampling.rows import dense_ranks
from featsift.dataset.targets import Numbers
from featsift.importance.forest.scores import run_forest
from featsift.importance.forest.shared_scores import Families
from featsift.importance.forest.unbiased import UNITS
from featsift.importance.lasso.api import importance_of_dataset
from featsift.importance.mda.scored import scored_mda
from featsift.importance.ranking.findings import Findings
from featsift.models.linear.path import Settings
from featsift.models.trees.settings import ForestSettings
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator

GINI_TREES = 500
MDA_TREES = 100
N_SPLITS = 10
TEST_SHARE = 0.1
ALPHA = 0.02


def classic_findings(
    dataset: Dataset, methods: Collection[str], units: FeatureGroups, scoring: Any, seed: int, runner: Runner
) -> Findings:
    findings = Findings(order="By each column's mean place under the textbook methods.")
    columns = np.arange(len(dataset.columns))
    groups = Families.create(columns, units)
    # A feature group's members share its scores by their own Gini importance, or else equally.
    parts = np.ones(len(columns))
    if "gini" in methods:
        forest = run_forest(dataset, ForestSettings(GINI_TREES, discount_levels=False), seed, runner)
        own = forest.plain_gini(columns)
        parts = groups.parts(own.values)
        findings.add_estimate("gini", UNITS["gini"], own)
        findings.notices += forest.notices
        whole = {"gini": forest.plain_gini(groups.of_column)}
    else:
        whole = {}
    findings.clusters = groups.described(dataset.names, parts, whole)
    if "mda" in methods:
        # Splits name rows of the user's table.
        rows = np.arange(dataset.n_rows) if dataset.input_rows is None else dataset.input_rows
        splits = [(rows[train], rows[test]) for train, test in _splits(dataset, seed)]
        mda = scored_mda(
            dataset, ForestSettings(MDA_TREES), cv=splits, scoring=scoring, relative=True, n_repeats=5,
            units=units, conditional=False, seed=seed, runner=runner, or_absolute=True,
        )  # fmt: skip
        findings.add_by_unit("mda", mda.unit, np.c_[mda.values, mda.low, mda.high], units, parts)
    if "lasso" in methods:
        as_numbers = Numbers(dataset.target.name, dataset.target.values.astype(np.float64))
        settings = Settings(standardize=False, tolerance=1e-9)
        numeric = replace(dataset, target=as_numbers)
        lasso = importance_of_dataset(numeric, ALPHA, settings, seed, runner, units=units)
        unit = f"{lasso.unit}, with the classes coded 0, 1..." if dataset.target.classes else lasso.unit
        findings.add_by_unit("lasso", unit, np.c_[lasso.values, lasso.low, lasso.high], units, parts)
        findings.lasso_signs = lasso.sign[units.of_column]
    findings.strength = np.mean([_places(scores[:, 0]) for scores in findings.scores.values()], axis=0)
    return findings


def _places(values: np.ndarray) -> np.ndarray:
    """From the bottom, with ties sharing the mean of their places."""
    ranks = dense_ranks(values)
    counts = np.bincount(ranks)
    return (np.cumsum(counts) - counts / 2)[ranks]


def _splits(dataset: Dataset, seed: int) -> list[Split]:
    """As scikit-learn's ShuffleSplit, unless rows belong together."""
    rng = generator(seed, "classic splits")
    if not dataset.rows.independent:
        return dataset.rows.folds(N_SPLITS, rng)
    n_test = ceil(TEST_SHARE * dataset.n_rows)
    orders = (rng.permutation(dataset.n_rows) for _ in range(N_SPLITS))
    return [(order[n_test:], order[:n_test]) for order in orders]
