import shutil

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Lasso

import featsift as fs
from featsift.dataset.loading import load
from featsift.runtime.parallel import Runner

pytestmark = pytest.mark.usefixtures("miniature")


def scores(result):
    return [(column.name, column.scores, column.missing_share) for column in result.columns]


def codes(result):
    return {notice.code for notice in result.warnings}


def test_every_kind_of_source_ranks_as_the_table_in_memory(make_table, as_folder):
    frame = make_table().drop("amount")
    expected = fs.rank(frame, "y")
    assert set(expected.names[:3]) == {"a", "b", "shop"}
    assert [each.name for each in expected.excluded] == ["id"]
    parquet, csv = as_folder(frame), as_folder(frame, "csv", 12, "text")
    sources = [
        frame.to_pandas(),
        parquet,
        f"{csv}/part-*.csv",
        pl.scan_parquet(parquet),
        pl.scan_csv([csv / f"part-{at}.csv" for at in range(12)]).filter(pl.col("id") >= 0),
        dd.read_parquet(parquet),
    ]
    for source in sources:
        found = fs.rank(source, "y", memory="1MB")
        assert (scores(found), found.excluded) == (scores(expected), expected.excluded), source


def test_neither_memory_nor_threads_change_a_selection(make_table, as_folder):
    folder = as_folder(make_table(12_000).drop("amount"))
    first = fs.select(folder, "y", memory="1MB", n_jobs=1)
    assert first.kept == ["a", "b", "shop"]
    assert first == fs.select(folder, "y", memory="2GB", n_jobs=2)
    assert any("3,000" in notice.message for notice in first.warnings if notice.code == "rows_sampled")


@pytest.mark.parametrize("order", ["y", "shop"])
def test_sorted_files_give_the_verdicts_of_shuffled_ones(make_table, as_folder, order):
    folder = as_folder(make_table().drop("amount", "id").sort(order), "csv", 5)
    assert fs.select(folder, "y", memory="1MB", proof=False).kept == ["a", "b", "shop"]


def test_a_rare_class_and_a_late_level_survive_sampling(make_table, as_folder):
    is_last = pl.col("id") >= 19_994
    frame = make_table(20_000).with_columns(
        y=pl.when(is_last).then(pl.lit("rare")).otherwise("y"),
        shop=pl.when(pl.col("id") == 19_000).then(pl.lit("late")).otherwise("shop"),
    )
    dataset = load(as_folder(frame), "y", Runner(memory=10**6))
    assert "late" in dataset.columns[dataset.names.index("shop")].levels
    sample = dataset.sample(500, np.random.default_rng(0))
    assert np.count_nonzero(sample.target.values == dataset.target.classes.index("rare")) == 6
    shares = np.bincount(sample.target.values, sample.weights) / sample.n_rows
    assert shares == pytest.approx(np.bincount(dataset.target.values) / 20_000)


def test_the_held_rows_stand_for_all_without_the_files(make_table, as_folder):
    frame = make_table(20_000).with_columns(
        y=pl.when(pl.col("id") >= 19_994).then(pl.lit("rare")).otherwise("y"), who=pl.col("id") % 40
    )
    folder = as_folder(frame)
    dataset = load(folder, "y", Runner(memory=10**6), groups="who")
    shutil.rmtree(folder)
    held = dataset.held_for_sampling()
    assert held.n_rows < 4_000
    sample = held.sample(500, np.random.default_rng(0))
    assert np.count_nonzero(sample.target.values == dataset.target.classes.index("rare")) == 6
    shares = np.bincount(sample.target.values, sample.weights) / sample.n_rows
    assert shares == pytest.approx(np.bincount(dataset.target.values) / 20_000)
    assert len(set(zip(sample.rows.groups, sample.feature(0) % 40, strict=True))) == 40
    expected = dataset.binned().bins.encode(sample.values.matrix, Runner())
    np.testing.assert_array_equal(sample.binned().codes, expected)


def test_views_give_the_values_and_codes_of_the_rows_asked_for(make_table, as_folder):
    frame = make_table().with_columns(amount=pl.when(pl.col("id") % 7 > 0).then("amount"))
    plain = frame.drop_nulls("amount").select("id", "a", "b", "noise", "gappy").to_numpy()
    dataset = load(as_folder(frame), "amount", Runner(memory=10**6), drop=["shop", "y"])
    bins, rng = dataset.binned().bins, np.random.default_rng(0)
    half = np.sort(rng.choice(len(plain), 4_000, replace=False))
    view = dataset.take(half).keep_columns([1, 4])
    assert view.is_streamed
    assert view.missing_shares() == pytest.approx(np.isnan(plain[half][:, [1, 4]]).mean(0))
    for rows in rng.integers(0, 4_000, 300), np.arange(4_000), view.rows.draw(200, rng):
        part = view.take(rows)
        np.testing.assert_array_equal(part.values.matrix, plain[half][rows][:, [1, 4]])
        np.testing.assert_array_equal(part.binned().codes, bins.encode(plain[half][rows], Runner())[[1, 4]])


def test_the_tall_lasso_uses_every_row(make_table, as_folder):
    frame = make_table().drop("y", "id")
    folder, numbers = as_folder(frame), frame.select("a", "b", "noise", "amount")
    found = fs.lasso_importance(
        as_folder(numbers, name="numbers"), "amount", alpha=0.05, standardize=False, memory="1MB"
    )
    reference = Lasso(0.05, tol=1e-10).fit(numbers.drop("amount").to_numpy(), numbers["amount"].to_numpy())
    assert found.coef == pytest.approx(reference.coef_, abs=1e-5)
    streamed, whole = (fs.lasso_importance(X, "amount", memory="1MB") for X in (folder, frame))
    assert streamed.n_rows == 8_000
    for field in "values", "low", "high":
        assert getattr(streamed, field) == pytest.approx(getattr(whole, field), abs=2e-3)
    paths = [fs.lasso_path(X, "amount", 5, cv=3, memory="1MB") for X in (folder, frame)]
    assert paths[0].cv_loss == pytest.approx(paths[1].cv_loss, rel=1e-3)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (fs.gini_importance, {"corrected": False, "n_estimators": 20}),
        (fs.gini_importance, {"n_estimators": 20}),
        (fs.mda_importance, {"n_estimators": 20, "conditional": True}),
        (fs.mda_importance, {"n_estimators": 10, "cv": 2, "scoring": "accuracy"}),
        (fs.lasso_importance, {}),
    ],
)
def test_each_importance_function_takes_a_folder(make_table, as_folder, function, options):
    found = function(as_folder(make_table().drop("id", "amount")), "y", memory="1MB", **options)
    assert {found.names[at] for at in np.argsort(-found.values)[:2]} == {"a", "b"}


@pytest.mark.parametrize("strategy", ["boruta", "stability", "lasso", "rfe"])
def test_each_strategy_takes_a_folder(make_table, as_folder, strategy):
    folder = as_folder(make_table(4_000).drop("y"))
    assert {"a", "b"} <= set(fs.select(folder, "amount", strategy=strategy, proof=False, memory="1MB").kept)


def test_screening_sees_the_whole_table(make_table, as_folder):
    frame = make_table().with_columns(
        code=pl.format("C{}", pl.col("id") * 7),
        flat=pl.lit(1.5),
        empty=pl.lit(None, pl.Float64),
        late=(pl.col("id") >= 7_997).cast(pl.Float64),
    )
    result = fs.rank(as_folder(frame), "y", method="gini", memory="1MB")
    assert {each.name for each in result.excluded} == {"id", "code", "flat", "empty"}
    assert [notice.columns for notice in result.warnings if notice.code == "possible_leak"] == [["amount"]]


def test_copies_in_different_files_are_tied(make_table, as_folder):
    frame = make_table(3_000).drop("id", "amount")
    result = fs.rank(as_folder(pl.concat([frame] * 3)), "y", method="gini", memory="1MB")
    (notice,) = (notice for notice in result.warnings if notice.code == "duplicate_rows")
    assert notice.message.startswith("6,000 of the 9,000 rows")


def test_groups_stay_whole_across_files(make_table, as_folder):
    frame = make_table().with_columns(who=pl.format("p{}", pl.col("id") % 40))
    dataset = load(as_folder(frame), "y", Runner(memory=10**6), groups="who")
    for split in dataset.splits(3, 0):
        train, test = (dataset.take(rows).sample(400, np.random.default_rng(0)) for rows in split)
        assert not set(train.feature(0) % 40) & set(test.feature(0) % 40)


def test_wandering_columns_are_not_taken_for_signal(as_folder):
    rng = np.random.default_rng(0)
    walks = rng.standard_normal((7, 30_000)).cumsum(axis=1)
    frame = pl.DataFrame({f"w{at}": walk for at, walk in enumerate(walks[1:])})
    frame = frame.with_columns(y=walks[0] + walks[1], t=np.arange(30_000)).sample(
        fraction=1, shuffle=True, seed=0
    )
    result = fs.select(as_folder(frame), "y", time="t", memory="1MB")
    assert result.relevant == ["w0"]
    assert "target_filtered" in codes(result)


def test_a_dask_target_may_be_a_series(make_table):
    table = make_table().drop("amount", "id").to_pandas()
    frame = dd.from_pandas(table, npartitions=4)
    found = fs.gini_importance(frame.drop(columns="y"), frame["y"], n_estimators=16)
    assert found.values.tolist() == fs.gini_importance(table, "y", n_estimators=16).values.tolist()


def test_rows_that_change_between_passes_are_refused(make_table):
    frame = dd.from_pandas(make_table().to_pandas(), npartitions=2).map_partitions(
        lambda part: part.sample(frac=1)
    )
    with pytest.raises(fs.InputError, match="other rows when it was read again"):
        fs.rank(frame, "y")


def test_a_short_table_past_the_budget_is_mapped_from_scratch(as_folder):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.standard_normal((600, 300))).with_columns(y=pl.col("column_7") ** 2 > 0.5)
    found = fs.gini_importance(as_folder(frame), "y", n_estimators=40, memory="1MB")
    assert found.values == pytest.approx(fs.gini_importance(frame, "y", n_estimators=40).values)
