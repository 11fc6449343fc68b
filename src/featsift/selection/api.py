"""From a raw table to a Selection."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from featsift.dataset import Dataset, FeatureGroupsLike
from featsift.dataset.columns import Column
from featsift.dataset.target_lists import for_each_target
from featsift.dataset.targets import target_roles
from featsift.docstrings import shared_parameters
from featsift.errors import InputError, matching_name
from featsift.importance.ranking import rank_for_selection
from featsift.keywords import corrects_keywords
from featsift.models.pilot import with_pilot_fit
from featsift.results import Ranking, Selection
from featsift.results.records import Task
from featsift.runtime.forking import survives_fork
from featsift.runtime.memory import Memory
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState
from featsift.runtime.side_by_side import compiles_side_by_side
from featsift.selection.choosing import check_exact_size, choose
from featsift.selection.judges.criterion import Criterion
from featsift.selection.judges.default import DefaultJudge
from featsift.selection.judges.judge import Judge
from featsift.selection.judges.scoring import metric_name
from featsift.selection.plan import Plan, shared_twins, whole_feature_groups
from featsift.selection.proof.proving import ProofSplits, proof_splits, prove_by_folds, prove_on_test
from featsift.selection.proof.recurring_groups import with_second_group_proof
from featsift.selection.relevance import find_strategy
from featsift.selection.reporting import build_selection
from featsift.selection.several.rows import encode_tests, rows_to_split
from featsift.selection.several.selecting import select_for_all
from featsift.studies import Studies
from featsift.study import SharedOptions, Study


@survives_fork
@compiles_side_by_side
@corrects_keywords
@shared_parameters()
def select(
    X: Any,
    y: Any,
    *,
    strategy: str = "shadow",
    fdr: float = 0.1,
    tolerance: float | None = None,
    keep: Sequence[Any] = (),
    max_columns: int | None = None,
    n_columns: int | None = None,
    estimator: Any = None,
    cv: Any = None,
    test: Any = None,
    proof: bool = True,
    task: Task | None = None,
    drop: Sequence[Any] = (),
    include: Sequence[Any] = (),
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    feature_groups: FeatureGroupsLike | None = None,
    scoring: Any = None,
    keep_codes: bool = False,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    client: Any = None,
    memory: Memory = None,
    progress: Progress = None,
) -> Selection:
    """Decide which columns carry signal and which to keep, and test that choice on unseen rows.

    Parameters
    ----------
    $X
    $y
    strategy : {"shadow", "boruta", "stability", "lasso", "rfe"}, default="shadow"
        How the relevant columns are found.
    fdr : float, default=0.1
        The share of the relevant columns that may be false, on average.
    tolerance : float, optional
        The score that the kept columns may lose; for a `neg_` metric, a share of the loss of guessing.
        By default 2% of the gain over guessing, and at most 0.01.
    keep : list of str or int, optional
        Columns that are kept whatever is found. The others are judged by what they add to these.
    max_columns : int, optional
        The most columns to keep, forced and suspect ones included.
    n_columns : int, optional
        Keep exactly this many.
    estimator : scikit-learn classifier or regressor, or a dict of them by target, optional
        The model that compares the sets and gives the proof; by default, boosted trees blended with ridge
        regression. It is given a table with your names and categories, if it takes one.
    cv : int, splitter or list of pairs of rows, optional
        The proof's folds. By default 5, or one split from 20,000 rows.
    test : table, path or (X, y), optional
        Rows for the proof in place of folds. A table must hold the target column.
    proof : bool, default=True
        False skips the proof, which takes most of the time.
    $task
    $drop
    $include
    $sample_weight
    $groups
    $time
    $feature_groups
    scoring : str, callable, or a dict of them by target, optional
        A scikit-learn scorer. By default R2, accuracy, for unequal classes the area under the ROC curve,
        for counts the Poisson deviance, and for survival "concordance".
    $keep_codes
    $random_state
    $n_jobs
    $client
    $memory
    $progress

    Returns
    -------
    Selection
        `relevant` holds the columns that carry signal, `kept` those that are enough, `path` the best set
        of each size, and `proof` the scores on unseen rows.

    Examples
    --------
    >>> import featsift as fs
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 6))
    >>> y = 2 * X[:, 0] + X[:, 1] + rng.normal(size=300)
    >>> selection = fs.select(X, y, fdr=0.05, proof=False)
    >>> selection.kept
    ['x0', 'x1']
    >>> selection.best(1)
    ['x0']
    """
    options = SharedOptions.from_arguments(locals())
    chosen_strategy = find_strategy(strategy)
    _check_options(fdr, tolerance, cv, test, proof)
    _check_size_options(max_columns, n_columns)

    # Read the table, and leave out identifiers and constants. There is a study for each target.
    studies = Studies.load(X, y, options, partial(_task, estimator), in_own_units=estimator is not None)
    unscreened = studies.each[0].dataset
    all_columns = unscreened.columns
    forced_names = unscreened.scored_names(keep, "column to keep")
    studies = studies.screened(unscreened.scored_names(include, "column to include") + forced_names)
    del unscreened  # to free its memory
    first = studies.each[0]
    forced = whole_feature_groups(first, forced_names)

    # Settle the folds, the model and the metric now, so that bad input is refused before the long work.
    _check_room(forced, max_columns, n_columns)
    tests = None if test is None else encode_tests(test, studies)
    splits = proof_splits(rows_to_split(studies), cv, first.seed) if proof and test is None else None
    estimators = for_each_target(estimator, studies.names, "model")
    criteria = [
        _criterion(study, own_estimator, tolerance, all_columns)
        for study, own_estimator in zip(studies.each, estimators, strict=True)
    ]

    # Score the columns for display, and set aside possible leaks and duplicate columns (twins).
    lasso_only = not chosen_strategy.needs_forest
    rankings = [rank_for_selection(study, lasso_only) for study in studies.each]
    leaks = [name for study in studies.each for leak in study.leaks for name in leak.columns]
    suspect = whole_feature_groups(first, leaks) & ~forced
    plan = Plan(
        strategy=chosen_strategy,
        fdr=float(fdr),
        criterion=criteria[0],
        max_columns=None if max_columns is None else int(max_columns),
        n_columns=None if n_columns is None else int(n_columns),
        feature_group_of_column=first.feature_groups.of_column,
        forced=forced,
        suspect=suspect,
        twin_of=shared_twins(studies.each, forced, suspect),
    )

    plans = [replace(plan, criterion=criterion) for criterion in criteria]
    asked = {"strategy": strategy, "keep": forced_names, "proof": bool(proof)}
    for number, study in enumerate(studies.each):
        rankings[number].settings = asked | _settings(study.dataset, plans[number], estimators[number])

    # Find the relevant columns, search for the smallest set that is enough, and prove it on unseen rows.
    if len(studies.each) == 1:
        return _select_for_one(first, rankings[0], plan, tests[0] if tests else None, splits)
    return select_for_all(studies, rankings, plans, tests, splits)


def _select_for_one(
    study: Study,
    ranking: Ranking,
    plan: Plan,
    test: Dataset | None,
    splits: ProofSplits | None,
) -> Selection:
    """Choose on all rows for the answer. Then prove it on `test`, or by choosing again in each split."""
    dataset, seed, runner = study.dataset, study.seed, study.runner
    # Some kinds of target, such as survival, are refined by a first model, which must not lean on a leak.
    if plan.suspect.any():
        dataset = with_pilot_fit(dataset, seed, runner, ~plan.suspect)
    choice = choose(dataset, plan, seed, runner, with_path=True)
    check_exact_size(plan, choice.kept)

    proven = None
    if test is not None:
        proven = prove_on_test(dataset, test, plan, choice.kept, seed, runner)
    elif splits is not None:
        proven = prove_by_folds(dataset, plan, choice.kept, splits, seed, runner)
        if splits.are_random:
            proven = with_second_group_proof(proven, dataset, plan, choice.kept, seed, runner)
    return build_selection(study, ranking, plan, choice, proven)


def _settings(dataset: Dataset, plan: Plan, estimator: Any) -> dict[str, Any]:
    """What a result records of how it was asked for."""
    return {
        "fdr": plan.fdr,
        "tolerance": plan.criterion.tolerance,
        "max_columns": plan.max_columns,
        "n_columns": plan.n_columns,
        "estimator": None if estimator is None else " ".join(repr(estimator).split()),
        "scoring": metric_name(plan.criterion.scoring),
        "weighted": dataset.has_given_weights,
        "grouped": "group" in dataset.role_names,
        "timed": "time" in dataset.role_names,
        "declined": list(dataset.declined_roles),
    }


def _criterion(study: Study, estimator: Any, tolerance: float | None, all_columns: list[Column]) -> Criterion:
    dataset = study.dataset
    return Criterion(
        judge=_judge(estimator, study, all_columns),
        scoring=dataset.target.default_metric(dataset.weights) if study.scoring is None else study.scoring,
        is_scoring_chosen=study.scoring is not None,
        tolerance=None if tolerance is None else float(tolerance),
    )


def _task(estimator: Any, name: str | None, y: Any, task: Task | None) -> Task | None:
    """An estimator says whether the target holds classes. Several targets may each have their own."""
    if isinstance(estimator, Mapping) and name is not None:
        by_name = {str(key): model for key, model in estimator.items()}
        estimator = by_name.get(matching_name(name, list(by_name)) or name)
    if estimator is None:
        return task
    # scikit-learn is slow to import, so only a run with an estimator does.
    from featsift.selection.judges.estimator import task_of

    own = task_of(estimator)
    _, task = target_roles(y, task)
    # A regressor can learn any kind whose values are numbers, such as rates or log hazards.
    if own == "regression" and task not in (None, "classification"):
        return task
    if task not in (None, own):
        raise InputError(f"The task is {task}, but the estimator is for {own}; change one of them.")
    return own


def _judge(estimator: Any, study: Study, all_columns: list[Column]) -> Judge:
    if estimator is None:
        return DefaultJudge()
    from featsift.selection.judges.estimator import EstimatorJudge

    return EstimatorJudge.create(estimator, study.dataset, all_columns, study.seed)


def _check_options(fdr: Any, tolerance: Any, cv: Any, test: Any, proof: bool) -> None:
    if not (isinstance(fdr, Real) and 0 < float(fdr) < 1):
        raise InputError(f"fdr is {fdr!r}; give a share above 0 and below 1, such as 0.1.")
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= float(tolerance) < np.inf):
        raise InputError(f"The tolerance is {tolerance!r}; give a number from 0 up, such as 0.01.")
    if test is not None and cv is not None:
        raise InputError("Both test and cv supply the rows for the proof; give one of them.")
    if test is not None and not proof:
        raise InputError("test supplies the rows for the proof, which proof=False skips; leave one out.")


def _check_size_options(max_columns: Any, n_columns: Any) -> None:
    for subject, count in ("most columns", max_columns), ("number of columns", n_columns):
        if count is not None and not (isinstance(count, Integral) and int(count) >= 1):
            raise InputError(f"The {subject} to keep is {count!r}; give a whole number from 1 up.")
    if max_columns is not None and n_columns is not None:
        raise InputError("Both the most columns and the exact number of columns are given; give one of them.")


def _check_room(forced: np.ndarray, max_columns: int | None, n_columns: int | None) -> None:
    """The forced columns must fit the size that is asked for, and the table must fill it."""
    limit = n_columns or max_columns
    if limit is not None and forced.sum() > limit:
        raise InputError(f"{forced.sum()} columns must be kept but the limit is {limit}; allow more.")
    if n_columns is not None and n_columns > len(forced):
        raise InputError(
            f"{n_columns:,} columns are asked for, but only {len(forced):,} can be scored; ask for fewer."
        )
