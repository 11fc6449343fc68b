"""Pairs and triples of columns that fit the target well, found from their correlations alone.

Throughout, `gram` holds the products of the features' centred vectors with one another, and `products` those
with the target's outputs. The R2 of any subset follows from these two.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from featsift.dataset import Dataset
from featsift.dataset.targets import Target
from featsift.dataset.vectors import normalised_rows
from featsift.screening.leaks.held_out import LEAST_TRAINING_SKILL, MOST_LINEAR_CLASSES
from featsift.screening.leaks.search import centred_outputs, promising_features

MOST_PAIRS = 200
# A vector with a smaller squared length than this, once others are projected out, is collinear with them.
COLLINEAR = 1e-10


class Subset(NamedTuple):
    features: tuple[int, ...]
    r2: float  # of least squares, on the rows at hand


def promising_subsets(sample: Dataset, target: Target, features: np.ndarray) -> list[Subset]:
    """Those of two or three `features` that are worth trying: pairs before triples, and the best first."""
    n_levels = sample.feature_levels[features]
    if target.n_classes > MOST_LINEAR_CLASSES or (n_levels > 2).all():
        return []
    quantities = promising_features(sample.values, target, features[n_levels <= 2])
    vectors = normalised_rows(sample.values.dense(quantities))
    outputs = centred_outputs(target)
    gram = vectors @ vectors.T
    products = vectors @ outputs.T
    least_r2 = _least_r2(target)

    found = []
    for positions, r2 in _pairs_and_triples(gram, products, least_r2, sample.n_rows).items():
        found.append(Subset(tuple(quantities[list(positions)].tolist()), r2))
    if not target.n_classes:
        # A price may be a quantity plus a fee for each plan. The limits bound the cost.
        for category in features[(n_levels > 2) & (n_levels <= 100)][:40].tolist():
            levels = _level_vectors(sample.feature(category))
            completions = _completions(levels @ vectors.T, levels @ outputs.T, gram, products, least_r2)
            for positions, r2 in completions.items():
                found.append(Subset((category, *quantities[list(positions)].tolist()), r2))
    return sorted(found, key=lambda subset: (len(subset.features), -subset.r2))


def _least_r2(target: Target) -> float:
    """Even where a line parts the classes perfectly, least squares explains only part of them."""
    if not target.n_classes:
        return LEAST_TRAINING_SKILL
    if target.n_classes > 2:
        return 0.5 / (target.n_classes - 1)
    # The R2 between a normal score and the two classes that are cut from it, with room for other shapes.
    shares = target.guess()
    r2_of_normal_score = np.exp(-(ndtri(shares[0]) ** 2)) / (2 * np.pi) / shares.prod()
    return float(0.6 * r2_of_normal_score)


def _pairs_and_triples(
    gram: np.ndarray, products: np.ndarray, least_r2: float, n_rows: int
) -> dict[tuple[int, ...], float]:
    """The R2 of the best, by their positions in `gram`."""
    has_spare_rows = len(gram) < n_rows
    ridge = COLLINEAR if has_spare_rows else 1e-2
    inverse = np.linalg.inv(gram + ridge * np.eye(len(gram)))
    coefs = inverse @ products
    # No subset fits better than all columns together.
    if has_spare_rows and (coefs * products).sum() < least_r2:
        return {}
    pair_r2 = _pair_r2(gram, products)
    found = _largest(pair_r2, least_r2, MOST_PAIRS)

    first, second = _pairs_to_extend(
        pair_r2, loss_if_dropped=np.square(coefs).sum(axis=1) / inverse.diagonal()
    )
    triple_r2 = pair_r2[first, second][:, None] + _gains_of_a_third(gram, products, first, second)
    # A pair that suffices would pass with any third column, and crowd out the real triples.
    suffices = pair_r2 + pair_r2.T > 0.995
    triple_r2[suffices[first, second][:, None] | suffices[first] | suffices[second]] = 0
    for (pair, third), r2 in _largest(triple_r2, least_r2, 3 * MOST_PAIRS).items():
        found[tuple(sorted([int(first[pair]), int(second[pair]), third]))] = r2
    return found


def _pairs_to_extend(pair_r2: np.ndarray, loss_if_dropped: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best pairs, and every pair of the columns that the fit of all columns needs most.

    Three columns that matter only together stand out in that fit, though no pair of them does.
    """
    needed = np.sort(np.argsort(-loss_if_dropped)[:40])
    pairs_of_needed = needed[np.array(np.triu_indices(len(needed), 1))]
    best_pairs = np.array(list(_largest(pair_r2, least=1e-9, most=30)), np.int64).reshape(-1, 2).T
    first, second = np.hstack([pairs_of_needed, best_pairs])
    is_usable = pair_r2[first, second] > 0
    return first[is_usable], second[is_usable]


def _pair_r2(gram: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Of each pair, above the diagonal, by Cramer's rule; 0 for a collinear one."""
    squared_lengths = gram.diagonal()
    cross = products @ products.T
    own = np.outer(cross.diagonal(), squared_lengths)
    determinants = np.outer(squared_lengths, squared_lengths) - gram**2
    explained = own + own.T - 2 * gram * cross
    return np.triu(explained / np.where(determinants > 1e-12, determinants, np.inf), 1)


def _gains_of_a_third(
    gram: np.ndarray, products: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Pairs by features: the R2 that each feature adds to each pair, or minus infinity if it is collinear."""
    # Gram-Schmidt: make the second orthogonal to the first, and then every feature orthogonal to both.
    correlation = gram[first, second][:, None]
    second_length = np.sqrt((1 - correlation**2).clip(1e-12))
    second_gram = (gram[second] - correlation * gram[first]) / second_length
    second_products = (products[second] - correlation * products[first]) / second_length
    squared_lengths = gram.diagonal() - gram[first] ** 2 - second_gram**2
    residual_products = products - gram[first][:, :, None] * products[first][:, None]
    residual_products -= second_gram[:, :, None] * second_products[:, None]
    gains = np.square(residual_products).sum(axis=2) / squared_lengths.clip(COLLINEAR)
    return np.where(squared_lengths > COLLINEAR, gains, -np.inf)


def _level_vectors(codes: np.ndarray) -> np.ndarray:
    """Orthonormal indicators, levels by rows. Gaps are a level."""
    codes = np.nan_to_num(codes, nan=-1)
    indicators = codes == np.unique(codes)[:, None]
    return indicators / np.sqrt(indicators.sum(axis=1, keepdims=True))


def _completions(
    level_gram: np.ndarray,
    level_products: np.ndarray,
    gram: np.ndarray,
    products: np.ndarray,
    least_r2: float,
) -> dict[tuple[int, ...], float]:
    """The R2 of a category with each of the one or two quantities that complete it best."""
    category_r2 = np.square(level_products).sum()
    gram = gram - level_gram.T @ level_gram
    products = products - level_gram.T @ level_products
    squared_lengths = np.where(gram.diagonal() > COLLINEAR, gram.diagonal(), np.inf)
    with_one = category_r2 + np.square(products).sum(axis=1) / squared_lengths
    with_two = np.triu(category_r2 + _pair_r2(gram, products), 1)
    return _largest(with_one, least_r2, most=10) | _largest(with_two, least_r2, most=10)


def _largest(r2: np.ndarray, least: float, most: int) -> dict[tuple[int, ...], float]:
    """The largest entries from `least` up, by their index."""
    flat = np.flatnonzero(r2 >= least)
    if len(flat) > most:
        flat = flat[np.argpartition(-r2.ravel()[flat], most)[:most]]
    indices = np.transpose(np.unravel_index(flat, r2.shape)).tolist()
    return dict(zip(map(tuple, indices), r2.ravel()[flat].tolist(), strict=True))
