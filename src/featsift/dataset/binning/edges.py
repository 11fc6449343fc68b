"""Kernels that choose the edges of bins and look values up in them.

Both take several features index once: feature `f` is `values[starts[f]:starts[f + 1]]`.
"""

from functools import cache

import numpy as np

from featsift.dataset.binning.codes import MISSING
from featsift.runtime.jit import kernel

MAX_BINS = 255
_LARGEST = np.finfo(np.float64).max


@cache
def quantile_levels(n_bins: int) -> np.ndarray:
    """Even steps, with ever finer ones in each tail, where a rare signal would otherwise be lost."""
    n_tail = n_bins // 21
    even = np.linspace(0, 1, n_bins - 2 * n_tail + 1)[1:-1]
    tail = even[0] * 0.65 ** np.arange(n_tail, 0, -1)
    return np.concatenate([tail, even, 1 - tail[::-1], [np.inf]])


@kernel
def find_edges(
    values: np.ndarray,
    starts: np.ndarray,
    extra_zeros: np.ndarray,
    levels: np.ndarray,
    edges: np.ndarray,
    n_edges: np.ndarray,
) -> int:
    """From sorted values with NaN last, write each feature's edges one after another; return how many.

    A feature's zero counts `extra_zeros` more times than it is listed.
    """
    written = 0
    for feature in range(len(starts) - 1):
        start, end = starts[feature], starts[feature + 1]
        while end > start and np.isnan(values[end - 1]):
            end -= 1
        n_distinct = 1
        for position in range(start + 1, end):
            if values[position] != values[position - 1]:
                n_distinct += 1
        # Half the bins go by rows and half by distinct values, so a common value cannot use them all up.
        row_mass = 0.5 / max(1, end - start + extra_zeros[feature])
        value_mass = 0.5 / n_distinct
        first_edge, position = written, start
        level, mass_below = 0, 0.0
        while position < end:
            value, run_start = values[position], position
            while position < end and values[position] == value:
                position += 1
            n_rows = position - run_start
            if value == 0:
                n_rows += extra_zeros[feature]
            mass = n_rows * row_mass + value_mass
            level_before = level
            while levels[level] < mass_below + mass / 2:
                level += 1
            mass_below += mass
            if run_start > start and (level > level_before or n_distinct <= len(levels)):
                below = values[run_start - 1]
                middle = min(below / 2 + value / 2, _LARGEST)
                edges[written] = middle if below <= middle < value else below
                written += 1
        n_edges[feature] = written - first_edge
    return written


@kernel
def look_up_bins(
    values: np.ndarray, starts: np.ndarray, edges: np.ndarray, edge_starts: np.ndarray, codes: np.ndarray
) -> None:
    """A value's code is the number of edges below it."""
    padded = np.empty(256)
    found = np.empty(256, np.uint64)
    for feature in range(len(starts) - 1):
        n_edges = edge_starts[feature + 1] - edge_starts[feature]
        width = 1
        while width <= n_edges:
            width *= 2
        for index in range(width):
            padded[index] = edges[edge_starts[feature] + index] if index < n_edges else np.inf
        # Many binary searches advance in step, so that none waits on its own last comparison.
        for start in range(starts[feature], starts[feature + 1], len(found)):
            block = values[start : min(start + len(found), starts[feature + 1])]
            for index in range(len(block)):
                found[index] = 0
            step = np.uint64(width >> 1)
            while step:
                for index in range(len(block)):
                    # Arithmetic in place of a branch, which could not be predicted.
                    found[index] += step * np.uint64(
                        padded[found[index] + step - np.uint64(1)] < block[index]
                    )
                step >>= np.uint64(1)
            for index in range(len(block)):
                codes[np.uint64(start + index)] = (
                    MISSING if np.isnan(block[index]) else np.uint8(found[index])
                )
