import numpy as np
import polars as pl
import pytest

import featsift as fs


@pytest.fixture(scope="module")
def graded():
    """Twelve effects, each weaker than the last, then noise and a twin of the first."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1200, 16))
    y = X[:, :12] @ 0.75 ** np.arange(12) + 0.1 * rng.standard_normal(1200)
    X = np.c_[X, X[:, 0]]
    return X, y, fs.select(X, y, proof=False)


def test_the_best_few_are_the_strongest_effects(graded):
    selection = graded[2]
    for size in range(1, 11):
        assert set(selection.best(size)) == {f"x{column}" for column in range(size)}
    assert [len(point.columns) for point in selection.path][:10] == list(range(1, 11))
    assert all(point.low <= point.score <= point.high for point in selection.path)


def test_every_size_is_answered_from_a_stored_result(graded, tmp_path):
    (tmp_path / "result.json").write_text(graded[2].to_json())
    stored = fs.load_result(tmp_path / "result.json")
    assert [len(set(stored.best(size))) for size in range(1, 18)] == list(range(1, 18))
    assert set(stored.best(len(stored.kept))) == set(stored.kept)
    assert "x16" not in stored.best(16)
    for size in 0, 18, 2.5:
        with pytest.raises(fs.InputError, match="from 1 to 17"):
            stored.best(size)


@pytest.mark.parametrize("size", [3, 15, 17])
def test_n_columns_keeps_exactly_the_best_so_many(graded, size):
    X, y, selection = graded
    assert set(fs.select(X, y, n_columns=size, proof=False).kept) == set(selection.best(size))


@pytest.mark.parametrize("strategy", ["shadow", "lasso", "rfe"])
def test_n_columns_counts_forced_columns_and_keeps_feature_groups_whole(table, strategy):
    options = {"keep": "noise0", "feature_groups": [["a", "noise1"]], "strategy": strategy, "proof": False}
    selection = fs.select(table, "y", n_columns=4, **options)
    assert selection.kept == ["a", "b", "noise0", "noise1"]
    assert selection.best(2) == ["noise0", "b"]


def test_a_size_that_feature_groups_cannot_make_is_refused(table):
    with pytest.raises(fs.InputError, match="exactly 1 column"):
        fs.select(table["a", "b", "y"], "y", n_columns=1, feature_groups=[["a", "b"]], proof=False)


def test_n_columns_is_met_without_any_signal(rng):
    selection = fs.select(rng.standard_normal((100, 8)), rng.standard_normal(100), n_columns=2, cv=2)
    assert len(selection.kept) == 2
    assert [len(point.columns) for point in selection.path] == list(range(1, 9))
    assert sum(column.chosen_share for column in selection.columns) == 2


def test_columns_that_matter_only_together_are_kept(rng):
    X = rng.standard_normal((1000, 12))
    selection = fs.select(X, X[:, 3] * X[:, 7] > 0, proof=False)
    assert selection.kept == sorted(selection.best(2)) == ["x3", "x7"]


def test_the_default_tolerance_follows_a_faint_signal(rng):
    X = rng.standard_normal((12_000, 3))
    y = X @ [0.15, 0.1, 0.07] + rng.standard_normal(12_000)
    assert fs.select(X, y, proof=False).kept == ["x0", "x1", "x2"]
    assert fs.select(X, y, proof=False, tolerance=0.01).kept == ["x0", "x1"]


def test_the_stronger_of_two_stand_ins_is_kept_for_any_seed(rng):
    cause, other, *blur = rng.standard_normal((4, 400))
    X = {"blurred": cause + 0.3 * blur[0], "sharp": cause + 0.05 * blur[1], "other": other}
    y = 3 * cause + other + rng.standard_normal(400)
    for seed in range(3):
        selection = fs.select(X, y, proof=False, random_state=seed)
        assert selection.kept == ["sharp", "other"]
        stand_ins = {column.name: column.stand_ins for column in selection.columns}
        assert stand_ins == {"sharp": ["blurred"], "blurred": [], "other": []}


def test_a_column_that_is_only_half_told_is_not_redundant(table, rng, verdicts):
    half = table.with_columns(half=pl.col("a") + rng.standard_normal(400))
    assert verdicts(fs.select(half, "y", proof=False))["half"] == "weak"
