"""Gini importance, corrected or plain."""

from dataclasses import replace
from typing import Any

from featsift.dataset import FeatureGroupsLike
from featsift.docstrings import shared_parameters
from featsift.importance.estimate import as_importance
from featsift.importance.forest.clustered import grow_clustered_forest
from featsift.importance.forest.scores import run_forest
from featsift.importance.forest.settings import default_forest_settings
from featsift.importance.methods import unit_of
from featsift.importance.pooling import pooled_importance
from featsift.keywords import corrects_keywords
from featsift.models.trees.settings import ForestSettings, MaxFeatures
from featsift.results import Importance
from featsift.runtime.forking import survives_fork
from featsift.runtime.memory import Memory
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState
from featsift.studies import Studies
from featsift.study import SharedOptions, Study


@survives_fork
@corrects_keywords
@shared_parameters()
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
    task: str | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    feature_groups: FeatureGroupsLike | None = None,
    keep_codes: bool = False,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    client: Any = None,
    memory: Memory = None,
    progress: Progress = None,
) -> Importance:
    """Measure how much each column's splits lower the impurity in a random forest.

    Parameters
    ----------
    $X
    $y
    corrected : bool, default=True
        Count a split only as far as out-of-bag rows confirm it, so that noise scores zero however many
        values it has. False gives the textbook figure, from fully grown trees, which sums to 1.
    $n_estimators
    $max_features
    $min_samples_leaf
    $max_depth
    estimator : fitted forest, optional
        Score the trees of this forest, which was fitted on `X` and `y`, and grow none.
    $task
    $sample_weight
    $groups
    $time
    $feature_groups
    $keep_codes
    $random_state
    $n_jobs
    $client
    $memory
    $progress

    Returns
    -------
    Importance
        A value and a 95% interval for each column or feature group, in input order.

    Examples
    --------
    >>> import numpy as np
    >>> import featsift as fs
    >>> rng = np.random.default_rng(0)
    >>> X = {"flag": rng.integers(2, size=500), "noise": rng.normal(size=500)}
    >>> y = X["flag"] + rng.normal(size=500)
    >>> fs.gini_importance(X, y, corrected=False).values.round(1)
    array([0.2, 0.8])
    >>> fs.gini_importance(X, y).low > 0
    array([ True, False])
    """
    options = SharedOptions.from_arguments(locals())
    if estimator is not None:
        # Imported here, since it brings in scikit-learn.
        from featsift.importance.gini.imported import imported_gini

        return imported_gini(
            estimator,
            X,
            y,
            corrected=corrected,
            sample_weight=sample_weight,
            groups=groups,
            time=time,
            feature_groups=feature_groups,
            runner=options.runner(),
        )
    studies = Studies.load(
        X, y, options, keep_odd_rows=not corrected, in_own_units=not corrected, keep_date=False
    )

    def score(study: Study) -> Importance:
        if corrected:
            study = study.with_related_rows()
            settings = default_forest_settings(
                study.prewhitened, n_estimators, max_features, min_samples_leaf, max_depth
            )
            forest = grow_clustered_forest(study, settings)
            return forest.importance("gini_corrected", "Corrected Gini importance")
        study.dataset.binned(study.runner)
        settings = default_forest_settings(
            study.dataset, n_estimators, max_features, min_samples_leaf or 1, max_depth
        )
        return textbook_gini(study, settings)

    return pooled_importance(studies, [score(study) for study in studies.each])


def textbook_gini(study: Study, settings: ForestSettings) -> Importance:
    forest = run_forest(study.dataset, replace(settings, discount_levels=False), study.seed, study.runner)
    return as_importance(
        study,
        forest.plain_gini(study.feature_groups.of_column),
        "Gini importance",
        unit_of("gini"),
        interval="trees",
        warnings=study.dataset.notices + forest.notices,
    )
