import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score

from featsift.dataset import prepare
from featsift.runtime.parallel import Runner
from featsift.selection.judges.default import DefaultJudge
from featsift.selection.judges.judge import inner_splits


def predict_second_half(dataset):
    train, test = (dataset.take(rows) for rows in np.array_split(np.arange(dataset.n_rows), 2))
    return DefaultJudge().fit_predict(train, test, [np.ones(len(dataset.columns), bool)], 0, Runner())[0]


def test_it_matches_histogram_boosting_on_curves_interactions_and_gaps(rng):
    X = rng.standard_normal((3000, 6))
    is_gap = rng.random(3000) < 0.2
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 2 * is_gap + 0.3 * rng.standard_normal(3000)
    X[is_gap, 3] = np.nan
    theirs = HistGradientBoostingRegressor(max_iter=60).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:])
    assert r2_score(y[1500:], predict_second_half(prepare(X, y))) > theirs - 0.03 > 0.7


@pytest.mark.parametrize("n_classes", [4, pytest.param(36, marks=pytest.mark.slow)])
def test_it_gives_probabilities_for_many_classes(rng, n_classes):
    X, side = rng.random((3000, 3)), int(np.sqrt(n_classes))
    y = (side * X[:, 0]).astype(int) * side + (side * X[:, 1]).astype(int)
    probabilities = predict_second_half(prepare(X, y, task="classification"))
    assert probabilities.min() > 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-4)
    theirs = HistGradientBoostingClassifier(max_iter=4).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:])
    assert np.mean(probabilities.argmax(axis=1) == y[1500:]) > theirs - 0.05


def test_trees_use_a_category_of_hundreds_of_levels(rng):
    level, x = rng.integers(0, 300, 8000), rng.random(8000)
    y = (level % 2) * (x > 0.5) + 0.05 * rng.standard_normal(8000)
    dataset = prepare(pl.DataFrame({"level": [f"L{number}" for number in level], "x": x}), y)
    # No sum of the two columns' effects explains over two thirds.
    assert r2_score(y[4000:], predict_second_half(dataset)) > 0.85


def test_the_predicted_rows_target_is_never_read(rng):
    X = rng.standard_normal((400, 3))
    y = X[:, 0] + rng.standard_normal(400)
    changed = np.r_[y[:200], 100 * rng.standard_normal(200)]
    assert (predict_second_half(prepare(X, y)) == predict_second_half(prepare(X, changed))).all()


def test_importance_does_not_favour_noise_with_many_values(rng):
    flag, noise = rng.integers(0, 2, 2000), rng.random(2000)
    X = pl.DataFrame({"flag": flag, "noise": noise, "code": [f"c{n}" for n in rng.integers(0, 150, 2000)]})
    dataset = prepare(X, 0.4 * flag + rng.standard_normal(2000))
    splits = inner_splits(dataset.rows, 0)
    blend = DefaultJudge().cross_validation(dataset, splits, np.ones(3, bool), 0, Runner())
    importance = blend.trees(np.ones((len(splits), 3), bool), 4).importance.mean(axis=0)
    assert importance[0] > 5 * max(importance[1:].max(), 0)
