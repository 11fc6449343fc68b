from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from featsift.dataset import prepare
from featsift.dataset.columns import encode_columns
from featsift.errors import InputError
from featsift.tables.containers import as_series, as_table

N_ROWS = 100
Y = np.arange(N_ROWS) * 0.5
CODES = np.arange(N_ROWS) % 50
LONG = [10**18 + code for code in CODES.tolist()]
CONTAINERS = {
    "Int64": lambda values: pd.Series(values, dtype="Int64"),
    "UInt64": lambda values: pd.Series(values, dtype="UInt64"),
    "pandas with Arrow": lambda values: pd.Series(values, dtype="int64[pyarrow]"),
    "objects": lambda values: pd.Series(values, dtype=object),
    "decimals": lambda values: [value and Decimal(value) for value in values],
    "list with NaN": lambda values: [value or np.nan for value in values],
    "masked": lambda values: np.ma.masked_equal([value or 0 for value in values], 0),
    "Arrow": pa.array,
    "polars": pl.Series,
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_long_integers_stay_exact(container):
    assert as_series(container([*LONG, None]), "y").to_list() == [*LONG, None]
    X = Y[:, None]
    rows = prepare(X, Y, groups=container(LONG), time=container(LONG)).rows
    assert rows.groups.tolist() == rows.time.tolist() == CODES.tolist()
    target = prepare(X, container([*LONG[:-1], None]), task="classification").target
    assert target.classes == tuple(map(str, LONG[:50]))
    assert target.values.tolist() == CODES[:-1].tolist()


def test_a_long_integer_is_not_taken_for_a_neighbouring_level():
    columns = prepare(pd.DataFrame({"c": pd.Categorical(pd.array(LONG[:4] * 25, "Int64"))}), Y).columns
    later = as_table(pd.DataFrame({"c": pd.array([LONG[2], LONG[5], None], "Int64")}))
    np.testing.assert_array_equal(encode_columns(later, [0], columns)[:, 0], [2, np.nan, np.nan])


def test_integers_past_any_float_are_refused_by_name():
    with pytest.raises(InputError, match="'b' holds a number above 1e308"):
        prepare(pd.DataFrame({"b": pd.Series([at * 10**400 for at in range(N_ROWS)], dtype=object)}), Y)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_names_that_look_like_patterns(library):
    columns = [["u", "v"] * 50, ["1,5", "2,5"] * 50, [True, False] * 50, CODES.astype("datetime64[D]"), Y]
    odd = prepare(library(dict(zip(["^c$", "^.*$", "*", "^t$", "c"], columns, strict=True))), Y)
    plain = prepare(library(dict(zip("abcde", columns, strict=True))), Y)
    np.testing.assert_array_equal(odd.values.matrix, plain.values.matrix)


def test_repeated_arrow_names_are_refused():
    with pytest.raises(InputError, match="More than one column is named 'a'"):
        prepare(pa.table([Y, Y], names=["a", "a"]), Y)


@pytest.mark.parametrize(
    "wrap", [lambda table: table, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_arrow_types_give_the_features_of_their_pandas_twins(wrap):
    frame = pd.DataFrame(
        {
            "month": pd.period_range("2020-01", periods=N_ROWS, freq="M"),
            "code": pd.Categorical(CODES % 3 * 100),
            "moment": pd.date_range("2024-01-01", periods=N_ROWS, freq="7h", tz="Asia/Kolkata"),
            "amount": Y,
        }
    )
    table = pa.Table.from_pandas(frame).replace_schema_metadata()
    table = table.set_column(2, "moment", table["moment"].cast(pa.timestamp("us", "+05:30")))
    table = table.set_column(3, "amount", table["amount"].cast(pa.decimal256(50, 2)))
    found, expected = prepare(wrap(table), Y), prepare(frame, Y)
    assert found.columns == expected.columns
    # pandas counts the trend from midnight on the local clock.
    np.testing.assert_array_equal(
        np.diff(found.values.matrix, axis=0), np.diff(expected.values.matrix, axis=0)
    )


def test_polars_periods_and_python_moments_with_an_offset():
    months = pd.DataFrame({"m": pd.period_range("2020-01", periods=N_ROWS, freq="M")})
    found = prepare(pl.DataFrame(pa.Table.from_pandas(months)), Y)
    np.testing.assert_array_equal(found.values.matrix, prepare(months, Y).values.matrix)
    moment = pd.Timestamp("2024-01-01T00:00+05:30").to_pydatetime()
    assert as_series([moment, None], "time").to_list() == [moment, None]


@pytest.mark.parametrize("dtype", [object, "string[python]"])
def test_lone_surrogates(dtype):
    text = pd.Series(["x\udce9", "x\udce8", "q", None] * 25, dtype=dtype)
    assert prepare(pd.DataFrame({"c": text}), Y).columns[0].levels == ("q", "x\\udce8", "x\\udce9")
    with pytest.raises(InputError, match="not valid Unicode"):
        prepare(pd.DataFrame(Y, columns=pd.Index(["x\udce9"], dtype=object)), Y)
