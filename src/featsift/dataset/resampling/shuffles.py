"""Shuffling related rows, such that a column keeps its own structure but not its link to others."""

import numpy as np

# A group takes its shuffled values from one of about this many groups nearest to it in size.
SWAP_POOL = 10
MOST_STRETCHES = 64


def related_donors(
    groups: np.ndarray, time: np.ndarray | None, keep_order: bool, rng: np.random.Generator
) -> np.ndarray:
    """A donor for each row. A group takes another's rows, stretched to fit.

    With a time, all groups are rotated alike, so that rows of one time still share their values. Without,
    each is rotated by itself and half are reversed, which breaks a schedule that they share. `keep_order`
    spares them that.
    """
    order = np.lexsort((groups,) if time is None else (time, groups))
    sizes = np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    own_group = groups[order]
    donor_group = _swap_groups(sizes, rng)[own_group]
    # Each row's place within its group, from 0 to 1.
    place = (np.arange(len(groups)) - starts[own_group] + 0.5) / sizes[own_group]
    shift = rng.uniform(0.1, 0.9)
    if time is not None:
        place += shift
    elif keep_order:
        # A group that drew itself would otherwise keep its own link.
        place[donor_group == own_group] += shift
    else:
        is_reversed = rng.permutation(len(sizes)) % 2 == 1
        shifts = rng.random(len(sizes))
        place = np.where(is_reversed[own_group], 1 - place, place) + shifts[own_group]
    positions = (place % 1 * sizes[donor_group]).astype(np.int64)
    if time is not None:
        n_stretches = max(1, min(MOST_STRETCHES, sizes.max() // 24, (time.max() + 1) // 4))
        positions = _rotate_stretches(positions, sizes[donor_group], n_stretches, rng)
    donors = np.empty(len(groups), np.int64)
    donors[order] = order[starts[donor_group] + positions]
    return donors


def _rotate_stretches(
    positions: np.ndarray, sizes: np.ndarray, n_stretches: int, rng: np.random.Generator
) -> np.ndarray:
    """Cut each series into stretches, and rotate each stretch by an amount of its own.

    One rotation of the whole only renames the hours of the day, which then predict as well as before. This
    scrambles short cycles, and leaves slow wandering as it was.
    """
    stretch = positions * n_stretches // sizes
    first = (stretch * sizes + n_stretches - 1) // n_stretches
    length = ((stretch + 1) * sizes + n_stretches - 1) // n_stretches - first
    shifts = (rng.random(n_stretches)[stretch] * length).astype(np.int64)
    return first + (positions - first + shifts) % length


def _swap_groups(sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A donor for each group."""
    n_groups = len(sizes)
    by_size = np.lexsort((rng.random(n_groups), sizes))
    pools = np.arange(n_groups) * max(1, n_groups // SWAP_POOL) // n_groups
    donor_of_group = np.empty(n_groups, np.int64)
    donor_of_group[by_size] = by_size[np.lexsort((rng.random(n_groups), pools))]
    return donor_of_group
