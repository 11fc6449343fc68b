"""Subjects that nothing names, and that show only as tight knots of nearly equal rows."""

from functools import partial

import numpy as np

from featsift.dataset import Dataset
from featsift.runtime.parallel import spans
from featsift.screening.hints.hint import Hint
from featsift.screening.hints.likeness import Likeness, group_codes
from featsift.screening.hints.sample import HintSample, in_runs, target_ranks

N_PROBES = 128
MOST_NEIGHBOURS = 160
# In a longer table, replicates are looked for only among rows that are near each other in the file.
ALL_PAIRS_ROWS = 5_000
RUN_ROWS = 1_000
# Independent rows give about 1, and chance moves that by about a tenth.
LEAST_GAP = 2.2


def replicate_hint(dataset: Dataset, sample: HintSample, rng: np.random.Generator) -> Hint | None:
    """Of a table that is in memory."""
    features = dataset.first_feature[sample.columns[sample.measurements()]]
    if len(features) < 3 or dataset.n_rows < 40:
        return None
    everything = np.arange(dataset.n_rows)
    is_short = dataset.n_rows <= ALL_PAIRS_ROWS
    probed = everything if is_short else in_runs(dataset.n_rows, 3 * RUN_ROWS, RUN_ROWS)
    points = _normal_scores(dataset, features, probed, rng)
    radius = _radius_of_knots(points, rng)
    if radius is None and not _comes_in_runs(points):
        return None
    label = _runs if radius is None else partial(_knots, radius=radius)
    labels = label(points)
    likeness = Likeness.create(labels)
    # A few large knots are kinds of thing, such as the classes themselves.
    if likeness is None or likeness.n_groups < max(10, 3 * dataset.target.n_classes):
        return None
    if likeness.correlations(target_ranks(dataset.target, probed)).mean() < 0.1:
        return None
    if not is_short:
        labels = label(_normal_scores(dataset, features, everything, rng))
    codes = group_codes(labels)
    return None if codes is None else Hint(None, "nearly equal values", codes, is_clear=True)


def _normal_scores(
    dataset: Dataset, features: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Rows by features, so that no unit or outlier dominates. Gaps sit in the middle.

    Ties are broken at random, or else rounded values would form knots of their own.
    """
    from scipy.special import ndtri

    scores = ndtri((np.arange(len(rows)) + 0.5) / len(rows)).astype(np.float32)
    points = np.zeros((len(features), len(rows)), np.float32)
    block = dataset.values.keep_features(features).load(rows).dense(np.arange(len(features)))
    for values, coordinates in zip(block, points, strict=True):
        known = rng.permutation(np.flatnonzero(~np.isnan(values)))
        places = np.linspace(0, len(rows) - 1, len(known)).astype(np.int64)
        coordinates[known[np.argsort(values[known])]] = scores[places]
    return points.T


def _radius_of_knots(points: np.ndarray, rng: np.random.Generator) -> float | None:
    """The distance at which the first few neighbours end and a gap begins; None if there is no such gap.

    Among independent rows that fill d dimensions, k times the log ratio of the distances to neighbours k + 1
    and k averages 1 / d, whatever k is. Replicates make it leap where k is the number of their fellows.
    """
    distances = _neighbour_distances(points, rng)
    ranks = np.arange(1, distances.shape[1])
    gaps = ranks * np.diff(np.log(distances))
    # A few exact copies must not speak for the whole table.
    mean_gaps = np.minimum(gaps, 20 * gaps.mean()).mean(axis=0)
    best, best_leap = None, LEAST_GAP
    for last in range(1, len(ranks) // 2 + 1):
        beyond = mean_gaps[last : 2 * last + 3].mean()
        # Subjects may have one number of rows, or a range of numbers.
        for first in last - 1, last // 3:
            before = mean_gaps[:first].mean() if first > 0 else 0.0
            leap = mean_gaps[first:last].mean() / max(before, beyond, 1e-9)
            if leap > best_leap:
                best, best_leap = slice(first, last), leap
    if best is None:
        return None
    probes, before_gap = np.arange(len(gaps)), best.start + gaps[:, best].argmax(axis=1)
    # Nearer the far side, since to part a subject does harm and to merge two does little.
    return float(np.median(distances[probes, before_gap] + 2 * distances[probes, before_gap + 1]) / 3)


def _neighbour_distances(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From some rows to their nearest neighbours, ascending."""
    probes = rng.choice(len(points), min(N_PROBES, len(points)), replace=False)
    lengths = np.square(points).sum(axis=1)
    squares = points[probes] @ (-2 * points.T)
    squares += lengths
    squares[np.arange(len(probes)), probes] = np.inf
    count = min(MOST_NEIGHBOURS, len(points) // 4)
    nearest = np.sort(np.partition(squares, count, axis=1)[:, :count], axis=1)
    # The floor is above the rounding error.
    return np.sqrt((nearest + lengths[probes, None]).clip(1e-4))


def _knots(points: np.ndarray, radius: float) -> np.ndarray:
    """A label for each row, by average linkage, which a few rows between two knots do not join."""
    from scipy.cluster.hierarchy import fcluster, linkage

    labels = np.arange(len(points))
    for run in spans(len(points), len(points) if len(points) <= ALL_PAIRS_ROWS else RUN_ROWS):
        if len(points[run]) > 1:
            labels[run] = run.start + fcluster(linkage(points[run], "average"), radius, "distance") - 1
    return labels


def _steps(points: np.ndarray) -> np.ndarray:
    """The squared distance from each row to the next, as a share of that between two rows at random."""
    return np.square(np.diff(points, axis=0)).sum(axis=1) / (2 * points.var(axis=0).sum())


def _comes_in_runs(points: np.ndarray) -> bool:
    """Whether rows mostly stay near the one before, and otherwise start afresh, which a series does not.

    That shows replicates which follow each other in the file, though they are too loose to form knots.
    """
    steps = _steps(points)
    is_fresh = steps > 0.5
    if not 10 <= np.count_nonzero(is_fresh) <= 0.4 * len(steps):
        return False
    # In few dimensions, any steps divide into many short ones and a few long ones.
    covariances = points.T @ points
    n_dimensions = np.trace(covariances) ** 2 / np.square(covariances).sum()
    return bool(n_dimensions >= 5 and steps[is_fresh].mean() > max(0.85, 3.5 * steps[~is_fresh].mean()))


def _runs(points: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(_steps(points) > 0.5))
