"""The default strategy: a column is relevant if it stands out from shuffled copies of all columns."""

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.prewhitening import prewhiten
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.selection.relevance.evidence import Evidence, Question
from featsift.selection.relevance.shadows.q_values import FalseShares, tally
from featsift.selection.relevance.shadows.rounds import FOREST_ROWS, RoundTable, round_rows, score_round

FIRST_ROUNDS = 8
# Those are enough where a round is slow, or where so many discoveries make their false share steady.
MANY_DISCOVERIES = 30
# While verdicts are in doubt the rounds double, up to this many divided by `fdr`, and to this much work.
ROUNDS_PER_FDR = 6.4
LARGE_CELLS = 1 << 23
MOST_ROUNDS = 256
MOST_CELL_ROUNDS = 1 << 27
# Doubt about this share of the discoveries is not worth more rounds.
TOLERATED_DOUBT = 0.1


def find_relevant(dataset: Dataset, question: Question, seed: int, runner: Runner) -> Evidence:
    steady = prewhiten(dataset)
    notices = steady.notices[len(dataset.notices) :] + _sampling_notices(steady)
    source: RoundTable | Dataset = steady
    if steady.n_rows <= round_rows(steady):
        source = RoundTable.create(steady.loaded(), question.forced, generator(seed, "shadow table"), runner)
    else:
        steady.binned(runner)
    units = question.feature_group_of_column
    tested = np.setdiff1d(units, units[question.forced])
    cells = min(steady.n_rows, round_rows(steady)) * max(len(units), 50)
    most = min(ROUNDS_PER_FDR / question.fdr, MOST_ROUNDS, MOST_CELL_ROUNDS / cells)
    is_slow = cells >= LARGE_CELLS or steady.n_rows >= FOREST_ROWS
    scores: list[np.ndarray] = []
    while True:
        numbers = range(len(scores), max(FIRST_ROUNDS, 2 * len(scores)))
        rounds = runner.map(score_round, numbers, source, question.forced, units, seed, stage="Shadow rounds")
        scores += [found[..., tested] for found in rounds]
        counted = tally(np.array(scores))
        are_many = np.count_nonzero(counted.q_values <= question.fdr) >= MANY_DISCOVERIES
        may_stop = is_slow or are_many or len(scores) > FIRST_ROUNDS
        if may_stop and (2 * len(scores) > most or _is_settled(counted, question.fdr)):
            break
    q_values, strength = np.ones(units.max() + 1), np.full(units.max() + 1, np.inf)
    q_values[tested], strength[tested] = counted.q_values, counted.strength
    return Evidence(q_values[units] <= question.fdr, q_values[units], strength[units], notices)


def _is_settled(counted: FalseShares, fdr: float) -> bool:
    likely, sure = (np.count_nonzero(counted.q_values + side * counted.doubt <= fdr) for side in (-1, 1))
    return bool(likely - sure <= TOLERATED_DOUBT * likely)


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
