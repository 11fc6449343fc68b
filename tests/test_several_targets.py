"""Several targets of mixed kinds and scales, some of them missing in some rows."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

import featsift as fs
from featsift.selection.proof.proving import proof_splits
from featsift.selection.relevance.common import monotone_q_values
from featsift.selection.several import proving
from featsift.selection.several.evidence import pooled_q_values
from featsift.selection.several.rows import rows_to_split
from featsift.studies import Studies, input_rows_of
from featsift.study import SharedOptions

TARGETS = ["price", "sold", "tiny"]
COLUMNS = ["both", "a", "b", "c", "noise", "more noise"]


def table(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, len(COLUMNS))), columns=COLUMNS)
    errors = rng.normal(size=(3, n_rows)) / 2
    frame["price"] = 1e7 * (frame.both + frame.a + errors[0])
    frame["sold"] = np.where(frame.both - frame.b + errors[1] > 0, "yes", "no")
    frame["tiny"] = 1e-7 * (frame.c + errors[2])
    frame.loc[::4, "tiny"] = np.nan
    return frame


@pytest.fixture(scope="module")
def selection():
    return fs.select(table(), TARGETS, cv=3)


def studies_of(X, y, **options):
    return Studies.load(X, y, SharedOptions(**options))


def test_one_set_serves_all_and_says_whom(selection):
    assert selection.kept == selection.relevant == ["both", "a", "b", "c"]
    served = {column.name: column.serves for column in selection.columns if column.serves}
    assert served == {"both": ["price", "sold"], "a": ["price"], "b": ["sold"], "c": ["tiny"]}
    assert selection.by_target["tiny"].relevant == ["c"]
    assert selection.by_target["tiny"]["a"].reason == "Kept for 'price'."
    assert selection.to_frame().set_index("name")["serves tiny"].idxmax() == "c"


def test_each_target_has_its_own_kind_rows_and_proof(selection):
    found = [
        (own.task, own.n_rows, own.proof.metric, own.proof.n_rows) for own in selection.by_target.values()
    ]
    assert found == [
        ("regression", 300, "r2", 300),
        ("classification", 300, "accuracy", 300),
        ("regression", 225, "r2", 225),
    ]
    assert selection.by_target["price"].proof.kept == pytest.approx(2 / 2.25, abs=0.04)
    assert selection.by_target["tiny"].proof.kept == pytest.approx(1 / 1.25, abs=0.06)
    assert all(repr(name) in selection.proof.summary for name in TARGETS)


def test_the_path_gives_each_target_equal_say(selection):
    assert [len(point.columns) for point in selection.path] == [1, 2, 3, 4, 5, 6]
    assert set(selection.best(2)) == {"both", "c"}
    assert sorted(selection.best(4)) == sorted(selection.kept)
    capped = fs.select(table(), TARGETS, max_columns=2, proof=False)
    assert capped.kept == ["both", "c"]
    assert [notice.code for notice in capped.warnings].count("capped") == 1
    assert len(fs.select(table(), TARGETS, n_columns=5, proof=False).kept) == 5


def test_the_result_is_stored_and_drawn_whole(selection, tmp_path):
    (tmp_path / "result.json").write_text(selection.to_json(), encoding="utf-8")
    loaded = fs.load_result(tmp_path / "result.json")
    assert loaded == selection and loaded.targets == TARGETS
    for drawn in str(loaded), loaded.to_html(), loaded._repr_html_():
        assert "Served by c." in drawn and "Regression on 225 rows" in drawn
    damaged = json.loads(selection.to_json())
    damaged["by_target"]["sold"]["columns"] = []
    (tmp_path / "result.json").write_text(json.dumps(damaged), encoding="utf-8")
    with pytest.raises(fs.InputError, match="damaged"):
        fs.load_result(tmp_path / "result.json")


def test_targets_share_one_of_two_stand_ins():
    rng = np.random.default_rng(1)
    cause, first, second, *errors = rng.normal(size=(5, 300))
    X = {"first": cause + first / 30, "second": cause + second / 30}
    y = {"p": X["first"] + errors[0], "q": X["second"] + errors[1]}
    alone = [fs.select(X, own, proof=False).kept for own in y.values()]
    assert len({*alone[0], *alone[1]}) == 2
    assert len(fs.select(X, y, proof=False).kept) == 1


def test_a_leak_of_one_target_is_suspect_and_a_forced_column_is_kept():
    frame = table(seed=2).assign(invoice=lambda frame: frame.price * 1.2)
    result = fs.select(frame, ["price", "tiny"], drop=["sold"], keep=["noise"], cv=2)
    assert result.kept == ["both", "a", "c", "noise", "invoice"]
    assert (result["invoice"].verdict, result["invoice"].serves) == ("suspect", ["price"])
    assert result["noise"].serves == []
    assert result.by_target["price"].proof.kept > 0.97 > result.by_target["price"].proof_without_suspects.kept
    with pytest.raises(fs.InputError, match="'tiny' is the target"):
        fs.select(frame, ["price", "tiny"], keep=["tiny"])


def test_the_proof_on_a_test_table_is_the_users_models_score():
    train, test = table(), table(seed=1)
    models = {"price": Ridge(), "sold": LogisticRegression()}
    result = fs.select(train, ["price", "sold"], drop=["tiny"], test=test, estimator=models)
    expected = r2_score(test.price, Ridge().fit(train[result.kept], train.price).predict(test[result.kept]))
    assert result.by_target["price"].proof.kept == pytest.approx(expected, abs=1e-3)
    pair = test[COLUMNS], test[["sold", "price"]]
    by_pair = fs.select(train[COLUMNS], train[["price", "sold"]], test=pair, estimator=models)
    assert by_pair.proof == result.proof
    with pytest.raises(fs.InputError, match="a value for each of 'price' and 'sold'"):
        fs.select(train[COLUMNS], train[["price", "sold"]], test=(test[COLUMNS], test.price))


def test_no_target_of_a_held_out_group_has_a_part_in_the_choice(monkeypatch):
    frame = table(120).assign(shop=np.arange(120) // 4)
    # The two targets are never known in the same row.
    frame.loc[::2, "price"], frame.loc[1::2, "tiny"] = np.nan, np.nan
    frame.loc[::2, "tiny"] = frame.c
    chosen_on, held_out = [], []
    choose, score = proving.choose_for_all, proving.fold_result

    def watch_choice(datasets, *more):
        chosen_on.append({row // 4 for dataset in datasets for row in dataset.input_rows})
        return choose(datasets, *more)

    def watch_score(rows, *more):
        held_out.extend(rows.test.input_rows)
        assert chosen_on[-1].isdisjoint(rows.test.input_rows // 4)
        return score(rows, *more)

    monkeypatch.setattr(proving, "choose_for_all", watch_choice)
    monkeypatch.setattr(proving, "fold_result", watch_score)
    fs.select(frame, ["price", "tiny"], drop=["sold"], groups="shop", cv=2, n_jobs=1)
    assert sorted(held_out) == list(range(120))


@pytest.mark.parametrize("is_named", [True, False])
def test_folds_follow_one_time_for_all_targets(is_named):
    rng = np.random.default_rng(0)
    day = rng.permutation(300)
    walks = np.cumsum(rng.normal(size=(2, 300)), axis=1)[:, day]
    X = {"day": np.datetime64("2020-01-01") + day, "x": rng.normal(size=300)}
    y = {"early": np.where(day < 240, walks[0], np.nan), "late": np.where(day > 80, walks[1], np.nan)}
    studies = studies_of(X, y, time="day" if is_named else None).screened(None)
    for train, test in proof_splits(rows_to_split(studies), None, 0).splits:
        assert day[studies.input_rows[train]].max() < day[studies.input_rows[test]].min()


def test_a_target_that_no_fold_can_test_is_said_to_have_no_proof():
    frame = table(200).assign(day=np.arange(200))
    frame.loc[80:, "tiny"] = np.nan
    result = fs.select(frame, ["price", "tiny"], drop=["sold"], time="day", cv=2)
    assert "c" in result.kept and result.by_target["tiny"].proof is None
    assert "target_not_proven" in [notice.code for notice in result.warnings]
    assert "tiny" in result.to_html()


def test_pooled_q_values_match_their_definition():
    q_values = np.random.default_rng(0).random((4, 30)) ** 4
    least = q_values.min(axis=0)
    weakest_first = np.argsort(-least)
    shares = [
        cutoff * sum(max(1, (own <= cutoff).sum()) for own in q_values) / (least <= cutoff).sum()
        for cutoff in least[weakest_first]
    ]
    expected = monotone_q_values(np.array(shares), weakest_first)
    assert pooled_q_values(q_values) == pytest.approx(expected, abs=1e-6)
    assert pooled_q_values(np.array([[0.04, 1], [1, 0.04]])) == pytest.approx([0.04, 0.04])
    assert pooled_q_values(np.array([[0.04, 1], [1, 1], [1, 1]]))[0] == pytest.approx(0.12)


@pytest.mark.parametrize(
    "score",
    [
        fs.gini_importance,
        fs.lasso_importance,
        lambda X, y: fs.mda_importance(X, y, n_estimators=30, scoring="neg_mean_squared_error"),
    ],
)
def test_importances_are_each_targets_own_and_pooled_without_units(score):
    frame = table()
    X, y = frame[COLUMNS], frame[["price", "tiny"]]
    result = score(X, y)
    assert result.by_target["tiny"].values == pytest.approx(score(X, y.tiny).values, rel=1e-9, abs=0)
    assert result.values == pytest.approx(score(X, y / y.std()).values, abs=0.01)
    assert set(np.argsort(-result.values)[:3]) == {0, 1, 3}
    assert "value for tiny" in result.to_frame() and "tiny" in result.to_html()


def test_the_ranking_puts_a_lone_targets_only_column_near_the_top():
    ranking = fs.rank(table(), TARGETS)
    assert set(ranking.names[:2]) == {"both", "c"} and set(ranking.names[4:]) == {"noise", "more noise"}
    own = [each["both"].scores["mda"].value for each in ranking.by_target.values()]
    assert ranking["both"].scores["mda"].value == pytest.approx(np.mean(own))
    assert ranking.excluded == [] and "Highest: c." in str(ranking)


def test_a_target_of_pure_noise_does_not_condemn_the_rest():
    frame = table()
    ranking = fs.rank(frame, ["price", "noise"], drop=["sold", "tiny"], method="lasso")
    codes = [notice.code for notice in ranking.warnings]
    assert "target_not_predicted" in codes and "no_better_than_guessing" not in codes


def test_the_path_has_a_row_of_coefficients_for_each_output():
    frame = table()
    X = frame[COLUMNS]
    y = {"p": frame.price / 1e7, "kind": pd.cut(frame.b, [-9, -0.5, 0.5, 9], labels=list("xyz")).astype(str)}
    path = fs.lasso_path(X, y, [0.5, 0.05], cv=KFold(2).split(X), standardize=False)
    assert path.classes == ["p", "kind: x", "kind: y", "kind: z"] and path.coefs.shape == (2, 4, 6)
    assert path.coefs[1, 0] == pytest.approx(Lasso(0.05, tol=1e-10).fit(X, y["p"]).coef_, abs=1e-3)
    assert path.alpha == 0.05 and "kind" in path.to_html()


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (lambda frame: ("price", -1), ["price", "tiny"]),
        (lambda frame: frame.columns[-2:], ["sold", "tiny"]),
        (lambda frame: frame[["price", "tiny"]].to_numpy(), ["y0", "y1"]),
        (lambda frame: frame[["price", "sold"]].to_numpy().tolist(), ["y0", "y1"]),
        (lambda frame: pl.DataFrame({"p": frame.a.to_numpy(), "q": frame.b.to_numpy()}), ["p", "q"]),
        (lambda frame: ["price", frame.a.to_numpy()], ["price", "y1"]),
        (lambda frame: ["price"], ["price"]),
        (lambda frame: ["price", "price"], ["price"]),
        (lambda frame: frame[["price"]], ["price"]),
        (lambda frame: frame[["price"]].to_numpy(), ["y"]),
        (lambda frame: ["a", "b"] * 20, ["y"]),
    ],
)
def test_the_forms_of_y(make, names):
    frame = table(40)
    assert studies_of(frame, make(frame)).names == names


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["price", "prize"], {}, "Did you mean 'price'"),
        ([], {}, "There is no target"),
        ([0, 1] * 10, {}, "40 rows but the target has 20"),
        (np.ones((39, 2)), {}, "40 rows but the target has 39"),
        ([[1, 2]] * 39 + [[1]], {}, "differ in length"),
        (table(40)[TARGETS][::-1], {}, "pandas index"),
        ({"p": np.arange(40), "q": np.full(40, np.nan)}, {}, "For the target 'q': Too few rows"),
        (TARGETS, {"task": {"prize": "regression"}}, "Did you mean 'price'"),
        (TARGETS, {"scoring": "accuracy"}, "'price'"),
    ],
)
def test_bad_targets_are_refused_by_name(y, options, message):
    with pytest.raises(fs.InputError, match=message):
        studies_of(table(40), y, **options)


def test_counts_and_survival_are_members_like_any_other():
    rng = np.random.default_rng(0)
    frame = table()[[*COLUMNS, "price"]].assign(years=rng.uniform(1, 3, 300), died=rng.random(300) < 0.8)
    frame["claims"] = rng.poisson(frame.years * np.exp(frame.b))
    frame["days"] = rng.exponential(np.exp(1.5 * frame.c))
    result = fs.select(frame, ["price", fs.Counts("claims", "years"), fs.Survival("days", "died")], cv=2)
    assert [own.task for own in result.by_target.values()] == ["regression", "count", "survival"]
    assert sorted(result.names) == sorted(COLUMNS) and set(result.carried) == {"years", "died"}
    assert (result["b"].serves, result["c"].serves) == (["claims"], ["days"])
    assert result.by_target["days"].proof.kept > 0.7


def test_a_column_that_is_constant_for_one_target_still_serves_another():
    frame = table()
    frame.loc[frame.tiny.notna(), "noise"] = 0
    studies = studies_of(frame.assign(id=np.arange(300)), TARGETS).screened(None)
    assert [study.dataset.names for study in studies.each] == [COLUMNS] * 3
    assert input_rows_of(studies.each[2].dataset).tolist() == np.flatnonzero(frame.tiny.notna()).tolist()


def test_the_selector_keeps_what_serves_all():
    frame = table()
    selector = fs.FeatureSelector().fit(frame[COLUMNS], frame[TARGETS], np.linspace(1, 2, 300))
    assert selector.get_feature_names_out().tolist() == ["both", "a", "b", "c"]


def test_a_streamed_table_serves_targets_with_different_rows(miniature, make_table, as_folder):
    frame = make_table(4_000).drop("amount")
    frame = frame.with_columns(
        other=pl.when(pl.col("id") % 5 > 0).then(pl.col("gappy").fill_null(0) + pl.col("noise"))
    )
    studies = studies_of(as_folder(frame), ["y", "other"], memory="1MB")
    assert [(study.dataset.is_streamed, study.dataset.n_rows) for study in studies.each] == [
        (True, 4_000),
        (True, 3_200),
    ]
    result = fs.select(frame.lazy(), ["y", "other"], cv=2, memory="1MB")
    assert result.kept == ["a", "b", "noise", "gappy", "shop"]
    assert result["noise"].serves == ["other"] and result.by_target["other"].proof.kept > 0.95
