"""A score test of each feature group: is its gradient, with the group left out, more than noise?"""

from typing import NamedTuple

import numpy as np

from featsift.importance.lasso.derivatives import Derivatives
from featsift.importance.lasso.term_grouping import TermGrouping
from featsift.models.linear.design import Design
from featsift.models.linear.model import LinearModel


class ScoreTest(NamedTuple):
    """For each feature group."""

    chi_square: np.ndarray
    freedom: np.ndarray
    standard_error: np.ndarray  # the size of an effect whose chi-square is 1


def score_test(
    design: Design, grouping: TermGrouping, model: LinearModel, derivatives: Derivatives, left_out: np.ndarray
) -> ScoreTest:
    """`left_out` is the `neg_gradient` that each term would have without its own feature group."""
    n_outputs = len(left_out)
    hessian = derivatives.hessian_diagonal
    is_tested = (hessian > 0) & (model.scaling.scale > 0)
    n_tests = grouping.total(is_tested.sum(axis=0).astype(float))
    is_single = n_tests <= 1
    variances, robust = _gradient_variances(derivatives, left_out, is_single[grouping.feature_group_of_term])

    def mean_over_tests(by_test: np.ndarray) -> np.ndarray:
        return grouping.total(np.where(is_tested, by_test, 0).sum(axis=0)) / np.maximum(n_tests, 1)

    mean_square = mean_over_tests(left_out**2 / variances)
    term_freedom = grouping.term_freedom(model)
    freedom = grouping.total(np.where(model.scaling.scale > 0, term_freedom, 0))
    freedom = np.maximum(_independent_share(design, grouping, model) * freedom, 1) * max(n_outputs - 1, 1)
    inflation = np.ones(grouping.n_feature_groups)
    if derivatives.inflation is not None:
        inflation = np.maximum(mean_over_tests(derivatives.inflation * derivatives.variances / variances), 1)
        mean_square /= inflation
    else:
        # Leave out each row's product with itself: it is no evidence, and in a rare level it is all there is.
        paired_share = np.maximum(mean_over_tests(1 - 1 / derivatives.row_counts), 0.02)
        from_pairs = 1 + (mean_square - mean_over_tests(robust / variances)) / paired_share
        from_pairs = np.maximum(from_pairs, np.minimum(mean_square, 0.5))
        mean_square = np.where(is_single, mean_square, from_pairs)
        freedom = np.maximum(freedom * np.where(is_single, 1, paired_share), 1)

    coef_variances = np.where(is_tested, variances / np.maximum(hessian, 1e-100) ** 2, 0) * term_freedom
    if model.loss.couples_outputs:
        # Coefficients count about their mean over the classes.
        coef_variances *= (1 - 1 / n_outputs) ** 2
    standard_error = np.sqrt(grouping.total(coef_variances.sum(axis=0)) * inflation / freedom)
    return ScoreTest(mean_square * freedom, freedom, standard_error)


def _gradient_variances(
    derivatives: Derivatives, left_out: np.ndarray, is_tested_alone: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The variances to test with, and the robust ones. A term that is tested alone takes the larger."""
    counts = derivatives.row_counts
    fitted = derivatives.neg_gradient
    # Residuals are smaller than the noise by the share of it that the coefficients took up.
    correction = 1 / (1 - derivatives.coefs_per_row) if derivatives.can_refit else 1.0
    variances = np.maximum(derivatives.variances * correction, 1e-30 * derivatives.hessian_diagonal + 1e-300)

    # A term with few rows has absorbed their residuals, so put them back: all, where one row made its
    # gradient. Tested alone, it gets back only as much as keeps one or two odd rows from being evidence.
    absorbed = left_out**2 - fitted**2
    one_row_share = np.where(
        counts < 10, np.minimum(derivatives.robust_variances / (fitted**2 + 1e-100), 1), 0
    )
    if_alone = derivatives.robust_variances * correction + np.maximum(absorbed, 0) / counts**2
    if_together = derivatives.robust_variances + absorbed * np.maximum(1 / counts, one_row_share)
    robust = np.where(is_tested_alone, if_alone, if_together)
    return np.where(is_tested_alone, np.maximum(variances, robust), variances), robust


def _independent_share(design: Design, grouping: TermGrouping, model: LinearModel) -> np.ndarray:
    """Correlated quantities in one feature group count as fewer than they are (Satterthwaite's rule)."""
    shares = np.ones(grouping.n_feature_groups)
    quantities = np.flatnonzero(~grouping.is_level[: grouping.terms.n_dense])
    owners = grouping.feature_group_of_term[quantities]
    counts = np.bincount(owners, minlength=grouping.n_feature_groups)
    only_quantities = np.flatnonzero((counts == grouping.n_terms) & (counts > 1))
    if len(only_quantities) == 0:
        return shares
    _, block = next(design.in_memory().standardised_blocks(model.scaling))
    terms_of = np.split(quantities[np.argsort(owners)], np.cumsum(np.bincount(owners)))
    for feature_group in only_quantities:
        members = block.dense[1 + terms_of[feature_group][:200]]
        products = members @ members.T
        shares[feature_group] = products.trace() ** 2 / (np.square(products).sum() * len(members) + 1e-300)
    return shares


def chi_square_quantile(freedom: np.ndarray) -> np.ndarray:
    """The 95% point, by Wilson and Hilferty's formula, and no less than the exact one for one degree."""
    approximate = freedom * (1 - 2 / (9 * freedom) + 1.644854 * np.sqrt(2 / (9 * freedom))) ** 3
    return np.maximum(approximate, 1.959964**2)


def normal_scores(chi_square: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The normal deviate with a chi-square's upper tail, by a saddlepoint formula that cannot underflow."""
    excess = np.maximum(chi_square / freedom, 1e-6) - 1
    excess = np.where(np.abs(excess) < 1e-4, 1e-4, excess)
    root = np.sign(excess) * np.sqrt(freedom * (excess - np.log1p(excess)))
    return np.maximum(root + np.log(excess * np.sqrt(freedom / 2) / root) / root, -4)
