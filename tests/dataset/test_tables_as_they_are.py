import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from featsift import InputError, gini_importance
from featsift.dataset import prepare
from featsift.dataset.binning.codes import MISSING

rng = np.random.default_rng(0)
X = rng.standard_normal((120, 4)) * (rng.random((120, 4)) < 0.7)
Y = X[:, 0] + rng.standard_normal(120)
NAMES = [f"x{position}" for position in range(4)]


@pytest.mark.parametrize(
    "table",
    [
        np.asfortranarray(X),
        X.tolist(),
        X.astype(object),
        sparse.csr_matrix(X),
        sparse.coo_array(X),
        pd.DataFrame(X),
        pd.DataFrame(X).astype("Float64"),
        pl.DataFrame(X, NAMES),
        pa.table(dict(zip(NAMES, X.T, strict=True))),
    ],
    ids=lambda table: type(table).__name__,
)
def test_every_container_gives_the_same_numbers(table):
    np.testing.assert_array_equal(
        gini_importance(table, Y, n_estimators=20).values, gini_importance(X, Y, n_estimators=20).values
    )


def test_mixed_columns_are_encoded_alike_from_pandas_and_polars():
    columns = {
        "text": ["b", None, "a", "c", "a", "b"],
        "flag": [True, False, None, True, True, False],
        "typed": ["1.5", " ", "2", "3", "4", "5"],
        "day": [dt.date(2024, 3, day) for day in (1, 2, 3, 4, 5)] + [None],
        "wait": [dt.timedelta(minutes=minutes) for minutes in range(6)],
    }
    a, b = (prepare(frame(columns), [0, 1, 0, 1, 0, 1]) for frame in (pd.DataFrame, pl.DataFrame))
    assert [column.kind for column in a.columns] == [
        "categorical",
        "categorical",
        "numeric",
        "datetime",
        "numeric",
    ]
    np.testing.assert_array_equal(a.values.matrix, b.values.matrix)
    np.testing.assert_array_equal(a.values.matrix[0], [1, 1, 1.5, 1709251200, 1, 4, 0])
    np.testing.assert_allclose(a.missing_shares(), [1 / 6] * 4 + [0])


def test_results_come_back_in_the_kind_of_table_given():
    assert isinstance(gini_importance(pd.DataFrame(X), Y, n_estimators=5).to_frame(), pd.DataFrame)
    assert isinstance(gini_importance(X, Y, n_estimators=5).to_frame(), pl.DataFrame)


def test_the_callers_data_is_never_written_to():
    frozen, target = np.where(X > 2, np.inf, X), Y.copy()
    frozen.flags.writeable = target.flags.writeable = False
    assert gini_importance(frozen, target, n_estimators=20).values.argmax() == 0


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (Y, "regression"),
        (np.arange(120) * 3, "regression"),
        (np.arange(120) % 3, "classification"),
        (np.arange(120) % 3.0, "classification"),
        (np.arange(120) % 24, "classification"),
        (np.where(Y > 0, 0.5, 2.5), "classification"),
        (Y > 0, "classification"),
        (np.where(Y > 0, "yes", "no"), "classification"),
        (Y.astype(str), "regression"),
    ],
)
def test_the_task_is_inferred(y, task):
    assert prepare(X, y).target.task == task


def test_a_word_among_numbered_classes_is_a_class():
    assert prepare(X, ["0", "1", "2", "3+"] * 30).target.classes == ("0", "1", "2", "3+")


def test_rows_with_no_target_or_no_weight_are_left_out_and_counted():
    dataset = prepare(X, np.where(np.arange(120) < 7, np.nan, Y), sample_weight=np.arange(120) < 118)
    assert dataset.n_rows == 111
    assert ["7 rows" in dataset.notices[0].message, "2 rows" in dataset.notices[1].message] == [True, True]


def test_roles_named_as_columns_are_not_scored():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=Y, who=np.arange(120) // 4, w=1.0)
    assert prepare(frame, " Y ", groups=frame.who, sample_weight="w", drop=["d"]).names == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("table", "y", "options", "cause"),
    [
        (pd.DataFrame(X), pd.Series(Y)[::-1], {}, "index"),
        (X, Y[1:], {}, "119"),
        (X, np.ones(120), {}, "single value"),
        (X[:2], Y[:2], {}, "Too few rows"),
        (X[:0], Y[:0], {}, "no rows"),
        (X, Y, {"sample_weight": Y}, "negative"),
        (X, X[:, :2], {}, "one column"),
        (X, np.zeros(120, [("event", bool), ("days", float), ("site", int)]), {}, "3 fields"),
        (X, np.where(Y > 1, np.inf, Y), {}, "infinite"),
        (X, [f"row {row}" for row in range(120)], {}, "too many"),
        (pl.DataFrame({"price": Y, "size": Y}), "prise", {}, "Did you mean 'price'"),
        (X, Y, {"groups": np.zeros(120)}, "same group"),
        (X, Y, {"time": ["soon", "later"] * 60}, "order is unknown"),
        (X, Y, {"task": "ranking"}, "unknown"),
        (pd.DataFrame(X, columns=list("aabc")), Y, {}, "More than one column"),
    ],
)
def test_bad_input_names_its_cause(table, y, options, cause):
    with pytest.raises(InputError, match=cause):
        prepare(table, y, **options)


@pytest.mark.parametrize("seed", range(8))
def test_bins_keep_order_and_never_merge_few_values(seed):
    rng = np.random.default_rng(seed)
    pool = np.append(
        rng.standard_cauchy([3, 250, 300, 5000][seed % 4]) * 10.0 ** rng.integers(-300, 300),
        [np.inf, -np.inf, np.nan],
    )
    values = rng.choice(pool, 4000)
    dataset = prepare(values[:, None], rng.random(4000))
    codes, edges = dataset.binned().codes[0], dataset.binned().bins.edges
    np.testing.assert_array_equal(codes, np.where(np.isnan(values), MISSING, np.searchsorted(edges, values)))
    n_distinct = len(np.unique(values))
    assert len(np.unique(codes)) == n_distinct if n_distinct <= 256 else len(np.unique(codes)) > 200


def test_ordered_labels_keep_their_order_and_others_ignore_case():
    grades = np.arange(30) % 3
    names = ["low", "mid", "high"]
    labels = np.array(names)[grades]
    for ordered in (pd.Categorical(labels, names, ordered=True), pl.Series(labels).cast(pl.Enum(names))):
        assert prepare(grades[:, None], ordered).target.classes == tuple(names)
        assert prepare(grades[:, None], ordered, task="regression").target.values.tolist() == grades.tolist()
    assert prepare(grades[:, None], np.where(grades, "Yes", "no")).target.positive_class == "Yes"


def test_an_integer_names_a_pandas_column():
    dataset = prepare(pd.DataFrame(np.arange(30.0).reshape(10, 3)), 2, sample_weight=1)
    assert (dataset.names, dataset.target.values[0]) == (["0"], 2)
