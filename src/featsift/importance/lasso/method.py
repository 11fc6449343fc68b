"""The Lasso as a method of `rank`."""

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.resampling.buckets import effective_rows
from featsift.importance.estimate import Estimate
from featsift.importance.joint_scores import Sharing, with_clusters
from featsift.importance.lasso.scores import score_by_lasso
from featsift.importance.method_scores import HeldOutModel, MethodScores, OrderEvidence
from featsift.models.linear.losses import LOSSES
from featsift.results import ModelScore
from featsift.study import Study


def lasso(study: Study) -> MethodScores:
    dataset, feature_groups = study.prewhitened, study.feature_groups
    scores = score_by_lasso(dataset, study.seed, study.runner, feature_groups, study.is_brief)
    joint = scores.by_feature_group
    joint_scores = Estimate(joint.values, joint.low, joint.high)
    sharing = Sharing.by_strength(feature_groups, scores.values)
    z = joint.z[feature_groups.of_column] * sharing.shares
    # Forest scores grow with the square of an effect, so z is squared to match. Once it is beyond doubt it
    # grows slowly, and the forests, which see more than straight lines, judge the size.
    strength = np.minimum(z * np.abs(z) / 2, 8 + z)
    metric = LOSSES[dataset.target.linear_loss].skill_metric
    return MethodScores(
        by_column=sharing.by_column(joint_scores),
        evidence=OrderEvidence(strength, "the debiased Lasso's evidence", is_added=True),
        unit=scores.unit,
        joint=sharing.joint_by_column(joint_scores),
        sharing=Sharing.by_strength(
            with_clusters(feature_groups, study.clusters, dataset.names), scores.values
        ),
        signs=scores.sign,
        lasso_path=scores.curve,
        model=HeldOutModel(
            ModelScore(metric, scores.skill, 0.0, "Lasso"),
            _beats_guessing(scores.skill, dataset, scores.n_rows),
        ),
        notices=dataset.notices + scores.notices,
    )


def _beats_guessing(skill: float, dataset: Dataset, n_rows_used: int) -> bool:
    """One-sided, at 5%. A skill of s from n independent rows has a standard error of 2 * sqrt(s / n)."""
    n_blocks = dataset.rows.bag_plan.n_blocks.min(initial=n_rows_used)
    n_independent = min(n_blocks, _effective_rows_or_groups(dataset))
    return bool(skill * n_independent > (2 * 1.645) ** 2)


def _effective_rows_or_groups(dataset: Dataset) -> float:
    """A few heavy rows, or a few large groups, are worth little more than their number."""
    if dataset.weights is None and dataset.rows.groups is None:
        return dataset.n_rows
    totals = dataset.row_weights
    if dataset.rows.groups is not None:
        totals = np.bincount(dataset.rows.groups, totals)
    return effective_rows(totals / totals.sum())
