"""Predict a column that is a product, a ratio or another interaction of others, which no sum can."""

from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
from scipy.special import chdtri

from featsift.dataset.vectors import normalised_rows
from featsift.screening.related.basis import Basis, TermKind
from featsift.screening.related.predictors import Factors, Prediction, Predictors

# The pairs of factors that are tried, and the pairs or triples of features that are then multiplied out.
MOST_PAIRS = 1_600
MOST_INTERACTIONS = 3
# A product that explains less of the residual than this would hardly change which rows agree.
LEAST_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class ProductFit:
    """A sum of products of terms. A term by itself is a product of one."""

    r2: float  # leaving each row out in turn
    factors: np.ndarray  # terms by sampled rows
    feature: np.ndarray  # of each factor
    products: list[tuple[int, ...]]
    coefs: np.ndarray  # products by outputs

    @property
    def features(self) -> list[int]:
        return sorted({int(self.feature[factor]) for factors in self.products for factor in factors})

    def predict(self, coefs: np.ndarray, sampled_rows: dict[int, np.ndarray]) -> np.ndarray:
        """Outputs by rows. For each feature, `sampled_rows` holds the sampled row that each row is like."""
        predicted = np.zeros((coefs.shape[1], len(sampled_rows[self.features[0]])))
        for factors, coef in zip(self.products, coefs, strict=True):
            values = [self.factors[factor][sampled_rows[self.feature[factor]]] for factor in factors]
            predicted += np.outer(coef, np.prod(values, axis=0))
        return predicted


def fit_products(
    predictors: Predictors, outputs: np.ndarray, additive: Prediction, without: np.ndarray
) -> ProductFit | None:
    """Fit again with products of the features that interact. None unless that clearly beats the sum."""
    if additive.r2 > 0.999:
        return None
    basis = predictors.basis
    residuals, chosen = outputs, np.empty(0, np.int64)
    if additive.fit is not None:
        chosen = additive.fit.terms
        residuals = outputs - additive.fit.coefs.T @ basis.vectors[chosen]
    interactions = _find_interactions(predictors, residuals, additive.features, without)
    if not interactions:
        return None

    factors, feature, products = _candidates(predictors, interactions, chosen)
    vectors = np.array([factors[list(members)].prod(axis=0) for members in products])
    vectors -= vectors.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(vectors, axis=1)
    # A product that is constant, but for rounding, becomes zero.
    lengths[lengths < 1e-6] = np.inf
    vectors /= lengths[:, None]
    first_features = feature[[members[0] for members in products]]
    terms = Basis(vectors, first_features, np.full(len(vectors), TermKind.PRODUCT), np.ones(len(vectors)))
    fit = replace(predictors, basis=terms).stepwise(outputs, without).fit
    if fit is None or 1 - fit.r2 > 0.9 * (1 - additive.r2):
        return None
    coefs = fit.coefs / lengths[fit.terms, None]
    return ProductFit(fit.r2, factors, feature, [products[term] for term in fit.terms], coefs)


def _find_interactions(
    predictors: Predictors, residuals: np.ndarray, in_sum: list[int], without: np.ndarray
) -> list[tuple[int, ...]]:
    """The pairs and triples of features whose products say most about the residuals."""
    # Of a category, the level that the sum fits worst. Its outer values are pulled in, so that none rules.
    residual = residuals[np.square(residuals).sum(axis=1).argmax()]
    ordered = np.sort(residual)
    n_outer = len(ordered) // 50
    residual = residual.clip(ordered[n_outer], ordered[-1 - n_outer])
    residual = normalised_rows(residual[None])[0].astype(np.float32)

    factors = predictors.factors
    likeliest = _likeliest_factors(factors, residual, in_sum, without)
    if len(likeliest) < 2:
        return []
    # Three centred factors show in no pair, so the product of the likeliest two is a first factor too.
    firsts = np.vstack([factors.values[likeliest], factors.values[likeliest[:2]].prod(axis=0)])
    features_of_first = [[feature] for feature in factors.feature[likeliest].tolist()]
    features_of_first.append(factors.feature[likeliest[:2]].tolist())
    shares = _explained_shares(firsts, factors, residual, chdtri(1, predictors.p_to_enter / len(firsts)))
    shares[:, np.isin(factors.feature, without)] = 0

    best_shares: dict[tuple[int, ...], float] = {}
    for first, second in np.argwhere(shares >= LEAST_SHARE).tolist():
        members = tuple(sorted({*features_of_first[first], int(factors.feature[second])}))
        if len(members) > 1:
            best_shares[members] = max(best_shares.get(members, 0), shares[first, second])
    return sorted(best_shares, key=lambda members: -best_shares[members])[:MOST_INTERACTIONS]


def _likeliest_factors(
    factors: Factors, residual: np.ndarray, in_sum: list[int], without: np.ndarray
) -> np.ndarray:
    """As many as can be tried with every other. A factor is in the sum, or sets the residuals' spread."""
    spread = np.abs(residual) - np.abs(residual).mean()
    likelihood = np.maximum(np.abs(factors.values @ spread), np.abs(factors.squares @ spread))
    likelihood[np.isin(factors.feature, in_sum[:3])] = np.inf
    allowed = np.flatnonzero(~np.isin(factors.feature, without))
    count = max(6, MOST_PAIRS // max(1, len(allowed)))
    return allowed[np.argsort(-likelihood[allowed], kind="stable")[:count]]


def _explained_shares(
    firsts: np.ndarray, factors: Factors, residual: np.ndarray, critical_value: float
) -> np.ndarray:
    """Of the residual, by the product of each of `firsts` with each factor; 0 where that may be chance."""
    weighted = firsts * residual
    squared_sums = np.square(weighted @ factors.values.T)
    # Each sum is measured against its own spread, which a few large rows inflate.
    variances, squared_lengths = np.split(np.square(np.vstack([weighted, firsts])) @ factors.squares.T, 2)
    return np.where(squared_sums > critical_value * variances, squared_sums / squared_lengths.clip(1e-20), 0)


def _candidates(
    predictors: Predictors, interactions: list[tuple[int, ...]], chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[tuple[int, ...]]]:
    """The factors, their features, and the products to try, which begin with each factor by itself."""
    basis = predictors.basis
    members = sorted({feature for interaction in interactions for feature in interaction})
    terms = np.union1d(chosen, basis.terms_of(np.array(members)))
    quantities = basis.feature[terms][basis.kind[terms] == TermKind.VALUE]
    quantities = quantities[np.isin(quantities, members)]
    # With its reciprocal as a term, dividing by a column is one more product.
    with np.errstate(divide="ignore", over="ignore"):
        reciprocals = normalised_rows(1 / predictors.block[quantities].astype(np.float64))
    factors = np.vstack([basis.vectors[terms], reciprocals]) * np.sqrt(predictors.block.shape[1])
    feature = np.concatenate([basis.feature[terms], quantities])
    is_plain = np.concatenate([basis.kind[terms] == TermKind.VALUE, np.ones(len(quantities), bool)])

    products: list[tuple[int, ...]] = [(factor,) for factor in range(len(factors))]
    for pair in combinations(members, 2):
        if any(set(pair) <= set(interaction) for interaction in interactions):
            # A category has many levels, so only the commonest are multiplied.
            products += product(*(np.flatnonzero(feature == member)[:10].tolist() for member in pair))
        else:
            products += product(*(np.flatnonzero(is_plain & (feature == member)).tolist() for member in pair))
    if len(members) <= 4:
        for triple in combinations(members, 3):
            products += product(*(np.flatnonzero(is_plain & (feature == one)).tolist() for one in triple))
    return factors, feature, products
