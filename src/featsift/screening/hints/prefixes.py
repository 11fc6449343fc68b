"""Subjects that show as the first part of an identifier: `104_3` is the third measurement of 104."""

from collections.abc import Iterator

import numpy as np
import polars as pl

# What may follow the subject: `_3`, `-rep2`, `_left`, or after a digit `b` and `R2`.
_BEFORE_A_SEPARATOR = r"^(.*[^_\-./:# ])(?:[_\-./:# ]+[A-Za-z]*\d+[A-Za-z]?|[_\-./:#]+[A-Za-z]{1,6})$"
_UP_TO_A_DIGIT = r"^(.*\d)[A-Za-z]{1,3}\d*$"


def prefixes_of_levels(levels: tuple[str, ...]) -> Iterator[np.ndarray]:
    """A number for each level's prefix: without its last part, then without its last two, then three."""
    labels = pl.Series(levels, dtype=pl.String)
    for _ in range(3):
        prefixes = labels.str.extract(_BEFORE_A_SEPARATOR).fill_null(labels.str.extract(_UP_TO_A_DIGIT))
        if prefixes.null_count() > len(labels) / 10:
            return
        labels = prefixes.fill_null(labels)
        yield labels.rank("dense").to_numpy().astype(np.float64)
