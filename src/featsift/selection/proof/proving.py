"""All columns against the kept ones, on rows that had no part in the selection."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from featsift.dataset import Dataset, Target
from featsift.dataset.dataset import reweighted
from featsift.dataset.resampling import Buckets, Split
from featsift.dataset.resampling.buckets import t_quantile
from featsift.results import Notice, Proof
from featsift.runtime.parallel import Runner, single_threaded_blas
from featsift.runtime.randomness import generator
from featsift.selection.choosing import Plan, choose
from featsift.selection.judges.scoring import Yardstick, metric_name
from featsift.selection.proof.conclusions import conclude
from featsift.selection.proof.drift import drift_notices
from featsift.selection.relevance.shadows.rounds import round_rows

# From this many rows, one split holds out enough of them.
ONE_SPLIT_ROWS = 20_000
MOST_HELD_OUT_ROWS = 100_000
HELD_OUT_CELLS = 1 << 24
N_BUCKETS = 64
# Two scores are compared with guessing, and folds share their training rows; both call for a wider margin.
GUESSING_MARGIN = 1.25


@dataclass(frozen=True, eq=False)
class Proven:
    proof: Proof
    without_suspects: Proof | None
    chosen_shares: np.ndarray | None
    notices: list[Notice]


class _Fold(NamedTuple):
    kept: np.ndarray
    rows: np.ndarray  # held out
    weights: np.ndarray
    predictions: list[np.ndarray]  # by all columns and by the kept ones; then both without the suspects


def proof_splits(dataset: Dataset, cv: Any, seed: int) -> tuple[list[Split], str]:
    """The splits, and where their held-out rows come from, in words."""
    rows = dataset.rows
    if cv is None and dataset.n_rows >= ONE_SPLIT_ROWS:
        splits = dataset.splits(4 if rows.time is None else 2, seed)[-1:]
    else:
        splits = dataset.splits(cv, seed)
    method = "one split" if len(splits) == 1 else f"{len(splits)} folds"
    if cv is not None and not isinstance(cv, int | np.integer):
        return splits, f"{method} as given"
    if rows.time is not None:
        return splits, f"{method}, trained on the past and tested on what follows"
    return splits, method + ("" if rows.groups is None else " of whole groups")


def prove_by_folds(
    dataset: Dataset,
    plan: Plan,
    kept: np.ndarray,
    splits: list[Split],
    method: str,
    seed: int,
    runner: Runner,
) -> Proven:
    """The whole selection is repeated on each fold's training rows."""
    if len(splits) == 1:
        folds = [_run_fold((0, splits[0], runner), dataset, plan, seed)]
    else:
        # The folds of the last round share out the threads that would otherwise be idle.
        n_last = 0 if runner.client else len(splits) % runner.n_threads
        inner = [Runner()] * (len(splits) - n_last) + [Runner(runner.n_threads // (n_last or 1))] * n_last
        tasks = list(zip(range(len(splits)), splits, inner, strict=True))
        folds = list(runner.map(_run_fold, tasks, dataset, plan, seed, stage="Proof"))
    proofs = _proofs(dataset, plan, folds, method)
    is_shuffled = dataset.rows.time is None and not method.endswith("as given")
    pairs = [] if is_shuffled else splits[-5:]
    parts = [[_part(dataset, rows, 5_000, seed)[0] for rows in split] for split in pairs]
    return Proven(*proofs, np.mean([fold.kept for fold in folds], axis=0), drift_notices(parts, kept))


def prove_on_test(
    dataset: Dataset, test: Dataset, plan: Plan, kept: np.ndarray, seed: int, runner: Runner
) -> Proven:
    """The selection never saw `test`, so it need not be repeated."""
    part, rows = _part(test, np.arange(test.n_rows), _held_out_rows(test), seed)
    proofs = _proofs(test, plan, [_compare(dataset, part, rows, plan, kept, seed, runner)], "the test table")
    rng = generator(seed, "drift")
    return Proven(*proofs, None, test.notices + drift_notices([[dataset.sample(5_000, rng), part]], kept))


def _held_out_rows(dataset: Dataset) -> int:
    width = (0 if dataset.is_sparse else dataset.values.shape[1]) + 4 * len(dataset.target.classes) + 1
    return int(np.clip(HELD_OUT_CELLS // width, 2_000, MOST_HELD_OUT_ROWS))


def _part(dataset: Dataset, rows: np.ndarray, most: int, seed: int) -> tuple[Dataset, np.ndarray]:
    """At most about `most` of those rows, and which they are."""
    picks, factors = dataset.rows.take(rows).sample(most, generator(seed, "proof rows"), prefer_held=True)
    part = dataset.take(rows[picks]).loaded()
    part.weights = reweighted(part.weights, factors)
    return part, rows[picks]


def _run_fold(task: tuple[int, Split, Runner], dataset: Dataset, plan: Plan, seed: int) -> _Fold:
    number, split, runner = task
    seed = int(generator(seed, "proof fold", number).integers(2**31))
    train, _ = _part(dataset, split[0], 2 * round_rows(dataset), seed)
    test, rows = _part(dataset, split[1], _held_out_rows(dataset), seed)
    return _compare(train, test, rows, plan, choose(train, plan, seed, runner).kept, seed, runner)


def _compare(
    train: Dataset, test: Dataset, rows: np.ndarray, plan: Plan, kept: np.ndarray, seed: int, runner: Runner
) -> _Fold:
    sets = [np.ones(len(kept), bool), kept]
    sets += [columns & ~plan.suspect for columns in sets if plan.suspect.any()]
    made: dict[bytes, np.ndarray] = {}
    with single_threaded_blas():
        for columns in sets:
            if columns.tobytes() not in made:
                made[columns.tobytes()] = plan.judge.predict(train, test, columns, seed, runner)
    weights = np.ones(len(rows)) if test.weights is None else test.weights
    return _Fold(kept, rows, weights, [made[columns.tobytes()] for columns in sets])


def _proofs(dataset: Dataset, plan: Plan, folds: list[_Fold], method: str) -> tuple[Proof, Proof | None]:
    rows, weights = (np.concatenate([fold[field] for fold in folds]) for field in (1, 2))
    distinct, positions = np.unique(rows, return_inverse=True)
    buckets = dataset.rows.take(distinct).buckets(N_BUCKETS)
    target: Target = dataset.target.take(rows)
    yardstick = Yardstick(
        plan.judge.scoring,
        target,
        weights if np.ptp(weights) else None,
        Buckets(buckets.of_row[positions], buckets.shape),
    )
    pooled = [np.concatenate(parts) for parts in zip(*(fold.predictions for fold in folds), strict=True)]
    proofs = [
        replace(
            _proof(yardstick, plan.judge.tolerance, *pooled[at : at + 2]), method=method, n_rows=len(distinct)
        )
        for at in range(0, len(pooled), 2)
    ]
    return proofs[0], proofs[1] if len(proofs) > 1 else None


def _proof(yardstick: Yardstick, tolerance: float, by_all: np.ndarray, by_kept: np.ndarray) -> Proof:
    everything, kept, guess = (
        yardstick.marks(by_all).score,
        yardstick.marks(by_kept).score,
        yardstick.guessing.score,
    )
    reach = t_quantile(min(yardstick.buckets.shape) - 1)
    gain = kept - everything
    low, high = (gain.value + side * reach * yardstick.error(gain) for side in (-1, 1))
    beats_guessing = any(
        lead.value > GUESSING_MARGIN * reach * yardstick.error(lead) + 1e-12 * abs(guess.value)
        for lead in (everything - guess, kept - guess)
    )
    figures = Proof(
        metric_name(yardstick.scoring), everything.value, kept.value, low, high, guess.value, "", "", "", 0
    )
    return conclude(figures, yardstick.allowance(tolerance), beats_guessing)
