"""The score for interactions and curves: what a product of two terms says of the Lasso's residuals."""

import numpy as np

from featsift.models.linear.term_matrix import TermMatrix
from featsift.selection.relevance.shadows.shadowed_terms import ShadowedTerms

# Multiplications that a round may spend on products of pairs.
PAIR_BUDGET = 1 << 28
LEAST_PARTNERS = 8
PAIR_OUTPUTS = 3
# A squared t is at most the number of rows that a term is non-zero in, and chance pairs reach about this.
LEAST_ROWS = 20


def can_be_paired(terms: TermMatrix) -> np.ndarray:
    """Marks the terms that are common enough for a product with them to stand out."""
    return np.concatenate([np.ones(len(terms.dense), bool), np.diff(terms.sparse.indptr) >= LEAST_ROWS])


def partner_promise(z: np.ndarray, importance: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """For each term. The members of a pair usually show a little alone, to the Lasso or to the forest."""
    typical_importance = np.median(np.abs(importance)) + 1e-3 * np.abs(importance).max() + 1e-300
    return np.square(z).mean(axis=0) + (importance / typical_importance)[owners]


def pair_scores(
    terms: ShadowedTerms,
    residuals: np.ndarray,
    promise: np.ndarray,
    is_known: np.ndarray,
    most_partners: float,
) -> np.ndarray:
    """For each term, the best squared t between the residuals and its product with a term, itself included.

    Partners are the terms of known pairs and then the others by `promise`, as far as the budget goes.
    `residuals` have a variance of 1.
    """
    order = np.lexsort((-promise, ~is_known))
    penalties = np.empty(len(terms), np.float32)
    penalties[order] = search_penalties(len(terms))
    residuals = residuals[:PAIR_OUTPUTS].astype(np.float32)
    # Beside its products, a partner costs a few slower passes over the rows and over the terms.
    partner_cost = 2 * len(residuals) * (terms.real.cost + 50 * (terms.real.n_rows + len(terms)))
    n_affordable = max(LEAST_PARTNERS, PAIR_BUDGET // partner_cost)
    partners = order[: int(min(n_affordable, is_known.sum() + most_partners))]
    partner_values = terms.gather(partners)
    best = np.zeros(len(terms), np.float32)
    for residual in residuals:
        squared_t = _squared_t(terms, partner_values * residual)
        # A pair counts for both of its members.
        best = np.maximum(best, (squared_t - penalties[partners, None]).max(axis=0))
        best[partners] = np.maximum(best[partners], (squared_t - penalties).max(axis=1))
    return np.maximum(best, square_scores(terms, residuals))


def search_penalties(count: int) -> np.ndarray:
    """The best of k chance squares is about 2 log k, so the k-th partner must show that much more."""
    return 2 * np.log1p(np.arange(count))


def square_scores(terms: ShadowedTerms, residuals: np.ndarray) -> np.ndarray:
    """A term's own square finds a U-shaped effect. It is one test, and bears no search penalty."""
    sums = terms.squared.products(residuals - residuals.mean(axis=1, keepdims=True))
    return np.square(sums).max(axis=0) / (terms.real.n_rows * np.tile(terms.real.square_variances, 2))


def _squared_t(terms: ShadowedTerms, vectors: np.ndarray) -> np.ndarray:
    """Vectors by terms. Each product is measured against its own spread, which heavy tails inflate."""
    vectors -= vectors.mean(axis=1, keepdims=True)
    return np.square(terms.products(vectors)) / terms.squared.products(np.square(vectors)).clip(1e-6)
