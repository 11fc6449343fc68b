"""The grower against a naive search, and against scikit-learn's single tree."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

import featsift as fs
from featsift import ForestClassifier, ForestRegressor
from featsift.dataset.binning import bins as binning
from featsift.dataset.binning.codes import SparseCodes
from featsift.runtime.parallel import Runner

ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None, "random_state": 0}


def squared_error(targets, weights, left):
    return sum(
        weights[side] @ np.square(targets[side] - np.average(targets[side], 0, weights[side])).sum(1)
        for side in (left, ~left)
    )


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("n_rows", [9, 24, 25, 200])
@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_a_stump_is_as_good_as_the_best_of_all_thresholds(seed, n_rows, n_classes):
    rng = np.random.default_rng([seed, n_rows])
    X = rng.integers(0, 40, (n_rows, 19)).astype(float)
    X[rng.random(X.shape) < 0.2 * (seed % 2)] = np.nan
    weights, leaf = rng.uniform(0.2, 3, n_rows), 1 + seed % 3
    if n_classes:
        y = rng.permutation(np.arange(n_rows) % n_classes)
        targets = np.eye(n_classes)[y]
        fitted = (
            ForestClassifier(max_depth=1, min_samples_leaf=leaf, **ONE_TREE)
            .fit(X, y, weights)
            .predict_proba(X)
        )
    else:
        targets = rng.standard_normal((n_rows, 1))
        fitted = (
            ForestRegressor(max_depth=1, min_samples_leaf=leaf, **ONE_TREE)
            .fit(X, targets[:, 0], weights)
            .predict(X)[:, None]
        )
    splits = [
        (column <= threshold) | (np.isnan(column) & missing_left)
        for column in X.T
        for threshold in np.unique(column)
        for missing_left in (False, True)
    ]
    best = min(
        squared_error(targets, weights, left) for left in splits if leaf <= left.sum() <= n_rows - leaf
    )
    assert weights @ np.square(targets - fitted).sum(1) == pytest.approx(best, rel=2e-4)


@pytest.mark.parametrize("n_rows", [20, 300])
def test_a_category_is_split_by_its_best_subset(n_rows):
    rng = np.random.default_rng(n_rows)
    level = rng.integers(0, 7, n_rows)
    y = rng.standard_normal(7)[level] + rng.standard_normal(n_rows)
    X = pl.DataFrame({"level": [None if code == 6 else f"L{code}" for code in level]})
    fitted = ForestRegressor(max_depth=1, **ONE_TREE).fit(X, y).predict(X)
    subsets = [
        np.isin(level, subset) for size in (1, 2, 3) for subset in combinations(np.unique(level), size)
    ]
    best = min(squared_error(y[:, None], np.ones(n_rows), left) for left in subsets)
    assert np.square(y - fitted).sum() == pytest.approx(best, rel=1e-3)


def test_a_whole_tree_matches_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 200, (2000, 5)).astype(float)
    y = np.sin(X[:, 0] / 20) + X[:, 1] * X[:, 2] / 2e4 + 0.3 * rng.standard_normal(2000)
    ours = ForestRegressor(max_depth=6, min_samples_leaf=10, **ONE_TREE).fit(X, y)
    theirs = DecisionTreeRegressor(max_depth=6, min_samples_leaf=10).fit(X, y)
    assert np.isclose(ours.predict(X), theirs.predict(X)).mean() > 0.97
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-3)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1e300), (0, 1e-300), (1e9, 1e-3)])
def test_a_full_tree_fits_targets_of_any_size(offset, scale):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((200, 3)) * scale, rng.standard_normal(200)
    fitted = ForestRegressor(**ONE_TREE).fit(X, offset + scale * y).predict(X)
    np.testing.assert_allclose((fitted - offset) / scale, y, atol=1e-3)


def test_thousands_of_levels_are_told_apart():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 3000, 40_000)
    X, y = pl.DataFrame({"code": [f"c{code}" for code in level]}), rng.standard_normal(3000)[level]
    assert (
        ForestRegressor(10, random_state=0).fit(X[:30_000], y[:30_000]).score(X[30_000:], y[30_000:]) > 0.98
    )


def test_a_signal_in_the_top_thousandth_is_found():
    X = np.random.default_rng(0).standard_normal((120_000, 3))
    y = X[:, 1] > np.quantile(X[:, 1], 0.999)
    forest = ForestClassifier(10, random_state=0).fit(X[:60_000], y[:60_000])
    found = forest.predict(X[60_000:])
    assert 2 * (found & y[60_000:]).sum() / (found.sum() + y[60_000:].sum()) > 0.85


def test_position_does_not_favour_one_of_equal_columns():
    rng = np.random.default_rng(0)
    column = rng.standard_normal(300)
    forest = ForestRegressor(600, random_state=0).fit(np.tile(column[:, None], 20), rng.standard_normal(300))
    np.testing.assert_allclose(forest.feature_importances_, 1 / 20, rtol=0.1)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_sparse_codes_grow_the_same_trees_as_dense(monkeypatch, n_classes):
    monkeypatch.setattr(binning, "DENSE_CELLS", 0)
    rng = np.random.default_rng(0)
    X = rng.standard_normal((900, 60)) * (rng.random((900, 60)) < np.geomspace(0.6, 0.002, 60) * 0.9)
    X[rng.random(X.shape) < 0.002] = np.nan
    y = np.digitize(np.nansum(X[:, :9], 1), [0.01, 1, 2][: n_classes - 1])
    dense, thin = (ForestClassifier(8, random_state=0).fit(table, y) for table in (X, sparse.csr_array(X)))
    assert isinstance(thin.forest_.encode(sparse.csc_array(X), Runner()), SparseCodes)
    np.testing.assert_array_equal(dense.forest_.trees.nodes, thin.forest_.trees.nodes)
    np.testing.assert_array_equal(dense.predict_proba(X), thin.predict_proba(sparse.csr_array(X)))


def test_a_wide_table_is_predicted_from_the_features_in_use_as_from_all():
    X = np.random.default_rng(0).standard_normal((200, 2000))
    forest = fs.ForestRegressor(5, random_state=0).fit(X[:60], X[:60, 0]).forest_
    by_all = forest.predict_codes(forest.encode(X, Runner()), len(X), Runner())
    assert np.array_equal(forest.predict(X, Runner()), by_all)
