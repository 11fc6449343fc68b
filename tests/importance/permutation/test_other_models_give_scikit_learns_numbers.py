import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import linear_model as linear
from sklearn import preprocessing
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.inspection.tests import test_permutation_importance as their_tests
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import featsift as fs

pytestmark = pytest.mark.filterwarnings("ignore")


class TestScikitLearnsOwnTests:
    @pytest.fixture(autouse=True)
    def ours_in_its_place(self, monkeypatch):
        monkeypatch.setattr(their_tests, "permutation_importance", fs.permutation_importance)


for name, test in vars(their_tests).items():
    if name == "test_permutation_importance_large_memmaped_data":
        pytest.mark.slow(test)  # starts worker processes
    if name.startswith("test_"):
        setattr(TestScikitLearnsOwnTests, name, staticmethod(test))


@pytest.mark.parametrize(
    "model",
    [
        linear.LogisticRegression(),
        linear.SGDClassifier(loss="log_loss", alpha=0.1, random_state=0),
        linear.RidgeClassifier(),
        LinearSVC(),
        LinearDiscriminantAnalysis(),
        linear.Ridge(),
        linear.Lasso(0.05),
        linear.SGDRegressor(random_state=0),
        linear.PoissonRegressor(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_linear_models(model, table, same_as_scikit_learn):
    for n_classes in [2, 3] if is_classifier(model) else [0]:
        X, y, X_test, y_test = table(n_classes)
        fitted = clone(model).fit(X, y)
        same_as_scikit_learn(fitted, X_test, y_test, "linear")
        if n_classes:
            scoring = ["f1_weighted", "average_precision"]
            if hasattr(fitted, "predict_proba"):
                scoring.append("neg_log_loss")
            same_as_scikit_learn(fitted, X_test, y_test, "linear", scoring=scoring)


@pytest.mark.parametrize(
    "container", [np.asarray, pd.DataFrame, lambda X: X.astype(np.float32), lambda X: X.astype(int)]
)
def test_equal_rows_stay_tied_in_a_linear_models_ranks(container, table, same_as_scikit_learn):
    X, y, X_test, y_test = table(2, n_rows=243)
    model = linear.LogisticRegression().fit(container(np.sign(X)), y)
    same_as_scikit_learn(model, container(np.sign(X_test)), y_test, "linear", scoring="roc_auc")


@pytest.mark.parametrize(
    ("model", "path"), [(linear.LogisticRegression(), "linear"), (MultinomialNB(), "general")]
)
def test_sparse_input_scores_as_the_dense_table_does(model, path):
    X = sparse.random_array((200, 12), density=0.3, format="csc", rng=0)
    y = X @ np.arange(12.0) > 9
    model.fit(X, y)
    options = {"scoring": "neg_log_loss", "random_state": 0, "feature_groups": [[1, 7]]}
    found, expected = (fs.permutation_importance(model, given, y, **options) for given in (X, X.toarray()))
    assert found.path == path
    np.testing.assert_allclose(found.importances, expected.importances, atol=1e-12)


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "id": np.arange(300),
            "age": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300)),
            "town": rng.choice([f"t{at}" for at in range(30)], 300),
            "empty": np.nan,
            "note": [" ".join(rng.choice(["good", "bad", "fine", "dull"], 2)) for _ in range(300)],
            "pay": rng.lognormal(size=300),
        },
        index=rng.permutation(300),
    )
    signal = X["age"].fillna(2) + X["note"].str.count("good") + (X["town"] < "t2")
    return X, signal + rng.normal(size=300) > 1


def preparation(**options):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler())
    return make_column_transformer(
        (preprocessing.OneHotEncoder(min_frequency=8, drop="first"), ["town"]),
        (numbers, ["empty", "pay", "age"]),
        (TfidfVectorizer(), "note"),
        (preprocessing.SplineTransformer(), ["pay"]),
        (preprocessing.TargetEncoder(), ["town"]),
        **options,
    )


@pytest.mark.parametrize("sparse_threshold", [0, 1])
@pytest.mark.parametrize(
    ("steps", "path"),
    [
        ([linear.LogisticRegression()], "pipeline + linear"),
        ([SelectKBest(k=9), RandomForestClassifier(8, min_samples_leaf=3)], "pipeline + trees"),
        ([preprocessing.Normalizer(), linear.LogisticRegression()], "pipeline + general"),
    ],
)
def test_a_pipeline_is_scored_by_the_original_columns(
    steps, path, sparse_threshold, people, same_as_scikit_learn
):
    X, y = people
    model = make_pipeline(preparation(sparse_threshold=sparse_threshold), *steps).fit(X, y)
    result = same_as_scikit_learn(model, X, y, path, scoring=["accuracy", "roc_auc"], n_repeats=2)["roc_auc"]
    assert result.names == list(X.columns)
    assert result.values[0] == 0


@pytest.mark.parametrize("convert", [pl.from_pandas, lambda X: pl.from_pandas(X).to_arrow()])
@pytest.mark.parametrize("last", [linear.LogisticRegression(), SVC()])
def test_polars_and_arrow_tables_score_as_pandas_does(convert, last, people):
    X, y = people
    columns = make_column_transformer((preprocessing.OneHotEncoder(), ["town"]), (PCA(1), ["pay", "id"]))
    plain = make_column_transformer((preprocessing.OneHotEncoder(), ["town"]), (SimpleImputer(), ["age"]))
    for first in columns, plain:
        model = make_pipeline(first, last).fit(X, y)
        found, expected = (
            fs.permutation_importance(model, given, y, random_state=0) for given in (convert(X), X)
        )
        assert found.path == expected.path
        assert np.array_equal(found.importances, expected.importances)
        assert type(found.to_frame()) is type(convert(X))


def test_a_search_is_scored_by_its_best_model_and_its_own_scorer(table, same_as_scikit_learn):
    X, y, X_test, y_test = table(2)
    inner = make_pipeline(preprocessing.StandardScaler(), linear.LogisticRegression())
    model = GridSearchCV(inner, {"logisticregression__C": [0.1, 1]}, scoring="roc_auc", cv=2).fit(X, y)
    assert "roc_auc" in same_as_scikit_learn(model, X_test, y_test, "pipeline + linear").unit


@pytest.mark.parametrize(
    ("model", "n_classes", "scoring"),
    [
        (KNeighborsClassifier(), 3, None),
        (MLPRegressor(hidden_layer_sizes=(8,), max_iter=30, random_state=0), 0, None),
        (SVC(kernel="linear"), 3, "average_precision"),
        (GaussianNB(), 2, ["roc_auc", "f1"]),
        (GaussianNB(), 2, ["adjusted_rand_score", "f1"]),
        (make_pipeline(PCA(3), linear.Ridge()), 0, None),
        (KMeans(2, random_state=0), 0, None),
        (linear.Ridge(), 0, lambda model, X, y: float(model.predict(X) @ X[:, 0])),
    ],
)
def test_any_other_model_or_scorer(model, n_classes, scoring, table, same_as_scikit_learn):
    X, y, X_test, y_test = table(n_classes)
    same_as_scikit_learn(model.fit(X, y), X_test, y_test, "general", scoring=scoring)


class Capped(RandomForestRegressor):
    def predict(self, X):
        return np.where((X[:, 0] > 2) & (X[:, 3] > 1), 0, super().predict(X))


class Centring(RegressorMixin, BaseEstimator):
    """A row's prediction depends on the other rows."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0] - (X[:, 0] * X[:, 1]).mean()


def test_models_that_only_look_familiar_are_never_scored_wrong(table, same_as_scikit_learn):
    X, y, X_test, y_test = table()
    patched = RandomForestRegressor(3).fit(X, y)
    patched.estimators_[1].predict = lambda X, **_: X[:, 4]
    for model in Capped(3).fit(X, y), Centring(), patched:
        result = same_as_scikit_learn(model, X_test, y_test, "general")
    assert "did not reproduce" in result.path_reason


@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
@pytest.mark.parametrize(
    "first", [preprocessing.StandardScaler(copy=False), preprocessing.Normalizer(copy=False)]
)
def test_steps_that_work_in_place_change_neither_the_table_nor_the_result(first, container, table):
    X, y, _, _ = table(n_rows=3000)
    X = X * 3 + 1
    model = make_pipeline(first, linear.Ridge()).fit(container(X.copy()), y)
    given = container(X.copy())
    found = fs.permutation_importance(model, given, y, random_state=0)
    assert np.array_equal(given, X)
    model[0].set_params(copy=True)
    np.testing.assert_allclose(
        found.importances, fs.permutation_importance(model, given, y, random_state=0).importances
    )
