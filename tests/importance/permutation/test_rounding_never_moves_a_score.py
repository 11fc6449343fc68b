import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from scipy.stats import spearmanr
from sklearn import ensemble, linear_model, tree
from sklearn.base import clone
from sklearn.metrics import make_scorer

import featsift as fs

xgboost = pytest.importorskip("xgboost")
pytestmark = pytest.mark.filterwarnings("ignore")

XGB = {"n_estimators": 40, "max_depth": 3, "n_jobs": 1, "random_state": 0}
FOREST = {"n_estimators": 4, "min_samples_leaf": 3, "random_state": 0}
RANKS = make_scorer(lambda y, predicted: spearmanr(y, predicted)[0])
DISTINCT = make_scorer(lambda y, predicted: len(np.unique(predicted)))
ROOTS = make_scorer(lambda y, predicted: -np.abs(np.sqrt(y) - np.sqrt(predicted)).mean())


@pytest.mark.parametrize(("centre", "spread"), [(5e6, 50), (40.7, 0.005), (1e6, 1), (0, 1)])
def test_xgboost_with_a_target_far_from_zero(centre, spread, table, same_as_scikit_learn):
    X, y, X_test, y_test = table()
    X[:, 3] = 0  # so that no tree uses it
    X_test[:, 4] = 1  # so that no shuffle changes it
    model = xgboost.XGBRegressor(**XGB).fit(X, centre + spread * y)
    scoring = ["r2", "neg_mean_absolute_error", "neg_median_absolute_error"]
    results = same_as_scikit_learn(model, X_test, centre + spread * y_test, "trees", scoring=scoring)
    for result in results.values():
        assert not result.importances[3:].any()


@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBRegressor(objective="reg:gamma", **XGB),
        xgboost.XGBRegressor(booster="dart", rate_drop=0.3, **XGB | {"n_estimators": 10}),
        xgboost.XGBRFRegressor(**XGB),
        linear_model.Ridge(),
    ],
)
def test_other_float32_models_far_from_zero(model, table, same_as_scikit_learn):
    X, y, X_test, y_test = table()
    model = clone(model).fit(X.astype(np.float32), 5e6 + 500 * y)
    given = model, X_test.astype(np.float32), 5e6 + 500 * y_test
    same_as_scikit_learn(*given, fs.permutation_importance(*given).path, 1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_xgboost_keeps_ties_among_many_rows(n_classes, table, same_as_scikit_learn):
    X, y, X_test, y_test = table(n_classes, n_rows=2600)
    X_test[:, 4] = 1
    model = xgboost.XGBClassifier(**XGB | {"n_estimators": 6}).fit(X[:300], y[:300])
    scoring = ["roc_auc_ovr", "neg_log_loss", "accuracy"]
    results = same_as_scikit_learn(model, X_test, y_test, "trees", 2e-6, scoring=scoring, n_repeats=1)
    for result in results.values():
        assert not result.importances[4].any()


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor(max_depth=3, random_state=0),
        ensemble.RandomForestRegressor(**FOREST),
        ensemble.GradientBoostingRegressor(max_depth=2, **FOREST),
        LGBMRegressor(n_estimators=6, num_leaves=4, verbose=-1, n_jobs=1),
        xgboost.XGBRegressor(**XGB | {"n_estimators": 4}),
        fs.ForestRegressor(**FOREST),
    ],
    ids=lambda model: type(model).__name__,
)
def test_trees_keep_ties_for_any_scorer(model, table, same_as_scikit_learn):
    X, y, X_test, y_test = table()
    scoring = {"ranks": RANKS, "distinct": DISTINCT}
    same_as_scikit_learn(clone(model).fit(X, y), X_test, y_test, "trees", scoring=scoring, n_repeats=9)


def test_a_prediction_of_zero_does_not_turn_negative(table, same_as_scikit_learn):
    X, y, X_test, y_test = table()
    model = ensemble.RandomForestRegressor(**FOREST).fit(X, np.floor(y))
    scoring = {"roots": ROOTS, "zeros": make_scorer(lambda y, predicted: (predicted == 0).sum())}
    same_as_scikit_learn(model, X_test, np.floor(y_test), "trees", scoring=scoring)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_stay_on_their_side_of_a_threshold_and_at_zero(n_classes, table, same_as_scikit_learn):
    X, y, X_test, y_test = table(n_classes)
    model = ensemble.RandomForestClassifier(**FOREST).fit(X, y)
    above = make_scorer(
        lambda y, chances: np.isin(chances, [0, 0.5, 1]).sum(), response_method="predict_proba"
    )
    for scoring in above, "neg_log_loss":
        same_as_scikit_learn(model, X_test, y_test, "trees", scoring=scoring, n_repeats=8)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, lambda X: X.astype(np.float32)])
def test_linear_models_keep_ties_for_any_scorer(container, table, same_as_scikit_learn):
    X, y, X_test, y_test = table(n_rows=256)
    model = linear_model.Ridge().fit(container(np.sign(X)), y)
    scoring = {"ranks": RANKS, "distinct": DISTINCT}
    same_as_scikit_learn(model, container(np.sign(X_test)), y_test, "linear", scoring=scoring)


def test_a_sparse_row_of_zeros_predicts_exactly_zero(table):
    X, y, _, _ = table()
    X = (X > 0.5) * 1.0
    model = linear_model.LinearRegression(fit_intercept=False, positive=True).fit(X, y)
    found, expected = (
        fs.permutation_importance(model, given, y, scoring=scoring, random_state=0)
        for given, scoring in [(sparse.csr_array(X), ROOTS), (X, lambda *given: ROOTS(*given))]
    )
    assert (found.path, expected.path) == ("linear", "general")
    np.testing.assert_allclose(found.importances, expected.importances, atol=1e-12)


def test_out_of_bag_predictions_keep_their_ties(table):
    X, y, _, _ = table()
    model = ensemble.RandomForestRegressor(4, max_depth=2, random_state=0).fit(X, y)
    unseen = np.array([~np.isin(np.arange(len(y)), bag) for bag in model.estimators_samples_])
    kept = unseen.any(axis=0)

    def distinct(rows):
        each = [member.predict(rows) * own for member, own in zip(model, unseen[:, kept], strict=True)]
        return len(np.unique(sum(each) / unseen[:, kept].sum(axis=0)))

    donors = np.random.RandomState(np.random.RandomState(0).randint(2**31)).permutation(kept.sum())
    shuffled = X[kept]
    shuffled[:, 1] = shuffled[donors, 1]
    result = fs.permutation_importance(model, X, y, oob=True, scoring=DISTINCT, random_state=0)
    assert result.importances[1, 0] == distinct(X[kept]) - distinct(shuffled)


def test_mda_gives_a_scorer_no_more_values_than_a_tree_has_leaves(table):
    X, y, _, _ = table()
    counts = []

    def count_values(y, predicted):
        counts.append(len(np.unique(predicted)))
        return -np.abs(y - predicted).mean()

    fs.mda_importance(X, y, scoring=make_scorer(count_values), cv=2, n_estimators=1, max_depth=3)
    assert 1 < max(counts) <= 8
