import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import accuracy_score
from sklearn.model_selection import ShuffleSplit

import featsift as fs


def test_relative_accuracy_on_iris_favours_the_petals():
    X, y = load_iris(return_X_y=True)
    cv = ShuffleSplit(10, test_size=0.1, random_state=0)
    result = fs.mda_importance(X, y, cv=cv, scoring="accuracy", relative=True)
    assert (result.values[2:] > 0.08).all() and (result.values[:2] < 0.03).all()
    assert result.interval == "folds"


@pytest.mark.parametrize("cv", [None, 4])
def test_the_fall_in_r2_is_near_its_closed_form(cv):
    X = np.random.default_rng(0).normal(size=(2000, 3))
    result = fs.mda_importance(
        X, 2 * X[:, 0] + X[:, 1], cv=cv, scoring="r2", max_features=None, n_estimators=30
    )
    np.testing.assert_allclose(result.values, [2 * 4 / 5, 2 * 1 / 5, 0], atol=0.1)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_function_scores_as_our_metric_of_the_same_meaning(n_classes, table):
    X, y, _, _ = table(n_classes)
    ours, theirs = (
        fs.mda_importance(X, y, cv=2, scoring=scoring, n_estimators=15)
        for scoring in ("accuracy", lambda model, X, y: accuracy_score(y, model.predict(X)))
    )
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-12)


def test_conditional_scores_give_a_copy_nothing():
    X = np.random.default_rng(0).normal(size=(900, 2))[:, [0, 0, 1]]
    result = fs.mda_importance(X, X.sum(axis=1), cv=2, conditional=True, n_estimators=20)
    assert result.values[:2].max() < 0.02 < 0.2 < result.values[2]


def test_a_relative_fall_needs_a_positive_baseline():
    X = np.random.default_rng(0).normal(size=(200, 4))
    with pytest.raises(fs.InputError, match="at or below zero"):
        fs.mda_importance(X[:, :3], X[:, 3], cv=3, relative=True, n_estimators=10)


def test_listed_splits_and_our_metrics_need_no_scikit_learn():
    code = (
        "import sys, numpy as np, featsift as fs; X = np.random.default_rng(0).normal(size=(60, 2));"
        "fs.mda_importance(X, X[:, 0] > 0, cv=[(np.arange(40), np.arange(40, 60))], relative=True);"
        "print(*sys.modules)"
    )
    assert "sklearn" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


@pytest.mark.parametrize(
    ("kind", "n_classes"),
    [
        (RandomForestRegressor, 0),
        (RandomForestClassifier, 2),
        (RandomForestClassifier, 3),
        (fs.ForestClassifier, 2),
    ],
)
def test_corrected_gini_of_a_fitted_forest_gives_noise_nothing(kind, n_classes):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(2, size=800), rng.normal(size=(800, 2))]
    y = X[:, 0] + rng.normal(size=800)
    y = y.argsort().argsort() * n_classes // 800 if n_classes else y
    forest = kind(60, random_state=0).fit(X, y)
    result = fs.gini_importance(X, y, estimator=forest)
    assert forest.feature_importances_.argmin() == 0
    assert result.low[0] > 0.03
    assert (result.low[1:] < 0).all() and (result.high[1:] > 0).all()


def test_corrected_gini_of_a_stump_by_hand(table):
    X, y, _, _ = table()
    forest = RandomForestRegressor(1, max_depth=1, random_state=0).fit(X, y)
    stump, unseen = forest.estimators_[0], ~np.isin(np.arange(len(y)), forest.estimators_samples_[0])
    expected = np.cov(stump.predict(X[unseen]), y[unseen], ddof=0)[0, 1] / y.var()
    assert fs.gini_importance(X, y, estimator=forest).values[stump.tree_.feature[0]] == pytest.approx(
        expected
    )
    plain = fs.gini_importance(X, y, estimator=forest, corrected=False)
    assert np.array_equal(plain.values, forest.feature_importances_)
    with pytest.raises(fs.InputError, match="training table"):
        fs.gini_importance(X[::-1], y[::-1], estimator=forest)


def test_the_target_of_a_fitted_forest_must_have_the_tables_index(table):
    X, y, _, _ = table()
    X, y = pd.DataFrame(X), pd.Series(y)
    forest = RandomForestRegressor(2, random_state=0).fit(X, y)
    with pytest.raises(fs.InputError, match="index"):
        fs.gini_importance(X, y[::-1], estimator=forest)


def test_a_forest_fitted_on_a_constant_gives_every_column_nothing(table):
    X, y, _, _ = table()
    y = np.ones_like(y)
    forest = RandomForestRegressor(2, random_state=0).fit(X, y)
    assert not fs.gini_importance(X, y, estimator=forest).values.any()
