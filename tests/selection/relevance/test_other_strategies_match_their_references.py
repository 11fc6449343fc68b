import numpy as np
import pytest
from simulations import random_walks, subjects
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import Lasso, LassoCV, Ridge

import featsift as fs

OTHERS = pytest.mark.parametrize("strategy", ["boruta", "stability", "lasso", "rfe"])
CLEAR = ["x0", "x1", "x2", "x3"]


def clear_case(n_columns=15, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((400, n_columns))
    return X, X[:, :4] @ [2, -2, 1.5, 1.5] + 0.7 * rng.standard_normal(400)


def names(support):
    return [f"x{at}" for at in np.flatnonzero(support)]


@pytest.mark.slow
def test_boruta_agrees_with_borutapy():
    boruta = pytest.importorskip("boruta")
    X, y = clear_case()
    reference = boruta.BorutaPy(
        RandomForestRegressor(max_depth=5, max_features=0.4), n_estimators=40, max_iter=20, random_state=0
    ).fit(X, y)
    assert fs.select(X, y, strategy="boruta", proof=False).relevant == names(reference.support_) == CLEAR


@pytest.mark.slow
def test_lasso_agrees_with_lassocv_at_one_standard_error():
    """The chosen penalty varies with the folds, for both, and with it a few faint extras."""
    sizes = []
    for seed in range(10):
        X, y = clear_case(60, seed)
        reference = LassoCV(cv=5, eps=0.01).fit(X, y)
        losses, errors = reference.mse_path_.mean(1), reference.mse_path_.std(1) / 2
        alpha = reference.alphas_[losses <= losses.min() + errors[losses.argmin()]].max()
        ours, theirs = (
            fs.select(X, y, strategy="lasso", proof=False).kept,
            names(Lasso(alpha).fit(X, y).coef_),
        )
        assert set(CLEAR) <= set(ours) & set(theirs)
        sizes.append([len(ours), len(theirs)])
    assert abs(np.subtract(*np.mean(sizes, axis=0))) < 1


@pytest.mark.parametrize("estimator", [None, Ridge()])
def test_rfe_agrees_with_rfecv(estimator):
    X, y = clear_case(10)
    reference = RFECV(RandomForestRegressor(8, random_state=0), step=2, cv=3).fit(X, y)
    found = fs.select(X, y, strategy="rfe", estimator=estimator, proof=False)
    assert found.kept == names(reference.support_) == CLEAR
    assert [point.n_columns for point in found.curve] == [10, 8, 7, 6, 5, 4, 3, 2, 1, 0]


@pytest.mark.slow
def test_stability_states_its_bound_and_keeps_to_it():
    false_picks = []
    for seed in range(3):
        found = fs.select(*clear_case(1000, seed), strategy="stability", proof=False)
        assert set(CLEAR) <= set(found.relevant)
        false_picks.append(len(found.relevant) - 4)
    (bound,) = (notice.message for notice in found.warnings if notice.code == "stability_bound")
    assert "20 picks among 1,000" in bound
    assert "at most 0.80" in bound
    assert np.mean(false_picks) <= 0.8


@OTHERS
def test_each_gives_verdicts_and_the_same_proof_for_any_jobs(strategy):
    X, y = clear_case(8)
    classes = np.digitize(y, [-1.5, 1.5])
    one = fs.select(X, classes, strategy=strategy, cv=2, n_jobs=1)
    two = fs.select(X, classes, strategy=strategy, cv=2, n_jobs=2)
    assert one == two
    assert set(CLEAR) <= set(one.kept)
    assert one.proof.kept > 0.7 > one.proof.guess
    assert all(0 < column.q_value <= 1 and column.verdict for column in one.columns)


@OTHERS
def test_each_respects_forced_columns_and_feature_groups(strategy):
    X, y = clear_case(10)
    X[:, 9] = X[:, 0] + 0.6 * X[:, 9]
    found = fs.select(X, y, strategy=strategy, keep=["x0", "x8"], feature_groups=[["x1", "x7"]], proof=False)
    assert {*CLEAR, "x7", "x8"} <= set(found.kept)
    assert "x9" not in found.relevant


@pytest.mark.parametrize(
    "strategy", [pytest.param("boruta", marks=pytest.mark.slow), "stability", "lasso", "rfe"]
)
@pytest.mark.parametrize(("simulate", "option"), [(subjects, "groups"), (random_walks, "time")])
def test_related_rows_bring_few_false_picks(strategy, simulate, option):
    counts = []
    for seed in range(4):
        X, y, related = simulate(seed)
        counts.append(len(fs.select(X, y, strategy=strategy, proof=False, **{option: related}).relevant))
    assert np.mean(counts) <= 1


@pytest.mark.parametrize("strategy", ["lasso", "stability"])
def test_one_wild_value_does_not_empty_the_lasso(strategy):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 10))
    y = X[:, 0] + X[:, 1] + rng.standard_normal(400) / 2
    X[7, 0] = 1e6
    assert {"x0", "x1"} <= set(fs.select(X, y, strategy=strategy, proof=False).kept)
