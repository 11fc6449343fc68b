"""From a raw table to a Selection."""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import compress
from numbers import Integral, Real
from typing import Any

import numpy as np

from featsift.dataset import Dataset, FeatureGroups, FeatureGroupsLike
from featsift.errors import InputError, quoted
from featsift.importance.ranking import rank_for_selection
from featsift.results import Notice, Ranking, Selection
from featsift.results.records import Task
from featsift.runtime.forking import survives_fork
from featsift.runtime.memory import Memory
from featsift.runtime.parallel import Runner
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState
from featsift.screening.related.twins import find_twins
from featsift.selection.choosing import Choice, Plan, choose, weigh_evidence
from featsift.selection.judges import Judge
from featsift.selection.judges.scoring import metric_name
from featsift.selection.proof.conclusions import NO_BETTER_THAN_GUESSING, summarise
from featsift.selection.proof.held_out_table import encode_test
from featsift.selection.proof.proving import Proven, proof_splits, prove_by_folds, prove_on_test
from featsift.selection.relevance import LASSO_ONLY, UNTESTED, find_strategy
from featsift.selection.verdicts import with_verdicts
from featsift.study import SharedOptions, Study


@survives_fork
def select(
    X: Any,
    y: Any,
    *,
    strategy: str = "shadow",
    fdr: float = 0.1,
    tolerance: float = 0.01,
    keep: Sequence[Any] = (),
    max_columns: int | None = None,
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
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    client: Any = None,
    memory: Memory = None,
    progress: Progress = None,
) -> Selection:
    """Decide which columns carry signal and which to keep, and test that choice on unseen rows.

    `relevant` holds the columns that carry signal, of which a share of about `fdr` at most is false. `kept`
    is the smallest set that predicts within `tolerance` of all columns, by `scoring`, and by `estimator` if
    one is given. `keep` forces columns in, `max_columns` caps their number, and `feature_groups` stay or go
    whole. The proof repeats all this in each fold of `cv`, or scores it on `test`: a table that holds the
    target column, or a pair (X, y).

    `y`, `sample_weight`, `groups` and `time` hold a value for each row, or name a column of `X`.
    """
    options = SharedOptions.from_arguments(locals())
    find_relevant = find_strategy(strategy)
    _check_options(fdr, tolerance, max_columns, cv, test, proof)
    if estimator is not None:
        options = replace(options, task=_estimator_task(estimator, task))
    study = Study.load(X, y, options)
    forced_names = study.dataset.scored_names(keep, "column to keep")
    study = study.screened(study.dataset.scored_names(include, "column to include") + forced_names)
    dataset, units, seed, runner = study.dataset, study.feature_groups, study.seed, study.runner
    is_scoring_chosen = scoring is not None
    scoring = dataset.target.default_metric(dataset.weights) if scoring is None else scoring
    forced = _whole_units(dataset, units, forced_names)
    if max_columns is not None and forced.sum() > max_columns:
        raise InputError(
            f"{forced.sum()} columns must be kept but only {max_columns} are allowed; allow more."
        )
    # What the proof could refuse is settled before the long work.
    held_out = None if test is None else encode_test(test, dataset, runner)
    splits = proof_splits(dataset, cv, seed) if proof and test is None else None

    dataset.binned(runner)
    ranking = rank_for_selection(study, lasso_only=strategy in LASSO_ONLY)
    leaks = [name for notice in study.leaks for name in notice.columns]
    suspect = _whole_units(dataset, units, leaks) & ~forced
    is_alone = (np.bincount(units.of_column) == 1)[units.of_column]
    order = np.concatenate([np.flatnonzero(forced), np.flatnonzero(is_alone & ~forced & ~suspect)])
    twin_of = np.where(forced, np.arange(len(forced)), find_twins(dataset, dataset.held_codes(), order))
    judge = Judge(scoring, float(tolerance), estimator, is_scoring_chosen)
    most = np.inf if max_columns is None else max_columns
    plan = Plan(find_relevant, float(fdr), judge, most, units.of_column, forced, suspect, twin_of)

    choice = choose(dataset, plan, seed, runner, whole_curve=True)
    proven = None
    if held_out is not None:
        proven = prove_on_test(dataset, held_out, plan, choice.kept, seed, runner)
    elif splits is not None:
        proven = prove_by_folds(dataset, plan, choice.kept, *splits, seed, runner)
    selection = _selection(
        dataset,
        ranking,
        plan,
        _with_unjudged(dataset, plan, choice, seed, runner),
        proven,
        strategy not in UNTESTED,
        seed,
    )
    selection.settings = {
        "strategy": strategy,
        "fdr": plan.fdr,
        "tolerance": judge.tolerance,
        "keep": forced_names,
        "max_columns": None if max_columns is None else int(max_columns),
        "estimator": None if estimator is None else " ".join(repr(estimator).split()),
        "scoring": metric_name(scoring),
        "proof": bool(proof),
        "weighted": dataset.weights is not None,
        "grouped": groups is not None,
        "timed": time is not None,
    }
    return selection


def _check_options(fdr: Any, tolerance: Any, max_columns: Any, cv: Any, test: Any, proof: bool) -> None:
    if not (isinstance(fdr, Real) and 0 < float(fdr) < 1):
        raise InputError(f"fdr is {fdr!r}; give a share above 0 and below 1, such as 0.1.")
    if not (isinstance(tolerance, Real) and 0 <= float(tolerance) < np.inf):
        raise InputError(f"The tolerance is {tolerance!r}; give a number from 0 up, such as 0.01.")
    if max_columns is not None and not (isinstance(max_columns, Integral) and int(max_columns) >= 1):
        raise InputError(f"The most columns to keep is {max_columns!r}; give a whole number from 1 up.")
    if test is not None and cv is not None:
        raise InputError("Both test and cv supply the rows for the proof; give one of them.")
    if test is not None and not proof:
        raise InputError("test supplies the rows for the proof, which proof=False skips; leave one out.")


def _estimator_task(estimator: Any, task: Task | None) -> Task:
    from featsift.selection.judges.foreign import task_of

    own = task_of(estimator)
    if task not in (None, own):
        raise InputError(f"The task is {task}, but the estimator is for {own}; change one of them.")
    return own


def _whole_units(dataset: Dataset, units: FeatureGroups, names: Sequence[str]) -> np.ndarray:
    """Marks the named columns, and the others of their feature groups."""
    wanted = set(names)
    return np.isin(units.of_column, units.of_column[[name in wanted for name in dataset.names]])


def _with_unjudged(dataset: Dataset, plan: Plan, choice: Choice, seed: int, runner: Runner) -> Choice:
    """Forced and suspect columns are kept untested. Their evidence comes from a run of their own."""
    relevant, q_values = choice.relevant.copy(), choice.q_values.copy()
    for columns in plan.forced, plan.suspect:
        if columns.any():
            evidence = weigh_evidence(dataset, plan, columns, np.zeros_like(columns), seed, runner)[2]
            relevant[columns], q_values[columns] = evidence.relevant, evidence.q_values
    return replace(choice, relevant=relevant | plan.suspect, q_values=q_values)


def _selection(
    dataset: Dataset,
    ranking: Ranking,
    plan: Plan,
    choice: Choice,
    proven: Proven | None,
    is_tested: bool,
    seed: int,
) -> Selection:
    shared = {field.name: getattr(ranking, field.name) for field in fields(ranking)}
    shared["columns"] = with_verdicts(
        ranking.columns, dataset, plan, choice, proven.chosen_shares if proven else None, seed
    )
    shared["warnings"] = _notices(dataset, ranking, plan, choice, proven)
    suspects = list(compress(dataset.names, plan.suspect))
    return Selection(
        **shared,
        relevant=list(compress(dataset.names, choice.relevant)),
        kept=list(compress(dataset.names, choice.kept)),
        summary=summarise(choice.relevant, choice.kept, plan.forced, suspects, dataset.n_rows, is_tested),
        proof=proven.proof if proven else None,
        proof_without_suspects=proven.without_suspects if proven else None,
        curve=choice.curve,
        curve_metric=choice.curve_metric,
    )


def _notices(
    dataset: Dataset, ranking: Ranking, plan: Plan, choice: Choice, proven: Proven | None
) -> list[Notice]:
    notices = ranking.warnings + choice.notices + (proven.notices if proven else [])
    if proven and proven.proof.conclusion != NO_BETTER_THAN_GUESSING:
        notices = [notice for notice in notices if notice.code != "no_better_than_guessing"]
    if choice.is_capped:
        message = f"More than {plan.most_columns:,} columns are needed to predict as well as all of them."
        notices.append(Notice("capped", message))
    if squeezed := list(compress(dataset.names, plan.suspect & ~choice.kept)):
        notices.append(
            Notice("capped", f"There was no room to keep the suspect {quoted(squeezed)}.", squeezed)
        )
    if dataset.weights is not None and plan.judge.estimator is not None:
        from featsift.selection.judges.foreign import takes_weights

        if not takes_weights(plan.judge.estimator):
            message = (
                "The estimator takes no sample_weight, so the weights count in its scores but not its fit."
            )
            notices.append(Notice("weights_unused", message))
    return list({notice.message: notice for notice in notices}.values())
