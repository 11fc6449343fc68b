"""Whether a few whole numbers are codes of classes, or a count or a rating.

Neighbouring values of a count or a rating belong to rows that are alike, and those of codes do not. The
histogram says which to believe until the columns show otherwise.
"""

import numpy as np
from scipy.special import chdtrc, ndtri

from featsift.dataset.targets.cells import MAX_INFERRED_CLASSES

# Three values gain little from an order, and a third of all sets of three classes seem to have one.
LEAST_VALUES = 4
LEAST_ROWS_PER_VALUE = 5
MOST_TELLING_COLUMNS = 30


def may_be_quantity(numbers: np.ndarray, counts: np.ndarray) -> bool:
    """By the histogram alone. Encoders number classes from 0, and no count is spread evenly."""
    if not LEAST_VALUES <= len(numbers) <= MAX_INFERRED_CLASSES:
        return False
    return not (numbers[0] == 0 and _is_flat(counts))


def is_quantity(numbers: np.ndarray, counts: np.ndarray, codes: np.ndarray, columns: np.ndarray) -> bool:
    """`numbers` are the distinct values in order, and `counts` their rows in the whole table.

    `codes` holds the position in `numbers` of some rows, and `columns` is columns by those rows.
    """
    looks_like_quantity = not _is_flat(counts) and _is_one_hill(numbers, counts)
    is_heaped_at_ends = counts[0] > counts[1] and counts[-1] > counts[-2]
    measured = _disorder(codes, columns, may_be_uneven=looks_like_quantity or is_heaped_at_ends)
    if measured is None:
        return looks_like_quantity
    disorder, error = measured
    if looks_like_quantity:
        # A column that only tells a count of zero from the rest gives about 0.5. Many values are seldom
        # one hill by chance, so they get that benefit of the doubt.
        return disorder - 2 * error < (0.6 if len(numbers) > 5 else 0.3)
    # Likewise, few classes can fall into two or three families that happen to be numbered in order.
    return disorder < (0.35 if len(numbers) > 6 else 0.2) and disorder + error < 0.5


def _is_flat(counts: np.ndarray) -> bool:
    chi_square = np.square(counts - counts.mean()).sum() / counts.mean()
    return bool(counts.min() >= counts.max() / 1.5 or chdtrc(len(counts) - 1, chi_square) > 0.001)


def _is_one_hill(numbers: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the histogram has no valley but those of chance. A heap of zeros may stand beside the hill."""
    if numbers[-1] - numbers[0] > 3 * len(numbers):
        return False
    heights = np.bincount((numbers - numbers[0]).astype(np.int64), counts)
    if numbers[0] == 0 and len(numbers) > 6:
        heights = heights[1:]
    rims = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    # The root of a count has a standard error of a half.
    return bool((np.sqrt(0.8 * rims) - np.sqrt(heights) < 1.5).all())


def _disorder(codes: np.ndarray, columns: np.ndarray, may_be_uneven: bool) -> tuple[float, float] | None:
    """How unlike neighbouring values are, and its standard error; None if no column tells values apart.

    It is von Neumann's ratio of the columns' means at each value, scaled so that means that rise
    steadily give 0 and means in random order give 1.
    """
    sizes = np.bincount(codes)
    common = np.flatnonzero(sizes >= LEAST_ROWS_PER_VALUE)
    if len(common) < 3 or len(columns) == 0:
        return None
    is_member = codes[:, None] == common
    sizes = sizes[common]
    means = _telling_means(columns[:, is_member.any(axis=1)], is_member[is_member.any(axis=1)], sizes)
    if len(means) == 0:
        return None

    first, second = np.triu_indices(len(common), 1)
    noise = 1 / sizes[first] + 1 / sizes[second]
    # Common values count alike, so that the two commonest cannot decide alone.
    weights = 1 / np.maximum(noise, 0.02)
    are_neighbours = second - first == 1

    def neighbours_over_all(distances: np.ndarray) -> np.ndarray:
        near = np.average(distances[..., are_neighbours], axis=-1, weights=weights[are_neighbours])
        return near / np.maximum(np.average(distances, axis=-1, weights=weights), 1e-12)

    if_ordered = neighbours_over_all(np.square(second - first))
    if may_be_uneven:
        # The steps of a rating that is heaped at an end are as uneven as its normal scores.
        scores = ndtri((np.cumsum(sizes) - sizes / 2) / sizes.sum())
        if_ordered = neighbours_over_all(np.square(scores[second] - scores[first])).clip(if_ordered, 0.9)

    def disorder(means: np.ndarray, noise: np.ndarray) -> np.ndarray:
        ratio = neighbours_over_all((np.square(means[..., first] - means[..., second]) - noise).mean(axis=-2))
        return ((ratio - if_ordered) / (1 - if_ordered)).clip(-2, 3)

    redrawn = means + np.random.default_rng(0).normal(size=(50, *means.shape)) / np.sqrt(sizes)
    return float(disorder(means, noise)), float(disorder(redrawn, 2 * noise).std())


def _telling_means(columns: np.ndarray, is_member: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Columns by values: the means of the columns that differ most, in standard deviations within a value."""
    low, high = np.quantile(columns, [0.01, 0.99], axis=1, keepdims=True)
    columns = columns.clip(low, high)
    columns = columns - columns.mean(axis=1, keepdims=True)
    columns /= np.maximum(np.abs(columns).max(axis=1, keepdims=True), np.finfo(float).tiny)
    means = columns @ is_member / sizes
    between = np.square(means) @ sizes
    total = np.square(columns).sum(axis=1)
    # The floor keeps a column that all but copies the target from outvoting the others.
    spreads = np.sqrt(np.maximum(total - between, total / 2) / (sizes.sum() - len(sizes))) + 1e-300
    chi_squares = np.square(means / spreads[:, None]) @ sizes
    strongest = np.argsort(-chi_squares)[:MOST_TELLING_COLUMNS]
    telling = strongest[chdtrc(len(sizes) - 1, chi_squares[strongest]) < 0.01 / len(columns)]
    return means[telling] / spreads[telling, None]
