"""The default strategy: a column is relevant if it stands out from shuffled copies of all columns."""

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.prewhitening import prewhiten
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.selection.relevance.common import free_units
from featsift.selection.relevance.evidence import Evidence, Question
from featsift.selection.relevance.shadows.q_values import FalseShares, estimate_false_shares
from featsift.selection.relevance.shadows.rounds import FOREST_ROWS, RoundTable, round_rows, score_round

FIRST_ROUNDS = 8
# Those are enough where a round is slow, or where so many discoveries make their false share steady.
MANY_DISCOVERIES = 30
LARGE_CELLS = 1 << 23
# While verdicts are in doubt the rounds double, up to this many divided by `fdr`, and to this much work.
ROUNDS_PER_FDR = 6.4
MOST_ROUNDS = 256
MOST_CELL_ROUNDS = 1 << 27
# Doubt about this share of the discoveries is not worth more rounds.
TOLERATED_DOUBT = 0.1


def find_relevant(dataset: Dataset, question: Question, seed: int, runner: Runner) -> Evidence:
    table = prewhiten(dataset)
    notices = table.notices[len(dataset.notices) :] + _sampling_notices(table)
    free = free_units(question)
    estimate = _play_rounds(table, question, seed, runner)
    q_values = np.ones(len(free))
    q_values[free] = estimate.q_values
    strength = np.full(len(free), np.inf)
    strength[free] = estimate.strength
    of_column = question.feature_group_of_column
    return Evidence(q_values[of_column] <= question.fdr, q_values[of_column], strength[of_column], notices)


def _play_rounds(table: Dataset, question: Question, seed: int, runner: Runner) -> FalseShares:
    """Until the verdicts are clear. The estimate has an entry for each feature group that is not forced."""
    forced, of_column = question.forced, question.feature_group_of_column
    free = free_units(question)
    source = _round_source(table, forced, seed, runner)
    cells = min(table.n_rows, round_rows(table)) * max(len(forced), 50)
    most_rounds = min(ROUNDS_PER_FDR / question.fdr, MOST_ROUNDS, MOST_CELL_ROUNDS / cells)
    is_slow = cells >= LARGE_CELLS or table.n_rows >= FOREST_ROWS
    scores: list[np.ndarray] = []
    while True:
        numbers = range(len(scores), max(FIRST_ROUNDS, 2 * len(scores)))
        for found in runner.map(score_round, numbers, source, forced, of_column, seed, stage="Shadow rounds"):
            scores.append(found[..., free])
        estimate = estimate_false_shares(np.array(scores))
        are_many = np.count_nonzero(estimate.q_values <= question.fdr) >= MANY_DISCOVERIES
        may_stop = is_slow or are_many or len(scores) > FIRST_ROUNDS
        if may_stop and (2 * len(scores) > most_rounds or _is_settled(estimate, question.fdr)):
            return estimate


def _round_source(table: Dataset, forced: np.ndarray, seed: int, runner: Runner) -> RoundTable | Dataset:
    """One prepared table for all rounds, unless it is so long that each round draws its own rows."""
    if table.n_rows <= round_rows(table):
        return RoundTable.create(table.loaded(), forced, generator(seed, "shadow table"), runner)
    table.binned(runner)
    return table


def _is_settled(estimate: FalseShares, fdr: float) -> bool:
    n_possible = np.count_nonzero(estimate.q_values - estimate.errors <= fdr)
    n_certain = np.count_nonzero(estimate.q_values + estimate.errors <= fdr)
    return bool(n_possible - n_certain <= TOLERATED_DOUBT * n_possible)


def _sampling_notices(dataset: Dataset) -> list[Notice]:
    most = round_rows(dataset)
    if dataset.n_rows <= min(most, FOREST_ROWS):
        return []
    linear = "all" if dataset.n_rows <= most else f"{most:,}"
    message = (
        f"Of the {dataset.n_rows:,} rows, each shadow round drew {min(most, FOREST_ROWS):,} afresh for its "
        f"forest, and used {linear} for its linear scores."
    )
    return [Notice("rows_sampled", message)]
