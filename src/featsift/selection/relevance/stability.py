"""Stability selection by complementary pairs."""

from math import sqrt

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.resampling import Rows
from featsift.importance.lasso.layout import Layout
from featsift.models.linear.design import Design
from featsift.models.linear.path import Grid, follow_path
from featsift.models.linear.tuning import QUICK, response_of
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.selection.relevance.common import LEAST_Q, free_units, q_values_of
from featsift.selection.relevance.evidence import Evidence, Question
from featsift.selection.relevance.lasso import as_units, cross_validated, lasso_table, unit_sizes

N_PAIRS = 50
CUTOFF = 0.75
# The picks in a fit are set so that at most this many false ones are expected, if that leaves enough.
FALSE_PICKS = 0.8
STABILITY_ROWS = 20_000
PENALTIES_PER_DECADE = 10


def find_relevant(dataset: Dataset, question: Question, seed: int, runner: Runner) -> Evidence:
    """Shah and Samworth: the columns that enter the Lasso early in most halves of the rows."""
    table, notices = lasso_table(dataset, question, STABILITY_ROWS, seed)
    path, layout, z = cross_validated(table, question, seed, runner)
    free, units = free_units(question), question.feature_group_of_column
    n_free = int(free.sum())
    # Too few picks would shut out columns that the whole table shows beyond doubt.
    n_picks = max(
        1, int(sqrt(FALSE_PICKS * n_free * (2 * CUTOFF - 1))), int((q_values_of(z[free]) < 0.01).sum())
    )
    counts = [np.count_nonzero(unit_sizes(path, index, layout)[free]) for index in range(len(path.alphas))]
    enough = min(int(np.searchsorted(np.maximum.accumulate(counts), n_picks)), len(counts) - 1)
    lowest = 0.7 * path.alphas[enough] / (path.alphas[0] or 1) or 0.1
    grid = Grid(int(np.clip(-PENALTIES_PER_DECADE * np.log10(lowest), 6, 25)), lowest)
    picks = runner.map(
        _pair, range(N_PAIRS), table, as_units(question), free, n_picks, grid, seed, stage="Stability"
    )
    shares = sum(picks, np.zeros(len(free))) / (2 * N_PAIRS)

    with np.errstate(divide="ignore"):
        bounds = n_picks**2 / n_free / np.maximum(2 * shares - 1, 0)
    as_stable = len(shares) - np.searchsorted(np.sort(shares), shares)
    order, q_values = np.argsort(shares), np.empty(len(shares))
    q_values[order] = np.minimum.accumulate((bounds / as_stable)[order]).clip(LEAST_Q, 1)
    message = (
        f"Stability selection made {n_picks:,} picks among {n_free:,} in each of {2 * N_PAIRS} fits. With a "
        f"cutoff of {CUTOFF}, at most {n_picks**2 / n_free / (2 * CUTOFF - 1):.2f} false picks are expected."
    )
    notices.append(Notice("stability_bound", message))
    return Evidence(shares[units] >= CUTOFF, q_values[units], shares[units], notices, is_final=True)


def _pair(
    number: int, table: Dataset, units: FeatureGroups, free: np.ndarray, n_picks: int, grid: Grid, seed: int
) -> np.ndarray:
    """How often each unit is picked in two complementary halves."""
    rows, picked = table.rows, np.zeros(len(free))
    groups = rows.sets
    for half, _ in Rows(rows.count, rows.strata, groups).folds(2, generator(seed, "stability", number)):
        part = table.take(half)
        design = Design.create(part.values, part.feature_levels)
        path = follow_path(design, response_of(part), [], grid, QUICK, Runner())
        coefs = path.model(np.arange(len(path.alphas))).coefs[..., 1:]
        sizes = Layout.create(part, design.terms, units).total(np.abs(coefs).sum(1)) * free
        # At the first penalty that lets in enough, the largest.
        sizes = sizes[
            min(int(np.searchsorted(np.maximum.accumulate((sizes > 0).sum(1)), n_picks)), len(sizes) - 1)
        ]
        first = np.argsort(-sizes, kind="stable")[:n_picks]
        picked[first] += sizes[first] > 0
    return picked
