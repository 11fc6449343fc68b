"""Shuffling related rows, such that a column keeps its own structure but not its link to others."""

import numpy as np

# A group takes its shuffled values from one of about this many groups nearest to it in size.
SWAP_POOL = 10


def related_donors(groups: np.ndarray, time: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """A donor for each row. A group takes another's rows in order, stretched to fit. Time is rotated."""
    order = np.lexsort((groups,) if time is None else (time, groups))
    sizes = np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    own_group = groups[order]
    donor_group = _swap_groups(sizes, rng)[own_group]
    # Each row's place within its group, from 0 to 1.
    place = (np.arange(len(groups)) - starts[own_group] + 0.5) / sizes[own_group]
    shift = rng.uniform(0.1, 0.9)
    if time is None:
        # Only a group that drew itself is shifted, as it would otherwise keep its own link.
        place = np.where(donor_group == own_group, place + shift, place) % 1
    else:
        place = (place + shift) % 1
    donors = np.empty(len(groups), np.int64)
    donors[order] = order[starts[donor_group] + (place * sizes[donor_group]).astype(np.int64)]
    return donors


def _swap_groups(sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A donor for each group."""
    n_groups = len(sizes)
    by_size = np.lexsort((rng.random(n_groups), sizes))
    pools = np.arange(n_groups) * max(1, n_groups // SWAP_POOL) // n_groups
    donor_of_group = np.empty(n_groups, np.int64)
    donor_of_group[by_size] = by_size[np.lexsort((rng.random(n_groups), pools))]
    return donor_of_group
