"""The scaled Lasso (Sun and Zhang): its penalty follows the size of the residuals, so it needs no tuning."""

from dataclasses import dataclass
from math import log, sqrt
from typing import Protocol

import numpy as np

from featsift.dataset.resampling.buckets import effective_rows
from featsift.models.linear.block import TermBlock
from featsift.models.linear.standard import StandardDesign

# Each pass solves the Lasso on a working set: the terms in use, and those nearest to entering.
WORKING_TERMS = 200
WORKING_CELLS = 1 << 23
MOST_PASSES = 8


class TermSource(Protocol):
    """Standardised terms, which need not be stored as one matrix."""

    def __len__(self) -> int: ...

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """From (vectors, rows) to their dot products with the terms, as (vectors, terms)."""

    def gather(self, terms: np.ndarray) -> np.ndarray:
        """A fresh copy of those terms, as (terms, rows)."""


@dataclass(frozen=True, eq=False)
class ScaledLassoFit:
    active: np.ndarray  # the terms that some output uses, ascending
    active_values: np.ndarray  # (active, rows), centred
    coefs: np.ndarray  # (outputs, active)
    residuals: np.ndarray  # (outputs, rows)
    covariances: np.ndarray  # (outputs, terms): of every term with the residuals
    noise: np.ndarray  # (outputs, 1): the standard deviation of the residuals


def fit_scaled_lasso(terms: TermSource, targets: np.ndarray, weights: np.ndarray) -> ScaledLassoFit:
    """Fit each row of `targets`, which should have a scale of about 1. `weights` sum to 1."""
    targets = targets - (targets @ weights)[:, None]
    active = np.zeros(0, np.int64)
    fit = _with_residuals(terms, targets, weights, active, terms.gather(active), np.zeros((len(targets), 0)))
    penalty_per_noise = sqrt(log(len(terms) * len(targets)) / effective_rows(weights))
    most_terms = min(WORKING_TERMS, max(20, WORKING_CELLS // len(weights)))
    for _ in range(MOST_PASSES):
        penalty = penalty_per_noise * fit.noise
        # A term enters the Lasso when its covariance with the residuals exceeds the penalty.
        violations = (np.abs(fit.covariances) / penalty).max(axis=0)
        if len(fit.active) == 0 and violations.max() < 1:
            break
        violations[fit.active] = np.inf
        n_working = min(most_terms, int((violations > 0.8).sum()))
        working = np.sort(largest_positions(violations, n_working))
        noise_before = fit.noise.mean()
        fit = _refit(terms, targets, weights, fit, working, penalty)
        if fit.noise.mean() > 0.97 * noise_before:
            break
    return fit


def largest_positions(values: np.ndarray, count: int) -> np.ndarray:
    """Of the `count` largest values, in no particular order."""
    return np.argpartition(-values, count - 1)[:count]


def _refit(
    terms: TermSource,
    targets: np.ndarray,
    weights: np.ndarray,
    previous: ScaledLassoFit,
    working: np.ndarray,
    penalty: np.ndarray,
) -> ScaledLassoFit:
    values = terms.gather(working)
    values -= (values @ weights.astype(np.float32))[:, None]
    start = np.zeros((len(targets), len(working)))
    start[:, np.searchsorted(working, previous.active)] = previous.coefs
    coefs = _solve(values, targets, weights, adaptive_penalties(penalty, start), start)
    used = coefs.any(axis=0)
    return _with_residuals(terms, targets, weights, working[used], values[used], coefs[:, used])


def adaptive_penalties(penalty: np.ndarray, coefs: np.ndarray) -> np.ndarray:
    """An effect that is already clear is shrunk less (as by Zhang's MCP), so less of it hides the others."""
    return penalty * (1 - np.abs(coefs) / (2 * penalty)).clip(0.1)


def _with_residuals(
    terms: TermSource,
    targets: np.ndarray,
    weights: np.ndarray,
    active: np.ndarray,
    values: np.ndarray,
    coefs: np.ndarray,
) -> ScaledLassoFit:
    residuals = targets - coefs.astype(np.float32) @ values
    noise = np.sqrt(np.square(residuals) @ weights).clip(1e-4)[:, None]
    return ScaledLassoFit(active, values, coefs, residuals, terms.products(residuals * weights), noise)


def _solve(
    values: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalties: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """The Lasso's coefficients, for centred terms and targets by rows."""
    if len(weights) > 10 * (len(values) + len(targets)):
        rows = _equivalent_rows(np.vstack([values, targets], dtype=np.float32), weights)
        values, targets = np.split(rows, [len(values)])
        weights = np.full(rows.shape[1], 1 / rows.shape[1])
    dense = np.vstack([np.ones(len(weights)), values])
    block = TermBlock(dense, np.zeros(1, np.int64), np.zeros(0, np.uint32), np.zeros(0))
    design = StandardDesign(block, np.arange(len(values)), weights)
    return design.fit(targets, penalties, start, tolerance=0.02).coefs


def _equivalent_rows(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A few made-up rows of equal weight, whose means and covariances, and so whose fit, are the same."""
    weighted = vectors * np.sqrt(weights, dtype=np.float32)
    variances, directions = np.linalg.eigh((weighted @ weighted.T).astype(np.float64))
    rows = directions * np.sqrt(variances.clip(0) * len(variances))
    return np.hstack([rows, -rows])
