"""Scores from one Lasso over real and shadow terms: each unit's own effect, and its products with others."""

from dataclasses import dataclass
from functools import cached_property
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from featsift.models.linear.block import Block
from featsift.models.linear.standard import StandardDesign
from featsift.models.linear.term_matrix import TermMatrix, summing_matrix

# The Lasso is solved on the most promising terms only, renewed in each pass.
WORKING_TERMS = 200
WORKING_CELLS = 1 << 23
MOST_PASSES = 8
CLEAR_EFFECT = 2.0  # in penalties
# Multiplications that a round may spend on correlations with fitted terms, and on products of pairs.
LINK_BUDGET = 1 << 29
PAIR_BUDGET = 1 << 28
LEAST_PARTNERS = 8
PAIR_OUTPUTS = 3
N_LEADERS = 16
LEAST_KINSHIP = 0.25  # a squared correlation


@dataclass(frozen=True, eq=False)
class Shadowed:
    """The terms, then their shadows. Those are never stored: the other side of a product is moved instead."""

    terms: TermMatrix
    donors: np.ndarray

    def __len__(self) -> int:
        return 2 * len(self.terms)

    @cached_property
    def _takers(self) -> np.ndarray | None:
        """The row that each row gives its values to, unless some give to several."""
        takers = np.full(len(self.donors), -1)
        takers[self.donors] = np.arange(len(takers))
        return None if takers.min() < 0 else takers

    def products(self, vectors: np.ndarray, squared: bool = False) -> np.ndarray:
        """From (vectors, rows) to (vectors, terms and shadows)."""
        vectors = vectors.astype(np.float32, copy=False)
        if self._takers is None:
            moved = (summing_matrix(self.donors, len(self.donors)) @ vectors.T).T
        else:
            moved = vectors.take(self._takers, axis=1)
        terms = self.terms.squared if squared else self.terms
        return np.hstack(np.split(terms.products(np.vstack([vectors, moved])), 2))

    def gather(self, positions: np.ndarray) -> np.ndarray:
        found = self.terms.gather(positions % len(self.terms))
        is_shadow = positions >= len(self.terms)
        found[is_shadow] = found[is_shadow].take(self.donors, axis=1)
        return found


class Effects(NamedTuple):
    z: np.ndarray  # outputs by terms and shadows, about standard normal for noise
    residuals: np.ndarray  # outputs by rows, weighted, with a variance of about 1


def lasso_effects(both: Shadowed, targets: np.ndarray, weights: np.ndarray) -> Effects:
    """Each term's covariance with each target, less the chance part that comes from unrelated effects.

    That is the debiased Lasso, except that a term is also credited with the effects of fitted terms that it
    clearly correlates with: a column is not useless because its twin was picked. `weights` sum to 1.
    """
    n_rows = 1 / np.square(weights).sum()
    active, vectors, coefs, residuals, slopes = _scaled_lasso(both, targets, weights, n_rows)
    alone = slopes
    alone[:, active] += coefs
    shared = alone.copy()
    if len(active):
        count = min(len(active), max(N_LEADERS, LINK_BUDGET // both.terms.cost))
        lenders = _largest(np.abs(coefs).max(0), count)
        links = both.products(vectors[lenders] * weights.astype(np.float32))
        links[np.arange(count), active[lenders]] = 0
        # Among few rows only a strong correlation can be told from chance.
        links *= np.abs(links) > min(0.9, sqrt(2 * log(10 * len(both)) / n_rows))
        shared += coefs[:, lenders].astype(np.float32) @ links
    effects = np.where(np.abs(shared) > np.abs(alone), shared, alone)
    spread = _spread(residuals, weights)
    return Effects(effects * sqrt(n_rows) / spread, residuals * (weights * len(weights)) / spread)


def _spread(residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(residuals) @ weights).clip(1e-4)[:, None]


def _scaled_lasso(
    both: Shadowed, targets: np.ndarray, weights: np.ndarray, n_rows: float
) -> tuple[np.ndarray, ...]:
    """At a penalty in step with the residuals: the terms in use, their values and coefficients, the
    residuals, and every term's slope."""
    residuals = targets = targets - (targets @ weights)[:, None]
    active, coefs = np.zeros(0, np.int64), np.zeros((len(targets), 0))
    vectors, slopes = both.gather(active), both.products(residuals * weights)
    most = min(WORKING_TERMS, max(20, WORKING_CELLS // len(weights)))
    rate, before = sqrt(log(len(both) * len(targets)) / n_rows), np.inf
    for _ in range(MOST_PASSES):
        spread = _spread(residuals, weights)
        urges = (np.abs(slopes) / (rate * spread)).max(0)
        if spread.mean() > 0.97 * before or (len(active) == 0 and urges.max() < 1):
            break
        before, urges[active] = spread.mean(), np.inf
        working = np.sort(_largest(urges, min(most, int((urges > 0.8).sum()))))
        vectors = both.gather(working)
        vectors -= (vectors @ weights.astype(np.float32))[:, None]
        start = np.zeros((len(targets), len(working)))
        start[:, np.searchsorted(working, active)] = coefs
        # An effect that is already clear is shrunk less, so that less of it stays in the residuals.
        penalties = rate * spread * (1 - np.abs(start) / (CLEAR_EFFECT * rate * spread)).clip(0.1)
        coefs = _lasso(vectors, targets, weights, penalties, start)
        used = coefs.any(0)
        active, vectors, coefs = working[used], vectors[used], coefs[:, used]
        residuals = targets - coefs.astype(np.float32) @ vectors
        slopes = both.products(residuals * weights)
    return active, vectors, coefs, residuals, slopes


def _lasso(
    vectors: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalties: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """The coefficients, for centred vectors and targets by rows."""
    if len(weights) > 10 * (len(vectors) + len(targets)):
        # A few made-up rows with the same means and covariances give the same fit.
        rooted = np.vstack([vectors, targets], dtype=np.float32)
        rooted *= np.sqrt(weights, dtype=np.float32)
        sizes, directions = np.linalg.eigh((rooted @ rooted.T).astype(np.float64))
        rows = directions * np.sqrt(sizes.clip(0) * len(sizes))
        vectors, targets = np.split(np.hstack([rows, -rows]), [len(vectors)])
        weights = np.full(2 * len(sizes), 0.5 / len(sizes))
    dense = np.vstack([np.ones(len(weights)), vectors])
    block = Block(dense, np.zeros(1, np.int64), np.zeros(0, np.uint32), np.zeros(0))
    design = StandardDesign(block, np.arange(len(vectors)), weights)
    return design.fit(targets, penalties, start, tolerance=0.02).coefs


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(-values, count - 1)[:count]


def chi_square_score(squares: np.ndarray, owners: np.ndarray, n_owners: int, n_outputs: float) -> np.ndarray:
    """Each owner's summed squares as one squared z (Wilson and Hilferty), so that width is no advantage."""
    freedom = (np.bincount(owners, squares > 0, n_owners) * n_outputs).clip(1)
    roots = np.cbrt(np.bincount(owners, squares, n_owners) / freedom)
    z = (roots - 1 + 2 / (9 * freedom)) / np.sqrt(2 / (9 * freedom))
    return z * np.abs(z)


def inherited_scores(both: Shadowed, scores: np.ndarray) -> np.ndarray:
    """For each term, a small part of the score of a leading term that it clearly correlates with.

    A forest that has settled on some of a set of related columns never tries the others.
    """
    is_dense = np.arange(len(both)) % len(both.terms) < len(both.terms.dense)
    leaders = _largest(scores * is_dense, min(N_LEADERS, len(both)))
    shared = np.square(both.products(both.gather(leaders)) / both.terms.n_rows).clip(0, 1)
    shared *= shared > max(LEAST_KINSHIP, 4 * log(10 * len(both)) / both.terms.n_rows)
    return (np.square(shared) * (scores * is_dense)[leaders, None] / 2).max(0)


def pair_scores(both: Shadowed, residuals: np.ndarray, promise: np.ndarray) -> np.ndarray:
    """For each term, the best squared t between the residuals and its product with a term, itself included.

    Partners are taken in order of `promise`, as far as the budget goes, and later ones must show more.
    """
    order = np.argsort(-promise, kind="stable")
    handicaps = np.empty(len(both), np.float32)
    handicaps[order] = 2 * np.log1p(np.arange(len(both)))
    residuals = residuals[:PAIR_OUTPUTS].astype(np.float32)
    affordable = PAIR_BUDGET // (2 * len(residuals) * max(both.terms.cost, 8 * both.terms.n_rows))
    partners = order[: max(LEAST_PARTNERS, affordable)]
    vectors, best = both.gather(partners), np.zeros(len(both), np.float32)
    for residual in residuals:
        mixed = vectors * residual
        mixed -= mixed.mean(1, keepdims=True)
        # Each product is measured against its own spread, which heavy tails and rare levels inflate.
        squares = np.square(both.products(mixed)) / both.products(np.square(mixed), squared=True).clip(1e-6)
        np.maximum(best, (squares - handicaps[partners, None]).max(0), out=best)
        best[partners] = np.maximum(best[partners], (squares - handicaps).max(1))
    # A term's own square has no handicap.
    bends = np.square(both.products(residuals - residuals.mean(1, keepdims=True), squared=True)).max(0)
    return np.maximum(best, bends / (both.terms.n_rows * np.tile(both.terms.square_spreads, 2)))
