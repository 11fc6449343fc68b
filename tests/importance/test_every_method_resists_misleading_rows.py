import numpy as np
import pytest
from simulations import random_walks

import featsift as fs


def codes(result):
    return [notice.code for notice in result.warnings]


def copied_noise(seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(200, 9))[rng.integers(0, 200, 2000)]
    return table[:, 1:], table[:, 0]


def test_copied_rows_do_not_make_the_lasso_sure_of_noise():
    results = [fs.lasso_importance(*copied_noise(seed)) for seed in range(10)]
    assert np.mean([result.low > 0 for result in results]) < 0.12
    assert "duplicate_rows" in codes(results[0])


def test_copied_rows_do_not_lift_noise_under_a_chosen_score():
    ranking = fs.rank(*copied_noise(0), method="mda", scoring="r2")
    assert np.mean([column.scores["mda"].value for column in ranking.columns]) < 0.05


def test_unrelated_walks_do_not_look_important():
    walks = [random_walks(seed) for seed in range(6)]
    by_lasso = [fs.lasso_importance(X, y, time=time) for X, y, time in walks]
    assert max(result.values.max() for result in by_lasso) < 0.3  # a step of the target is 1
    by_r2 = [fs.mda_importance(X, y, time=time, scoring="r2", n_estimators=30) for X, y, time in walks]
    assert np.mean([result.low > 0 for result in by_r2]) < 0.05


def test_a_wandering_target_keeps_its_units_and_signs():
    X, drift, time = random_walks(0, n_columns=2)
    y = 1000 * (0.3 * drift - 3 * X[:, 0])
    found, best = fs.lasso_importance(X, y, time=time), fs.rank(X, y, time=time).columns[0]
    assert "target_filtered" in codes(found)
    assert found.values[0] == pytest.approx(3000, rel=0.1) and found.sign[0] == -1
    assert found.coef[0] == pytest.approx(-3000, rel=0.2)
    assert best.scores["lasso"].value == pytest.approx(3000, rel=0.1) and best.lasso_sign == -1


@pytest.mark.parametrize("slip", [100, -8765, 1e300])
def test_one_slip_does_not_empty_the_lasso(slip):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y = X @ [1, 0.5, 0] + rng.normal(size=2000)
    assert codes(fs.lasso_importance(X, y)) == []
    X[7, 0] = slip
    found, ranking = fs.lasso_importance(X, y), fs.rank(X, y, method="lasso")
    assert found.values == pytest.approx([1, 0.5, 0], abs=0.08)
    assert [column.scores["lasso"].value for column in ranking.columns] == pytest.approx(
        [1, 0.5, 0], abs=0.08
    )
    assert codes(found) == codes(ranking) == ["odd_rows"]


def test_a_thousand_classes_are_ranked():
    X = np.random.default_rng(0).normal(size=(4000, 5))
    ranking = fs.rank(X, X[:, 2].argsort().argsort() // 4, task="classification", method="gini")
    assert ranking.names[0] == "x2" and ranking.columns[0].scores["gini_corrected"].low > 0


def test_a_few_heavy_rows_are_not_mistaken_for_skill():
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=(600, 10)) for _ in range(12)]
    rankings = [fs.rank(t[:, 2:], t[:, 0], sample_weight=np.exp(2 * t[:, 1]), method="lasso") for t in tables]
    assert sum("no_better_than_guessing" in codes(ranking) for ranking in rankings) >= 11
