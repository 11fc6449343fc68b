"""The unsigned whole-number codes that trees test, as `codes[feature, row]`: dense, or sparse."""

from typing import NamedTuple

import numpy as np

# A missing number in our own one-byte codes. A missing category is a level like any other.
MISSING = 255


class SparseCodes(NamedTuple):
    """Compressed sparse columns of codes: one byte each for our forests, wider for imported models."""

    starts: np.ndarray  # int64 (features + 1)
    rows: np.ndarray  # uint32, ascending within a feature
    codes: np.ndarray
    zero_codes: np.ndarray  # for each feature, the code of the rows that are not listed


Codes = np.ndarray | SparseCodes


def code_type(codes: Codes) -> np.dtype:
    return codes.dtype if isinstance(codes, np.ndarray) else codes.codes.dtype
