import numpy as np
import pytest
from scipy import sparse

from featsift.dataset import prepare
from featsift.screening.duplicates import tie_duplicates
from featsift.screening.screen import screen

DRAWS = {
    "measurements": lambda rng: rng.normal(size=(300, 10)),
    "gaps": lambda rng: np.where(rng.random((300, 10)) < 0.2, np.nan, rng.normal(size=(300, 10))),
    "yes or no": lambda rng: rng.integers(0, 2, (300, 14)),
    "sparse": lambda rng: sparse.random_array((300, 1000), density=0.01, format="csr", rng=rng),
}


@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize("extra", [30, 300, 1200])
def test_copies_share_a_group(kind, extra):
    rng = np.random.default_rng(0)
    X, y = DRAWS[kind](rng), rng.integers(0, 2, 300)
    originals = rng.permutation(np.arange(300 + extra) % 300)
    dataset = tie_duplicates(prepare(X[originals], y[originals]))
    groups = dataset.rows.groups
    assert len(set(zip(groups, originals, strict=True))) == 300 and groups.max() > 290
    assert [notice.code for notice in dataset.notices] == ["duplicate_rows"]
    assert tie_duplicates(dataset) is dataset


@pytest.mark.parametrize("n_columns", [1, 4, 8, 12, 16])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_rows_alike_by_chance_stay_apart(n_columns, noise):
    rng = np.random.default_rng(0)
    for share in (0.5, 0.1):
        X = rng.random((2000, n_columns)) < share
        y = X[:, 0] ^ (rng.random(2000) < noise)
        for table in (X, np.tile(X, 5), np.eye(4)[X + 2 * rng.permuted(X, axis=0)].reshape(2000, -1)):
            assert tie_duplicates(prepare(1.0 * table, y)).rows.groups is None


def test_copies_that_differ_in_an_identifier_are_found():
    X = np.tile(np.random.default_rng(0).normal(size=(100, 4)), (3, 1))
    dataset = screen(prepare(np.column_stack([np.arange(300), X[:, 1:]]), X[:, 0]), (), 0)
    assert (dataset.rows.groups == np.arange(300) % 100).all()


def test_given_groups_and_times_are_respected():
    X = np.tile(np.random.default_rng(0).normal(size=(100, 4)), (2, 1))
    rows = tie_duplicates(prepare(X[:, 1:], X[:, 0], groups=np.arange(200) // 5)).rows
    assert (rows.groups == np.arange(200) // 5 % 20).all()
    rows = tie_duplicates(prepare(X[:, 1:], X[:, 0], time=np.arange(200))).rows
    assert rows.groups is None and (rows.time == np.arange(200) % 100).all()


def test_blank_rows_and_a_stray_copy_tie_nothing():
    X = np.random.default_rng(0).normal(size=(500, 5))
    X[:5] = X[5:10]
    X[400:] = 0
    assert tie_duplicates(prepare(X[:, 1:], X[:, 0])).rows.groups is None


def test_equal_rows_of_correlated_columns_are_no_copies():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 1)) + 0.5 * rng.normal(size=(1500, 14)) > 0
    assert tie_duplicates(prepare(1.0 * X, rng.integers(0, 2, 1500))).rows.groups is None


def test_copies_of_a_few_measurements_are_found():
    X = np.tile(np.random.default_rng(0).normal(size=(300, 4)), (2, 1))
    assert tie_duplicates(prepare(X[:, 1:], X[:, 0])).rows.groups.max() == 299
