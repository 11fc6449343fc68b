"""Mean Decrease Accuracy: what a forest loses on unseen rows when a column is shuffled."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from featsift.dataset import Dataset, FeatureGroups, FeatureGroupsLike
from featsift.dataset.loading import load
from featsift.errors import InputError
from featsift.importance.forest.scores import Estimate, default_forest_settings
from featsift.importance.forest.shared_scores import Families, as_importance
from featsift.importance.forest.unbiased import UNITS, default_repeats, steadied, unbiased_scores
from featsift.models.trees.settings import ForestSettings, MaxFeatures
from featsift.results import Importance
from featsift.results.records import Task
from featsift.runtime.forking import survives_fork
from featsift.runtime.memory import Memory
from featsift.runtime.parallel import Runner
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState, as_seed
from featsift.screening.related.clusters import find_clusters

SCORED_REPEATS = 5


@survives_fork
def mda_importance(
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    scoring: Any = None,
    relative: bool = False,
    n_repeats: int | None = None,
    conditional: bool = False,
    n_estimators: int | None = None,
    max_features: MaxFeatures = "auto",
    min_samples_leaf: int | float | None = None,
    max_depth: int | None = None,
    task: Task | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    feature_groups: FeatureGroupsLike | None = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    client: Any = None,
    memory: Memory = None,
    progress: Progress = None,
) -> Importance:
    """Score a forest on rows that it has not seen, shuffle one column, and score it again.

    By default each tree is scored on its own out-of-bag rows by squared error (the Brier score, for
    classes). With `cv` (a splitter or a count), `scoring` (a scorer's name) or `relative` (the fall as a
    share of the accuracy or R2, one column at a time), the whole forest is scored instead.
    `conditional` shuffles only what the
    other columns do not tell, and so measures what a column adds to them.
    """
    if n_repeats is not None and not (isinstance(n_repeats, Integral) and n_repeats >= 1):
        raise InputError(f"n_repeats is {n_repeats!r}; give a whole number from 1 up.")
    seed, runner = as_seed(random_state), Runner.create(n_jobs, client, progress, memory)
    dataset = load(X, y, runner, task=task, sample_weight=sample_weight, groups=groups, time=time)
    units = dataset.feature_groups(feature_groups)
    if cv is not None or scoring is not None or relative:
        from featsift.importance.mda.scored import scored_mda

        settings = scored_settings(dataset, runner, n_estimators, max_features, min_samples_leaf, max_depth)
        score = partial(
            scored_mda, dataset, settings, cv=cv, scoring=scoring, relative=relative,
            n_repeats=n_repeats or SCORED_REPEATS, conditional=conditional, seed=seed, runner=runner,
        )  # fmt: skip
        if conditional or relative:
            return score(units=units)
        return _scored_by_cluster(dataset, units, score, seed, runner)
    clusters = find_clusters(dataset, runner, seed)
    steady = steadied(dataset, clusters, runner)
    settings = default_forest_settings(steady, n_estimators, max_features, min_samples_leaf, max_depth)
    if conditional:
        from featsift.importance.mda.conditional import conditional_mda

        estimate, notices = conditional_mda(
            steady, units, np.arange(len(units.names)), settings, seed, runner, n_repeats or 1
        )
        return as_importance(
            dataset,
            units,
            estimate,
            "Conditional Mean Decrease Accuracy",
            UNITS["mda_conditional"],
            warnings=steady.notices + notices,
        )
    scores = unbiased_scores(
        steady, clusters, units, settings, seed, runner, n_repeats=n_repeats or default_repeats(steady)
    )
    return as_importance(
        dataset, units, scores.by_unit("mda"), "Mean Decrease Accuracy", UNITS["mda"],
        clusters=scores.clusters(dataset.names), warnings=steady.notices + scores.forest.notices,
    )  # fmt: skip


def _scored_by_cluster(
    dataset: Dataset, units: FeatureGroups, score: Callable[..., Importance], seed: int, runner: Runner
) -> Importance:
    """Near-copies are shuffled together, and share the fall as they share the default score."""
    clusters = find_clusters(dataset, runner, seed)
    families = Families.create(clusters, units)
    if families.of_column.max() + 1 == len(units.names):
        return score(units=units)
    steady = steadied(dataset, clusters, runner)
    parts = unbiased_scores(steady, clusters, units, default_forest_settings(steady), seed, runner).parts
    found = score(units=families.as_units(dataset.names))
    whole = Estimate(found.values, (found.high - found.low) / 2)
    return as_importance(
        dataset, units, families.by_unit(whole, parts), found.method, found.unit, interval=found.interval,
        clusters=families.described(dataset.names, parts, {"mda": whole}), warnings=found.warnings,
    )  # fmt: skip


def scored_settings(
    dataset: Dataset,
    runner: Runner,
    n_estimators: int | None = None,
    max_features: MaxFeatures = "auto",
    min_samples_leaf: int | float | None = None,
    max_depth: int | None = None,
) -> ForestSettings:
    """A forest that is scored as a whole is kept whole, so it has fewer trees."""
    dataset.binned(runner)
    return default_forest_settings(
        dataset, n_estimators or 100, max_features, min_samples_leaf or 1, max_depth
    )
