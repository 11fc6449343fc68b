"""Corrected Gini and out-of-bag MDA from one forest, safe from near-copies and related rows."""

from dataclasses import dataclass, replace

import numpy as np

from featsift.dataset import Dataset
from featsift.importance.estimate import Estimate, as_importance
from featsift.importance.forest.scores import ForestScores, run_forest
from featsift.importance.forest.settings import default_forest_settings
from featsift.importance.joint_scores import Sharing, describe_clusters, with_clusters
from featsift.importance.method_scores import HeldOutModel, MethodScores, OrderEvidence
from featsift.importance.methods import unit_of
from featsift.models.trees.settings import ForestSettings
from featsift.results import Importance, ModelScore
from featsift.study import Study

# A brief study grows a fifth of the trees, but enough that each row is out of bag in many.
BRIEF_DIVISOR = 5
LEAST_TREES = 64


@dataclass(frozen=True, eq=False)
class ClusteredForest:
    """A cluster was drawn as one candidate, and shuffled as one."""

    study: Study
    forest: ForestScores
    sharing: Sharing  # by each column's own corrected Gini
    joint_scores: dict[str, Estimate]  # "gini_corrected", and "mda" if there were shuffles

    @property
    def strength(self) -> np.ndarray:
        """Each column's own corrected Gini."""
        return self.forest.corrected_gini.sum(axis=0)

    def importance(self, key: str, title: str) -> Importance:
        """As an importance function returns it."""
        study, sharing = self.study, self.sharing
        joint = {name: sharing.joint_by_column(estimate) for name, estimate in self.joint_scores.items()}
        return as_importance(
            study,
            sharing.by_feature_group(self.joint_scores[key], study.feature_groups),
            title,
            unit_of(key),
            clusters=describe_clusters(sharing, study.feature_groups, study.dataset.names, joint),
            warnings=study.prewhitened.notices + self.forest.notices,
        )

    def method_scores(self, joint_scores: Estimate, described: str, unit: str | None = None) -> MethodScores:
        """As `rank` takes it."""
        by_column = self.sharing.by_column(joint_scores)
        return MethodScores(
            by_column=by_column,
            evidence=OrderEvidence(by_column.in_standard_errors(), described),
            unit=unit,
            joint=self.sharing.joint_by_column(joint_scores),
            sharing=self.sharing,
            model=self._held_out_model(),
            notices=self.study.prewhitened.notices + self.forest.notices,
        )

    def _held_out_model(self) -> HeldOutModel | None:
        if self.forest.skill is None:
            return None
        skill = self.forest.skill.score(0)
        metric = self.study.prewhitened.target.skill_metric
        return HeldOutModel(ModelScore(metric, skill.value, 0.0, "forest"), beats_guessing=skill.low > 0)


def grow_clustered_forest(
    study: Study, settings: ForestSettings, *, n_repeats: int = 0, skill: bool = False
) -> ClusteredForest:
    """With `n_repeats` shuffles for each tree, it also gives MDA."""
    joint = with_clusters(study.feature_groups, study.clusters, study.dataset.names)
    forest = run_forest(
        study.prewhitened,
        settings,
        study.seed,
        study.runner,
        cluster_of_column=study.clusters,
        corrected=True,
        feature_group_of_column=joint.of_column if n_repeats else None,
        n_repeats=n_repeats,
        skill=skill,
    )
    joint_scores = {"gini_corrected": forest.corrected_gini_of(joint.of_column)}
    if n_repeats:
        joint_scores["mda"] = forest.estimate(forest.mda)
    return ClusteredForest(
        study, forest, Sharing.by_strength(joint, forest.corrected_gini.sum(axis=0)), joint_scores
    )


def ranking_forest(study: Study) -> ClusteredForest:
    """The one forest that the methods of `rank` share. Ask for it through `study.once`."""
    needs_shuffles = "mda" in study.methods and study.mda_scoring is None
    n_repeats = default_repeats(study.prewhitened) if needs_shuffles else 0
    settings = default_forest_settings(study.prewhitened)
    if study.is_brief:
        settings = replace(settings, n_estimators=max(settings.n_estimators // BRIEF_DIVISOR, LEAST_TREES))
    return grow_clustered_forest(study, settings, n_repeats=n_repeats, skill=True)


def default_repeats(dataset: Dataset) -> int:
    """Shuffles for each tree. With few rows, one would add noise that shows in the intervals."""
    return 3 if dataset.n_rows <= 1_000 else 1
