"""The default strategy: a column is relevant if it stands out from shuffled copies of all columns."""

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.prewhitening import prewhiten
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.selection.relevance.common import unforced_feature_groups
from featsift.selection.relevance.drifting_columns import without_clocks
from featsift.selection.relevance.evidence import Evidence, Question
from featsift.selection.relevance.shadows.pair_scores import in_clear_pairs
from featsift.selection.relevance.shadows.q_values import PAIR_SCORE, FalseShares, estimate_false_shares
from featsift.selection.relevance.shadows.rounds import FOREST_ROWS, RoundTable, round_rows, score_round

LEAST_ROUNDS = 4
MOST_ROUNDS = 256
# Doubt about this share of the discoveries is not worth more rounds.
TOLERATED_DOUBT = 0.1


def find_relevant(dataset: Dataset, question: Question, seed: int, runner: Runner) -> Evidence:
    """Relevant are the columns whose q-value is at most `fdr`.

    A shadow is a column with its rows shuffled, so it is known to be noise. Each round scores the columns and
    fresh shadows in the same models, and the shadows that pass a cut-off estimate how many columns pass it by
    chance. Rows in time are prewhitened first, so that shared trends do not count as signal.
    """
    table = without_clocks(prewhiten(dataset), question.forced)
    notices = table.notices[len(dataset.notices) :] + _sampling_notices(table)
    free = unforced_feature_groups(question)
    estimate = _run_rounds(table, question, seed, runner)
    q_values = np.ones(len(free))
    q_values[free] = estimate.q_values
    strength = np.full(len(free), np.inf)
    strength[free] = estimate.strength
    of_column = question.feature_group_of_column
    return Evidence(q_values[of_column] <= question.fdr, q_values[of_column], strength[of_column], notices)


def _run_rounds(table: Dataset, question: Question, seed: int, runner: Runner) -> FalseShares:
    """Double the rounds until the verdicts are clear. The estimate is of the unforced feature groups."""
    forced, of_column = question.forced, question.feature_group_of_column
    free = unforced_feature_groups(question)
    source = _round_source(table, forced, seed, runner)
    most_rounds = _most_rounds(table, question.fdr)

    def play(numbers: range, in_clear_pair: np.ndarray | None) -> list[np.ndarray]:
        shared = (source, forced, of_column, in_clear_pair, seed)
        return list(runner.map(score_round, numbers, *shared, stage="Shadow rounds"))

    scores = play(range(1), None)
    in_clear_pair = in_clear_pairs(*scores[0][PAIR_SCORE])
    n_rounds = LEAST_ROUNDS
    # Related rows shuffle in fewer ways, so the best of a dozen shadows is too often a low bar.
    while not table.rows.independent and n_rounds * len(free) < 40:
        n_rounds *= 2
    while True:
        scores += play(range(len(scores), n_rounds), in_clear_pair)
        estimate = estimate_false_shares(np.array(scores)[..., free])
        n_rounds *= 2
        if n_rounds > most_rounds or _is_settled(estimate, question.fdr):
            return estimate


def _most_rounds(table: Dataset, fdr: float) -> float:
    """A lower rate needs more rounds to be measured, and a small table can afford more."""
    # A narrow table costs nearly as much as one of 50 columns.
    cells = min(table.n_rows, round_rows(table)) * max(len(table.columns), 50)
    wanted = np.clip(800_000 / cells, 1.6, 6.4) / fdr
    affordable = (1 << 27) / cells
    return np.clip(min(wanted, affordable), 2 * LEAST_ROUNDS, MOST_ROUNDS)


def _round_source(table: Dataset, forced: np.ndarray, seed: int, runner: Runner) -> RoundTable | Dataset:
    """One prepared table for all rounds, unless it is so long that each round draws its own rows."""
    if table.n_rows <= round_rows(table):
        return RoundTable.create(table.loaded(), forced, generator(seed, "shadow table"), runner)
    table.binned(runner)
    return table.held_for_sampling()


def _is_settled(estimate: FalseShares, fdr: float) -> bool:
    """Whether few verdicts lie within one standard error of the cut-off."""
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
