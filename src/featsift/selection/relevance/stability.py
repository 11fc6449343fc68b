"""Stability selection by complementary pairs (Shah and Samworth)."""

from math import sqrt

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.resampling import Rows
from featsift.importance.lasso.term_grouping import TermGrouping
from featsift.models.linear.grid import Grid
from featsift.models.linear.halves import Halves
from featsift.models.linear.tuning import QUICK, response_of
from featsift.results import Notice
from featsift.runtime.parallel import Runner, spans
from featsift.runtime.randomness import generator
from featsift.selection.relevance.common import benjamini_hochberg, monotone_q_values, unforced_feature_groups
from featsift.selection.relevance.evidence import Evidence, Question
from featsift.selection.relevance.lasso import CrossValidatedLasso, lasso_table

N_PAIRS = 50
PAIRS_PER_TASK = 5
CUTOFF = 0.75
# The picks in a fit are set so that at most this many false ones are expected, if that leaves enough.
FALSE_PICKS = 0.8
MOST_ROWS = 20_000


def find_relevant(dataset: Dataset, question: Question, seed: int, runner: Runner) -> Evidence:
    """The columns that enter the Lasso early in most halves of the rows."""
    table, notices = lasso_table(dataset, question, MOST_ROWS, seed)
    lasso = CrossValidatedLasso.fit(table, question, seed, runner)
    free = unforced_feature_groups(question)
    n_free = int(free.sum())
    # Too few picks would shut out columns that the whole table shows beyond doubt.
    n_certain = int((benjamini_hochberg(lasso.z[free]) < 0.01).sum())
    n_picks = max(1, int(sqrt(FALSE_PICKS * n_free * (2 * CUTOFF - 1))), n_certain)
    grid = _short_grid(lasso, free, n_picks)
    halves = Halves.create(lasso.path.design, response_of(table), QUICK, runner)
    # Blocks of time are dealt out like groups, so that neither half is only the past.
    rows = Rows(table.n_rows, table.rows.strata, table.rows.sets)
    shared = (halves, rows, lasso.grouping, free, n_picks, grid, seed)
    picks = runner.map(_count_picks, spans(N_PAIRS, PAIRS_PER_TASK), *shared, stage="Stability")
    frequencies = sum(picks, np.zeros(len(free))) / (2 * N_PAIRS)

    bound = _false_picks_bound(n_picks, n_free, np.array(CUTOFF))
    message = (
        f"Stability selection made {n_picks:,} picks among {n_free:,} in each of {2 * N_PAIRS} fits. With a "
        f"cutoff of {CUTOFF}, at most {bound:.2f} false picks are expected."
    )
    notices.append(Notice("stability_bound", message))
    q_values = _q_values(frequencies, n_picks, n_free)[question.feature_group_of_column]
    of_columns = frequencies[question.feature_group_of_column]
    return Evidence(of_columns >= CUTOFF, q_values, of_columns, notices, is_final=True)


def _false_picks_bound(n_picks: int, n_free: int, cutoffs: np.ndarray) -> np.ndarray:
    """Meinshausen and Bühlmann's bound on the expected number; infinite for a cutoff of a half or less."""
    with np.errstate(divide="ignore"):
        return n_picks**2 / n_free / np.maximum(2 * cutoffs - 1, 0)


def _q_values(frequencies: np.ndarray, n_picks: int, n_free: int) -> np.ndarray:
    weakest_first = np.argsort(frequencies)
    cutoffs = frequencies[weakest_first]
    n_passing = len(cutoffs) - np.searchsorted(cutoffs, cutoffs)
    return monotone_q_values(_false_picks_bound(n_picks, n_free, cutoffs) / n_passing, weakest_first)


def _first_step_with(n_picks: int, sizes: np.ndarray) -> int:
    """From (steps, feature groups), the first step of a path that uses so many; failing that, the last."""
    most_so_far = np.maximum.accumulate(np.count_nonzero(sizes, axis=1))
    return min(int(np.searchsorted(most_so_far, n_picks)), len(sizes) - 1)


def _short_grid(lasso: CrossValidatedLasso, free: np.ndarray, n_picks: int) -> Grid:
    """Ten penalties a decade, down to a little below the one that gives enough picks on all rows."""
    alphas = lasso.path.alphas
    sizes = np.array([lasso.sizes(step)[free] for step in range(len(alphas))])
    enough = alphas[_first_step_with(n_picks, sizes)]
    lowest_share = 0.7 * enough / alphas[0] if enough > 0 else 0.1
    return Grid(int(np.clip(-10 * np.log10(lowest_share), 6, 25)), lowest_share)


def _count_picks(
    pairs: slice,
    halves: Halves,
    rows: Rows,
    grouping: TermGrouping,
    free: np.ndarray,
    n_picks: int,
    grid: Grid,
    seed: int,
) -> np.ndarray:
    """How often each feature group is picked in some pairs of complementary halves."""
    half_rows = []
    for number in range(pairs.start, pairs.stop):
        half_rows += [train for train, _ in rows.folds(2, generator(seed, "stability", number))]
    times_picked = np.zeros(len(free))
    for solver in halves.solvers(half_rows):
        for term_sizes in halves.term_sizes(solver, grid):
            sizes = free * np.bincount(grouping.feature_group_of_term, term_sizes, len(free))
            if np.count_nonzero(sizes) >= n_picks:
                break
        largest = np.argsort(-sizes, kind="stable")[:n_picks]
        times_picked[largest[sizes[largest] > 0]] += 1
    return times_picked
