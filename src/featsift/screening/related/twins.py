"""Columns that are the same but for their unit or origin."""

import zlib

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.binning.bins import Binned

FINGERPRINT_ROWS = 4_096


def find_twins(dataset: Dataset, binned: Binned, order: np.ndarray) -> np.ndarray:
    """For each column, the first in `order` that it equals, or itself. Columns not in `order` equal none."""
    leader_of = np.arange(len(dataset.columns))
    bins, is_single = binned.bins, np.bincount(dataset.column_of_feature) == 1
    leaders: dict[int, list[int]] = {}
    for column in order[is_single[order]].tolist():
        feature = int(dataset.first_feature[column])
        alike = leaders.setdefault(zlib.crc32(_codes(binned, feature, FINGERPRINT_ROWS)), [])
        for leader in alike[:8]:
            other = int(dataset.first_feature[leader])
            if (
                bins.n_levels[feature] == bins.n_levels[other] <= 256
                and _codes(binned, feature) == _codes(binned, other)
                and _are_in_step(binned, feature, other)
            ):
                leader_of[column] = leader
                break
        else:
            alike.append(column)
    return leader_of


def _codes(binned: Binned, feature: int, most: int | None = None) -> bytes:
    codes = binned.codes
    if isinstance(codes, np.ndarray):
        return codes[feature, :: 1 + binned.n_rows // most if most else 1].tobytes()
    listed = slice(codes.starts[feature], codes.starts[feature + 1])
    return codes.rows[listed].tobytes() + codes.codes[listed].tobytes()


def _are_in_step(binned: Binned, *features: int) -> bool:
    """Equal codes say only that the order is the same; a linear model also sees the spacing."""
    starts = binned.bins.edge_starts
    first, second = (binned.bins.edges[starts[at] : starts[at + 1]] / 2 for at in features)
    if len(first) != len(second) or len(first) < 3 or np.array_equal(first, second):
        return len(first) == len(second)
    with np.errstate(invalid="ignore"):
        first, second = ((edges - edges[0]) / np.ptp(edges) for edges in (first, second))
    return bool(np.allclose(first, second, rtol=0, atol=1e-6))
