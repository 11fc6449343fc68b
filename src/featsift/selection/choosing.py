"""One whole selection on some rows. It is run on all rows for the answer, and in each fold for the proof."""

from dataclasses import dataclass, field, replace

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.resampling.rows import dense_ranks
from featsift.errors import InputError
from featsift.results import CurvePoint, EffectOverTime, Notice, PathPoint
from featsift.results.path import best_columns
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.parallel import Runner
from featsift.selection.judges.comparison import Comparison
from featsift.selection.judges.scoring import metric_name
from featsift.selection.lasting import follow_effects, search_for_later_rows
from featsift.selection.plan import Plan
from featsift.selection.relevance.evidence import Evidence, Question
from featsift.selection.search.backward import EVERY_SIZE_UP_TO, next_size
from featsift.selection.search.grouping import Grouping
from featsift.selection.search.searching import SearchResult, search


@dataclass(frozen=True, eq=False)
class Choice:
    """What one selection found. Each array has an entry for each column."""

    relevant: np.ndarray
    q_values: np.ndarray
    kept: np.ndarray
    is_capped: bool  # more columns would have been kept but for the user's limit
    notices: list[Notice] = field(default_factory=list)
    path: list[PathPoint] = field(default_factory=list)
    curve: list[CurvePoint] = field(default_factory=list)
    curve_metric: str = ""
    effects: list[EffectOverTime] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _Sets:
    """The best sets of the judged columns, from the smallest up to all of them."""

    orders: list[np.ndarray]  # each set's columns, the most important first
    n_needed: int  # the size of the one that is enough
    scores: list[CurvePoint] = field(default_factory=list)  # of each, if the path is wanted
    comparison: Comparison | None = None
    effects: list[EffectOverTime] = field(default_factory=list)


def gather_evidence(
    part: Dataset, plan: Plan, columns: np.ndarray, seed: int, runner: Runner, given_forced: bool = True
) -> Evidence:
    """Ask the strategy about `part`, which holds the marked columns alone."""
    grouping = judged_grouping(plan, columns)
    forced = grouping.forced if given_forced else np.zeros_like(grouping.forced)
    question = Question(plan.fdr, forced, grouping.of_column, plan.criterion)
    with single_threaded_blas():
        evidence = plan.strategy.find_relevant(part, question, seed, runner)
    has_relevant_member = grouping.totals(evidence.relevant & ~forced) > 0
    return replace(evidence, relevant=has_relevant_member[grouping.of_column])


def choose(dataset: Dataset, plan: Plan, seed: int, runner: Runner, with_path: bool = False) -> Choice:
    """Find the relevant columns, then the best set of each size, and keep the one that the plan asks for."""
    if not plan.judged.any():
        return _unsearched_choice(plan)
    part = dataset.keep_columns(np.flatnonzero(plan.judged))
    if has_nothing_to_learn(part, plan):
        evidence = Evidence.none(len(part.columns))
    else:
        evidence = gather_evidence(part, plan, plan.judged, seed, runner)
    return choose_from_evidence(part, plan, evidence, dataset.names, seed, runner, with_path)


def has_nothing_to_learn(part: Dataset, plan: Plan) -> bool:
    """Whether the target is constant, or every judged column is forced."""
    return _is_constant(part) or bool(plan.forced[plan.judged].all())


def _is_constant(part: Dataset) -> bool:
    return bool((part.target.values == part.target.values[0]).all())


def _unsearched_choice(plan: Plan) -> Choice:
    """Where no search is possible: nothing is relevant, and what is kept anyway comes first."""
    kept, is_capped = kept_columns(plan, [plan.kept_anyway, plan.every_column], len(plan.kept_anyway))
    return Choice(np.zeros(len(kept), bool), np.ones(len(kept)), kept, is_capped)


def choose_from_evidence(
    part: Dataset,
    plan: Plan,
    evidence: Evidence,
    names: list[str],
    seed: int,
    runner: Runner,
    with_path: bool,
) -> Choice:
    """The search, once the evidence is gathered. `part` holds the judged columns, and `names` are of all."""
    if _is_constant(part):
        return _unsearched_choice(plan)
    judged = np.flatnonzero(plan.judged)
    grouping = judged_grouping(plan, plan.judged)
    relevant = np.zeros(len(plan.judged), bool)
    relevant[judged] = evidence.relevant
    q_values = np.ones(len(plan.judged))
    q_values[judged] = evidence.q_values

    find_sets = _strategys_own_sets if evidence.is_final else _searched_sets
    with single_threaded_blas():
        sets = find_sets(part, plan, grouping, evidence, with_path, seed, runner)
    orders = [plan.with_kept_anyway(judged[order]) for order in sets.orders]
    # The last set gains the twins, which change no score.
    everything = np.concatenate([orders[-1], np.setdiff1d(plan.every_column, orders[-1])])
    n_needed = sets.n_needed + int(plan.suspect.sum())
    kept, is_capped = kept_columns(plan, [*orders, everything], n_needed)

    choice = Choice(
        relevant[plan.twin_of],
        q_values[plan.twin_of],
        kept,
        is_capped,
        evidence.notices,
        effects=sets.effects,
    )
    if not with_path or sets.comparison is None:
        return choice
    return replace(
        choice,
        notices=choice.notices + sets.comparison.notices,
        path=path_points(names, [*orders, everything], [*sets.scores, sets.scores[-1]]),
        curve=evidence.curve or [point for point in reversed(sets.scores) if point.n_columns > 0],
        curve_metric=metric_name(sets.comparison.criterion.scoring),
    )


def path_points(names: list[str], orders: list[np.ndarray], scores: list[CurvePoint]) -> list[PathPoint]:
    """A point for each size, but none for the empty set."""
    by_size = {}
    for order, point in zip(orders, scores, strict=True):
        if len(order) > 0:
            columns = [names[column] for column in order]
            by_size[len(order)] = PathPoint(columns, point.score, point.low, point.high)
    return list(by_size.values())


def judged_grouping(plan: Plan, columns: np.ndarray) -> Grouping:
    """The feature groups of the marked columns, numbered afresh from 0."""
    return Grouping(dense_ranks(plan.feature_group_of_column[columns]), plan.forced[columns])


def _searched_sets(
    part: Dataset,
    plan: Plan,
    grouping: Grouping,
    evidence: Evidence,
    with_path: bool,
    seed: int,
    runner: Runner,
) -> _Sets:
    """The best set of each size, by cross-validating the judge. It starts from the relevant columns."""
    comparison = Comparison.create(part, plan.criterion, evidence.relevant | grouping.forced, seed, runner)
    smallest_wanted = 0 if with_path else plan.size_limit - np.count_nonzero(plan.suspect)

    def search_among(candidates: np.ndarray, outdated: np.ndarray) -> SearchResult:
        strength = np.where(outdated, -np.inf, evidence.strength)
        may_widen = not outdated.any()
        return search(comparison, grouping, candidates, strength, smallest_wanted, seed, runner, may_widen)

    # Without a time, this is one call of `search_among` on the relevant columns.
    found, effects, outdated = search_for_later_rows(
        comparison, grouping, evidence.relevant, search_among, plan.n_columns
    )
    orders = []
    for trial in found.trials:
        importance = grouping.totals(trial.importance)[grouping.of_column]
        # Outdated columns last, then relevant ones first, then by importance.
        order = np.lexsort((-importance, ~evidence.relevant, outdated))
        orders.append(order[trial.columns[order]])
    scores = [comparison.curve_point(trial) for trial in found.trials] if with_path else []
    return _Sets(orders, found.enough.size, scores, comparison, effects)


def _strategys_own_sets(
    part: Dataset,
    plan: Plan,
    grouping: Grouping,
    evidence: Evidence,
    with_path: bool,
    seed: int,
    runner: Runner,
) -> _Sets:
    """The strategy's picks are kept as they are. Smaller and larger sets follow its order of strength."""
    order = np.lexsort((-evidence.strength, ~evidence.relevant))
    free = grouping.of_column[order[~grouping.forced[order]]]
    _, first_mentions = np.unique(free, return_index=True)
    free = free[np.sort(first_mentions)]
    counts = [len(free), len(grouping.free(evidence.relevant))]
    while counts[-1] > 0:
        counts.append(next_size(counts[-1]))
    counts += range(min(len(free), EVERY_SIZE_UP_TO + 1))
    sets = [grouping.columns(free[:count]) for count in sorted(set(counts))]
    picked = evidence.relevant | grouping.forced
    found = _Sets([order[columns[order]] for columns in sets], int(np.count_nonzero(picked)))
    if not with_path:
        return found
    comparison = Comparison.create(part, plan.criterion, picked, seed, runner)
    scores = [comparison.curve_point(comparison.trial(columns, with_importance=False)) for columns in sets]
    effects = follow_effects(comparison, grouping, picked)
    return replace(found, scores=scores, comparison=comparison, effects=effects)


def check_exact_size(plan: Plan, kept: np.ndarray) -> None:
    """Feature groups are taken whole, so they may not add up to `n_columns`."""
    if plan.n_columns is not None and kept.sum() != plan.n_columns:
        raise InputError(
            f"The best feature groups do not add up to exactly {plan.n_columns:,} columns; ask for another "
            "number, or give it as the most columns to keep."
        )


def kept_columns(plan: Plan, orders: list[np.ndarray], n_needed: int) -> tuple[np.ndarray, bool]:
    """The columns to keep, and whether the user's limit left out some that are needed."""
    size = plan.n_columns
    if size is None:
        size = int(min(n_needed, plan.size_limit))
        orders = [order for order in orders if len(order) <= n_needed]
    feature_group_of = dict(enumerate(plan.feature_group_of_column.tolist()))
    kept = np.zeros(len(plan.judged), bool)
    kept[best_columns([order.tolist() for order in orders], size, feature_group_of)] = True
    return kept, size < n_needed
