"""Gini importance, corrected or plain."""

from dataclasses import replace
from typing import Any

from featsift.dataset import FeatureGroupsLike
from featsift.dataset.loading import load
from featsift.importance.forest.scores import default_forest_settings, run_forest
from featsift.importance.forest.shared_scores import as_importance
from featsift.importance.forest.unbiased import UNITS, steadied, unbiased_scores
from featsift.models.trees.settings import MaxFeatures
from featsift.results import Importance
from featsift.results.records import Task
from featsift.runtime.forking import survives_fork
from featsift.runtime.memory import Memory
from featsift.runtime.parallel import Runner
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState, as_seed
from featsift.screening.related.clusters import find_clusters


@survives_fork
def gini_importance(
    X: Any,
    y: Any,
    *,
    corrected: bool = True,
    n_estimators: int | None = None,
    max_features: MaxFeatures = "auto",
    min_samples_leaf: int | float | None = None,
    max_depth: int | None = None,
    estimator: Any = None,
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
    """How much each column's splits lower the impurity in a random forest.

    Corrected, a split counts only as far as out-of-bag rows confirm it, so noise scores zero however many
    values it has. `corrected=False` gives the textbook figure, from fully grown trees, summing to 1.
    With `estimator`, the trees are those of a forest already fitted on these rows.
    """
    seed, runner = as_seed(random_state), Runner.create(n_jobs, client, progress, memory)
    if estimator is not None:
        from featsift.importance.gini.imported import imported_gini

        return imported_gini(
            estimator, X, y, corrected=corrected, sample_weight=sample_weight, groups=groups, time=time,
            feature_groups=feature_groups, runner=runner,
        )  # fmt: skip
    dataset = load(X, y, runner, task=task, sample_weight=sample_weight, groups=groups, time=time)
    units = dataset.feature_groups(feature_groups)
    if not corrected:
        dataset.binned(runner)
        settings = default_forest_settings(
            dataset, n_estimators, max_features, min_samples_leaf or 1, max_depth
        )
        forest = run_forest(dataset, replace(settings, discount_levels=False), seed, runner)
        return as_importance(
            dataset, units, forest.plain_gini(units.of_column), "Gini importance", UNITS["gini"],
            interval="trees", warnings=dataset.notices + forest.notices,
        )  # fmt: skip
    clusters = find_clusters(dataset, runner, seed)
    steady = steadied(dataset, clusters, runner)
    settings = default_forest_settings(steady, n_estimators, max_features, min_samples_leaf, max_depth)
    scores = unbiased_scores(steady, clusters, units, settings, seed, runner)
    return as_importance(
        dataset, units, scores.by_unit("gini_corrected"), "Corrected Gini importance",
        UNITS["gini_corrected"], clusters=scores.clusters(dataset.names),
        warnings=steady.notices + scores.forest.notices,
    )  # fmt: skip
