"""Gini importance as methods of `rank`."""

import numpy as np

from featsift.importance.forest.clustered import ranking_forest
from featsift.importance.method_scores import MethodScores
from featsift.study import Study


def plain_gini(study: Study) -> MethodScores:
    """It favours columns with many values, so it has no say in the order."""
    forest = study.once(ranking_forest).forest
    return MethodScores(by_column=forest.plain_gini(np.arange(len(study.dataset.columns))))


def corrected_gini(study: Study) -> MethodScores:
    forest = study.once(ranking_forest)
    return forest.method_scores(forest.joint_scores["gini_corrected"], "corrected Gini")
