import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso
from sklearn.model_selection import PredefinedSplit

import featsift as fs
from featsift.dataset import prepare
from featsift.runtime.parallel import Runner
from featsift.screening.odd_rows.leaving_out import without_odd_rows


def left_out(X, y, **options):
    rest = without_odd_rows(prepare(X, y, **options))
    return [] if rest.input_rows is None else np.delete(np.arange(len(y)), rest.input_rows).tolist()


def noise(n_rows, n_columns=8, seed=0):
    table = np.random.default_rng(seed).normal(size=(n_rows, n_columns + 1))
    return table[:, 1:], table[:, 0]


@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("rows", [[0], [5, 39]])
@pytest.mark.parametrize(("n_rows", "size"), [(40, 20), (300, 8), (300, 1e200), (20_000, 20), (20_000, 1e4)])
def test_rows_that_are_extreme_throughout_are_left_out(n_rows, size, rows, container):
    X, y = noise(n_rows)
    X[rows], y[rows] = size, size
    assert left_out(container(X), y) == rows


@pytest.mark.parametrize("spread", [0.2, 1, 2])
@pytest.mark.parametrize("has_classes", [False, True])
def test_a_total_is_left_out(spread, has_classes):
    X, y = (np.exp(spread * part) for part in noise(500))
    y = (y > 1).astype(int) if has_classes else y
    assert 500 in left_out(np.vstack([X, X.sum(axis=0)]), np.append(y, y.sum()))


def test_a_total_of_sparse_counts_is_left_out():
    rng = np.random.default_rng(0)
    X = (rng.random((600, 200)) < 0.05).astype(float)
    assert left_out(sparse.csr_array(np.vstack([X, X.sum(axis=0)])), np.arange(601) % 2) == [600]


def test_a_row_that_ties_one_column_to_the_target_is_left_out():
    X, y = noise(1000, 30)
    X[7, 3], y[7] = 15, 15
    assert left_out(X, y) == [7]


def test_a_row_of_levels_of_its_own_and_an_extreme_target_is_left_out():
    X, y = noise(300)
    words = np.where(X > 0, "yes", "no")
    words[7], y[7] = "all", 9
    assert left_out(pl.DataFrame(words), y) == [7]


@pytest.mark.parametrize("size", [40, 1e6])
def test_a_streamed_table_loses_a_row_that_it_does_not_hold(monkeypatch, size):
    monkeypatch.setattr("featsift.dataset.preparing.held_rows", lambda n_columns: 500)
    X, y = noise(5000)
    X[1234], y[1234] = size, size
    dataset = prepare(X, y, runner=Runner())
    assert dataset.is_streamed and not dataset.rows.is_held[1234]
    assert left_out(X, y, runner=Runner()) == [1234]
    assert left_out(X, np.arange(5000) % 2, runner=Runner()) == ([1234] if size > 100 else [])


@pytest.mark.parametrize("n_rows", [15, 60, 500, 5000])
def test_clean_and_skewed_tables_keep_their_rows(n_rows):
    for seed in range(10):
        X, error = noise(n_rows, seed=seed)
        assert left_out(X, X[:, 0] + error) == left_out(X, error > np.quantile(error, 0.85)) == []
        if n_rows >= 500:
            assert left_out(np.exp(X), np.exp(X[:, 0] + 0.3 * error)) == []


@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_a_signal_in_a_dozen_rows_keeps_them(container):
    X, y = noise(1000)
    X[:, 0] = np.arange(1000) < 12
    assert left_out(container(X), y + 30 * X[:, 0]) == left_out(container(X), X[:, 0] > 0) == []


def test_many_small_classes_are_the_nature_of_a_table():
    X, _ = noise(200)
    assert left_out(X, np.maximum(np.arange(200) % 2, np.arange(200) - 190), task="classification") == []


def test_a_second_header_makes_no_noise_relevant():
    rng = np.random.default_rng(0)
    table = {f"q{number}": ["Answer", *rng.choice(["Yes", "No"], 300)] for number in range(10)}
    found = fs.select(table, ["Answer", *rng.choice(["tea", "milk", "juice"], 300)], proof=False)
    assert found.relevant == [] and found.classes == ["juice", "milk", "tea"]
    (notice,) = [notice for notice in found.warnings if notice.code == "odd_rows"]
    assert "position 0 " in notice.message and "Answer" not in found.to_json()


@pytest.mark.parametrize("score", [fs.gini_importance, fs.mda_importance, fs.lasso_importance])
def test_scores_are_those_of_the_table_without_the_row(score):
    X, y = noise(150, 4)
    options = {"corrected": True} if score is fs.gini_importance else {}
    expected = score(X, y, **options)
    found = score(np.vstack([X, np.full(4, 500.0)]), np.append(y, 500), **options)
    np.testing.assert_allclose([found.values, found.high], [expected.values, expected.high])


def test_an_exact_lasso_keeps_every_row():
    X, y = noise(150, 4)
    X[0], y[0] = 100, 100
    found = fs.lasso_importance(X, y, alpha=0.1, standardize=False, tol=1e-12)
    np.testing.assert_allclose(found.coef, Lasso(0.1, tol=1e-12, max_iter=10**5).fit(X, y).coef_, atol=1e-4)
    assert fs.rank(X, y, method="lasso", classic=True).n_rows == 150


def test_positions_and_folds_count_in_the_table_as_given():
    X, y = noise(100)
    X[50], y[50], y[3] = 100, 100, np.nan
    dataset = without_odd_rows(prepare(X, y))
    assert "position 50 " in dataset.notices[-1].message
    for fold, (_, test) in enumerate(dataset.splits(PredefinedSplit(np.arange(100) % 2), 0)):
        assert (dataset.input_rows[test] % 2 == fold).all()


def test_a_total_does_not_change_the_kind_of_the_target():
    X, error = noise(400, 3)
    for y in (np.round(X[:, 0] + error + 5), X[:, 0] + error + 5, (error > 0).astype(int)):
        expected = fs.lasso_importance(X, y)
        found = fs.lasso_importance(np.vstack([X, X.sum(axis=0)]), np.append(y, y.sum()))
        assert found.task == expected.task
        np.testing.assert_allclose(found.values, expected.values)


def test_a_high_rate_over_a_short_exposure_is_not_odd():
    X, _ = noise(500, 3)
    counts, exposure = np.random.default_rng(0).poisson(1, 500), np.ones(500)
    counts[0], exposure[0] = 1, 0.001
    assert fs.lasso_importance(X, fs.Counts(counts, exposure)).n_rows == 500
