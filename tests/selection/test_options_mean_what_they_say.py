import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold

import featsift as fs


def table(n_rows=200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    frame.insert(0, "y", 3 * frame.b + rng.normal(size=n_rows))
    return frame


def test_a_position_counts_in_the_table_as_given():
    found = fs.select(table(), "y", keep=[3], drop=[1], proof=False)
    assert found.settings["keep"] == ["c"]
    assert [each.name for each in found.excluded] == ["a"]
    X = table().to_numpy()
    assert fs.select(X, X[:, 0], keep=[3], drop=["x0"], proof=False).settings["keep"] == ["x3"]
    assert fs.rank(X, 0, drop=None, method="lasso").names[0] == "x2"
    for score in fs.gini_importance, fs.mda_importance, fs.lasso_importance:
        assert score(table(), "y", feature_groups=[[1, 2]]).names == ["a + b", "c", "d"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": [0]}, "'y' is the target"),
        ({"drop": [5]}, "position 5"),
        ({"include": 1, "drop": "a"}, "'a' is dropped"),
        ({"cv": GroupKFold(2)}, "give groups="),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, message):
    with pytest.raises(fs.InputError, match=message):
        fs.select(table(), "y", **options)


def test_the_test_table_has_its_roles_however_they_are_named():
    rng = np.random.default_rng(1)
    train, test = (
        table(seed=seed).assign(W=rng.exponential(size=200) ** 2, G=np.arange(200) // 10) for seed in (0, 1)
    )
    by_name = fs.select(train, "y", test=test, sample_weight="W", groups="G")
    by_value = fs.select(
        train.drop(columns=["W", "G"]), "y", test=test, sample_weight=train.W, groups=train.G
    )
    by_case = fs.select(train, "y", test=test.rename(columns=str.upper), sample_weight="w", groups="g")
    assert by_name.proof == by_value.proof == by_case.proof
    without = fs.select(train, "y", test=test.drop(columns="W"), sample_weight="W", groups="G")
    assert without.proof.all != by_name.proof.all
    assert [notice.columns for notice in without.warnings if notice.code == "test_role_missing"] == [["W"]]


def test_a_class_in_the_test_table_may_be_spelt_another_way():
    train, test = (table(seed=seed).assign(y=lambda t: np.where(t.y > 0, "Yes", "No")) for seed in (0, 1))
    respelt = fs.select(train, "y", test=test.assign(y=test.y.replace("Yes", " yes")))
    assert respelt.proof == fs.select(train, "y", test=test).proof
    assert respelt.proof.n_rows == 200


@pytest.mark.parametrize("strategy", ["shadow", "rfe"])
def test_a_wandering_target_keeps_the_users_score_and_estimator(strategy):
    steps = np.random.default_rng(0).normal(size=(400, 4))
    X, walk = steps[:, 1:], steps[:, 0].cumsum() + 3 * steps[:, 1]
    options = {"time": np.arange(400), "strategy": strategy}
    found = fs.select(X, walk, scoring="neg_mean_absolute_error", estimator=Ridge(), **options)
    assert found.curve_metric == "neg_mean_absolute_error"
    assert "x0" in found.kept
    fits = []

    class Counted(LogisticRegression):
        def fit(self, X, y):
            fits.append(set(y))
            return super().fit(X, y)

    found = fs.select(X, walk > np.median(walk), estimator=Counted(), proof=False, **options)
    assert found.curve_metric == "accuracy"
    assert fits and all(classes == {0, 1} for classes in fits)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, np.asarray])
def test_a_selector_that_keeps_nothing_keeps_the_rows(kind):
    X = kind(table().drop(columns=["y", "b"]))
    selector = fs.FeatureSelector().fit(X, table().y.to_numpy() > 0)
    with pytest.warns(UserWarning, match="No features were selected"):
        assert selector.transform(X).shape == (200, 0)
    assert selector.selection_.transform(X).shape == (200, 0)


def test_a_selection_cuts_any_kind_of_table():
    y, X = table().y, table().to_numpy()[:, 1:]
    numbered = pd.DataFrame(X, columns=[10, 20, 30, 40])
    found = fs.select(numbered, y, proof=False)
    pd.testing.assert_frame_equal(found.transform(numbered.iloc[:, ::-1]), numbered[[20]])
    named = pl.DataFrame(X, schema=["10", "20", "30", "40"])
    assert found.transform(named.lazy()).collect().equals(named.select("20"))
    assert list(found.transform(dict(numbered.items()))) == [20]
    with pytest.raises(fs.InputError, match="lacks '20'"):
        found.transform(numbered[[10]])
    found = fs.select(X, y, proof=False)
    assert np.array_equal(found.transform(X), X[:, [1]])
    assert np.array_equal(found.transform(sparse.coo_array(X)).toarray(), X[:, [1]])
    with pytest.raises(fs.InputError, match="all 4 columns"):
        found.transform(X[:, :3])


def twins():
    rng = np.random.default_rng(0)
    cause, other = rng.normal(size=(2, 500))
    return {"p": cause, "q": cause.copy(), "other": other}, cause + other + 0.3 * rng.normal(size=500)


@pytest.mark.parametrize("options", [{"scoring": "r2"}, {"cv": 3}])
def test_twins_do_not_hide_each_other_from_a_chosen_score(options):
    X, y = twins()
    found = fs.mda_importance(X, y, n_estimators=40, **options)
    alone = fs.mda_importance({"p": X["p"], "other": X["other"]}, y, n_estimators=40, **options)
    np.testing.assert_allclose(found.values[:2], alone.values[0], rtol=0.3)


def test_conditional_mda_repeats_its_shuffles_and_names_its_unit():
    X, y = twins()
    once, often = (fs.mda_importance(X, y, conditional=True, n_repeats=n, n_estimators=20) for n in (1, 6))
    assert once.values[2] != often.values[2] == pytest.approx(once.values[2], rel=0.1)
    assert "other columns" in once.unit


@pytest.mark.parametrize("classic", [False, True])
def test_rank_scores_a_feature_group_as_one_by_every_method(classic):
    rng = np.random.default_rng(0)
    level = rng.integers(3, size=400)
    X = {f"is{at}": 1.0 * (level == at) for at in range(3)} | {"noise": rng.normal(size=400)}
    y, groups = level + 0.3 * rng.normal(size=400), {"level": [0, 1, 2]}
    ranking = fs.rank(X, y, feature_groups=groups, classic=classic)
    (cluster,) = ranking.clusters
    assert cluster.name == "level"
    assert cluster.scores["mda" if classic else "mda_conditional"].value > 1
    assert cluster.scores["lasso"].value == pytest.approx(level.std(), rel=0.2)
    for method in {"mda", "mda_conditional", "lasso"} & set(ranking.units):
        strongest = max(column.scores[method].value for column in ranking.columns)
        assert strongest == pytest.approx(cluster.scores[method].value)


def test_the_classic_ranking_of_noise_gives_the_plain_fall():
    assert fs.rank(table(), "y", drop="b", classic=True).units["mda"] == "fall in r2 when shuffled"


def test_a_role_may_have_a_name_that_looks_like_a_pattern():
    frame = table().assign(w=np.arange(1.0, 201)).rename(columns={"y": "^y$", "w": "^w$"})
    for role in "sample_weight", "time":
        assert fs.rank(frame, "^y$", method="lasso", **{role: "^w$"}).names[0] == "b"
