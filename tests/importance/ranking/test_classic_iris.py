"""The worked example of docs/methods/classic.md."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import ShuffleSplit

import featsift as fs


@pytest.fixture(scope="module")
def iris():
    """As UCI has it, where rows 35 and 38 differ from Fisher's paper. Petal length and width come first."""
    X, y = load_iris(return_X_y=True)
    X[[34, 37]] = [4.9, 3.1, 1.5, 0.1]
    return X[:, [2, 3, 0, 1]], y


def check_lasso(values):
    np.testing.assert_allclose(values, [0.28758, 0.35204, 0, 0], atol=1e-4)


def check_gini(values):
    np.testing.assert_allclose(values, [0.42, 0.45, 0.10, 0.02], atol=0.06)


def check_mda(values):
    assert min(values[:2]) > 0.05
    assert max(values[2:]) < 0.03


def test_the_three_calls(iris):
    check_lasso(fs.lasso_importance(*iris, alpha=0.02, standardize=False, task="regression").values)
    check_gini(fs.gini_importance(*iris, corrected=False, n_estimators=500, max_features="sqrt").values)
    splits = ShuffleSplit(10, test_size=0.1, random_state=0)
    check_mda(fs.mda_importance(*iris, cv=splits, scoring="accuracy", relative=True).values)


def test_rank_classic(iris):
    columns = sorted(fs.rank(*iris, classic=True).columns, key=lambda column: column.name)
    for method, check in {"lasso": check_lasso, "gini": check_gini, "mda": check_mda}.items():
        check([column.scores[method].value for column in columns])
