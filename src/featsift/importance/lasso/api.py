"""The Lasso as a measure of importance, and its whole path."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from featsift.dataset import Dataset, FeatureGroups, FeatureGroupsLike
from featsift.dataset.prewhitening import LONG_MEMORY, prewhiten
from featsift.dataset.resampling.splits import reusable_cv
from featsift.docstrings import shared_parameters
from featsift.errors import InputError
from featsift.importance.lasso.evidence import gather_evidence
from featsift.importance.lasso.extremes import without_extreme_rows
from featsift.importance.lasso.naming import named_coefs
from featsift.importance.lasso.results import LassoImportance, LassoPath
from featsift.importance.lasso.scores import curve_of, held_out_curve, unit_of
from featsift.importance.lasso.several import pooled_lasso, pooled_path
from featsift.importance.lasso.term_grouping import TermGrouping
from featsift.keywords import corrects_keywords
from featsift.models.linear.design import Design
from featsift.models.linear.grid import Grid
from featsift.models.linear.path import LassoSettings, Path, follow_path
from featsift.models.linear.tuning import is_least_squares, response_of, searching_grid
from featsift.results.records import Notice, Task
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.forking import survives_fork
from featsift.runtime.memory import Memory
from featsift.runtime.parallel import Runner
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState, generator
from featsift.screening.duplicates import tie_duplicates
from featsift.studies import Studies
from featsift.study import SharedOptions, Study

# As in scikit-learn's LassoCV.
PENALTIES_PER_DECADE = 33
# Solvers hold several numbers for each row and class.
MOST_ROWS_TIMES_CLASSES = 20_000_000
# Of a streamed table, for the solvers that pass over the rows many times.
MOST_LOADED_CELLS = 1 << 27

LASSO_PARAMETERS = {
    "standardize": """standardize : bool, default=True
    Penalise coefficients per standard deviation. False uses the columns' own units, as scikit-learn does.""",
    "l1_ratio": """l1_ratio : float, default=1.0
    Under 1 it gives an elastic net, and at 0 a ridge.""",
    "tol": """tol : float, default=1e-6
    The solver stops when the duality gap is this share of the objective.""",
}


@survives_fork
@corrects_keywords
@shared_parameters(**LASSO_PARAMETERS)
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
    keep_codes: bool = False,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    client: Any = None,
    memory: Memory = None,
    progress: Progress = None,
) -> LassoImportance:
    """Score each column by the size of its part in a Lasso, or with `l1_ratio` under 1 an elastic net.

    Parameters
    ----------
    $X
    $y
    alpha : float, optional
        The penalty; the scores are then the plain absolute coefficients. By default it is the one with the
        least held-out loss, and a column also gets the credit of near-copies that were picked in its place.
    $standardize
    $l1_ratio
    cv : int, splitter or list of (train, test), optional
        The folds that choose `alpha`; by default five.
    $tol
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
    LassoImportance
        The scores with their 95% intervals, and the model. With `standardize` the scores are per standard
        deviation; `coef` is always in the columns' own units.

    Examples
    --------
    >>> import numpy as np
    >>> import featsift as fs
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> fs.lasso_importance(X, y).coef.round(1).tolist()
    [2.0, -1.0, 0.0]
    """
    options = SharedOptions.from_arguments(locals())
    has_own_folds = cv is not None and not isinstance(cv, Integral)
    is_exact = alpha is not None or has_own_folds
    studies = Studies.load(
        X, y, options, for_trees=False, keep_odd_rows=is_exact, keep_date=False, in_own_units=True
    )
    settings, cv = _settings(l1_ratio, standardize, tol), reusable_cv(cv)
    has_groups = feature_groups is not None
    results = [_one_importance(study, alpha, settings, cv, has_groups, is_exact) for study in studies.each]
    return pooled_lasso(studies, results, settings.standardize)


def _one_importance(
    study: Study, alpha: float | None, settings: LassoSettings, cv: Any, has_groups: bool, is_exact: bool
) -> LassoImportance:
    scored_groups = study.feature_groups if has_groups else None

    def score(dataset: Dataset) -> LassoImportance:
        return importance_of_dataset(dataset, alpha, settings, study.seed, study.runner, cv, scored_groups)

    if is_exact:
        return score(study.dataset)
    # Not `study.prewhitened`, which finds clusters and bins the table for trees.
    dataset = without_extreme_rows(tie_duplicates(study.with_related_rows().dataset))
    result = score(dataset)
    rescaled = dataset.with_target(dataset.target.on_suitable_scale())
    judged = prewhiten(rescaled, LONG_MEMORY)
    if judged is dataset:
        return result
    # The scores are of a skewed target's logarithm or a wandering one's changes, while the coefficients
    # still predict the target.
    of_judged = score(judged)
    scores = {
        name: getattr(of_judged, name) for name in ("values", "low", "high", "sign", "z", "unit", "warnings")
    }
    return replace(result, target_description=rescaled.target.description, **scores)


def importance_of_dataset(
    dataset: Dataset,
    alpha: float | None,
    settings: LassoSettings,
    seed: int,
    runner: Runner,
    cv: Any = None,
    feature_groups: FeatureGroups | None = None,
) -> LassoImportance:
    """`lasso_importance` for a table that is already prepared."""
    if alpha is not None and not (isinstance(alpha, Real) and 0 <= alpha < np.inf):
        raise InputError(f"alpha is {alpha!r}; give one number from 0 up, or None to have it chosen.")
    dataset = _rows_that_fit(dataset, seed)
    is_searched = alpha is None
    alphas = searching_grid(dataset, PENALTIES_PER_DECADE) if is_searched else np.array([alpha], float)
    # The intervals of related rows need held-out residuals.
    splits = dataset.splits(cv, seed) if is_searched or not dataset.rows.independent else []
    design = Design.create(dataset.values, dataset.feature_levels)
    grouping = TermGrouping.create(dataset, design.terms, feature_groups)
    with single_threaded_blas():
        path = follow_path(design, response_of(dataset), splits, alphas, settings, runner)
        best = path.best() if is_searched else 0
        evidence = gather_evidence(path, best, grouping, dataset.rows, credit_twins=is_searched)

    model = path.model(best)
    coefs = named_coefs(dataset, model)
    per_unit = np.ones(grouping.n_feature_groups)
    if not settings.standardize:
        # Only a feature group of one term has a unit of its own.
        inverse_spreads = (model.scaling.scale * design.terms.inverse_unit)[grouping.last_term]
        per_unit = np.where(grouping.n_terms == 1, inverse_spreads, 1)
    names = dataset.names if feature_groups is None else feature_groups.names
    return LassoImportance(
        names=names,
        values=evidence.values * per_unit,
        low=evidence.low * per_unit,
        high=evidence.high * per_unit,
        method="Lasso importance" if settings.l1_ratio == 1 else "Elastic-net importance",
        unit=unit_of(path, dataset.target, settings.standardize),
        target_description=dataset.target.description,
        task=dataset.target.task,
        positive_class=dataset.target.positive_class,
        n_rows=dataset.n_rows,
        warnings=dataset.notices + _solver_notices(path, [best], settings),
        frame_library=dataset.frame_library,
        coef=coefs.by_column,
        intercept=coefs.intercepts if coefs.intercepts.ndim else float(coefs.intercepts),
        term_names=coefs.term_names,
        term_coef=coefs.by_term,
        sign=evidence.sign,
        z=evidence.z,
        alpha=float(path.alphas[best]),
        gap=float(path.in_target_units(path.gap(best))),
        loss=model.loss.name,
        classes=list(dataset.target.classes),
        skill=path.skill(best) if is_searched else None,
        curve=curve_of(path, best, grouping, names, evidence.size) if is_searched else None,
    )


@survives_fork
@corrects_keywords
@shared_parameters(**LASSO_PARAMETERS)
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
    keep_codes: bool = False,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    client: Any = None,
    memory: Memory = None,
    progress: Progress = None,
) -> LassoPath:
    """The coefficients at every penalty, and with `cv` (a count or a splitter) each one's held-out loss.

    Parameters
    ----------
    $X
    $y
    alphas : int or array-like, default=100
        Penalties, kept in their order, or a count. A count falls evenly on a log scale from the least penalty
        that leaves every column out, to a thousandth of it (a hundredth, with more terms than rows).
    cv : int, splitter or list of (train, test), optional
        The folds. By default nothing is held out.
    $standardize
    $l1_ratio
    $tol
    $task
    $sample_weight
    $groups
    $time
    $keep_codes
    $random_state
    $n_jobs
    $client
    $memory
    $progress

    Returns
    -------
    LassoPath
        The coefficients in the columns' own units, and with `cv` the losses and the best penalty.

    Examples
    --------
    >>> import numpy as np
    >>> import featsift as fs
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> y = 2 * X[:, 0] - X[:, 1]
    >>> path = fs.lasso_path(X, y, alphas=[5, 1.5, 0.1])
    >>> np.count_nonzero(path.coefs, axis=1).tolist()
    [0, 1, 2]
    """
    options = SharedOptions.from_arguments(locals())
    studies = Studies.load(
        X, y, options, for_trees=False, keep_odd_rows=True, keep_date=False, in_own_units=True
    )
    settings, cv = _settings(l1_ratio, standardize, tol), reusable_cv(cv)
    paths = [_one_path(study, alphas, cv, settings) for study in studies.each]
    return pooled_path(studies, paths, are_alphas_given=not isinstance(alphas, Integral))


def _one_path(study: Study, alphas: Any, cv: Any, settings: LassoSettings) -> LassoPath:
    dataset = _rows_that_fit(study.dataset, study.seed)
    design = Design.create(dataset.values, dataset.feature_levels)
    response = response_of(dataset)
    grid = _checked_alphas(alphas, design)
    count = grid.count if isinstance(grid, Grid) else len(grid)
    if count * response.n_outputs * (100 + len(design.terms)) > 500_000_000:
        raise InputError(
            f"The coefficients at {count:,} penalties would not fit in memory; give fewer alphas."
        )
    splits = [] if cv is None else dataset.splits(cv, study.seed)
    path = follow_path(design, response, splits, grid, settings, study.runner)

    coefs = named_coefs(dataset, path.model(np.arange(count)))
    result = LassoPath(
        alphas=path.alphas,
        names=dataset.names,
        coefs=coefs.by_column,
        intercepts=coefs.intercepts,
        term_names=coefs.term_names,
        term_coefs=coefs.by_term,
        gaps=path.in_target_units(np.array([path.gap(index) for index in range(count)])),
        loss=response.loss.name,
        classes=list(dataset.target.classes),
        target_description=dataset.target.description,
        warnings=dataset.notices + _solver_notices(path, list(range(count)), settings),
        frame_library=dataset.frame_library,
    )
    if splits:
        result.cv_loss, result.cv_error = held_out_curve(path)
        result.alpha = float(path.alphas[path.best()])
    return result


def _settings(l1_ratio: float, standardize: bool, tol: float) -> LassoSettings:
    if not (isinstance(l1_ratio, Real) and 0 <= l1_ratio <= 1):
        raise InputError(f"l1_ratio is {l1_ratio!r}; give a number from 0 (ridge) to 1 (Lasso).")
    if not (isinstance(tol, Real) and 0 <= tol < 1):
        raise InputError(f"tol is {tol!r}; give a small share of the objective, such as 1e-6.")
    # The folds give only a held-out loss, which needs fewer digits than the coefficients.
    fold_tolerance = max(float(tol), min(1_000.0 * tol, 1e-2))
    return LassoSettings(float(l1_ratio), bool(standardize), float(tol), fold_tolerance)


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


def _rows_that_fit(dataset: Dataset, seed: int) -> Dataset:
    """All rows, unless a solver could not hold them in memory."""
    n_classes = dataset.target.n_classes
    n_features = len(dataset.feature_levels)
    most_rows = MOST_ROWS_TIMES_CLASSES // max(1, n_classes)
    rng = generator(seed, "lasso rows")
    if dataset.is_streamed:
        # Least squares needs only a Gram matrix for each fold, if the terms are few enough.
        if is_least_squares(dataset) and n_features <= 1_000 and dataset.feature_levels.sum() <= 256:
            return dataset
        return dataset.sample(min(most_rows, MOST_LOADED_CELLS // n_features), rng, "The Lasso")
    if n_classes > 20:
        return dataset.sample(most_rows, rng, f"With {n_classes:,} classes, the Lasso")
    return dataset


def _solver_notices(path: Path, indexes: list[int], settings: LassoSettings) -> list[Notice]:
    # In working units the objective is about 1 or less, but a deviance grows with the counts.
    size = max(1.0, np.abs(path.response.values).mean()) if path.response.loss.name == "poisson" else 1.0
    if path.response.loss.couples_rows:
        size = np.log(path.design.n_rows)
    worst = max(path.gap(index) for index in indexes)
    if worst <= size * max(10 * settings.tolerance, 1e-8):
        return []
    gap = path.in_target_units(worst)
    message = f"The solver stopped short, with a duality gap of {gap:.2g}; try a larger alpha."
    return [Notice("not_converged", message)]
