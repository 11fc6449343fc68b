"""scikit-learn's `permutation_importance`, with fast paths and more options."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, overload

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import check_random_state

from featsift.dataset import FeatureGroupsLike
from featsift.docstrings import shared_parameters
from featsift.errors import InputError
from featsift.importance.permutation.combined_targets import default_scoring
from featsift.importance.permutation.cross_validation import measure_folds
from featsift.importance.permutation.fitted import (
    MeasuredModel,
    PermutationOptions,
    ScoredTable,
    measure_fitted,
)
from featsift.importance.permutation.inputs import PermutationInputs
from featsift.importance.permutation.model_input import ModelInput
from featsift.importance.permutation.result import PermutationImportance
from featsift.importance.permutation.scorer_reading import has_kind
from featsift.importance.permutation.summary import summarise
from featsift.keywords import corrects_keywords
from featsift.models.imported.boosters import as_estimator
from featsift.results.records import Task
from featsift.runtime.forking import survives_fork
from featsift.runtime.parallel import Runner
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState, as_seed

OneScorer = str | Callable[..., float] | None
SeveralScorers = list[str] | tuple[str, ...] | set[str] | dict[str, Any] | Callable[..., Mapping[str, float]]


@overload
def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: OneScorer = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: RandomState = None,
    sample_weight: Any = None,
    max_samples: int | float = 1.0,
    columns: Sequence[Any] | None = None,
    feature_groups: FeatureGroupsLike | None = None,
    conditional: bool = False,
    groups: Any = None,
    time: Any = None,
    cv: Any = None,
    oob: bool = False,
    per_class: bool = False,
    client: Any = None,
    progress: Progress = None,
) -> PermutationImportance: ...


@overload
def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: SeveralScorers,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: RandomState = None,
    sample_weight: Any = None,
    max_samples: int | float = 1.0,
    columns: Sequence[Any] | None = None,
    feature_groups: FeatureGroupsLike | None = None,
    conditional: bool = False,
    groups: Any = None,
    time: Any = None,
    cv: Any = None,
    oob: bool = False,
    per_class: bool = False,
    client: Any = None,
    progress: Progress = None,
) -> dict[str, PermutationImportance]: ...


@survives_fork
@corrects_keywords
@shared_parameters()
def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: OneScorer | SeveralScorers = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: RandomState = None,
    sample_weight: Any = None,
    max_samples: int | float = 1.0,
    columns: Sequence[Any] | None = None,
    feature_groups: FeatureGroupsLike | None = None,
    conditional: bool = False,
    groups: Any = None,
    time: Any = None,
    cv: Any = None,
    oob: bool = False,
    per_class: bool = False,
    client: Any = None,
    progress: Progress = None,
) -> PermutationImportance | dict[str, PermutationImportance]:
    """How far a fitted model's score falls when each column is shuffled.

    The arguments up to `max_samples` are scikit-learn's, and with the same `random_state` so are the numbers.

    Parameters
    ----------
    estimator : estimator
        A model or pipeline with scikit-learn's interface, or a `Booster` of LightGBM or XGBoost. It must be
        fitted, unless `cv` is given.
    X : table, array or sparse matrix
        The rows to score, as the model takes them. Held-out rows say more than training rows.
    y : array-like, str, int, Counts, Survival or None
        The target, or the name or position of a column of `X`. The model is not given that column, unless
        it was fitted on it. For `Counts` the model must predict the count per unit of exposure, and is
        scored by Poisson deviance. For `Survival` a regressor must predict the risk, and is scored by the
        concordance index.
    scoring : str, callable, list, tuple, set or dict, optional
        One of scikit-learn's scorers, or several. By default the model's own `score`.
    n_repeats : int, default=5
        The number of shuffles of each column.
    n_jobs : int, optional
        By default trees and linear models use every core, and any other model one job.
    random_state : int, RandomState, Generator or None, default=None
        The seed of the shuffles.
    sample_weight : array-like or str, optional
        A number from 0 up for each row, or the name of a column, which is treated as that of `y` is.
    max_samples : int or float, default=1.0
        The number or share of the rows to shuffle and score.
    columns : list of str, int or bool, optional
        The only columns or feature groups to score, by name, by position or as a mask.
    $feature_groups
    conditional : bool, default=False
        Shuffle a column only among rows that agree on what the other columns say about it, and so measure
        what it adds to them.
    groups : array-like or str, optional
        The subject of each row, or the name of a column. Whole groups trade values, and are held out
        together.
    time : array-like or str, optional
        The time of each row, or the name of a column. Values are shifted in time rather than shuffled, and
        later rows are held out.
    cv : int, splitter or list of splits, optional
        Fit a copy of the model for each fold, and score it on the fold's unseen rows.
    oob : bool, default=False
        Score a forest on its training table, each row by the trees that did not see it.
    per_class : bool, default=False
        Also give the fall in each class's score.
    $client
    $progress

    Returns
    -------
    PermutationImportance or dict of PermutationImportance
        The falls in score with their 95% intervals. Several scorers give a dict, by scorer.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = Ridge(alpha=0.1).fit(X[:300], y[:300])
    >>> result = fs.permutation_importance(model, X[300:], y[300:], random_state=0)
    >>> sorted(result.to_frame().nlargest(2, "value")["name"])
    ['bmi', 's5']
    >>> list(fs.permutation_importance(model, X[300:], y[300:], scoring=["r2", "neg_max_error"]))
    ['r2', 'neg_max_error']
    """
    estimator = as_estimator(estimator)
    _check_options(estimator, n_repeats, max_samples, oob, cv)
    inputs = PermutationInputs(estimator, X, y, sample_weight)
    data = ScoredTable(inputs.table, inputs.outcome, inputs.related_rows(groups, time))
    all_feature_groups = inputs.feature_groups(feature_groups)
    options = PermutationOptions(
        scoring=default_scoring(estimator, y) if scoring is None else scoring,
        n_repeats=int(n_repeats),
        max_samples=int(max_samples) if isinstance(max_samples, Integral) else float(max_samples),
        feature_groups=all_feature_groups,
        wanted=inputs.wanted_feature_groups(columns, all_feature_groups),
        conditional=conditional,
        oob=oob,
        per_class=per_class,
        seed=_draw_seed(random_state),
        n_jobs=n_jobs,
        runner=Runner.create(n_jobs, client, progress),
    )
    if cv is None:
        models = [measure_fitted(estimator, data, options)]
    else:
        models = measure_folds(estimator, data, cv, options)
    results = {key: _result(key, models, estimator, data.table, options) for key in models[0].folds}
    return results[""] if list(results) == [""] else results


def _check_options(estimator: Any, n_repeats: Any, max_samples: Any, oob: bool, cv: Any) -> None:
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise InputError(f"The estimator is {estimator!r}; give a model with scikit-learn's interface.")
    if not (isinstance(n_repeats, Integral) and int(n_repeats) >= 1):
        raise InputError(f"n_repeats is {n_repeats!r}; give a whole number from 1 up.")
    is_count = isinstance(max_samples, Integral) and int(max_samples) >= 1
    is_share = isinstance(max_samples, Real) and 0 < float(max_samples) <= 1
    if not (is_count or is_share):
        raise InputError(f"max_samples is {max_samples!r}; give a number of rows, or a share up to 1.0.")
    if oob and (cv is not None or is_count or max_samples != 1):
        raise InputError(
            "oob=True scores the whole training table as it was fitted; leave out cv and max_samples."
        )


def _draw_seed(random_state: RandomState) -> int:
    """As scikit-learn draws it. Every column's shuffles start from this one seed."""
    if not (random_state is None or isinstance(random_state, np.random.RandomState)):
        random_state = as_seed(random_state)
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max + 1))


def _result(
    key: str, models: list[MeasuredModel], estimator: Any, table: ModelInput, options: PermutationOptions
) -> PermutationImportance:
    """Of one scorer, from one model or from one for each fold."""
    summary = summarise([model.folds[key] for model in models])
    # If some fold fell back to the general path, it has a reason, and is the one to report.
    slowest = max(models, key=lambda model: model.path_reason)
    classes = _all_classes(models)
    task: Task | None = None
    if classes is not None:
        task = "classification"
    elif has_kind(is_regressor, estimator):
        task = "regression"
    return PermutationImportance(
        names=[options.feature_groups.names[number] for number in options.wanted],
        values=summary.estimate.values,
        low=summary.estimate.low,
        high=summary.estimate.high,
        method="Conditional permutation importance" if options.conditional else "Permutation importance",
        unit=f"fall in {slowest.titles[key]} when shuffled",
        interval=summary.interval,
        task=task,
        n_rows=table.n_rows,
        frame_library=table.library,
        importances=summary.importances,
        baseline=summary.baseline,
        path=slowest.path,
        path_reason=slowest.path_reason,
        classes=classes,
        per_class=_class_falls(key, models, classes) if options.per_class and classes else None,
    )


def _all_classes(models: list[MeasuredModel]) -> list[Any] | None:
    """A fold's training rows may have lacked some."""
    known = [model.classes for model in models if model.classes is not None]
    if not known:
        return None
    if len(known) == 1:
        return known[0].tolist()
    return np.unique(np.concatenate(known)).tolist()


def _class_falls(key: str, models: list[MeasuredModel], classes: list[Any]) -> np.ndarray:
    """Each class's mean fall over the folds that hold rows of it."""
    n_feature_groups = len(models[0].folds[key].scores.after)
    totals = np.zeros((n_feature_groups, len(classes)))
    n_folds = np.zeros(len(classes))
    position_of = {label: position for position, label in enumerate(classes)}
    for model in models:
        assert model.classes is not None
        scores = model.folds[key].scores
        class_falls = (scores.before - scores.after).mean(axis=1)[:, 1:]
        present = np.flatnonzero(np.isin(model.classes, np.asarray(model.y)))
        positions = [position_of[label] for label in model.classes[present].tolist()]
        totals[:, positions] += class_falls[:, present]
        n_folds[positions] += 1
    return totals / np.maximum(n_folds, 1)
