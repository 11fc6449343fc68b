"""Against the definition of Shapley values, and against each library's own."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import featsift as fs

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 5))
NUMBER = X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * RNG.normal(size=300)
TARGETS = {"number": NUMBER, "two": (NUMBER > 0).astype(int), "three": np.digitize(NUMBER, [-0.5, 0.5])}
GAPPY = np.where(RNG.random(X.shape) < 0.15, np.nan, X)
LEVELS = np.digitize(X[:, 2], np.linspace(-1.5, 1.5, 6)) * 3 % 7
FRAME = pd.DataFrame(GAPPY, columns=list("abcde")).assign(c=pd.Categorical(np.array(list("tuvwxyz"))[LEVELS]))
FRAME.loc[::11, "c"] = np.nan


def by_definition(expected_value, n_columns):
    """The Shapley values of a function of the set of known columns."""
    values = []
    for column in range(n_columns):
        others = [other for other in range(n_columns) if other != column]
        gains = [
            (expected_value({*known, column}) - expected_value(set(known))) / comb(len(others), size)
            for size in range(n_columns)
            for known in combinations(others, size)
        ]
        values.append(sum(gains) / n_columns)
    return np.array(values)


def expected_leaf(tree, row, known, node=0):
    left, right = tree.children_left[node], tree.children_right[node]
    if left < 0:
        return tree.value[node].ravel()
    if tree.feature[node] in known:
        value = np.float32(row[tree.feature[node]])
        goes_left = tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
        return expected_leaf(tree, row, known, left if goes_left else right)
    weights = tree.weighted_n_node_samples
    parts = [weights[child] * expected_leaf(tree, row, known, child) for child in (left, right)]
    return sum(parts) / weights[node]


def assert_as_contributions(result, contributions, tolerance):
    """A library gives (rows, outputs, columns + 1), with the base value last."""
    n_rows, n_columns = result.values.shape[:2]
    contributions = np.reshape(contributions, (n_rows, -1, n_columns + 1)).transpose(0, 2, 1)
    if contributions.shape[2] == 1:
        contributions = contributions[:, :, 0]
    np.testing.assert_allclose(result.values, contributions[:, :-1], rtol=0, atol=tolerance)
    np.testing.assert_allclose(result.base_values, contributions[:, -1], rtol=0, atol=tolerance)


@pytest.mark.parametrize("seed", range(4))
def test_small_trees_match_the_definition(seed):
    rng = np.random.default_rng(seed)
    kind, y = (DecisionTreeClassifier, TARGETS["three"]) if seed % 2 else (DecisionTreeRegressor, NUMBER)
    model = kind(max_leaf_nodes=25, random_state=seed).fit(GAPPY, y, sample_weight=rng.exponential(size=300))
    result = fs.shap_values(model, GAPPY)
    for row in rng.choice(300, 3):
        exact = by_definition(lambda known, row=row: expected_leaf(model.tree_, GAPPY[row], known), 5)
        np.testing.assert_allclose(result.values[row].reshape(exact.shape), exact, atol=1e-13)
    np.testing.assert_allclose(np.ravel(result.base_values[0]), expected_leaf(model.tree_, None, set()))


def test_a_path_of_very_many_columns_is_exact():
    """The tree is a chain that pays only if all columns are 0."""
    depth = 45
    table = np.eye(depth + 1, depth)
    weights = 0.8 ** np.arange(depth + 1)
    model = DecisionTreeRegressor(random_state=0).fit(table, np.arange(depth + 1) == depth, weights)
    tree = model.tree_
    assert tree.max_depth == depth
    splits = np.flatnonzero(tree.children_left >= 0)
    shares = tree.weighted_n_node_samples[tree.children_left[splits]] / tree.weighted_n_node_samples[splits]
    found = fs.shap_values(model, table[-1:]).values[0]
    for position, split in enumerate(splits):
        # Coefficient k sums the expected values over all sets of k other known columns.
        by_size = np.poly(-np.delete(shares, position))[::-1]
        exact = (1 - shares[position]) * np.mean([by_size[k] / comb(depth - 1, k) for k in range(depth)])
        assert found[tree.feature[split]] == pytest.approx(exact, rel=1e-10)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (ensemble.RandomForestRegressor(3), "number"),
        (ensemble.RandomForestClassifier(3, class_weight="balanced"), "two"),
        (ensemble.ExtraTreesClassifier(3), "three"),
        (ensemble.GradientBoostingRegressor(n_estimators=5, subsample=0.7), "number"),
        (ensemble.GradientBoostingClassifier(n_estimators=5), "two"),
        (ensemble.HistGradientBoostingRegressor(max_iter=5), "number"),
        (ensemble.HistGradientBoostingClassifier(max_iter=3), "three"),
    ],
)
def test_scikit_learns_models_give_shaps_numbers(model, target):
    shap = pytest.importorskip("shap")
    table = X if type(model).__name__.startswith("Gradient") else GAPPY
    model.set_params(random_state=0).fit(table, TARGETS[target])
    ours, theirs = fs.shap_values(model, table[:70]).to_explanation(), shap.TreeExplainer(model)(table[:70])
    np.testing.assert_allclose(ours.values, theirs.values, rtol=0, atol=1e-12, strict=True)
    np.testing.assert_allclose(ours.base_values, theirs.base_values, rtol=0, atol=1e-12, strict=True)
    np.testing.assert_array_equal(ours.data, theirs.data)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("number", {"objective": "regression", "zero_as_missing": True}),
        ("number", {"objective": "regression", "min_data_in_leaf": 200}),
        ("two", {"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6}),
        ("three", {"objective": "multiclass", "num_class": 3}),
        ("three", {"objective": "poisson", "boosting": "dart"}),
    ],
)
def test_lightgbm_gives_its_own_numbers(target, options):
    lightgbm = pytest.importorskip("lightgbm")
    common = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 5, "min_data_per_group": 5}
    booster = lightgbm.train(common | options, lightgbm.Dataset(FRAME, TARGETS[target]), 6)
    assert_as_contributions(fs.shap_values(booster, FRAME), booster.predict(FRAME, pred_contrib=True), 1e-12)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("number", {"gamma": 3, "tree_method": "approx"}),
        ("two", {"objective": "binary:logistic", "num_parallel_tree": 2, "subsample": 0.7}),
        ("three", {"objective": "multi:softmax", "num_class": 3, "max_cat_to_onehot": 1}),
        ("three", {"objective": "count:poisson", "booster": "dart", "rate_drop": 0.5}),
    ],
)
def test_xgboost_gives_its_own_numbers(target, options):
    xgboost = pytest.importorskip("xgboost")
    matrix = xgboost.DMatrix(FRAME, TARGETS[target], enable_categorical=True)
    booster = xgboost.train({"nthread": 1} | options, matrix, 6)
    assert_as_contributions(fs.shap_values(booster, FRAME), booster.predict(matrix, pred_contribs=True), 5e-6)


def test_xgboost_stops_at_its_best_iteration_and_takes_absent_cells_as_missing():
    xgboost = pytest.importorskip("xgboost")
    table = sparse.csr_matrix(np.nan_to_num(GAPPY))
    model = xgboost.XGBRegressor(early_stopping_rounds=3, learning_rate=1, n_jobs=1)
    model.fit(table[:200], NUMBER[:200], eval_set=[(table[200:], NUMBER[200:])], verbose=False)
    best = (0, model.best_iteration + 1)
    theirs = model.get_booster().predict(xgboost.DMatrix(table), pred_contribs=True, iteration_range=best)
    assert_as_contributions(fs.shap_values(model, table), theirs, 5e-6)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("number", {"loss_function": "RMSE", "nan_mode": "Max", "depth": 8}),
        # CatBoost's own values do not add up for deeper trees that are not symmetric.
        ("two", {"loss_function": "Logloss", "grow_policy": "Lossguide", "depth": 2}),
        ("three", {"loss_function": "MultiClass"}),
    ],
)
def test_catboost_gives_its_own_numbers(target, options):
    catboost = pytest.importorskip("catboost")
    common = {"iterations": 5, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    model = catboost.CatBoost(common | options).fit(GAPPY, TARGETS[target], sample_weight=1 + LEVELS)
    rows = GAPPY[::-1] * 1.5  # some of which reach leaves that no training row did
    theirs = model.get_feature_importance(catboost.Pool(rows), type="ShapValues", thread_count=1)
    assert_as_contributions(fs.shap_values(model, rows), theirs, 1e-9)


def test_bagged_trees_are_the_mean_of_their_members():
    model = ensemble.BaggingClassifier(n_estimators=3, max_features=3, random_state=0).fit(
        X, TARGETS["three"]
    )
    expected = np.zeros((300, 5, 3))
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        expected[:, columns] += fs.shap_values(member, X[:, columns]).values / 3
    np.testing.assert_allclose(fs.shap_values(model, X).values, expected, atol=1e-13)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.HistGradientBoostingRegressor(max_iter=10, learning_rate=1, min_samples_leaf=1),
        fs.ForestRegressor(n_estimators=2, bootstrap=False, max_features=None),
    ],
)
def test_an_additive_target_gives_each_column_its_own_effect(model):
    """With every pair of levels equally often, the training weights are those of independent columns."""
    shop, size = np.indices((6, 4)).reshape(2, -1).repeat(10, axis=1)
    effects = np.column_stack([np.array([3.0, -8, 5, 0, -2, 9])[shop], size**2])
    table = pl.DataFrame(
        {"shop": pl.Series(np.array(list("abcdef"))[shop], dtype=pl.Categorical), "size": size}
    )
    result = fs.shap_values(model.fit(table, effects.sum(axis=1)), table)
    np.testing.assert_allclose(result.values, effects - effects.mean(axis=0), atol=1e-4)
    assert result.names == ["shop", "size"]


@pytest.mark.parametrize("target", ["two", "three"])
def test_our_forest_has_an_output_for_each_class(target):
    table = FRAME.assign(day=pd.date_range("2020-01-01", periods=300))
    model = fs.ForestClassifier(n_estimators=5, random_state=0).fit(table, TARGETS[target])
    result = fs.shap_values(model, table)
    assert result.values.shape == (300, 6, len(result.classes))
    np.testing.assert_allclose(
        result.values.sum(1) + result.base_values, model.predict_proba(table), atol=1e-12
    )
