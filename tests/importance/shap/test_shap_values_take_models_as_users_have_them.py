import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import featsift as fs

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 3)), columns=["a", "b", "c"])
Y = X["a"] + X["b"] ** 2
RAW = X.assign(town=RNG.choice(["x", "y", "z"], 200), a=X["a"].mask(X["c"] > 1))


def preparation(**options):
    return make_column_transformer(
        (OneHotEncoder(), ["town"]),
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["b", "a"]),
        **options,
    )


@pytest.mark.parametrize("last", [RandomForestRegressor(3, random_state=0), Ridge()])
@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_a_pipeline_is_summed_back_to_the_users_columns(last, sparse_threshold):
    pipeline = make_pipeline(preparation(sparse_threshold=sparse_threshold), last).fit(RAW, Y)
    inner = fs.shap_values(last, pipeline[0].transform(RAW)).values
    expected = np.column_stack([inner[:, 4:].sum(1), inner[:, 3], np.zeros(200), inner[:, :3].sum(1)])
    result = fs.shap_values(pipeline, RAW)
    assert result.names == ["a", "b", "c", "town"]
    np.testing.assert_allclose(result.values, expected, atol=1e-12)
    np.testing.assert_array_equal(fs.shap_values(pipeline, RAW.iloc[:, ::-1]).values, result.values[:, ::-1])


def test_a_search_is_explained_by_its_best_model():
    search = GridSearchCV(DecisionTreeRegressor(random_state=0), {"max_depth": [1, 4]}, cv=2).fit(X, Y)
    expected = fs.shap_values(search.best_estimator_, X).values
    np.testing.assert_array_equal(fs.shap_values(search, X).values, expected)


@pytest.mark.parametrize(
    ("model", "y", "output"),
    [
        (Ridge(), Y, "prediction"),
        (PoissonRegressor(), np.exp(X["a"]), "margin"),
        (LogisticRegression(), Y > 1, "margin"),
        (LogisticRegression(), np.digitize(Y, [0, 2]), "margin"),
    ],
)
def test_a_linear_model_gives_its_coefficient_times_the_distance_from_the_mean(model, y, output):
    table = X.to_numpy()
    model.fit(table, y)
    expected = np.squeeze((table - table.mean(axis=0))[:, :, None] * np.atleast_2d(model.coef_).T)
    result = fs.shap_values(model, table)
    assert result.output == output
    np.testing.assert_allclose(result.values, expected, atol=1e-12)
    one_row = fs.shap_values(model, sparse.csr_array(table[:1]), background=table)
    np.testing.assert_allclose(one_row.values, expected[:1], atol=1e-12)


def test_threads_and_batches_change_no_bit():
    model = ExtraTreesRegressor(30, random_state=0).fit(X, Y)
    rows = pd.concat([X] * 12)
    steps = []
    together = fs.shap_values(model, rows, n_jobs=3, progress=lambda *step: steps.append(step)).values
    assert steps[-1] == ("SHAP values", 3, 3)
    np.testing.assert_array_equal(together, fs.shap_values(model, rows, n_jobs=1).values)
    np.testing.assert_array_equal(together[77:78], fs.shap_values(model, rows[77:78]).values)


def test_a_model_without_splits_gives_zeros():
    result = fs.shap_values(DecisionTreeRegressor().fit(X, np.full(200, 7.0)), X)
    assert not result.values.any()
    assert (result.base_values == 7).all()


@pytest.mark.parametrize("model", [KNeighborsRegressor(), make_pipeline(PCA(2), Ridge())])
def test_another_model_is_pointed_to_permutation_importance(model):
    with pytest.raises(fs.InputError, match="permutation_importance"):
        fs.shap_values(model.fit(X, Y), X)


def test_values_that_do_not_add_up_in_one_row_are_refused(monkeypatch):
    model = DecisionTreeRegressor(max_depth=3).fit(X, Y)
    predicted = model.predict(X)
    predicted[123] += 1e-6
    monkeypatch.setattr(DecisionTreeRegressor, "predict", lambda *_: predicted)
    with pytest.raises(fs.InputError, match="not add up"):
        fs.shap_values(model, X)


def test_large_thresholds_do_not_loosen_the_check(monkeypatch):
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(X * 1e9, Y)
    predicted = model.predict(X * 1e9) + 0.01
    monkeypatch.setattr(xgboost.XGBRegressor, "predict", lambda *_, **__: predicted)
    with pytest.raises(fs.InputError, match="not add up"):
        fs.shap_values(model, X * 1e9)


def test_bad_input_is_named():
    tree, ridge = DecisionTreeRegressor().fit(X, Y), Ridge().fit(X, Y)
    pipeline = make_pipeline(preparation(), Ridge()).fit(RAW, Y)
    for message, model, table, options in [
        ("not fitted", Ridge(), X, {}),
        ("give a fitted model", X, tree, {}),
        ("columns", tree, X[["a"]], {}),
        ("columns of its fit", tree, X[["c", "b", "a"]], {}),
        ("columns of its fit", ridge, X[["a"]], {}),
        ("columns of its fit", pipeline, X, {}),
        ("at least one row", tree, X[:0], {}),
        ("pass background", ridge, X[:1], {}),
        ("different columns", ridge, X, {"background": RAW}),
        ("leave out background", tree, X, {"background": X}),
    ]:
        with pytest.raises(fs.InputError, match=message):
            fs.shap_values(model, table, **options)


def test_lightgbm_is_not_given_columns_in_another_order():
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1, n_jobs=1).fit(X, Y)
    with pytest.raises(fs.InputError, match="another order"):
        fs.shap_values(model, X[["c", "b", "a"]])


def test_rank_shows_shap_beside_the_other_methods_and_keeps_their_order():
    y = 3 * X["a"] + X["b"]
    plain, ranking = fs.rank(X, y), fs.rank(X, y, method="shap")
    assert (ranking.names, ranking.order) == (plain.names, plain.order)
    scores = {column.name: column.scores["shap"] for column in ranking.columns}
    assert scores["a"].value == pytest.approx(3 * np.abs(X["a"] - X["a"].mean()).mean(), rel=0.2)
    assert scores["c"].high < scores["b"].low < scores["b"].high < scores["a"].low
