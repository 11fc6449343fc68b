"""The score for interactions and curves: what a product of two terms says of the Lasso's residuals."""

import numpy as np

from featsift.models.linear.term_matrix import TermMatrix
from featsift.selection.relevance.shadows.shadowed_terms import ShadowedTerms

# Multiplications that a round may spend on products of pairs.
PAIR_BUDGET = 1 << 28
LEAST_PARTNERS = 8
# Only the first round spends the whole budget. The others try its clear pairs, and this many more partners.
LATER_PARTNERS = 16
PAIR_OUTPUTS = 3
# A squared t is at most the number of rows that a term is non-zero in, and chance pairs reach about this.
LEAST_ROWS = 20
# A pair is clear at this many times the best shadow's score, which noise seldom reaches.
CLEAR_PAIR = 1.3


def can_be_paired(terms: TermMatrix) -> np.ndarray:
    """Marks the terms that are common enough for a product with them to stand out."""
    return np.concatenate([np.ones(len(terms.dense), bool), np.diff(terms.sparse.indptr) >= LEAST_ROWS])


def partner_promise(z: np.ndarray, importance: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """For each term. The members of a pair usually show a little alone, to the Lasso or to the forest."""
    typical_importance = np.median(np.abs(importance)) + 1e-3 * np.abs(importance).max() + 1e-300
    return np.square(z).mean(axis=0) + (importance / typical_importance)[owners]


def in_clear_pairs(real_scores: np.ndarray, shadow_scores: np.ndarray) -> np.ndarray:
    """Marks feature groups, and then their shadows, which get the same head start to keep the test fair."""
    return np.tile(real_scores > CLEAR_PAIR * shadow_scores.max(), 2)


def choose_partners(
    terms: ShadowedTerms, n_outputs: int, promise: np.ndarray, in_clear_pair: np.ndarray | None
) -> np.ndarray:
    """The terms that all others are multiplied with. `in_clear_pair` is None in the first round."""
    # Beside its products, a partner costs a few slower passes over the rows and over the terms.
    cost_per_output = 2 * (terms.real.cost + 50 * (terms.real.n_rows + len(terms)))
    n_affordable = max(LEAST_PARTNERS, PAIR_BUDGET // (n_outputs * cost_per_output))
    if in_clear_pair is None:
        return np.argsort(-promise, kind="stable")[:n_affordable]
    clear_pairs_first = np.lexsort((-promise, ~in_clear_pair))
    return clear_pairs_first[: min(n_affordable, in_clear_pair.sum() + LATER_PARTNERS)]


def pair_scores(
    terms: ShadowedTerms, residuals: np.ndarray, promise: np.ndarray, in_clear_pair: np.ndarray | None
) -> np.ndarray:
    """For each term, the best squared t between the residuals and its product with a partner or itself.

    `residuals` are outputs by rows, with a variance of 1.
    """
    residuals = residuals[:PAIR_OUTPUTS].astype(np.float32)
    partners = choose_partners(terms, len(residuals), promise, in_clear_pair)
    partner_values = terms.gather(partners)
    best = np.zeros(len(terms), np.float32)
    for residual in residuals:
        squared_t = _squared_t(terms, partner_values * residual)
        # A pair counts for both of its members.
        best = np.maximum(best, squared_t.max(axis=0))
        best[partners] = np.maximum(best[partners], squared_t.max(axis=1))
    return np.maximum(best, square_scores(terms, residuals))


def square_scores(terms: ShadowedTerms, residuals: np.ndarray) -> np.ndarray:
    """A term's own square finds a U-shaped effect, whether or not the term is a partner."""
    sums = terms.squared.products(residuals - residuals.mean(axis=1, keepdims=True))
    return np.square(sums).max(axis=0) / (terms.real.n_rows * np.tile(terms.real.square_variances, 2))


def _squared_t(terms: ShadowedTerms, vectors: np.ndarray) -> np.ndarray:
    """Vectors by terms. Each product is measured against its own spread, which heavy tails inflate."""
    vectors -= vectors.mean(axis=1, keepdims=True)
    return np.square(terms.products(vectors)) / terms.squared.products(np.square(vectors)).clip(1e-6)
