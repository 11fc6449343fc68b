from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import featsift as fs
from featsift.tables.reading.columnar import ParquetFile

NOON = datetime(2024, 1, 1, 12)
NOON_UTC = NOON.replace(tzinfo=UTC)


def save(path, values=(1, 2)):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"c": values}), path)


def scanned(folder, memory):
    table = fs.scan_table(folder, memory=memory)
    return table[list(table.columns)]


@pytest.mark.parametrize(
    ("mark", "kind"),
    [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")],
)
@pytest.mark.parametrize("place", ["", "lake", "lake/k=1", "lake/*/*.parquet", "**/*.parquet", "l*"])
def test_tables_with_a_log_are_refused_by_name(tmp_path, mark, kind, place):
    save(tmp_path / "lake/k=1/old.parquet")
    save(tmp_path / "lake" / mark)
    with pytest.raises(fs.InputError, match=kind):
        fs.scan_table(tmp_path / place)
    assert fs.scan_table(tmp_path / "lake/k=1/old.parquet").height == 2


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        *[(pattern, [1]) for pattern in ("", "**", "**/*.parquet", "*", "*/*.parquet", "*/**/*.parquet")],
        ("_temporary/**/*.parquet", [2]),
        ("*/_staging/*", [3]),
    ],
)
def test_hidden_folders_are_read_only_when_named(tmp_path, pattern, expected):
    for value, folder in enumerate(["done", "_temporary/0", "done/_staging", ".trash"], 1):
        save(tmp_path / "_top" / folder / "p.parquet", [value])
    assert fs.scan_table(tmp_path / "_top" / pattern)["c"].to_list() == expected


@pytest.mark.parametrize("memory", [None, "1MB"])
def test_a_column_that_is_empty_in_one_file_keeps_its_type(tmp_path, memory):
    n_rows = 4_000
    values = {"t": NOON, "day": NOON.date(), "span": timedelta(1), "id": 10**18 + 1, "^c$": True, "*": 1.5}
    full = pd.DataFrame(values, range(n_rows))
    full = full.assign(text=pd.Categorical(["u"] * n_rows), code=pd.Categorical([7] * n_rows))
    full.to_parquet(tmp_path / "2.parquet")
    pd.DataFrame(np.nan, full.index, full.columns).to_parquet(tmp_path / "1.parquet")
    pl.DataFrame({name: [np.nan] for name in full}).write_parquet(tmp_path / "3.parquet")
    table = scanned(tmp_path, memory)
    assert table.row(n_rows) == (*values.values(), "u", "7")
    assert set(table.row(0) + table.row(-1)) == {None}
    assert table["text"].dtype == table["code"].dtype == pl.Categorical


def test_records_may_gain_fields_and_change_their_order(tmp_path):
    save(tmp_path / "1.parquet", [{"a": 1, "in": {"x": 1}, "all": [{"p": 1}]}])
    save(tmp_path / "2.parquet", [{"b": "u", "in": {"y": 3, "x": 2}, "a": 0.5, "all": [{"q": 2, "p": 3}]}])
    assert fs.scan_table(tmp_path).to_dict(as_series=False) == {
        "c.a": [1, 0.5],
        "c.in.x": [1, 2],
        "c.in.y": [None, 3],
        "c.all": ['[{"p": 1, "q": null}]', '[{"p": 3, "q": 2}]'],
        "c.b": [None, "u"],
    }


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([date(2024, 1, 1)], [NOON], [datetime(2024, 1, 1), NOON]),
        ([NOON_UTC], pa.array([NOON_UTC], pa.timestamp("ms", "+05:30")), [NOON_UTC] * 2),
        ([-1], pa.array([2**64 - 1], pa.uint64()), [-1, 2**64 - 1]),
        (["u"], pa.array(["v"]).dictionary_encode(), ["u", "v"]),
        (pa.array([Decimal("1.5")], pa.decimal256(50, 1)), [2.5], [1.5, 2.5]),
    ],
)
def test_types_of_one_kind_are_merged(tmp_path, first, second, expected):
    save(tmp_path / "1.parquet", first)
    save(tmp_path / "2.parquet", second)
    assert fs.scan_table(tmp_path)["c"].to_list() == expected


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([date(2024, 1, 1)], [20240102]),
        ([NOON], [None] * 500 + [1.5]),
        ([NOON], [NOON_UTC]),
        ([timedelta(1)], [5]),
        ([{"a": NOON}], [{"a": 1}]),
        ([[NOON]], [[1]]),
        ([{"a": 1}], [1]),
    ],
)
def test_types_of_different_kinds_are_refused(tmp_path, first, second):
    save(tmp_path / "1.parquet", first)
    save(tmp_path / "2.parquet", second)
    with pytest.raises(fs.InputError, match=r"type of 'c'.* in 1\.parquet and .* in 2\.parquet"):
        fs.scan_table(tmp_path)


@pytest.mark.parametrize("names", ["tn", "nn"])
def test_any_run_of_rows_of_a_file_that_needs_pyarrow(tmp_path, names):
    table = pa.table([pa.array(range(50), pa.timestamp("us", "+05:30")), pa.array(range(50))], list(names))
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=7)
    file = ParquetFile(tmp_path / "t.parquet")
    for start, stop in (0, 100), (3, 5), (7, 14), (6, 36), (49, 50):
        found = file.read(list(file.schema)[1:], slice(start, stop))
        assert found.to_series().to_list() == list(range(50))[start:stop]
