import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import featsift as fs


@pytest.fixture(scope="module")
def shaped():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-2, 2, (1600, 5)), columns=["up", "down", "bowl", "wave", "noise"])
    X["plan"] = pd.Categorical(rng.choice(["basic", "gold", "trial"], 1600))
    X["flat"] = 1.0
    y = (
        3 * X.up
        - X.down
        + X.bowl**2
        + np.sin(4 * X.wave)
        + 2 * (X.plan == "trial")
        + rng.normal(size=1600) / 4
    )
    model = HistGradientBoostingRegressor(max_iter=80, max_depth=3, learning_rate=0.3).fit(X[:1000], y[:1000])
    return model, X[1000:], y[1000:], fs.explain(model, X[1000:], y[1000:])


def draw_everything(explanation):
    for options in (
        {},
        {"kind": "scores"},
        {"column": explanation.names[0]},
        {"column": explanation.names[-1]},
    ):
        assert explanation.plot(Figure().subplots(), **options).has_data()
    assert len(explanation.to_frame()) == len(explanation.names)
    assert explanation.model in str(explanation) and explanation.model in explanation._repr_html_()
    assert 'id="beeswarm"' in explanation.to_html()


def test_scores_are_those_of_the_two_methods(shaped):
    model, X, y, explanation = shaped
    table = explanation.to_frame().set_index("name").loc[X.columns]
    assert table["shap"].to_numpy() == pytest.approx(np.abs(fs.shap_values(model, X).values).mean(axis=0))
    importance = fs.permutation_importance(model, X, y, n_repeats=10, random_state=0)
    assert table["permutation"].to_numpy() == pytest.approx(importance.values)
    assert table["permutation_low"].to_numpy() == pytest.approx(importance.low)
    assert explanation.score == pytest.approx(model.score(X, y))
    assert explanation.names[0] == "up" and not explanation.warnings
    draw_everything(explanation)


def test_shapes_are_those_planted(shaped):
    table = shaped[-1].to_frame().set_index("name").drop("noise")
    assert table["shape"].to_dict() == {
        "up": "rises",
        "down": "falls",
        "bowl": "falls, then rises",
        "wave": "rises and falls",
        "plan": "highest for trial",
        "flat": "none",
    }
    assert table["direction"][["up", "down", "bowl"]].tolist() == [1, -1, 0]


def test_reasons_add_up_to_the_prediction(shaped):
    model, X, _, explanation = shaped
    reasons = pickle.loads(pickle.dumps(explanation)).reasons(7)
    assert reasons.base_value + sum(reasons.contributions) == pytest.approx(model.predict(X)[7])
    assert f"plan = {X.plan.iloc[7]}" in str(reasons)
    assert len(explanation.plot(Figure().subplots(), row=7).patches) == 7
    assert float(reasons.to_frame().set_index("name")["value"]["up"]) == pytest.approx(X.up.iloc[7], rel=1e-5)


def test_the_page_shows_a_row_only_on_request():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"pay": rng.normal(50, 5, 300), "job": rng.choice(["clerk", "<b>cook"], 300)})
    X.loc[0] = [987.25, "president"]
    y = X.pay + 3 * (X.job == "clerk") + rng.normal(size=300)
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    model = make_pipeline(encoder, LinearRegression()).fit(X, y)
    explanation = fs.explain(model, X)
    page = re.sub(r'="[\d.]+%"|style="[^"]*"', "", explanation.to_html())
    assert "president" not in page and "987" not in page and "<b>cook" not in page
    effect, own = explanation.effects["pay"], fs.shap_values(model, X).values[:, 0]
    assert all(count >= 5 * len(dots) for count, dots in zip(effect.counts, effect.dots, strict=True))
    assert max(map(max, effect.dots)) < own.max() / 4
    assert "job = president" in explanation.to_html(row=0) and "987.25" in explanation.to_html(row=0)


def test_related_columns_are_scored_together_and_leaks_are_named():
    rng = np.random.default_rng(0)
    cause, other, error, echo = rng.normal(size=(4, 600))
    X = pl.DataFrame({"cause": cause, "other": other, "echo": cause + echo / 10, "y": cause + other + error})
    model = LinearRegression().fit(X.drop("y"), X["y"])
    model.coef_ = np.array([0.5, 1, 0.5])
    explanation = fs.explain(model, X, "y")
    [cluster] = explanation.clusters
    together = fs.permutation_importance(
        model, X, "y", feature_groups=[["cause", "echo"]], n_repeats=10, random_state=0
    )
    assert sorted(cluster.members) == ["cause", "echo"]
    assert cluster.scores["permutation"].value == pytest.approx(together.values[0])

    leaky = X.rename({"y": "refund"})
    explanation = fs.explain(LinearRegression().fit(leaky, X["y"]), leaky, X["y"].to_numpy())
    [leak] = explanation.warnings
    assert (leak.code, leak.columns) == ("possible_leak", ["refund"])
    assert leak.message.startswith("'refund'") and "--drop" not in leak.message
    assert explanation.to_frame().filter("possible_leak")["name"].to_list() == ["refund"]


@pytest.mark.parametrize("later_sign, unstable", [(1, []), (-1, [["offer"]])])
def test_an_effect_that_reverses_is_noticed(later_sign, unstable):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2400, 3)), columns=["age", "offer", "noise"])
    month = rng.integers(0, 24, 2400)
    margin = X.age + X.offer * np.where(month < 18, 1, later_sign)
    y = np.where(rng.random(2400) < expit(1.5 * margin), "yes", "no")
    model = LogisticRegression().fit(X[month < 12], y[month < 12])
    dates = [f"{2023 + number // 12}-{number % 12 + 1:02}-01" for number in month]
    explanation = fs.explain(model, X.assign(date=dates), y, time="date")
    assert [notice.columns for notice in explanation.warnings] == unstable
    assert explanation.output == "log-odds of class yes"
    assert explanation.period_labels[0] == "2023-01-01"
    assert ("reverses from 2024-07-01" in explanation.to_html()) == bool(unstable)
    assert explanation.plot(Figure().subplots(), kind="periods").has_data()
    reasons = explanation.reasons(-1)
    assert expit(reasons.base_value + sum(reasons.contributions)) == pytest.approx(reasons.probability)
    # A time that only one row has is not shown.
    assert fs.explain(model, X, y, time=month + rng.random(2400)).period_labels[0] == "period 1"


@pytest.mark.parametrize("has_target", [True, False])
def test_a_model_without_shap_values_gets_the_rest(has_target):
    X = np.random.default_rng(0).uniform(-2, 2, (400, 3))
    y = X[:, 1] ** 2 - X[:, 2]
    explanation = fs.explain(KNeighborsRegressor().fit(X, y), X, y if has_target else None)
    assert [notice.code for notice in explanation.warnings] == ["no_shap_values"]
    assert explanation.names[-1] == "x0"
    assert [explanation.effects[name].shape for name in ("x1", "x2")] == ["falls, then rises", "falls"]
    assert ("permutation" in explanation.to_frame().columns) == has_target
    draw_everything(explanation)
    with pytest.raises(fs.InputError, match="SHAP"):
        explanation.reasons(0)


@pytest.mark.parametrize("model", [RandomForestClassifier(5, random_state=0), LinearSVC()])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_of_many_classes_each_effect_names_its_own(model, container):
    X, y = load_iris(return_X_y=True)
    explanation = fs.explain(model.fit(X, y), container(X), y)
    effect = explanation.effects["x3"]
    assert (effect.towards, effect.shape) in [("0", "falls"), ("2", "rises"), ("1", "rises, then falls")]
    assert explanation.reasons(149).output.endswith("of class 2")
    draw_everything(explanation)


def test_a_native_booster_is_not_given_the_time():
    lightgbm = pytest.importorskip("lightgbm")
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["net pay", "age"])
    y = (X["net pay"] + X.age / 2 > 0).astype(int)
    booster = lightgbm.train(
        {"objective": "binary", "verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, y), 5
    )
    explanation = fs.explain(booster, X.assign(week=np.arange(300) // 10), y, "week")
    assert explanation.names == ["net pay", "age"] and explanation.effects_over_time


def test_bad_input_is_refused(shaped):
    model, X, y, explanation = shaped
    numbers = X[["up", "down"]]
    for call, message in [
        (lambda: fs.explain(LinearRegression(), X, y), "not fitted"),
        (lambda: fs.explain(model, numbers, y), "cannot predict"),
        (lambda: fs.explain(model, X, y[:-1]), "each row"),
        (lambda: fs.explain(model, X, y.where(y > 0)), "missing"),
        (lambda: fs.explain(model, X[:1]), "shap_values"),
        (lambda: fs.explain(model, X, time="up"), "give y"),
        (lambda: fs.explain(model, X, y, scoring=["r2"]), "one scorer"),
        (lambda: fs.explain(LinearRegression().fit(numbers, numbers), numbers), "several targets"),
        (lambda: fs.explain(LogisticRegression().fit(numbers, y > 0), numbers, X.plan), "classes"),
        (lambda: explanation.reasons(len(X)), "position"),
        (lambda: explanation.plot(column="upp"), "'up'"),
        (lambda: explanation.plot(kind="periods"), "time="),
        (lambda: explanation.plot(row=0, column="up"), "only one"),
    ]:
        with pytest.raises(fs.InputError, match=message):
            call()
