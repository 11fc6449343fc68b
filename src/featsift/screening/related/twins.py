"""Columns that are the same but for their unit or origin."""

import zlib

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.binning.bins import Binned


def find_twins(dataset: Dataset, binned: Binned, order: np.ndarray) -> np.ndarray:
    """For each column, the first in `order` that it equals, or itself. Columns not in `order` equal none."""
    twin_of = np.arange(len(dataset.columns))
    has_one_feature = np.bincount(dataset.column_of_feature) == 1
    features = dataset.first_feature
    originals_by_checksum: dict[int, list[int]] = {}
    for column in order[has_one_feature[order]].tolist():
        checksum = zlib.crc32(_codes(binned, features[column], row_step=1 + binned.n_rows // 4_096))
        originals = originals_by_checksum.setdefault(checksum, [])
        # Many nearly constant columns can share a checksum, and comparing them all would be quadratic.
        for original in originals[:8]:
            if _are_twins(binned, features[column], features[original]):
                twin_of[column] = original
                break
        else:
            originals.append(column)
    return twin_of


def _are_twins(binned: Binned, first: int, second: int) -> bool:
    n_levels = binned.bins.n_levels
    # One byte does not tell more levels than this apart.
    if n_levels[first] != n_levels[second] or n_levels[first] > 256:
        return False
    if _codes(binned, first) != _codes(binned, second):
        return False
    # Equal codes say only that the order is the same; a linear model also sees the spacing.
    first_edges, second_edges = _edges(binned, first), _edges(binned, second)
    if len(first_edges) != len(second_edges):
        return False
    if len(first_edges) < 3 or np.array_equal(first_edges, second_edges):
        return True
    return bool(
        np.allclose(_from_zero_to_one(first_edges), _from_zero_to_one(second_edges), rtol=0, atol=1e-6)
    )


def _codes(binned: Binned, feature: int, row_step: int = 1) -> bytes:
    codes = binned.codes
    if isinstance(codes, np.ndarray):
        return codes[feature, ::row_step].tobytes()
    stored = slice(codes.starts[feature], codes.starts[feature + 1])
    return codes.rows[stored].tobytes() + codes.codes[stored].tobytes()


def _edges(binned: Binned, feature: int) -> np.ndarray:
    starts = binned.bins.edge_starts
    return binned.bins.edges[starts[feature] : starts[feature + 1]]


def _from_zero_to_one(edges: np.ndarray) -> np.ndarray:
    # Halves cannot overflow when they are subtracted.
    halves = edges / 2
    with np.errstate(invalid="ignore"):
        return (halves - halves[0]) / np.ptp(halves)
