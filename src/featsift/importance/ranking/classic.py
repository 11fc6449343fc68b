"""The textbook form of the three methods, for people who follow a tutorial."""

from dataclasses import replace
from math import ceil

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.resampling import Split
from featsift.dataset.resampling.rows import dense_ranks
from featsift.dataset.targets import Numbers
from featsift.errors import InputError
from featsift.importance.estimate import Estimate
from featsift.importance.forest.scores import run_forest
from featsift.importance.joint_scores import Sharing
from featsift.importance.lasso.api import importance_of_dataset
from featsift.importance.mda.scored import Shuffling, scored_mda
from featsift.importance.method_scores import MethodScores
from featsift.importance.methods import METHODS
from featsift.importance.order import Order
from featsift.importance.ranking.assembling import assemble_ranking
from featsift.models.linear.path import LassoSettings
from featsift.models.trees.settings import ForestSettings
from featsift.results import Ranking
from featsift.runtime.randomness import generator
from featsift.study import Study


def classic_ranking(study: Study) -> Ranking:
    scores = {}
    # A feature group's members share its scores by their own Gini importance, or else equally.
    sharing = Sharing(study.feature_groups, np.ones(len(study.dataset.columns)))
    if "gini" in study.methods:
        scores["gini"], sharing = _gini(study)
    if "mda" in study.methods:
        scores["mda"] = _mda(study, sharing)
    if "lasso" in study.methods:
        scores["lasso"] = _lasso(study, sharing)
    if not scores:
        raise InputError("Only gini, mda and lasso have a classic form; choose among them, or leave it out.")
    places = np.mean([_places(found.by_column.values) for found in scores.values()], axis=0)
    for method in METHODS:
        if method.is_addition and method.key in study.methods:
            scores[method.key] = method.score(study)
    return assemble_ranking(
        study, scores, Order(places, "By each column's mean place under the textbook methods.")
    )


def _gini(study: Study) -> tuple[MethodScores, Sharing]:
    settings = ForestSettings(n_estimators=500, discount_levels=False)
    forest = run_forest(study.dataset, settings, study.seed, study.runner)
    by_column = forest.plain_gini(np.arange(len(study.dataset.columns)))
    sharing = Sharing.by_strength(study.feature_groups, by_column.values)
    joint = sharing.joint_by_column(forest.plain_gini(study.feature_groups.of_column))
    return MethodScores(by_column=by_column, joint=joint, sharing=sharing, notices=forest.notices), sharing


def _mda(study: Study, sharing: Sharing) -> MethodScores:
    shuffling = Shuffling(cv=_ten_splits(study.dataset, study.seed), relative=True, or_absolute=True)
    found = scored_mda(study, ForestSettings(n_estimators=100), study.feature_groups, shuffling)
    return _shared(found.estimate, found.unit, sharing)


def _lasso(study: Study, sharing: Sharing) -> MethodScores:
    target = study.dataset.target
    dataset = study.dataset
    if target.classes:
        dataset = replace(dataset, target=Numbers(target.name, target.values.astype(np.float64)))
    settings = LassoSettings(standardize=False, tolerance=1e-9)
    found = importance_of_dataset(
        dataset, 0.02, settings, study.seed, study.runner, feature_groups=study.feature_groups
    )
    unit = f"{found.unit}, with the classes coded 0, 1..." if target.classes else found.unit
    scores = _shared(Estimate(found.values, found.low, found.high), unit, sharing)
    return replace(scores, signs=found.sign[study.feature_groups.of_column])


def _shared(joint_scores: Estimate, unit: str, sharing: Sharing) -> MethodScores:
    return MethodScores(
        by_column=sharing.by_column(joint_scores),
        unit=unit,
        joint=sharing.joint_by_column(joint_scores),
        sharing=sharing,
    )


def _places(values: np.ndarray) -> np.ndarray:
    """From the bottom, with ties sharing the mean of their places."""
    ranks = dense_ranks(values)
    counts = np.bincount(ranks)
    return (np.cumsum(counts) - counts / 2)[ranks]


def _ten_splits(dataset: Dataset, seed: int) -> list[Split]:
    """As scikit-learn's ShuffleSplit, unless rows belong together. They count rows of the user's table."""
    rng = generator(seed, "classic splits")
    if dataset.rows.independent:
        n_test = ceil(0.1 * dataset.n_rows)
        orders = [rng.permutation(dataset.n_rows) for _ in range(10)]
        splits = [(order[n_test:], order[:n_test]) for order in orders]
    else:
        splits = dataset.rows.folds(10, rng)
    if dataset.input_rows is None:
        return splits
    return [(dataset.input_rows[train], dataset.input_rows[test]) for train, test in splits]
