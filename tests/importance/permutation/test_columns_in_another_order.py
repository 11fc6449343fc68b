import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import featsift as fs
from featsift.models.imported.pipelines import split_pipeline

pytestmark = pytest.mark.filterwarnings("ignore")

NAMES = list("abcde")
BY_NAME = make_column_transformer((StandardScaler(), ["d", "a"]), ("drop", ["c"]), remainder="passthrough")
FIRST_STEPS = {
    "names": [BY_NAME],
    "positions": [make_column_transformer((StandardScaler(), [3, 0]), ("passthrough", slice(1, 3)))],
    "mask": [make_column_transformer((StandardScaler(), [True, False, False, True, True]))],
    "nested": [make_column_transformer((BY_NAME, ["e", "d", "c", "a"]))],
    "in a pipeline": [make_pipeline("passthrough", BY_NAME, StandardScaler())],
    "in a union": [make_union(BY_NAME, make_column_transformer(("passthrough", ["b"])))],
    "after a function": [FunctionTransformer(np.tanh), BY_NAME],
    "twice": [
        clone(BY_NAME).set_output(transform="pandas"),
        make_column_transformer(("passthrough", ["remainder__e", "standardscaler__d"])),
    ],
}


@pytest.mark.parametrize("order", ["edcba", "bacde", "zcadeb"])
@pytest.mark.parametrize("steps", FIRST_STEPS)
def test_a_column_transformer_finds_its_columns_by_name(steps, order, table, same_as_scikit_learn):
    X, y, _, _ = table(n_rows=40)
    X = pd.DataFrame(X, columns=NAMES)
    model = clone(make_pipeline(*FIRST_STEPS[steps], Ridge())).fit(X, y)
    same_as_scikit_learn(model, X.assign(z=y)[list(order)], y, "pipeline + linear", n_repeats=1)


@pytest.mark.parametrize(
    ("fitted_on", "given", "sources"),
    [
        (pd.DataFrame, pd.DataFrame, [1, 4]),
        (pd.DataFrame, pl.from_pandas, [1, 4]),
        (pd.DataFrame, lambda X: pl.from_pandas(X).to_arrow(), [1, 4]),
        (pd.DataFrame, np.asarray, [3, 0]),
        (np.asarray, pd.DataFrame, [3, 0]),
    ],
)
def test_names_count_only_if_both_tables_have_them(fitted_on, given, sources, table):
    X, y, _, _ = table(n_rows=20)
    X = pd.DataFrame(X, columns=NAMES)
    unchanged = StandardScaler(with_mean=False, with_std=False)
    model = make_pipeline(make_column_transformer((unchanged, [3, 0])), Ridge()).fit(fitted_on(X), y)
    backwards = X[NAMES[::-1]]
    assert split_pipeline(model, given(backwards)).column_of_output.tolist() == sources
    assert np.array_equal(model[0].transform(given(backwards)), backwards.iloc[:, sources])


def test_histogram_boosting_with_categories_finds_its_columns_by_name(table, same_as_scikit_learn):
    X, y, _, _ = table()
    X = pd.DataFrame(X, columns=NAMES).astype({"b": "category"})
    model = HistGradientBoostingRegressor(max_iter=4).fit(X, y)
    result = same_as_scikit_learn(model, X[list("ebcda")], y, "general", n_repeats=1)
    assert "same order" in result.path_reason


def test_any_swap_in_a_wide_table_keeps_each_columns_importance():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 17))).add_prefix("c")
    y = X.to_numpy() @ np.arange(17.0)
    model = make_pipeline(make_column_transformer(("passthrough", list(X))), Ridge()).fit(X, y)
    expected = fs.permutation_importance(model, X, y, random_state=0)
    for other in range(1, 17):
        order = np.arange(17)
        order[[0, other]] = other, 0
        found = fs.permutation_importance(model, X.iloc[:, order], y, random_state=0)
        assert found.path == "pipeline + linear"
        np.testing.assert_allclose(found.values, expected.values[order], atol=1e-12)
