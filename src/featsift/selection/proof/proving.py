"""All columns against the kept ones, on rows that had no part in the selection."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.dataset import reweighted
from featsift.dataset.resampling import Buckets, Rows, Split
from featsift.models.pilot import with_pilot_fit
from featsift.results import Notice, Proof
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.selection.choosing import choose
from featsift.selection.judges.criterion import Criterion
from featsift.selection.judges.judge import training_sample
from featsift.selection.judges.scoring import HeldOutRows, metric_name
from featsift.selection.plan import Plan
from featsift.selection.proof.conclusions import conclude
from featsift.selection.proof.drift import drift_notices
from featsift.selection.relevance.shadows.rounds import round_rows

# From this many rows, one split holds out enough of them.
ONE_SPLIT_ROWS = 20_000
DRIFT_ROWS = 5_000

Outcome = TypeVar("Outcome")


@dataclass(frozen=True, eq=False)
class Proven:
    """The proof, and what else came of it."""

    proof: Proof
    without_suspects: Proof | None
    chosen_shares: np.ndarray | None  # for each column, the share of the folds that kept it
    notices: list[Notice]
    # Where the score depends on whether a recurring group, such as a shop, was seen in training.
    on_known_groups: Proof | None = None
    on_new_groups: Proof | None = None


class ProofSplits(NamedTuple):
    splits: list[Split]
    method: str  # where the held-out rows come from, in words
    are_random: bool
    rows: Rows | None = None  # what the splits keep together, if not what the dataset does


class FoldTask(NamedTuple):
    number: int
    split: Split
    runner: Runner

    def own_seed(self, seed: int) -> int:
        return int(generator(seed, "proof fold", self.number).integers(2**31))


class FoldTables(NamedTuple):
    train: Dataset
    test: Dataset
    held_out: np.ndarray  # where the rows of `test` are in the whole dataset


class FoldResult(NamedTuple):
    kept: np.ndarray
    rows: np.ndarray  # held out
    weights: np.ndarray
    predictions: list[np.ndarray]  # by all columns and by the kept ones; then both without the suspects


def proof_splits(dataset: Dataset, cv: Any, seed: int) -> ProofSplits:
    """The user's `cv`, or default folds, or for a long table one split."""
    rows = dataset.rows
    if cv is None and dataset.n_rows >= ONE_SPLIT_ROWS:
        splits = rows.folds(4 if rows.time is None else 2, generator(seed, "folds"), n_last=1)
    else:
        splits = dataset.splits(cv, seed)
    method = "one split" if len(splits) == 1 else f"{len(splits)} folds"
    if cv is not None and not isinstance(cv, int | np.integer):
        return ProofSplits(splits, f"{method} as given", are_random=False)
    if rows.time is not None:
        return ProofSplits(
            splits, f"{method}, trained on the past and tested on what follows", are_random=False
        )
    if rows.groups is not None:
        method += " of whole groups"
    return ProofSplits(splits, method, are_random=True)


def prove_by_folds(
    dataset: Dataset, plan: Plan, kept: np.ndarray, splits: ProofSplits, seed: int, runner: Runner
) -> Proven:
    """The whole selection is repeated on each fold's training rows.

    The folds share what no target went into: the encoding, the bins and the twins.
    """
    folds = run_folds(_run_fold, splits.splits, runner, dataset, plan, seed)
    return proven_in_folds(dataset, plan, kept, splits, folds, seed)


def run_folds(
    run: Callable[..., Outcome], splits: list[Split], runner: Runner, *shared: Any
) -> list[Outcome]:
    """`run(task, *shared)` for each fold."""
    if len(splits) == 1:
        return [run(FoldTask(0, splits[0], runner), *shared)]
    return list(runner.map(run, _fold_tasks(splits, runner), *shared, stage="Proof"))


def proven_in_folds(
    dataset: Dataset, plan: Plan, kept: np.ndarray, splits: ProofSplits, folds: list[FoldResult], seed: int
) -> Proven:
    """Pool the folds' held-out predictions into a proof. Folds that are not random are checked for drift."""
    scored = dataset if splits.rows is None else replace(dataset, rows=splits.rows)
    proof, without_suspects = _proofs(scored, plan, folds, splits.method)
    pairs = []
    if not splits.are_random:
        for split in splits.splits[-5:]:
            pairs.append([_sample_of(dataset, rows, DRIFT_ROWS, seed)[0] for rows in split])
    chosen_shares = np.mean([fold.kept for fold in folds], axis=0)
    return Proven(proof, without_suspects, chosen_shares, drift_notices(pairs, kept))


def prove_on_test(
    dataset: Dataset, test: Dataset, plan: Plan, kept: np.ndarray, seed: int, runner: Runner
) -> Proven:
    """The selection never saw `test`, so it need not be repeated."""
    part, rows = _sample_of(test, np.arange(test.n_rows), _most_held_out_rows(test), seed)
    fold = FoldResult(kept, rows, part.row_weights, _predict(dataset, part, plan, kept, seed, runner))
    proof, without_suspects = _proofs(test, plan, [fold], "the test table")
    drift = drift_notices([[dataset.sample(DRIFT_ROWS, generator(seed, "drift")), part]], kept)
    return Proven(proof, without_suspects, None, test.notices + drift)


def _fold_tasks(splits: list[Split], runner: Runner) -> list[FoldTask]:
    """A thread for each fold, but the last few share out those that would otherwise be idle."""
    n_last = 0 if runner.client else len(splits) % runner.n_threads
    tasks = []
    for number, split in enumerate(splits):
        is_among_last = number >= len(splits) - n_last
        tasks.append(FoldTask(number, split, Runner(runner.n_threads // n_last if is_among_last else 1)))
    return tasks


def _run_fold(task: FoldTask, dataset: Dataset, plan: Plan, seed: int) -> FoldResult:
    """Select on the fold's training rows alone, and predict its held-out rows."""
    seed = task.own_seed(seed)
    rows = fold_rows(dataset, task.split, plan, seed, task.runner)
    kept = choose(rows.train, plan, seed, task.runner).kept
    return fold_result(rows, plan, kept, seed, task.runner)


def fold_rows(dataset: Dataset, split: Split, plan: Plan, seed: int, runner: Runner) -> FoldTables:
    """A bounded sample of each side of the split."""
    train, _ = _sample_of(dataset, split[0], 2 * round_rows(dataset), seed)
    test, held_out = _sample_of(dataset, split[1], _most_held_out_rows(dataset), seed)
    return FoldTables(with_pilot_fit(train, seed, runner, ~plan.suspect), test, held_out)


def fold_result(rows: FoldTables, plan: Plan, kept: np.ndarray, seed: int, runner: Runner) -> FoldResult:
    predictions = _predict(rows.train, rows.test, plan, kept, seed, runner)
    return FoldResult(kept, rows.held_out, rows.test.row_weights, predictions)


def _most_held_out_rows(dataset: Dataset) -> int:
    """As many as fit in 16 million cells, predictions included."""
    width = dataset.values.stored_per_row + 4 * dataset.target.n_classes + 1
    return int(np.clip((1 << 24) / width, 2_000, 100_000))


def _sample_of(dataset: Dataset, rows: np.ndarray, most: int, seed: int) -> tuple[Dataset, np.ndarray]:
    """At most about `most` of those rows, and which they are."""
    picks, factors = dataset.rows.take(rows).sample(most, generator(seed, "proof rows"), prefer_held=True)
    part = dataset.take(rows[picks]).loaded()
    part.weights = reweighted(part.weights, factors)
    return part, rows[picks]


def _predict(
    train: Dataset, test: Dataset, plan: Plan, kept: np.ndarray, seed: int, runner: Runner
) -> list[np.ndarray]:
    """In the order of `FoldResult.predictions`. Equal sets are fitted once, and an empty one guesses."""
    sets = [np.ones(len(kept), bool), kept]
    if plan.suspect.any():
        sets += [columns & ~plan.suspect for columns in sets]
    distinct = {columns.tobytes(): columns for columns in sets if columns.any()}
    with single_threaded_blas():
        found = plan.criterion.judge.fit_predict(
            training_sample(train, seed), test, list(distinct.values()), seed, runner
        )
    predictions = dict(zip(distinct, found, strict=True))
    guesses = np.tile(train.target.guess(train.weights), (test.n_rows, 1))
    return [predictions.get(columns.tobytes(), guesses) for columns in sets]


def _proofs(dataset: Dataset, plan: Plan, folds: list[FoldResult], method: str) -> tuple[Proof, Proof | None]:
    """From all folds' held-out rows together: with the suspects, and without them if there are any."""
    rows = np.concatenate([fold.rows for fold in folds])
    weights = np.concatenate([fold.weights for fold in folds])
    distinct, positions = np.unique(rows, return_inverse=True)
    buckets = dataset.rows.take(distinct).buckets(64)
    held_out = HeldOutRows(
        plan.criterion.scoring,
        dataset.target.take(rows),
        weights if np.ptp(weights) > 0 else None,
        Buckets(buckets.of_row[positions], buckets.shape),
    )
    pooled = [np.concatenate(parts) for parts in zip(*(fold.predictions for fold in folds), strict=True)]
    by_all, by_kept = pooled[:2]
    proof = _proof(held_out, plan.criterion, by_all, by_kept, method, len(distinct))
    if not plan.suspect.any():
        return proof, None
    by_all, by_kept = pooled[2:]
    return proof, _proof(held_out, plan.criterion, by_all, by_kept, method, len(distinct))


def _proof(
    held_out: HeldOutRows,
    criterion: Criterion,
    by_all: np.ndarray,
    by_kept: np.ndarray,
    method: str,
    n_rows: int,
) -> Proof:
    """The scores of all and of the kept columns, the 95% interval of their difference, and what follows."""
    everything, kept, guess = held_out.score(by_all), held_out.score(by_kept), held_out.guess_score
    gain = kept - everything
    half_width = held_out.half_width(gain)
    # Two scores are compared with guessing, and folds share their training rows; so the margin is wider.
    beats_guessing = any(
        lead.value > 1.25 * held_out.half_width(lead) + 1e-12 * abs(guess.value)
        for lead in (everything - guess, kept - guess)
    )
    proof = Proof(
        metric=metric_name(held_out.scoring),
        all=everything.value,
        kept=kept.value,
        low=gain.value - half_width,
        high=gain.value + half_width,
        guess=guess.value,
        conclusion="",
        summary="",
        method=method,
        n_rows=n_rows,
    )
    return conclude(proof, criterion.allowed_score_loss(everything.value, guess.value), beats_guessing)
