"""The Lasso as a measure of importance, and its whole path."""

from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from featsift.dataset import Dataset, FeatureGroups, FeatureGroupsLike
from featsift.dataset.loading import load
from featsift.dataset.prewhitening import LONG_MEMORY, prewhiten
from featsift.errors import InputError
from featsift.importance.lasso.evidence import weigh_evidence
from featsift.importance.lasso.extremes import without_extreme_rows
from featsift.importance.lasso.layout import Layout
from featsift.importance.lasso.results import LassoImportance, LassoPath, Naming
from featsift.importance.lasso.scores import curve_of, held_out_curve, unit_of
from featsift.models.linear.design import Design, suits_one_pass
from featsift.models.linear.path import Grid, Path, Settings, follow_path
from featsift.models.linear.tuning import response_of, searching_grid
from featsift.results.records import Notice, Task
from featsift.runtime.forking import survives_fork
from featsift.runtime.memory import Memory
from featsift.runtime.parallel import Runner, single_threaded_blas
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState, as_seed, generator
from featsift.screening.duplicates import tie_duplicates

# As in scikit-learn's LassoCV.
PENALTIES_PER_DECADE = 33
MOST_ROWS_TIMES_CLASSES = 20_000_000
# Of a streamed table, for the solvers that pass over the rows many times.
MOST_LOADED_CELLS = 1 << 27
MOST_PATH_CELLS = 500_000_000


@survives_fork
def lasso_importance(
    X: Any,
    y: Any,
    alpha: float | None = None,
    standardize: bool = True,
    l1_ratio: float = 1.0,
    *,
    cv: Any = None,
    tol: float = 1e-6,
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
) -> LassoImportance:
    """Score each column by the size of its part in a Lasso, or with `l1_ratio` under 1 an elastic net.

    With no `alpha`, the penalty is the one with the least held-out loss over `cv` (five folds, a count, or a
    scikit-learn splitter), and a column also gets the credit of near-copies that were picked in its place.
    With an `alpha`, the scores are the plain absolute coefficients. `standardize` penalises, and scores,
    coefficients per standard deviation; `.coef` is always in the columns' own units. The solver stops when
    the duality gap is `tol` of the objective.
    """
    runner = Runner.create(n_jobs, client, progress, memory)
    dataset = load(
        X, y, runner, for_trees=False, task=task, sample_weight=sample_weight, groups=groups, time=time
    )
    units = None if feature_groups is None else dataset.feature_groups(feature_groups)
    settings = _settings(l1_ratio, standardize, tol)
    score = partial(
        importance_of_dataset,
        alpha=alpha,
        settings=settings,
        seed=as_seed(random_state),
        runner=runner,
        cv=cv,
        units=units,
    )
    if alpha is not None or not (cv is None or isinstance(cv, Integral)):
        return score(dataset)
    dataset = without_extreme_rows(tie_duplicates(dataset))
    result, steady = score(dataset), prewhiten(dataset, LONG_MEMORY)
    if steady is dataset:
        return result
    # The scores are of a wandering target's changes, while the coefficients still predict the target.
    changes = score(steady)
    fields = ("values", "low", "high", "sign", "z", "unit", "warnings")
    return replace(result, **{name: getattr(changes, name) for name in fields})


def importance_of_dataset(
    dataset: Dataset,
    alpha: float | None,
    settings: Settings,
    seed: int,
    runner: Runner,
    cv: Any = None,
    units: FeatureGroups | None = None,
) -> LassoImportance:
    """`lasso_importance` for a table that is already prepared."""
    if alpha is not None and not (isinstance(alpha, Real) and 0 <= alpha < np.inf):
        raise InputError(f"alpha is {alpha!r}; give one number from 0 up, or None to have it chosen.")
    dataset, notices = _bounded(dataset, seed)
    alphas = searching_grid(dataset, PENALTIES_PER_DECADE) if alpha is None else np.array([float(alpha)])
    # The intervals of related rows need held-out residuals.
    splits = dataset.splits(cv, seed) if alpha is None or not dataset.rows.independent else []
    design = Design.create(dataset.values, dataset.feature_levels)
    with single_threaded_blas():
        path = follow_path(design, response_of(dataset), splits, alphas, settings, runner)
        best, layout = path.best() if alpha is None else 0, Layout.create(dataset, design.terms, units)
        evidence = weigh_evidence(path, best, layout, dataset.rows, credit_twins=alpha is None)
    model, naming = path.model(best), Naming(dataset, design.terms)
    intercept, coef, term_coef = naming.coefficients(model)
    per_unit = np.ones(layout.n_feature_groups)
    if not settings.standardize:
        scales = (model.scaling.scale * design.terms.inverse_unit)[layout.a_term]
        per_unit = np.where(layout.n_terms == 1, scales, 1)
    names = dataset.names if units is None else units.names
    return LassoImportance(
        names=names,
        values=evidence.values * per_unit,
        low=evidence.low * per_unit,
        high=evidence.high * per_unit,
        method="Lasso importance" if settings.l1_ratio == 1 else "Elastic-net importance",
        unit=unit_of(path, settings.standardize),
        task=dataset.target.task,
        positive_class=dataset.target.positive_class,
        n_rows=dataset.n_rows,
        warnings=notices + _solver_notices(path, [best], settings),
        frame_library=dataset.frame_library,
        coef=coef,
        intercept=intercept if intercept.ndim else float(intercept),
        term_names=naming.term_names,
        term_coef=term_coef,
        sign=evidence.sign,
        z=evidence.z,
        alpha=float(path.alphas[best]),
        gap=float(path.in_target_units(path.gap(best))),
        loss=model.loss,
        classes=list(dataset.target.classes),
        skill=path.skill(best) if alpha is None else None,
        curve=curve_of(path, best, layout, names, evidence.size) if alpha is None else None,
    )


@survives_fork
def lasso_path(
    X: Any,
    y: Any,
    alphas: Any = 100,
    cv: Any = None,
    *,
    standardize: bool = True,
    l1_ratio: float = 1.0,
    tol: float = 1e-6,
    task: Task | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    client: Any = None,
    memory: Memory = None,
    progress: Progress = None,
) -> LassoPath:
    """The coefficients at every penalty, and with `cv` (a count or a splitter) each one's held-out loss.

    `alphas` is an array, kept in its order, or a count. A count falls evenly on a log scale from the least
    penalty that leaves every column out, to a thousandth of it (a hundredth, with more terms than rows).
    """
    runner = Runner.create(n_jobs, client, progress, memory)
    dataset = load(
        X, y, runner, for_trees=False, task=task, sample_weight=sample_weight, groups=groups, time=time
    )
    settings, seed = _settings(l1_ratio, standardize, tol), as_seed(random_state)
    dataset, notices = _bounded(dataset, seed)
    design, response = Design.create(dataset.values, dataset.feature_levels), response_of(dataset)
    grid = _checked_alphas(alphas, design)
    count = grid.count if isinstance(grid, Grid) else len(grid)
    if count * response.n_outputs * (100 + len(design.terms)) > MOST_PATH_CELLS:
        raise InputError(
            f"The coefficients at {count:,} penalties would not fit in memory; give fewer alphas."
        )
    splits = [] if cv is None else dataset.splits(cv, seed)
    path = follow_path(design, response, splits, grid, settings, runner)

    naming = Naming(dataset, design.terms)
    intercepts, coefs, term_coefs = naming.coefficients(path.model(np.arange(count)))
    result = LassoPath(
        alphas=path.alphas,
        names=dataset.names,
        coefs=coefs,
        intercepts=intercepts,
        term_names=naming.term_names,
        term_coefs=term_coefs,
        gaps=path.in_target_units(np.array([path.gap(index) for index in range(count)])),
        loss=response.loss,
        classes=list(dataset.target.classes),
        warnings=notices + _solver_notices(path, list(range(count)), settings),
        frame_library=dataset.frame_library,
    )
    if splits:
        result.cv_loss, result.cv_error = held_out_curve(path)
        result.alpha = float(path.alphas[path.best()])
    return result


def _settings(l1_ratio: float, standardize: bool, tol: float) -> Settings:
    if not (isinstance(l1_ratio, Real) and 0 <= l1_ratio <= 1):
        raise InputError(f"l1_ratio is {l1_ratio!r}; give a number from 0 (ridge) to 1 (Lasso).")
    if not (isinstance(tol, Real) and 0 <= tol < 1):
        raise InputError(f"tol is {tol!r}; give a small share of the objective, such as 1e-6.")
    return Settings(float(l1_ratio), bool(standardize), float(tol), max(float(tol), min(1_000.0 * tol, 1e-2)))


def _checked_alphas(alphas: Any, design: Design) -> Grid | np.ndarray:
    refusal = InputError("alphas must be a count from 1 up, or a list of finite penalties from 0 up.")
    if isinstance(alphas, Integral):
        if alphas < 1:
            raise refusal
        return Grid(int(alphas), 1e-3 if design.n_rows >= len(design.terms) else 1e-2)
    try:
        given = np.array(alphas, np.float64, ndmin=1)
    except (TypeError, ValueError) as error:
        raise refusal from error
    if given.ndim != 1 or len(given) == 0 or not (np.isfinite(given) & (given >= 0)).all():
        raise refusal
    return given


def _bounded(dataset: Dataset, seed: int) -> tuple[Dataset, list[Notice]]:
    """Solvers hold several numbers for each row and class."""
    n_classes = len(dataset.target.classes)
    if dataset.is_streamed and (n_classes or not suits_one_pass(dataset.feature_levels)):
        most = min(
            MOST_LOADED_CELLS // len(dataset.feature_levels), MOST_ROWS_TIMES_CLASSES // max(1, n_classes)
        )
        sample = dataset.sample(most, generator(seed, "lasso rows"))
        message = f"The Lasso used {sample.n_rows:,} of the {dataset.n_rows:,} rows."
        return sample, dataset.notices + [Notice("rows_sampled", message)] * (sample.n_rows < dataset.n_rows)
    if n_classes <= 20 or dataset.n_rows * n_classes <= MOST_ROWS_TIMES_CLASSES:
        return dataset, list(dataset.notices)
    sample = dataset.sample(MOST_ROWS_TIMES_CLASSES // n_classes, generator(seed, "lasso rows"))
    message = f"With {n_classes:,} classes, the Lasso used {sample.n_rows:,} of the {dataset.n_rows:,} rows."
    return sample, [*dataset.notices, Notice("rows_sampled", message)]


def _solver_notices(path: Path, indexes: list[int], settings: Settings) -> list[Notice]:
    # In working units the objective is about 1 or less.
    worst = max(path.gap(index) for index in indexes)
    if worst <= max(10 * settings.tolerance, 1e-8):
        return []
    gap = path.in_target_units(worst)
    message = f"The solver stopped short, with a duality gap of {gap:.2g}; try a larger alpha."
    return [Notice("not_converged", message)]
