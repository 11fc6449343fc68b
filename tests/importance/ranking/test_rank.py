import json

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from simulations import li_2019, two_effects, with_near_copies
from sklearn.metrics import roc_auc_score

import featsift as fs


def strict_json(result):
    def refuse(constant):
        raise AssertionError(constant)

    stored = json.loads(result.to_json(), parse_constant=refuse)
    assert all(
        number is not None
        for column in stored["columns"]
        for score in column["scores"].values()
        for number in score.values()
    )
    return stored


def test_the_order_follows_the_effects_and_every_column_has_every_score(tmp_path):
    X, y = two_effects(0)
    ranking = fs.rank(X * [1, -1, *[1] * 10], y)
    assert ranking.names[:2] == ["x0", "x1"]
    assert [column.lasso_sign for column in ranking.columns[:2]] == [1, -1]
    assert all(
        set(column.scores)
        == set(ranking.units)
        == {"gini", "gini_corrected", "mda", "mda_conditional", "lasso"}
        for column in ranking.columns
    )
    assert strict_json(ranking)["format_version"] == 1
    (tmp_path / "result.json").write_text(ranking.to_json())
    assert fs.load_result(tmp_path / "result.json") == ranking


@pytest.mark.parametrize(
    ("method", "scores"),
    [("gini", {"gini", "gini_corrected"}), ("mda", {"mda", "mda_conditional"}), ("lasso", {"lasso"})],
)
def test_one_method_alone(method, scores):
    ranking = fs.rank(*two_effects(0), method=method)
    assert set(ranking.columns[0].scores) == scores
    assert ranking.names[:2] == ["x0", "x1"]


def test_mda_by_a_named_scorer():
    X, y = two_effects(0)
    ranking = fs.rank(X, y > 0, scoring="roc_auc")
    assert "roc_auc" in ranking.units["mda"]
    assert ranking.names[0] == "x0"
    assert 0.25 < ranking.columns[0].scores["mda"].value < 0.5


def test_the_order_is_not_fooled_by_many_values():
    areas = []
    for seed in range(12):
        X, y, matter = li_2019(seed)
        names = fs.rank(X, y, method=["gini", "lasso"]).names
        areas.append(roc_auc_score(matter, [-names.index(f"x{column}") for column in range(50)]))
    assert np.mean(areas) > 0.76


@pytest.mark.parametrize("shape", [(200, 10), (80, 1500)])
def test_noise_is_called_unreliable_first(shape):
    firsts = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        firsts += [
            notice.code
            for notice in fs.rank(rng.standard_normal(shape), rng.integers(0, 2, shape[0])).warnings[:1]
        ]
    assert firsts.count("no_better_than_guessing") >= 3


def test_duplicated_rows_do_not_make_noise_important():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.standard_normal((150, 6)), (4, 1)), np.tile(rng.standard_normal(150), 4)
    ranking = fs.rank(X, y)
    assert {notice.code for notice in ranking.warnings} >= {"no_better_than_guessing", "duplicate_rows"}
    assert all(column.scores["mda"].low < 0 for column in ranking.columns)
    assert (fs.gini_importance(X, y).low < 0).all()


def test_rows_that_are_alike_by_chance_keep_their_signal():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (2000, 4))
    best = fs.rank(X, rng.random(2000) < 0.3 + 0.4 * X[:, 2]).columns[0]
    assert (best.name, best.scores["mda"].low > 0) == ("x2", True)


def test_the_users_groups_are_shown_as_clusters():
    X, y = two_effects(0)
    ranking = fs.rank(
        np.c_[np.arange(300), X], y, feature_groups={"pair": ["x2", "x5"], "with the id": ["x0", "x7"]}
    )
    assert [(cluster.name, cluster.members) for cluster in ranking.clusters] == [("pair", ["x2", "x5"])]


def edge_tables():
    rng = np.random.default_rng(0)
    X, y = two_effects(0)
    yield "one column", X[:, :1], y
    yield "six rows", X[:6, :1], y[:6]
    yield "huge", X * 1e300, y * 1e300
    yield "tiny", X * 1e-300, y * 1e-300
    yield "offset", X + 1e9, 1e9 + y * 1e-3
    yield "infinite", np.where(np.abs(X) > 2, X * np.inf, X), y
    yield "empty column", np.c_[X, np.full(300, np.nan)], y
    yield "class of one row", X, np.where(np.arange(300) == 7, 2, y > 0)
    yield "sparse", sparse.csr_array(X * (np.abs(X) > 0.5)), y
    yield (
        "nanoseconds",
        pl.DataFrame(
            {
                "x0": pl.Series(1_700_000_000 * 10**9 + (X[:, 0].round(1) * 1e14).astype(np.int64)).cast(
                    pl.Datetime("ns")
                ),
                "x1": X[:, 2],
            }
        ),
        y,
    )
    many = rng.standard_normal((4000, 3))
    yield "a thousand classes", many, np.char.add("c", (many[:, 0].argsort().argsort() // 4).astype(str))


@pytest.mark.parametrize(("X", "y"), [pytest.param(X, y, id=name) for name, X, y in edge_tables()])
@pytest.mark.filterwarnings("error")
def test_edge_tables_get_the_right_answer(X, y):
    ranking = fs.rank(X, y)
    strict_json(ranking)
    assert ranking.names[0] == "x0"


@pytest.mark.parametrize("fill", [1.0, np.nan])
def test_a_table_with_nothing_to_score_is_refused(fill):
    with pytest.raises(fs.InputError, match="No column is left"):
        fs.rank(np.full((50, 3), fill), np.arange(50) % 2)


@pytest.mark.parametrize(
    ("file", "target"),
    [
        ("house_prices.csv", "SalePrice"),
        ("winequality-red.csv", "quality"),
        ("titanic_train.csv", "Survived"),
    ],
)
def test_near_copies_change_neither_a_clusters_score_nor_who_is_first(data, file, target):
    table = fs.read_table(data / file)
    alone = fs.rank(table, target)
    first, third = alone.names[0], alone.names[2]
    crowded = fs.rank(with_near_copies(table, first, 0), target)
    assert crowded.names[0].startswith(first)
    for method in "mda", "gini_corrected":
        assert crowded.clusters[0].scores[method].value == pytest.approx(
            alone.columns[0].scores[method].value, rel=0.2
        )
    assert fs.rank(with_near_copies(table, third, 0), target).names[0] == first
