"""One whole selection for several targets on some rows: all for the answer, or a fold's for the proof."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from featsift.dataset import Dataset
from featsift.results import CurvePoint
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.parallel import Runner
from featsift.selection.choosing import (
    Choice,
    choose,
    choose_from_evidence,
    judged_grouping,
    kept_columns,
    path_points,
)
from featsift.selection.judges.comparison import Trial
from featsift.selection.judges.scoring import metric_name
from featsift.selection.plan import Plan
from featsift.selection.relevance.evidence import Evidence
from featsift.selection.search.grouping import Grouping
from featsift.selection.several.evidence import gather_evidence_for_all
from featsift.selection.several.needs import Need, share_stand_ins, union_of
from featsift.selection.several.sizes import importance_in, larger_sets, smaller_sets, trials_of

MEAN_SKILL = "mean_skill"


@dataclass(frozen=True, eq=False)
class JointChoice:
    shared: Choice
    of_targets: list[Choice]  # each with its own evidence and scores, and the shared kept columns
    needed: np.ndarray  # targets by columns: those that the search took for each


def choose_for_all(
    datasets: Sequence[Dataset], plans: Sequence[Plan], seed: int, runner: Runner, with_path: bool = False
) -> JointChoice:
    """Search for each target, let them share stand-ins, and keep the union or the size that is asked for.

    The datasets have the same columns, and the plans differ only in their criterion.
    """
    plan = plans[0]
    judged = np.flatnonzero(plan.judged)
    needed = np.zeros((len(plans), len(plan.judged)), bool)
    if len(judged) == 0:
        choice = choose(datasets[0], plan, seed, runner)
        return JointChoice(choice, [choice] * len(plans), needed)

    parts = [dataset.keep_columns(judged) for dataset in datasets]
    evidence, judged_q_values = gather_evidence_for_all(parts, plans, seed, runner)
    choices, needs = [], []
    for part, own_plan, own_evidence in zip(parts, plans, evidence, strict=True):
        unlimited = replace(own_plan, max_columns=None, n_columns=None)
        choice = choose_from_evidence(
            part, unlimited, own_evidence, datasets[0].names, seed, runner, with_path=False
        )
        choices.append(choice)
        needs.append(Need(part, own_plan.criterion, own_evidence.relevant, choice.kept[judged], seed, runner))

    grouping = judged_grouping(plan, plan.judged)
    n_suspects = np.count_nonzero(plan.suspect)
    by_evidence = _by_evidence(evidence, judged_q_values)
    with single_threaded_blas():
        share_stand_ins(needs, grouping)
        enough = union_of(needs)
        smaller = list(smaller_sets(needs, grouping, 0 if with_path else plan.size_limit - n_suspects))
        sets = [*reversed(smaller), enough, *larger_sets(needs, grouping, by_evidence)]
        by_importance = by_evidence
        if with_path or smaller:
            by_importance = _by_importance(needs, grouping, [*smaller, enough], by_evidence)
    orders = [plan.with_kept_anyway(judged[by_importance[columns[by_importance]]]) for columns in sets]
    # The last set gains the twins, which change no score.
    orders.append(np.concatenate([orders[-1], np.setdiff1d(plan.every_column, orders[-1])]))
    kept, is_capped = kept_columns(plan, orders, int(np.count_nonzero(enough) + n_suspects))

    needed[:, judged] = [need.columns for need in needs]
    q_values = np.ones(len(plan.judged))
    q_values[judged] = judged_q_values
    relevant = np.any([choice.relevant for choice in choices], axis=0)
    shared = Choice(relevant, q_values[plan.twin_of], kept, is_capped)
    choices = [replace(choice, kept=kept, is_capped=is_capped) for choice in choices]
    joint = JointChoice(shared, choices, needed)
    if not with_path:
        return joint
    with single_threaded_blas():
        return _with_paths(joint, needs, sets, orders, datasets[0].names)


def _by_evidence(evidence: Sequence[Evidence], q_values: np.ndarray) -> np.ndarray:
    """The columns: relevant ones first, then by q-value, and then by their best place for any target."""
    is_relevant = np.any([own.relevant for own in evidence], axis=0)
    places = [np.argsort(np.argsort(-own.strength, kind="stable")) for own in evidence]
    return np.lexsort((np.min(places, axis=0), q_values, ~is_relevant))


def _by_importance(
    needs: Sequence[Need], grouping: Grouping, eliminated: list[np.ndarray], by_evidence: np.ndarray
) -> np.ndarray:
    """The columns: those that elimination kept longest first."""
    n_survived = np.sum(eliminated, axis=0)
    importance = grouping.totals(importance_in(needs, union_of(needs)))[grouping.of_column]
    return np.lexsort((np.argsort(by_evidence), -importance, -n_survived))


def _with_paths(
    joint: JointChoice,
    needs: Sequence[Need],
    sets: list[np.ndarray],
    orders: list[np.ndarray],
    names: list[str],
) -> JointChoice:
    """Each target's path has its own score, and the shared one has their mean skill."""
    sizes = [int(np.count_nonzero(columns)) for columns in sets]
    trials = [trials_of(needs, columns) for columns in sets[:-1]]
    trials.append([need.comparison.trial(sets[-1], with_importance=False) for need in needs])

    def scored(choice: Choice, scores: list[CurvePoint], metric: str) -> Choice:
        points = [replace(point, n_columns=size) for point, size in zip(scores, sizes, strict=True)]
        curve = [point for point in reversed(points) if point.n_columns > 0]
        return replace(
            choice, path=path_points(names, orders, [*points, points[-1]]), curve=curve, curve_metric=metric
        )

    choices = []
    for position, (choice, need) in enumerate(zip(joint.of_targets, needs, strict=True)):
        comparison = need.comparison
        own_trials = [of_set[position] for of_set in trials]
        point_of = {trial: comparison.curve_point(trial) for trial in dict.fromkeys(own_trials)}
        choice = replace(choice, notices=choice.notices + comparison.notices)
        scores = [point_of[trial] for trial in own_trials]
        choices.append(scored(choice, scores, metric_name(comparison.criterion.scoring)))
    shared = scored(joint.shared, [_mean_point(needs, of_set) for of_set in trials], MEAN_SKILL)
    return replace(joint, shared=shared, of_targets=choices)


def _mean_point(needs: Sequence[Need], trials: Sequence[Trial]) -> CurvePoint:
    skill = float(np.mean([trial.skill.value for trial in trials]))
    pairs = zip(needs, trials, strict=True)
    half_width = float(np.mean([need.comparison.by_skill.half_width(trial.skill) for need, trial in pairs]))
    return CurvePoint(0, skill, skill - half_width, skill + half_width)
