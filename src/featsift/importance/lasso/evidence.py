"""From a fitted Lasso to each feature group's score, interval and z-statistic.

The penalty shrinks every coefficient and picks one of several near-copies. Here the shrinking is undone, to
judge the evidence, and a column is given the credit of the twins that were picked in its place.
"""

from dataclasses import dataclass

import numpy as np

from featsift.dataset.resampling import Rows
from featsift.importance.lasso.derivatives import Derivatives, Leaders, derivatives_at
from featsift.importance.lasso.score_test import ScoreTest, chi_square_quantile, normal_scores, score_test
from featsift.importance.lasso.term_grouping import TermGrouping
from featsift.models.linear.model import LinearModel
from featsift.models.linear.path import Path

# A column gets none of another's credit at the first correlation, and all of it from the second.
TWIN_CORRELATIONS = 0.8, 0.9


@dataclass(frozen=True, eq=False)
class LassoEvidence:
    """For each feature group. Sizes are in the target's units, or in log odds, for one standard deviation."""

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray
    sign: np.ndarray  # 0 where no single direction applies
    size: np.ndarray  # of the penalised coefficients, with no credit from twins
    z: np.ndarray  # about standard normal for noise, and the larger the stronger the evidence


def gather_evidence(
    path: Path, index: int, grouping: TermGrouping, rows: Rows, credit_twins: bool = True
) -> LassoEvidence:
    """For the model at `path.alphas[index]`."""
    model = path.model(index)
    derivatives = derivatives_at(path, index, grouping, rows)
    leaders = derivatives.leaders
    effects = grouping.effects(model)
    size = grouping.sizes(effects, model)
    if len(effects) == 1:
        # Exact even where a feature group's terms are correlated.
        size[leaders.feature_groups] = np.abs(leaders.loadings[0])

    correlations = _multiple_correlations(grouping, model, leaders, rows.count)
    if credit_twins:
        credit, effects, values = _credit_twins(grouping, model, leaders, correlations, effects, size)
    else:
        credit = np.zeros(correlations.shape)
        values = size
    credit[np.arange(len(credit)), leaders.feature_groups] = 1

    left_out, own_shares = _undo_penalty(grouping, model, derivatives, effects, credit, correlations)
    test = score_test(path.design, grouping, model, derivatives, left_out)
    low, high = _interval(test, own_shares)

    def in_target_units(sizes: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.clip(sizes * model.unit, -np.finfo(float).max, np.finfo(float).max)

    return LassoEvidence(
        values=in_target_units(values),
        low=in_target_units(np.minimum(low, values)),
        high=in_target_units(np.maximum(high, values)),
        sign=_signs(grouping, effects),
        size=in_target_units(size),
        z=normal_scores(test.chi_square, test.freedom),
    )


def _interval(test: ScoreTest, own_shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The root of a chi-square, less what noise adds to it, is about normal with variance 1."""
    standard_error = test.standard_error / own_shares
    root = np.sqrt(np.maximum(test.chi_square - test.freedom + 1, 0))
    critical = np.sqrt(chi_square_quantile(test.freedom) - test.freedom + 1)
    return (root - critical) * standard_error, (root + critical) * standard_error


def _signs(grouping: TermGrouping, effects: np.ndarray) -> np.ndarray:
    signs = np.zeros(grouping.n_feature_groups, np.int8)
    if len(effects) == 1:
        has_one_direction = grouping.n_terms == np.where(grouping.is_filtered, 2, 1)
        signs[has_one_direction] = np.sign(grouping.total(effects[0]))[has_one_direction]
    return signs


def _multiple_correlations(
    grouping: TermGrouping, model: LinearModel, leaders: Leaders, n_rows: int
) -> np.ndarray:
    """Leaders by feature groups: of each leader's profile with each feature group's terms."""
    explained = np.minimum(grouping.total(np.square(leaders.correlations) * grouping.term_freedom(model)), 1)
    # Many levels explain much by chance, so this is an adjusted R2.
    by_chance = np.clip((grouping.n_terms - 1) / n_rows, 0, 0.9)
    correlations = np.sqrt(np.maximum(explained - by_chance, 0) / (1 - by_chance))
    correlations[:, by_chance >= 0.5] = 0
    correlations[np.arange(len(correlations)), leaders.feature_groups] = 1
    return correlations


def _credited(
    grouping: TermGrouping, leaders: Leaders, credit: np.ndarray, loadings: np.ndarray
) -> np.ndarray:
    """Outputs by terms: the effects that these loadings of the leaders pass on through `credit`."""
    terms = np.flatnonzero(np.count_nonzero(credit, axis=0)[grouping.feature_group_of_term])
    passed_on = credit[:, grouping.feature_group_of_term[terms]] * leaders.correlations[:, terms]
    effects = np.zeros((len(loadings), len(grouping.terms)))
    effects[:, terms] = loadings @ passed_on
    return effects


def _credit_twins(
    grouping: TermGrouping,
    model: LinearModel,
    leaders: Leaders,
    correlations: np.ndarray,
    effects: np.ndarray,
    size: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The share of each leader's credit that each other feature group gets; then the effects and sizes."""
    none_at, all_from = TWIN_CORRELATIONS
    credit = np.clip((correlations - none_at) / (all_from - none_at), 0, 1)
    credit[np.arange(len(credit)), leaders.feature_groups] = 0
    pooled_effects = effects + _credited(grouping, leaders, credit, leaders.loadings)
    pooled_size = grouping.sizes(pooled_effects, model)
    # Twins with opposite effects are both needed, and each keeps its own score.
    is_pooled = credit.any(axis=0) & (pooled_size >= 0.9 * grouping.sizes(effects, model))
    credit[:, ~is_pooled] = 0
    effects = np.where(is_pooled[grouping.feature_group_of_term], pooled_effects, effects)
    return credit, effects, np.where(is_pooled, np.maximum(pooled_size, size), size)


def _undo_penalty(
    grouping: TermGrouping,
    model: LinearModel,
    derivatives: Derivatives,
    effects: np.ndarray,
    credit: np.ndarray,
    correlations: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The `neg_gradient` of each term if its feature group were left out, and each one's own share.

    The own share is 1 / the root of the variance inflation factor: what no other leader makes up for.
    """
    leaders = derivatives.leaders
    spreads = np.sqrt(np.maximum(leaders.hessian.diagonal(), 1e-24))
    among_leaders = leaders.hessian / np.outer(spreads, spreads)
    inverse = np.linalg.inv(among_leaders + 1e-8 * np.eye(len(spreads)))

    own_shares = np.ones(grouping.n_feature_groups)
    credited = np.flatnonzero(credit.any(axis=0))
    if len(credited):
        main_leader = credit[:, credited].argmax(axis=0)
        if_several_terms = correlations[:, credited] * np.sign(among_leaders[:, main_leader])
        if_one_term = leaders.correlations[:, grouping.last_term[credited]]
        contrasts = credit[:, credited] * np.where(
            grouping.n_terms[credited] == 1, if_one_term, if_several_terms
        )
        own_shares[credited] = np.maximum((inverse @ contrasts * contrasts).sum(axis=0), 1) ** -0.5

    output_hessians = derivatives.intercept_hessian[:, None]
    if model.loss.couples_outputs:
        # A class's coefficient matters only as against the mean of the others'.
        weighted = output_hessians * effects
        effects = effects - (weighted.sum(axis=0) - weighted) / (output_hessians.sum() - output_hessians)

    neg_gradient = derivatives.neg_gradient
    hessian = derivatives.hessian_diagonal
    if derivatives.can_refit:
        # One Newton step toward the fit with no penalty, so that no column gains by what the leaders left.
        steps = (leaders.neg_gradient / spreads) @ inverse / spreads
        # The leaders' Hessian is summed over outputs; give each output its own part.
        parts = hessian / (hessian.sum(axis=0) + 1e-300) * (output_hessians.sum() / output_hessians)
        neg_gradient = neg_gradient - steps @ leaders.hessian_with_terms * parts
        effects = effects + _credited(grouping, leaders, credit, steps / output_hessians)
    else:
        own_shares *= np.sqrt(max(1 - derivatives.coefs_per_row, 0.05))
    return neg_gradient + own_shares[grouping.feature_group_of_term] * effects * hessian, own_shares
