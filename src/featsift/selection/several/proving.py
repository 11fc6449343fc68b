"""A proof for each target, from folds in which the whole joint selection is repeated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.preparing import MIN_ROWS
from featsift.dataset.resampling import Split
from featsift.errors import quoted
from featsift.importance.pooling import score_range
from featsift.results import Proof
from featsift.runtime.parallel import Runner
from featsift.selection.plan import Plan
from featsift.selection.proof.conclusions import NO_BETTER_THAN_GUESSING
from featsift.selection.proof.proving import (
    FoldResult,
    FoldTask,
    ProofSplits,
    Proven,
    fold_result,
    fold_rows,
    proven_in_folds,
    run_folds,
)
from featsift.selection.several.choosing import choose_for_all

MEAN_SCALED_SCORE = "mean_scaled_score"
# From the worst, and how each goes on after "the kept columns".
CONCLUSIONS = {
    "worse": "do worse than all",
    "inconclusive": "are not shown to be as good as all",
    "as good": "are as good as all",
    "better": "do better than all",
}


class JointProof(NamedTuple):
    of_targets: Sequence[Proven | None]  # None for a target that no fold could both train and test
    chosen_shares: np.ndarray | None


class _SharedTable(NamedTuple):
    datasets: Sequence[Dataset]
    positions: Sequence[np.ndarray]  # of each target's rows among those that are split
    plans: Sequence[Plan]


def prove_all_by_folds(
    datasets: Sequence[Dataset],
    positions: Sequence[np.ndarray],
    plans: Sequence[Plan],
    kept: np.ndarray,
    splits: ProofSplits,
    seed: int,
    runner: Runner,
) -> JointProof:
    folds = run_folds(_run_fold, splits.splits, runner, _SharedTable(datasets, positions, plans), seed)
    proofs: list[Proven | None] = []
    for target, (dataset, plan) in enumerate(zip(datasets, plans, strict=True)):
        numbers = [number for number, fold in enumerate(folds) if target in fold]
        own_folds = [folds[number][target] for number in numbers]
        if sum(len(fold.rows) for fold in own_folds) < 2:
            proofs.append(None)
            continue
        own_splits = [_own_split(splits.splits[number], positions[target]) for number in numbers]
        proofs.append(
            proven_in_folds(dataset, plan, kept, splits._replace(splits=own_splits), own_folds, seed)
        )
    choices = [next(iter(fold.values())).kept for fold in folds if fold]
    return JointProof(proofs, np.mean(choices, axis=0) if choices else None)


def _own_split(split: Split, positions: np.ndarray) -> Split:
    return np.flatnonzero(np.isin(positions, split[0])), np.flatnonzero(np.isin(positions, split[1]))


def _run_fold(task: FoldTask, table: _SharedTable, seed: int) -> dict[int, FoldResult]:
    """By the number of each target that has rows on both sides."""
    seed = task.own_seed(seed)
    rows = {}
    for target, dataset in enumerate(table.datasets):
        split = _own_split(task.split, table.positions[target])
        if len(split[0]) >= min(MIN_ROWS, dataset.n_rows // 2):
            rows[target] = fold_rows(dataset, split, table.plans[target], seed, task.runner)
    if not rows:
        return {}
    plans = [table.plans[target] for target in rows]
    kept = choose_for_all([own.train for own in rows.values()], plans, seed, task.runner).shared.kept
    return {
        target: fold_result(own, table.plans[target], kept, seed, task.runner)
        for target, own in rows.items()
        if len(own.held_out) > 0
    }


def overall_proof(proofs: dict[str, Proof]) -> Proof | None:
    """Each score is scaled so that guessing is 0 and perfection 1. The conclusion is the worst target's."""
    if not proofs:
        return None
    scaled = []
    for proof in proofs.values():
        numbers = np.array([proof.all - proof.guess, proof.kept - proof.guess, proof.low, proof.high])
        scaled.append(numbers / score_range(proof.metric, proof.guess))
    everything, kept, low, high = np.mean(scaled, axis=0).tolist()

    names_by_conclusion: dict[str, list[str]] = {}
    for name, proof in proofs.items():
        names_by_conclusion.setdefault(proof.conclusion, []).append(name)
    reached = [conclusion for conclusion in CONCLUSIONS if conclusion in names_by_conclusion]
    clauses = [f"{CONCLUSIONS[each]} for {quoted(names_by_conclusion[each])}" for each in reached]
    sentences = [f"On unseen rows the kept columns {', and '.join(clauses)}."] if clauses else []
    if NO_BETTER_THAN_GUESSING in names_by_conclusion:
        names = quoted(names_by_conclusion[NO_BETTER_THAN_GUESSING])
        sentences.append(f"For {names}, the model is no better than guessing.")
    conclusion = reached[0] if reached else NO_BETTER_THAN_GUESSING
    if conclusion == "better" and len(names_by_conclusion) > 1:
        conclusion = "as good"
    fullest = max(proofs.values(), key=lambda proof: proof.n_rows)
    return Proof(
        metric=MEAN_SCALED_SCORE,
        all=everything,
        kept=kept,
        low=low,
        high=high,
        guess=0.0,
        conclusion=conclusion,
        summary=" ".join(sentences),
        method=fullest.method,
        n_rows=fullest.n_rows,
    )
