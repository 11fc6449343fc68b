from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy import stats

import featsift as fs
from featsift.dataset import prepare
from featsift.importance.lasso.score_test import normal_scores
from featsift.importance.lasso.scores import score_by_lasso
from featsift.runtime.parallel import Runner


def two_signals(rng, n_classes=0, n_rows=300, n_columns=12, strength=1):
    X = rng.normal(size=(n_rows, n_columns))
    y = strength * (2 * X[:, 0] + 0.7 * X[:, 1]) + rng.normal(size=n_rows)
    return X, np.digitize(y, np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1])) if n_classes else y, {}


def subjects(rng):
    groups = np.repeat(np.arange(30), 20)
    table = rng.normal(size=(30, 13))[groups] + 0.2 * rng.normal(size=(600, 13))
    return table[:, 1:], table[:, 0], {"groups": groups}


def random_walks(rng):
    table = rng.normal(size=(500, 13)).cumsum(axis=0)
    return table[:, 1:], table[:, 0], {"time": np.arange(500)}


def many_levels(rng, n_classes=0):
    X, y, _ = two_signals(rng, n_classes, 600, 2)
    noise = {f"of {count}": rng.integers(count, size=len(y)).astype(str) for count in (2, 5, 20, 60, 200)}
    return pl.DataFrame({"a": X[:, 0], "b": X[:, 1], **noise}), y, {}


@cache
def scored(make, count=40):
    """Every maker's columns are noise from the third on."""
    tables = (make(np.random.default_rng(seed)) for seed in range(count))
    return [score_by_lasso(prepare(X, y, **options), 0, Runner()) for X, y, options in tables]


@pytest.mark.parametrize(
    "make",
    [
        two_signals,
        lambda rng: two_signals(rng, 2),
        lambda rng: two_signals(rng, 4),
        lambda rng: two_signals(rng, 2, strength=100),
        lambda rng: two_signals(rng, 0, 80, 300),
        many_levels,
        lambda rng: many_levels(rng, 2),
        subjects,
        random_walks,
    ],
    ids=["numbers", "two", "four", "separable", "wide", "levels", "levels of two", "subjects", "walks"],
)
def test_intervals_cover_zero_for_noise(make):
    assert np.mean([found.low[2:] <= 0 for found in scored(make)]) >= 0.92


@pytest.mark.parametrize("make", [two_signals, lambda rng: two_signals(rng, 6), many_levels])
def test_z_is_about_standard_normal_for_noise_and_large_for_signal(make):
    results = scored(make)
    noise = np.array([found.z[2:] for found in results])
    assert abs(noise.mean()) < 0.3 and 0.75 < noise.std() < 1.2
    assert np.mean([found.low[1] > 0 and found.z[0] > found.z[1] > 3 for found in results]) >= 0.9


def test_the_interval_is_that_of_least_squares_where_rows_are_many():
    X, y, _ = two_signals(np.random.default_rng(0), n_rows=5000, n_columns=2)
    X[:, 1] += X[:, 0]
    found = fs.lasso_importance(X, y, standardize=False)
    ones = np.c_[X, np.ones(len(y))]
    coefs, squares = np.linalg.lstsq(ones, y)[:2]
    errors = np.sqrt(np.linalg.inv(ones.T @ ones).diagonal() * squares / len(y))
    np.testing.assert_allclose(found.low, (coefs - 1.96 * errors)[:2], atol=0.003)
    np.testing.assert_allclose(found.high, (coefs + 1.96 * errors)[:2], atol=0.003)


def test_normal_scores_match_the_chi_square_tail():
    freedom, tail = np.meshgrid([1.0, 2, 9, 4000], [0.6, 0.2, 0.05, 1e-4, 1e-50])
    found = normal_scores(stats.chi2.isf(tail, freedom), freedom)
    np.testing.assert_allclose(found, stats.norm.isf(tail), atol=0.06)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("blur", [0, 0.01, 0.2])
def test_twins_score_as_the_column_did_alone(n_classes, blur):
    rng = np.random.default_rng(0)
    X, y, _ = two_signals(rng, n_classes, 1000)
    alone = fs.lasso_importance(X, y)
    found = fs.lasso_importance(np.c_[X, -X[:, :1] + blur * rng.normal(size=(len(y), 3))], y)
    twins = [0, 12, 13, 14]
    np.testing.assert_allclose(found.values[twins], alone.values[0], rtol=0.1)
    assert (found.low[twins] > 0).all() and found.z[twins].min() > found.z[1]
    assert found.sign[twins].tolist() == ([0] * 4 if n_classes == 3 else [1, -1, -1, -1])


def test_a_category_can_be_a_twin_of_a_category_or_of_a_number():
    rng = np.random.default_rng(0)
    grade = rng.integers(6, size=800)
    X = pl.DataFrame(
        {"grade": grade, "label": [f"g{at}" for at in grade], "copy": [f"{9 - at}x" for at in grade]}
    )
    np.testing.assert_allclose(
        fs.lasso_importance(X, grade + rng.normal(size=800)).values, grade.std(), rtol=0.1
    )


def test_twins_that_matter_by_their_difference_both_count():
    X, _, _ = two_signals(rng := np.random.default_rng(0))
    X[:, 1] = X[:, 0] + 0.2 * X[:, 1]
    found = fs.lasso_importance(X, X[:, 0] - X[:, 1] + 0.05 * rng.normal(size=len(X)))
    np.testing.assert_allclose(found.values[:2], 1, rtol=0.15)


def test_a_given_alpha_gives_the_textbook_scores():
    X, y, _ = two_signals(np.random.default_rng(0))
    X[:, 2] = X[:, 0] + 0.3 * X[:, 2]
    found = fs.lasso_importance(X, y, alpha=0.2)
    np.testing.assert_allclose(found.values, np.abs(found.coef) * X.std(axis=0))
    assert found.values[2] == 0


def test_a_feature_group_is_scored_as_a_whole():
    X, y, _ = two_signals(np.random.default_rng(0), n_rows=2000, n_columns=4)
    found = fs.lasso_importance(X, y, feature_groups={"pair": ["x0", "x1"]})
    assert found.names == ["pair", "x2", "x3"]
    assert found.low[0] < np.hypot(2, 0.7) < found.high[0] and found.high[0] - found.low[0] < 0.2


def test_rank_gets_the_skill_the_curve_and_the_rows_used():
    X, y, _ = two_signals(np.random.default_rng(0), n_rows=2000)
    found = score_by_lasso(prepare(X, y), 0, Runner())
    assert found.skill == pytest.approx(1 - 1 / y.var(), abs=0.02)
    assert min(found.curve.cv_loss) == pytest.approx(1, abs=0.1)
    chosen = found.curve.alphas.index(found.curve.alpha)
    assert found.curve.coefficients["x0"][chosen] == pytest.approx(found.size[0])
    X, y, _ = two_signals(np.random.default_rng(0), 2, 200_000, 3)
    assert score_by_lasso(prepare(X, y), 0, Runner()).n_rows < 100_000
