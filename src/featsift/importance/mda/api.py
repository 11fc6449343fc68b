"""Mean Decrease Accuracy: what a forest loses on unseen rows when a column is shuffled."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from featsift.dataset import FeatureGroupsLike
from featsift.dataset.resampling.splits import reusable_cv
from featsift.docstrings import shared_parameters
from featsift.errors import InputError
from featsift.importance.estimate import as_importance
from featsift.importance.forest.clustered import default_repeats, grow_clustered_forest
from featsift.importance.forest.settings import default_forest_settings
from featsift.importance.mda.conditional import conditional_mda
from featsift.importance.methods import unit_of
from featsift.importance.pooling import pooled_importance
from featsift.keywords import corrects_keywords
from featsift.models.trees.settings import MaxFeatures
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
    """Score a forest on rows that it has not seen, shuffle one column, and score it again.

    By default each tree is scored on its own out-of-bag rows, by squared error (the Brier score, for
    classes). With `cv`, `scoring` or `relative`, the whole forest is scored instead. Near-copies are
    shuffled together, so that they do not hide each other.

    Parameters
    ----------
    $X
    $y
    cv : int, splitter or pairs of rows, optional
        Score on held-out folds, in place of out-of-bag rows.
    scoring : str, callable, or a dict of them by target, optional
        Any scikit-learn scorer.
    relative : bool, default=False
        The textbook form: the fall as a share of the accuracy or R2, with each column shuffled alone.
    n_repeats : int, optional
        The number of shuffles: by default 1 to 3 for each tree, or 5 for a whole forest.
    conditional : bool, default=False
        Shuffle only what the other columns do not tell, and so measure what a column adds to them.
    $n_estimators
    $max_features
    $min_samples_leaf
    $max_depth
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
    >>> cause, noise, blur, error = rng.normal(size=(4, 500))
    >>> X = {"cause": cause, "echo": cause + blur, "noise": noise}
    >>> y = 2 * cause + error
    >>> fs.mda_importance(X, y).values > 0.05
    array([ True,  True, False])
    >>> fs.mda_importance(X, y, conditional=True).values > 0.05
    array([ True, False, False])
    """
    options = SharedOptions.from_arguments(locals())
    if n_repeats is not None and not (isinstance(n_repeats, Integral) and n_repeats >= 1):
        raise InputError(f"n_repeats is {n_repeats!r}; give a whole number from 1 up.")
    studies = Studies.load(X, y, options, keep_odd_rows=relative, in_own_units=relative, keep_date=False)
    cv = reusable_cv(cv)
    chosen: dict[str, Any] = {
        "n_estimators": n_estimators,
        "max_features": max_features,
        "min_samples_leaf": min_samples_leaf,
        "max_depth": max_depth,
    }
    title = "Conditional Mean Decrease Accuracy" if conditional else "Mean Decrease Accuracy"

    def score(study: Study) -> Importance:
        study.mda_scoring = study.scoring
        if cv is not None or study.scoring is not None or relative:
            # Imported here, since it compiles kernels that the default does not need.
            from featsift.importance.mda.scored import Shuffling, scored_forest_settings, scored_importance

            shuffling = Shuffling(cv=cv, relative=relative, conditional=conditional, n_repeats=n_repeats or 5)
            return scored_importance(study, scored_forest_settings(study, **chosen), shuffling, title)
        if conditional:
            everything = np.arange(len(study.feature_groups.names))
            settings_for = partial(default_forest_settings, **chosen)
            estimate, notices = conditional_mda(study, everything, settings_for, n_repeats or 1)
            return as_importance(study, estimate, title, unit_of("mda_conditional"), warnings=notices)
        settings = default_forest_settings(study.prewhitened, **chosen)
        forest = grow_clustered_forest(
            study, settings, n_repeats=n_repeats or default_repeats(study.prewhitened)
        )
        return forest.importance("mda", title)

    return pooled_importance(studies, [score(study.with_related_rows()) for study in studies.each])
