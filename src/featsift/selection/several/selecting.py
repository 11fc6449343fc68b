"""From the targets' rankings to the Selection that the user gets."""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import compress

import numpy as np

from featsift.dataset import Dataset
from featsift.errors import quoted
from featsift.importance.pooling import pooled_notices
from featsift.importance.ranking.several import pooled_ranking
from featsift.models.pilot import with_pilot_fit
from featsift.results import Notice, Ranking, Selection
from featsift.selection.choosing import Choice, check_exact_size
from featsift.selection.plan import Plan
from featsift.selection.proof.proving import ProofSplits, prove_on_test
from featsift.selection.reporting import build_selection, summary_of
from featsift.selection.several.choosing import choose_for_all
from featsift.selection.several.proving import JointProof, overall_proof, prove_all_by_folds
from featsift.selection.verdicts import with_verdicts
from featsift.studies import Studies
from featsift.study import Study


def select_for_all(
    studies: Studies,
    rankings: Sequence[Ranking],
    plans: Sequence[Plan],
    tests: Sequence[Dataset] | None,
    splits: ProofSplits | None,
) -> Selection:
    """The proof is on `tests`, or by `splits` of all targets' rows, or skipped."""
    plan, seed, runner = plans[0], studies.each[0].seed, studies.each[0].runner
    datasets = [study.dataset for study in studies.each]
    if plan.suspect.any():
        datasets = [with_pilot_fit(dataset, seed, runner, ~plan.suspect) for dataset in datasets]
    joint = choose_for_all(datasets, plans, seed, runner, with_path=True)
    kept = joint.shared.kept
    check_exact_size(plan, kept)

    proof = JointProof([None] * len(plans), None)
    if tests is not None:
        parts = zip(datasets, tests, plans, strict=True)
        proof = JointProof([prove_on_test(*part, kept, seed, runner) for part in parts], None)
    elif splits is not None:
        proof = prove_all_by_folds(datasets, studies.positions(), plans, kept, splits, seed, runner)

    by_target = {}
    for target, study in enumerate(studies.each):
        proven = proof.of_targets[target]
        own = build_selection(study, rankings[target], plans[target], joint.of_targets[target], proven)
        if splits is not None and proven is None:
            message = (
                f"No fold has rows of {own.target!r} both to train on and to hold out, so it has no proof."
            )
            own.warnings.append(Notice("target_not_proven", message, [own.target]))
        own.relevant = _relevant_among_several(own, study, plan, len(plans))
        by_target[own.target] = own

    names = datasets[0].names
    serves: dict[str, list[str]] = {name: [] for name in names}
    for own, needed in zip(by_target.values(), joint.needed, strict=True):
        for name in {*own.relevant, *compress(names, needed & kept & ~plan.forced)}:
            serves[name].append(own.target)
    for own in by_target.values():
        _reword_for_one_target(own, serves, set(compress(names, plan.forced)))
    ranking = pooled_ranking(studies, rankings)
    return _shared_selection(studies, ranking, plan, joint.shared, proof, by_target, serves)


def _relevant_among_several(own: Selection, study: Study, plan: Plan, n_targets: int) -> list[str]:
    """A forced column, or one that may give another target away, is tested for each target: by Bonferroni."""
    leaks = {name for leak in study.leaks for name in leak.columns}
    untested = {study.dataset.names[column] for column in plan.kept_anyway} - leaks
    silent = set()
    for column in own.columns:
        if column.name in untested and (column.q_value is None or n_targets * column.q_value > plan.fdr):
            silent.add(column.name)
    return [name for name in own.relevant if name not in silent]


def _reword_for_one_target(own: Selection, serves: dict[str, list[str]], forced: set[str]) -> None:
    """Some of the kept columns are there only for other targets."""
    columns = []
    for column in own.columns:
        targets = serves[column.name]
        if column.verdict == "keep" and column.name not in forced and targets and own.target not in targets:
            column = replace(column, reason=f"Kept for {quoted(targets)}.")
        columns.append(column)
    own.columns = columns
    n_serving = len([name for name in own.kept if own.target in serves[name]])
    own.summary = (
        f"The columns were chosen for several targets at once. Serving {own.target!r}: {n_serving:,} of the "
        f"{len(own.kept):,} kept."
    )


def _shared_directions(by_target: dict[str, Selection], serves: dict[str, list[str]]) -> dict[str, int]:
    """A column has one only if it is the same for every target that it serves."""
    found: dict[str, set[int]] = {name: set() for name in serves}
    for target, own in by_target.items():
        for column in own.columns:
            if target in serves[column.name]:
                found[column.name].add(column.direction)
    return {name: directions.pop() if len(directions) == 1 else 0 for name, directions in found.items()}


def _shared_selection(
    studies: Studies,
    ranking: Ranking,
    plan: Plan,
    choice: Choice,
    proof: JointProof,
    by_target: dict[str, Selection],
    serves: dict[str, list[str]],
) -> Selection:
    fullest = max(studies.each, key=lambda study: study.dataset.n_rows)
    dataset = fullest.dataset
    choice = _with_evidence_on_unjudged(choice, plan, dataset.names, list(by_target.values()))
    columns = with_verdicts(ranking.columns, dataset, plan, choice, proof.chosen_shares, fullest.seed)
    shared = {field.name: getattr(ranking, field.name) for field in fields(ranking)}
    # A picture of a target belongs to that target's own result.
    directions = _shared_directions(by_target, serves)
    shared["columns"] = [
        replace(column, serves=serves[column.name], profile=None, direction=directions[column.name])
        for column in columns
    ]
    shared["warnings"] = pooled_notices({name: own.warnings for name, own in by_target.items()})
    shared["by_target"] = by_target
    proofs, proofs_without_suspects = {}, {}
    for name, own in by_target.items():
        if own.proof is not None:
            proofs[name] = own.proof
        if own.proof_without_suspects is not None:
            proofs_without_suspects[name] = own.proof_without_suspects
    return Selection(
        **shared,
        relevant=list(compress(dataset.names, choice.relevant)),
        kept=list(compress(dataset.names, choice.kept)),
        summary=summary_of(dataset, plan, choice, None),
        proof=overall_proof(proofs),
        proof_without_suspects=overall_proof(proofs_without_suspects),
        path=choice.path,
        curve=choice.curve,
        curve_metric=choice.curve_metric,
    )


def _with_evidence_on_unjudged(choice: Choice, plan: Plan, names: list[str], own: list[Selection]) -> Choice:
    """Each target tested the forced and suspect columns apart. Their q-values are Bonferroni's."""
    relevant, q_values = choice.relevant.copy(), choice.q_values.copy()
    by_name = [{column.name: column.q_value for column in selection.columns} for selection in own]
    for column in plan.kept_anyway.tolist():
        own_q_values = np.array([q_value_of[names[column]] for q_value_of in by_name], float)
        q_values[column] = np.minimum(1, len(own) * np.fmin.reduce(own_q_values))
        relevant[column] = plan.suspect[column] or any(names[column] in each.relevant for each in own)
    return replace(choice, relevant=relevant, q_values=q_values)
