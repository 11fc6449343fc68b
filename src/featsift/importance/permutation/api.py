"""scikit-learn's `permutation_importance`, with fast paths and more options."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import has_fit_parameter

from featsift.dataset import FeatureGroupsLike
from featsift.dataset.resampling import Rows
from featsift.errors import InputError
from featsift.importance.permutation.fitted import Measured, Options, bare_dataset, measure_fitted
from featsift.importance.permutation.inputs import Inputs
from featsift.importance.permutation.measuring import counting
from featsift.importance.permutation.result import PermutationImportance
from featsift.importance.permutation.scorers import Outcome, has_kind
from featsift.importance.permutation.summary import shufflable, summarise
from featsift.importance.permutation.tables import ModelInput, as_model_input
from featsift.runtime.forking import survives_fork
from featsift.runtime.parallel import Runner
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState, as_seed


@survives_fork
def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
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
) -> Any:
    """How far a fitted model's score falls when each column is shuffled.

    The arguments up to `max_samples` are scikit-learn's, and with the same `random_state` so are the numbers.
    The result is a `PermutationImportance`, or a dict of them for several scorers. `y` and `sample_weight`
    may name columns of `X`, which the model is then not given, unless it was fitted on them.

    `columns` limits the columns that are scored, and those in one of `feature_groups` are shuffled together.
    `conditional` shuffles only what the other columns do not tell. With `groups` or `time`, whole groups
    trade values and time is shifted. `cv` fits a copy of the model for each fold and scores it on the fold's
    unseen rows; `oob` scores a forest on its training table, each row by the trees that did not see it.
    `per_class` adds the fall for each class.
    """
    _check_options(estimator, n_repeats, max_samples, oob, cv)
    inputs = Inputs(estimator, X, y, sample_weight)
    table, outcome = inputs.table, inputs.outcome
    rows = inputs.related_rows(groups, time)
    units = inputs.units(feature_groups)
    options = Options(
        scoring=scoring,
        n_repeats=int(n_repeats),
        max_samples=int(max_samples) if isinstance(max_samples, Integral) else float(max_samples),
        units=units,
        wanted=inputs.wanted_units(columns, units),
        conditional=conditional,
        oob=oob,
        per_class=per_class,
        seed=_draw_seed(random_state),
        n_jobs=n_jobs,
        runner=Runner.create(n_jobs, client, progress),
    )
    if cv is None:
        measured = [measure_fitted(estimator, table, outcome, rows, options)]
    else:
        measured = _cross_validate(estimator, table, outcome, rows, cv, options)
    results = {key: _result(key, measured, estimator, table, options) for key in measured[0].folds}
    return results[""] if list(results) == [""] else results


def _check_options(estimator: Any, n_repeats: Any, max_samples: Any, oob: bool, cv: Any) -> None:
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise InputError(f"The estimator is {estimator!r}; give a model with scikit-learn's interface.")
    if not (isinstance(n_repeats, Integral) and int(n_repeats) >= 1):
        raise InputError(f"n_repeats is {n_repeats!r}; give a whole number from 1 up.")
    is_share = isinstance(max_samples, Real) and not isinstance(max_samples, Integral)
    if not (
        0 < max_samples <= 1 if is_share else isinstance(max_samples, Integral) and int(max_samples) >= 1
    ):
        raise InputError(f"max_samples is {max_samples!r}; give a number of rows, or a share up to 1.0.")
    if oob and (cv is not None or not (is_share and max_samples == 1)):
        raise InputError(
            "oob=True scores the whole training table as it was fitted; leave out cv and max_samples."
        )


def _draw_seed(random_state: RandomState) -> int:
    """As scikit-learn draws it. Every column's shuffles start from this one seed."""
    if not (random_state is None or isinstance(random_state, np.random.RandomState)):
        random_state = as_seed(random_state)
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max + 1))


def _cross_validate(
    estimator: Any, table: ModelInput, outcome: Outcome, rows: Rows, cv: Any, options: Options
) -> list[Measured]:
    y = np.zeros(table.n_rows) if outcome.y is None else np.asarray(outcome.y)
    if has_kind(is_classifier, estimator) and type_of_target(y) in ("binary", "multiclass"):
        y = np.unique(y.ravel(), return_inverse=True)[1]
        rows = Rows(rows.count, y, rows.groups, rows.time)
    splits, measured = shufflable(bare_dataset(rows, y).splits(cv, options.seed)), []
    with counting(options.runner, "Folds", len(splits)) as advance:
        for train, test in splits:
            known = outcome.take(train)
            weighing = {} if known.weights is None else {_weight_parameter(estimator): known.weights}
            fitted = clone(estimator).fit(table.take(train), known.y, **weighing)
            held_out = as_model_input(table.take(test))
            measured.append(
                measure_fitted(fitted, held_out, outcome.take(test), rows.take(test), options, len(train))
            )
            advance()
    return measured


def _weight_parameter(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    if not (has_fit_parameter(estimator, "sample_weight") or hasattr(estimator, "estimator")):
        raise InputError(
            f"{type(estimator).__name__} cannot be fitted with weights; leave out sample_weight or cv."
        )
    return "sample_weight"


def _result(key: str, measured: list[Measured], estimator: Any, table: ModelInput, options: Options) -> Any:
    falls = summarise([one.folds[key] for one in measured])
    means = falls.estimate.values
    # If some fold fell back to the general path, that is the one to report.
    slowest = max(measured, key=lambda one: one.path_reason)
    known = [one.classes for one in measured if one.classes is not None]
    classes = np.unique(np.concatenate(known)) if len(known) > 1 else known[0] if known else None
    return PermutationImportance(
        names=[options.units.names[unit] for unit in options.wanted],
        values=means,
        low=falls.estimate.low,
        high=falls.estimate.high,
        method="Conditional permutation importance" if options.conditional else "Permutation importance",
        unit=f"fall in {slowest.titles[key]} when shuffled",
        interval=falls.interval,
        task="classification" if known else "regression" if has_kind(is_regressor, estimator) else None,
        n_rows=table.n_rows,
        frame_library=table.library,
        importances=falls.importances,
        baseline=falls.baseline,
        path=slowest.path,
        path_reason=slowest.path_reason,
        classes=None if classes is None else classes.tolist(),
        per_class=_class_falls(key, measured, classes) if options.per_class else None,
    )


def _class_falls(key: str, measured: list[Measured], classes: Any) -> np.ndarray:
    """Each class's mean over the folds that hold rows of it."""
    totals, counts = (
        np.zeros((len(measured[0].folds[key].scores.after), len(classes))),
        np.zeros(len(classes)),
    )
    position = {label: at for at, label in enumerate(classes.tolist())}
    for one in measured:
        assert one.classes is not None
        before, after, _ = one.folds[key].scores
        present = np.flatnonzero(np.isin(one.classes, np.asarray(one.y)))
        places = [position[label] for label in one.classes[present].tolist()]
        totals[:, places] += (before - after).mean(axis=1)[:, 1 + present]
        counts[places] += 1
    return totals / np.maximum(counts, 1)
