"""From a fitted Lasso to each column's score, interval and z-statistic.

The penalty shrinks every coefficient and picks one of several near-copies. Here the shrinking is undone, to
judge the evidence, and a column is given the credit of the twins that were picked in its place.
"""

from dataclasses import dataclass

import numpy as np

from featsift.dataset.resampling import Rows
from featsift.importance.lasso.layout import Layout
from featsift.importance.lasso.sums import Leaders, Sums, sum_over_rows
from featsift.models.linear.model import LinearModel, standard_blocks
from featsift.models.linear.path import Path

# A column gets none of another's credit at the first correlation, and all of it from the second.
TWIN_CORRELATIONS = 0.8, 0.9
FEW_ROWS = 10
NORMAL_QUANTILE = 1.959964


@dataclass(frozen=True, eq=False)
class LassoEvidence:
    """For each unit. Sizes are in the target's units, or in log odds, for one standard deviation."""

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray
    sign: np.ndarray  # 0 where no single direction applies
    size: np.ndarray  # of the penalised coefficients, with no credit from twins
    z: np.ndarray  # about standard normal for noise, and the larger the stronger the evidence


def weigh_evidence(
    path: Path, index: int, layout: Layout, rows: Rows, credit_twins: bool = True
) -> LassoEvidence:
    model, sums = path.model(index), sum_over_rows(path, index, layout, rows)
    leaders, effects = sums.leaders, layout.effects(model)
    size = layout.sizes(effects, model)
    if len(effects) == 1:
        # Exact even where a unit's features are correlated.
        size[leaders.units] = np.abs(leaders.loadings[0])
    likeness = _likeness(layout, model, leaders, rows.count)
    credit, values = np.zeros(likeness.shape), size
    if credit_twins:
        credit, effects, values = _credit_twins(layout, model, leaders, likeness, effects, size)
    credit[np.arange(len(credit)), leaders.units] = 1

    pulls, own_shares = _undo_penalty(layout, model, sums, effects, credit, likeness)
    statistic, freedom, per_root = _chi_square(path, layout, model, sums, pulls)

    # The root of the statistic, less what noise adds to it, is about normal with variance 1.
    per_root = per_root / own_shares
    root = np.sqrt(np.maximum(statistic - freedom + 1, 0))
    critical = np.sqrt(_chi_square_quantile(freedom) - freedom + 1)
    low = np.minimum((root - critical) * per_root, values)
    high = np.maximum((root + critical) * per_root, values)
    has_sign = (layout.n_terms - layout.is_filtered == 1) & (len(effects) == 1)
    sign = (np.sign(layout.total(effects[0])) * has_sign).astype(np.int8)
    largest = np.finfo(float).max
    with np.errstate(over="ignore"):
        values, low, high, size = (
            np.clip(x * model.unit, -largest, largest) for x in (values, low, high, size)
        )
    return LassoEvidence(values, low, high, sign, size, normal_scores(statistic, freedom))


def _likeness(layout: Layout, model: LinearModel, leaders: Leaders, n_rows: int) -> np.ndarray:
    """Leaders by units: the multiple correlation of each leader's profile with each unit's terms."""
    explained = np.minimum(layout.total(np.square(leaders.crosses) * layout.redundancy(model)), 1)
    # Many levels explain much by chance.
    by_chance = np.clip((layout.n_terms - 1) / n_rows, 0, 0.9)
    likeness = np.sqrt(np.maximum(explained - by_chance, 0) / (1 - by_chance)) * (by_chance < 0.5)
    likeness[np.arange(len(likeness)), leaders.units] = 1
    return likeness


def _credited(layout: Layout, leaders: Leaders, credit: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """Outputs by terms: the effects that these loadings of the leaders pass on through `credit`."""
    terms = np.flatnonzero(np.count_nonzero(credit, axis=0)[layout.feature_group_of_term])
    effects = np.zeros((len(loadings), len(layout.terms)))
    effects[:, terms] = loadings @ (
        credit[:, layout.feature_group_of_term[terms]] * leaders.crosses[:, terms]
    )
    return effects


def _credit_twins(
    layout: Layout,
    model: LinearModel,
    leaders: Leaders,
    likeness: np.ndarray,
    effects: np.ndarray,
    size: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The share of each leader's credit that each other unit gets, and the effects and sizes that result."""
    credit = np.clip((likeness - TWIN_CORRELATIONS[0]) / np.diff(TWIN_CORRELATIONS), 0, 1)
    credit[np.arange(len(credit)), leaders.units] = 0
    pooled = effects + _credited(layout, leaders, credit, leaders.loadings)
    with_twins = layout.sizes(pooled, model)
    # Twins that pull against each other are both needed, and each keeps its own score.
    is_pooled: np.ndarray = (np.count_nonzero(credit, axis=0) > 0) & (
        with_twins >= 0.9 * layout.sizes(effects, model)
    )
    values = np.where(is_pooled, np.maximum(with_twins, size), size)
    return credit * is_pooled, np.where(is_pooled[layout.feature_group_of_term], pooled, effects), values


def _undo_penalty(
    layout: Layout,
    model: LinearModel,
    sums: Sums,
    effects: np.ndarray,
    credit: np.ndarray,
    likeness: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The slopes that each unit's terms would have without it, and the share of it that is its own."""
    leaders, bends = sums.leaders, sums.total_curvatures[:, None]
    spreads = np.sqrt(np.maximum(leaders.covariance.diagonal(), 1e-24))
    correlations = leaders.covariance / np.outer(spreads, spreads)
    inverse = np.linalg.inv(correlations + 1e-8 * np.eye(len(spreads)))
    own_shares = np.ones(layout.n_feature_groups)
    if len(units := np.flatnonzero(credit.any(axis=0))):
        by_profile = likeness[:, units] * np.sign(correlations[:, credit[:, units].argmax(axis=0)])
        by_term = leaders.crosses[:, layout.a_term[units]]
        contrasts = credit[:, units] * np.where(layout.n_terms[units] == 1, by_term, by_profile)
        own_shares[units] = np.maximum((inverse @ contrasts * contrasts).sum(axis=0), 1) ** -0.5
    if model.loss == "multinomial":
        # A class's coefficient matters only as against the others'.
        effects = effects - ((bends * effects).sum(axis=0) - bends * effects) / (bends.sum() - bends)
    slopes = sums.slopes
    if not sums.can_refit:
        own_shares *= np.sqrt(max(1 - sums.used_share, 0.05))
    else:
        # One Newton step toward the fit with no penalty, so that no column gains by what the leaders left.
        steps = (leaders.slopes / spreads) @ inverse / spreads
        # The products were weighted by the curvature summed over outputs; give each output its own part.
        parts = sums.curvatures / (sums.curvatures.sum(axis=0) + 1e-300) * (bends.sum() / bends)
        slopes = slopes - steps @ leaders.bent_crosses * parts
        effects = effects + _credited(layout, leaders, credit, steps / bends)
    return slopes + own_shares[layout.feature_group_of_term] * effects * sums.curvatures, own_shares


def _chi_square(
    path: Path, layout: Layout, model: LinearModel, sums: Sums, pulls: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each unit: a statistic, its degrees of freedom, and the size of an effect whose statistic is 1."""
    n_outputs, counts = len(pulls), sums.counts
    refitted = 1 / (1 - sums.used_share) if sums.can_refit else 1.0
    is_live = (sums.curvatures > 0) & (model.scaling.scale > 0)
    variances = np.maximum(sums.variances * refitted, 1e-30 * sums.curvatures + 1e-300)
    n_tests = layout.total(is_live.sum(axis=0).astype(float))
    is_single = n_tests <= 1
    # A term with few rows has absorbed their residuals, so put them back: all, where one row made its slope.
    # Tested alone, it gets back only as much as keeps one or two odd rows from counting as evidence.
    absorbed = pulls**2 - sums.slopes**2
    by_one_row = np.minimum(sums.robust_variances / (sums.slopes**2 + 1e-100), 1) * (counts < FEW_ROWS)
    robust = np.where(
        is_single[layout.feature_group_of_term],
        sums.robust_variances * refitted + np.maximum(absorbed, 0) / counts**2,
        sums.robust_variances + absorbed * np.maximum(1 / counts, by_one_row),
    )
    variances = np.where(is_single[layout.feature_group_of_term], np.maximum(variances, robust), variances)

    def mean(by_test: np.ndarray) -> np.ndarray:
        return layout.total(np.where(is_live, by_test, 0).sum(axis=0)) / np.maximum(n_tests, 1)

    ratio = mean(pulls**2 / variances)
    freedom = layout.total(layout.redundancy(model) * (model.scaling.scale > 0))
    freedom = np.maximum(_independent_share(path, layout, model) * freedom, 1) * max(n_outputs - 1, 1)
    inflation = np.ones(layout.n_feature_groups)
    if sums.inflation is not None:
        inflation = np.maximum(mean(sums.inflation * sums.variances / variances), 1)
        ratio /= inflation
    else:
        # Leave out each row's product with itself: it is no evidence, and in a rare level it is all there is.
        paired_share = np.maximum(mean(1 - 1 / counts), 0.02)
        paired = 1 + (ratio - mean(robust / variances)) / paired_share
        ratio = np.where(is_single, ratio, np.maximum(paired, np.minimum(ratio, 0.5)))
        freedom = np.maximum(freedom * np.where(is_single, 1, paired_share), 1)
    noise = np.where(is_live, variances / np.maximum(sums.curvatures, 1e-100) ** 2, 0) * layout.redundancy(
        model
    )
    if model.loss == "multinomial":
        noise *= (1 - 1 / n_outputs) ** 2
    per_root = np.sqrt(layout.total(noise.sum(axis=0)) * inflation / freedom)
    return ratio * freedom, freedom, per_root


def _independent_share(path: Path, layout: Layout, model: LinearModel) -> np.ndarray:
    """Correlated features in one unit, such as a group of near-copies, count as fewer than they are."""
    shares = np.ones(layout.n_feature_groups)
    loose = np.flatnonzero(~layout.is_level[: layout.terms.n_dense])
    owners = layout.feature_group_of_term[loose]
    groups = np.flatnonzero(
        (np.bincount(owners, minlength=layout.n_feature_groups) == layout.n_terms) & (layout.n_terms > 1)
    )
    if len(groups):
        _, block = next(standard_blocks(path.design.at_hand(), model.scaling))
        by_owner = np.split(loose[np.argsort(owners)], np.cumsum(np.bincount(owners)))
        for unit in groups:
            members = block.dense[1 + by_owner[unit][:200]]
            products = members @ members.T
            shares[unit] = products.trace() ** 2 / (np.square(products).sum() * len(members) + 1e-300)
    return shares


def _chi_square_quantile(freedom: np.ndarray) -> np.ndarray:
    """The 95% point, by Wilson and Hilferty's formula."""
    approximate = freedom * (1 - 2 / (9 * freedom) + 1.644854 * np.sqrt(2 / (9 * freedom))) ** 3
    return np.maximum(approximate, NORMAL_QUANTILE**2)


def normal_scores(statistic: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The normal deviate with a chi-square's upper tail, by a saddlepoint formula that cannot underflow."""
    excess = np.maximum(statistic / freedom, 1e-6) - 1
    excess = np.where(np.abs(excess) < 1e-4, 1e-4, excess)
    root = np.sign(excess) * np.sqrt(freedom * (excess - np.log1p(excess)))
    return np.maximum(root + np.log(excess * np.sqrt(freedom / 2) / root) / root, -4)
