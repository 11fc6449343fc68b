import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.inspection import permutation_importance as theirs
from sklearn.linear_model import Ridge

from featsift import InputError, permutation_importance


@pytest.fixture
def fitted(table):
    X, y, _, _ = table(n_rows=100)
    X = pd.DataFrame(X, columns=list("abcde"), index=np.arange(100)[::-1])
    return Ridge().fit(X, y), X, pd.Series(y, index=X.index)


@pytest.mark.parametrize("argument", ["y", "sample_weight", "groups", "time"])
@pytest.mark.parametrize("container", [pd.Series, pd.DataFrame])
def test_another_pandas_index_is_refused(argument, container, fitted):
    model, X, y = fitted
    with pytest.raises(InputError, match=r"pandas index of the .* differs"):
        permutation_importance(model, X, **{"y": y, argument: container(y.sort_index())})


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -0.5], "negative"),
        ([1, np.nan], "missing"),
        ([1, np.inf], "infinite"),
        ([0, 0], "zero"),
        (["a", "b"], "not numbers"),
    ],
)
def test_bad_weights_are_refused(weights, message, fitted):
    with pytest.raises(InputError, match=message):
        permutation_importance(*fitted, sample_weight=weights * 50)


@pytest.mark.parametrize(
    "convert",
    [list, pl.Series, lambda w: w[:, None], lambda w: w.astype(str), lambda w: pd.array(w, "Int64")],
)
def test_weights_in_any_container(convert, fitted):
    weights = np.arange(100) % 3
    found = permutation_importance(*fitted, sample_weight=convert(weights), random_state=0)
    expected = theirs(*fitted, sample_weight=weights, random_state=0)
    np.testing.assert_allclose(found.importances, expected.importances, atol=1e-12)


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(
    ("container", "names"),
    [
        (np.asarray, ["x1", "x3 + x4", "x5"]),
        (sparse.csr_array, ["x1", "x3 + x4", "x5"]),
        (pd.DataFrame, ["1", "3 + 4", "5"]),
        (lambda X: pd.DataFrame(X, columns=list("yawbcd")), ["a", "b + c", "d"]),
        (lambda X: pl.DataFrame(X, schema=list("yawbcd")), ["a", "b + c", "d"]),
        (lambda X: pl.DataFrame(X, schema=list("yawbcd")).to_arrow(), ["a", "b + c", "d"]),
    ],
)
def test_positions_count_the_target_and_weight_columns(container, names, table):
    X, y, _, _ = table(n_rows=60)
    X, weights = X[:, :4], np.linspace(1, 2, 60)
    model, whole = Ridge().fit(X, y), container(np.c_[y, X[:, 0], weights, X[:, 1:]])
    expected = permutation_importance(
        model, X, y, sample_weight=weights, feature_groups=[[1, 2]], random_state=0
    )
    options = {"sample_weight": 2, "feature_groups": [[3, 4]], "random_state": 0}
    found = permutation_importance(model, whole, 0, **options)
    assert found.names == names
    np.testing.assert_allclose(found.importances, expected.importances, atol=1e-12)
    for columns in [1, 5], [1, -1], np.isin(np.arange(6), [1, 5]):
        assert permutation_importance(model, whole, 0, columns=columns, **options).names == names[::2]
    for wrong in {"columns": [0]}, {"feature_groups": [[1, 2]]}:
        with pytest.raises(InputError, match="choose one role"):
            permutation_importance(model, whole, 0, **options | wrong)


def test_a_named_weight_stays_if_the_model_was_fitted_on_it(fitted):
    _, X, y = fitted
    X = X.abs()
    model = Ridge().fit(X, y)
    found = permutation_importance(model, X.assign(Price=y), "price", sample_weight="a", random_state=0)
    expected = theirs(model, X, y, sample_weight=X["a"], random_state=0)
    np.testing.assert_allclose(found.importances, expected.importances, atol=1e-12)


def test_a_mask_of_the_wrong_length_is_not_read_as_positions(fitted):
    with pytest.raises(InputError, match="mask"):
        permutation_importance(*fitted, columns=[True, False])


@pytest.mark.parametrize("role", ["groups", "time"])
def test_large_nullable_ids_stay_distinct(role, fitted):
    small = pd.Series(np.arange(100) // 2, index=fitted[1].index)
    found, expected = (
        permutation_importance(*fitted, random_state=0, **{role: ids})
        for ids in (small.astype("Int64") + 10**18, small)
    )
    assert np.array_equal(found.importances, expected.importances)
