import numpy as np

from featsift.dataset import prepare
from featsift.models.trees.forest import fit_forest
from featsift.models.trees.settings import ForestSettings
from featsift.runtime.parallel import Runner


def test_a_split_on_being_missing_leaves_rows_on_both_sides():
    x = np.where(np.arange(30_000) % 3, np.arange(30_000), np.nan)
    dataset = prepare(x[:, None], np.isnan(x) + np.random.default_rng(0).random(30_000) / 9)
    codes = dataset.binned().codes[0]
    # Mirrored splits tie, and a node's lowest code decides on which threshold the tie falls.
    for lowest in range(13, 18):
        part = dataset.take(np.flatnonzero(codes >= lowest))
        forest = fit_forest(part, ForestSettings(40, max_depth=1), 0, Runner())
        assert np.isfinite(forest.trees.values).all()
        assert np.isfinite(forest.gini).all()
