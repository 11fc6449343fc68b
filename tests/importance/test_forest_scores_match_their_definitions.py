"""One tree's scores against naive versions that walk each row alone."""

import numpy as np
import pytest

from featsift.dataset import prepare
from featsift.models.trees.forest import fit_forest
from featsift.models.trees.format import FEATURE, LEAF, LEFT, THRESHOLD
from featsift.models.trees.out_of_bag import Replacements, score_trees
from featsift.models.trees.settings import ForestSettings, make_pools, make_training
from featsift.runtime.parallel import Runner


def path_of(nodes, codes):
    path = [0]
    while nodes[path[-1], FEATURE] != LEAF:
        node = nodes[path[-1]]
        path.append(node[LEFT] + (codes[node[FEATURE]] > node[THRESHOLD]))
    return path


@pytest.mark.parametrize("n_classes", [2, 4])
def test_corrected_gini_and_mda_of_one_tree(n_classes):
    rng = np.random.default_rng(n_classes)
    X = rng.standard_normal((300, 5))
    y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2] + rng.standard_normal(300), [0, 1, 2][: n_classes - 1])
    dataset = prepare(X, y, sample_weight=rng.integers(1, 4, 300))
    settings = ForestSettings(1, 3, min_samples_leaf=3)
    forest = fit_forest(dataset, settings, 0, Runner())
    training = make_training(dataset.binned(), y, n_classes, dataset.weights)
    codes, features = training.codes, np.arange(5)
    swapped = codes.take(rng.permutation(300), axis=1)
    unlisted = Replacements(swapped, np.empty((0, 300), np.uint16), np.full(5, -1, np.int32))
    scores = score_trees(
        training, make_pools(features), settings.limits(300, 5), forest.plan, forest.states,
        gini_feature_groups=features, mda_feature_groups=features, replacements=unlisted,
    )  # fmt: skip

    nodes, values, rows = forest.trees.nodes, forest.trees.values, forest.out_of_bag_rows(0)
    targets = np.eye(n_classes)[y[rows]][:, -values.shape[1] :]
    weights = training.weights[rows] / training.weights[rows].sum()
    paths = [path_of(nodes, codes[:, row]) for row in rows]
    gini = np.zeros(5)
    for node in nodes[nodes[:, FEATURE] != LEAF]:
        sides = [np.array([child in path for path in paths]) for child in (node[LEFT], node[LEFT] + 1)]
        if all(side.any() for side in sides):
            left, right = (weights[side].sum() for side in sides)
            unseen_gap = np.subtract(*(np.average(targets[side], 0, weights[side]) for side in sides))
            gini[node[FEATURE]] += (
                left * right / (left + right) * unseen_gap @ (values[node[LEFT]] - values[node[LEFT] + 1])
            )
    np.testing.assert_allclose(scores.corrected_gini[0], gini, atol=1e-12)

    def error(shuffled):
        mixed = np.where((features == shuffled)[:, None], swapped, codes)
        return weights @ np.square(targets - values[[path_of(nodes, mixed[:, row])[-1] for row in rows]]).sum(
            1
        )

    np.testing.assert_allclose(
        scores.mda[0], [error(feature) - error(-1) for feature in features], atol=1e-12
    )
