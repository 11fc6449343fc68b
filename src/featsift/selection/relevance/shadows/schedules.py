"""Columns that run the same course in every group, such as the day of a study or a rising dose.

Groups that trade places keep every other column's structure, so that is the fairest shuffle. But it leaves
such a column as it was, and no column can stand out from itself. Its shadow is rotated within the groups.
"""

from typing import NamedTuple

import numpy as np

from featsift.dataset.binning.bins import Binned
from featsift.dataset.resampling import Rows
from featsift.dataset.vectors import normalised_rows

PROBED_ROWS = 1_000


class Donors(NamedTuple):
    """For each row, the row whose values its shadows hold."""

    usual: np.ndarray
    # Where some columns follow a schedule: a mark for each column, and the donors of the marked ones.
    is_scheduled: np.ndarray | None = None
    rotated: np.ndarray | None = None


def donors_of_groups(
    rows: Rows, binned: Binned, column_of_feature: np.ndarray, rng: np.random.Generator
) -> Donors:
    swapped, rotated = rows.shuffle(rng, keep_order=True), rows.shuffle(rng)
    probed = rng.choice(rows.count, min(rows.count, PROBED_ROWS), replace=False)
    codes = binned.codes
    if not isinstance(codes, np.ndarray):
        return Donors(rotated)
    codes = codes[: len(column_of_feature)]
    own, of_swapped, of_rotated = (
        normalised_rows(codes[:, source].astype(np.float32))
        for source in (probed, swapped[probed], rotated[probed])
    )
    surviving_correlation = (own * (of_swapped - of_rotated)).sum(axis=1)
    # A category of very many levels has a second byte, and is no schedule.
    follows_schedule = (surviving_correlation > 0.25) & (binned.bins.n_levels < 200)
    if not follows_schedule.any():
        return Donors(swapped)
    return Donors(swapped, np.bincount(column_of_feature, follows_schedule) > 0, rotated)
