"""The linear scores: each feature group's effect in one Lasso over real and shadow terms, and alone."""

from math import log, sqrt

import numpy as np

from featsift.dataset.resampling.buckets import effective_rows
from featsift.models.linear.scaled_lasso import ScaledLassoFit, largest_positions
from featsift.selection.relevance.shadows.shadowed_terms import ShadowedTerms

# Multiplications that a round may spend on correlations with fitted terms.
CORRELATION_BUDGET = 1 << 29
N_LEADERS = 16


def effect_z(terms: ShadowedTerms, fit: ScaledLassoFit, weights: np.ndarray) -> np.ndarray:
    """Outputs by terms: the debiased Lasso's z-statistics, which are about standard normal for noise."""
    effects = fit.covariances.copy()
    effects[:, fit.active] += fit.coefs
    if len(fit.active):
        with_shared = effects + shared_effects(terms, fit, weights)
        effects = np.where(np.abs(with_shared) > np.abs(effects), with_shared, effects)
    return effects * sqrt(effective_rows(weights)) / fit.noise


def lone_z(terms: ShadowedTerms, outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Outputs by terms: the z-statistic of each term's correlation, with no other term held fixed."""
    centred = outputs - (outputs @ weights)[:, None]
    return terms.products(centred * weights) * sqrt(effective_rows(weights))


def shared_effects(terms: ShadowedTerms, fit: ScaledLassoFit, weights: np.ndarray) -> np.ndarray:
    """Each term's part in the effects of the fitted terms that it clearly correlates with.

    A column is not useless because the Lasso picked its twin.
    """
    count = min(len(fit.active), max(N_LEADERS, CORRELATION_BUDGET // terms.real.cost))
    leaders = largest_positions(np.abs(fit.coefs).max(axis=0), count)
    correlations = terms.products(fit.active_values[leaders] * weights.astype(np.float32))
    correlations[np.arange(count), fit.active[leaders]] = 0
    # Among few rows only a strong correlation can be told from chance.
    by_chance = min(0.9, sqrt(2 * log(10 * len(terms)) / effective_rows(weights)))
    correlations[np.abs(correlations) <= by_chance] = 0
    return fit.coefs[:, leaders].astype(np.float32) @ correlations


def pooled_scores(z: np.ndarray, owners: np.ndarray, n_owners: int) -> np.ndarray:
    """Each owner's chi-square as one signed, squared z (Wilson and Hilferty), so width is no advantage."""
    squares = np.square(z).sum(axis=0)
    degrees_of_freedom = (np.bincount(owners[squares > 0], minlength=n_owners) * len(z)).clip(1)
    cube_roots = np.cbrt(np.bincount(owners, squares, n_owners) / degrees_of_freedom)
    variances = 2 / (9 * degrees_of_freedom)
    pooled = (cube_roots - 1 + variances) / np.sqrt(variances)
    return pooled * np.abs(pooled)


def with_inherited_scores(terms: ShadowedTerms, importance: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Each owner's importance, or a small part of that of a leading term that it clearly correlates with.

    A forest that has settled on some of a set of related columns never tries the others.
    """
    n_rows = terms.real.n_rows
    is_dense = np.arange(len(terms)) % len(terms.real) < len(terms.real.dense)
    of_term = np.where(is_dense, importance[owners], 0)
    leaders = largest_positions(of_term, min(N_LEADERS, len(terms)))
    r2 = np.square(terms.products(terms.gather(leaders)) / n_rows).clip(0, 1)
    r2[r2 <= max(0.25, 4 * log(10 * len(terms)) / n_rows)] = 0
    inherited = (np.square(r2) * of_term[leaders, None] / 2).max(axis=0)
    importance = importance.copy()
    np.maximum.at(importance, owners[inherited > 0], inherited[inherited > 0])
    return importance
