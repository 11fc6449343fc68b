"""Mean Decrease Accuracy as methods of `rank`."""

import numpy as np

from featsift.importance.estimate import Estimate
from featsift.importance.forest.clustered import ranking_forest
from featsift.importance.forest.settings import default_forest_settings
from featsift.importance.joint_scores import Sharing
from featsift.importance.mda.conditional import conditional_mda
from featsift.importance.method_scores import MethodScores
from featsift.importance.order import combine_evidence
from featsift.study import Study

# What a column adds to the others costs a regression each, so it is found for only this many.
N_LEADERS = 100


def mda(study: Study) -> MethodScores:
    forest = study.once(ranking_forest)
    if study.mda_scoring is None:
        return forest.method_scores(forest.joint_scores["mda"], "MDA")
    from featsift.importance.mda.scored import Shuffling, scored_forest_settings, scored_mda

    scored = scored_mda(study, scored_forest_settings(study), forest.sharing.joint, Shuffling())
    return forest.method_scores(scored.estimate, "MDA", scored.unit)


def conditional_mda_of_leaders(study: Study) -> MethodScores:
    feature_groups = study.feature_groups
    others = [key for key in study.methods if key != "mda_conditional"]
    best_first = np.argsort(-combine_evidence(study, others).strength, kind="stable")
    leaders = np.array(list(dict.fromkeys(feature_groups.of_column[best_first].tolist()))[:N_LEADERS])
    estimate, notices = conditional_mda(study, leaders, default_forest_settings)
    of_all = np.full((3, len(feature_groups.names)), np.nan)
    of_all[:, leaders] = estimate
    joint_scores = Estimate(*of_all)
    sharing = Sharing.by_strength(feature_groups, study.once(ranking_forest).strength)
    return MethodScores(
        by_column=sharing.by_column(joint_scores),
        joint=sharing.joint_by_column(joint_scores),
        notices=notices,
    )
