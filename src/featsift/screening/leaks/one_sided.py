"""Columns that are filled in for only one class, as a date of death is, or a fee for leaving.

Such a column may predict little, since it is silent on most rows. What betrays it is that it is never wrong.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from featsift.dataset.targets import Target

MARKS = ("present", "missing", "nonzero", "unusual")
# With more classes than this, some column is peculiar to one of them as a matter of course.
MOST_OUTCOMES = 12
# An honest rare signal may be right in each of a dozen rows.
LEAST_MARKED_ROWS = 20
# The mark is at least this many times as frequent in its class as in the others.
LEAST_RATE_RATIO = 50


class OneSided(NamedTuple):
    """For each feature, of the class that its mark favours."""

    outcome: np.ndarray
    coverage: np.ndarray  # the share of that class's rows that have the mark
    evidence: np.ndarray  # the log-likelihood ratio against chance; 0 unless the mark is one-sided


def outcomes(target: Target) -> np.ndarray | None:
    """Rows by indicators of the classes, or of whether an amount is above its usual zero."""
    codes = target.strata
    if codes is None:
        codes = (target.values != 0).astype(np.int32)
        if codes.mean() > 0.9:
            return None
    present = np.flatnonzero(np.bincount(codes))
    if not 2 <= len(present) <= MOST_OUTCOMES:
        return None
    return (codes[:, None] == present).astype(np.float32)


def marks(block: np.ndarray, kind: str) -> np.ndarray:
    """Features by rows: the cells that have this one of the `MARKS`."""
    is_gap = np.isnan(block)
    if kind == "present":
        return ~is_gap
    if kind == "missing":
        return is_gap
    if kind == "nonzero":
        return (block != 0) & ~is_gap
    # A placeholder, such as -1 or "none", that fills most rows is their median.
    few = np.sort(block[:, :: 1 + block.shape[1] // 128], axis=1)
    return (block != few[:, few.shape[1] // 2, None]) & ~is_gap


def one_sided(is_marked: np.ndarray, indicators: np.ndarray, slack: float = 1) -> OneSided:
    """`slack` eases the rules for a first look at a sample."""
    counts = (is_marked.astype(np.float32) @ indicators).astype(np.float64)
    sizes = indicators.sum(axis=0, dtype=np.float64)
    outcome = (counts / sizes).argmax(axis=1)
    inside = counts[np.arange(len(counts)), outcome]
    outside = counts.sum(axis=1) - inside
    rate_inside = inside / sizes[outcome]
    rate_outside = outside / (sizes.sum() - sizes[outcome])
    rate = counts.sum(axis=1) / sizes.sum()
    evidence = sizes[outcome] * _divergence(rate_inside, rate)
    evidence += (sizes.sum() - sizes[outcome]) * _divergence(rate_outside, rate)
    is_one_sided = slack * rate_inside >= LEAST_RATE_RATIO * rate_outside
    is_one_sided &= slack * inside >= LEAST_MARKED_ROWS
    return OneSided(outcome, rate_inside, np.where(is_one_sided, evidence, 0))


def _divergence(rate: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return rel_entr(rate, expected) + rel_entr(1 - rate, 1 - expected)
