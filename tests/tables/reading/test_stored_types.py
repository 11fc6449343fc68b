import io
import json
import struct
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from featsift.errors import InputError
from featsift.tables.reading import columnar
from featsift.tables.reading.reading import read_file
from featsift.tables.writing import write_columns

FORMS = ["parquet", "file", "stream"]


def saved(table, form):
    table = pa.Table.from_pandas(table) if isinstance(table, pd.DataFrame) else table
    buffer = io.BytesIO()
    if form == "parquet":
        pq.write_table(table, buffer)
    else:
        with getattr(pa.ipc, f"new_{form}")(buffer, table.schema) as writer:
            writer.write_table(table)
    return buffer.getvalue()


@pytest.fixture(autouse=True)
def no_panic(capfd):
    yield
    assert "panicked" not in capfd.readouterr().err


@pytest.mark.parametrize("form", FORMS)
def test_periods_are_read_as_their_starts(read, form):
    frequencies = ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "W-SAT", "D", "h", "min", "s", "ms"]
    frame = pd.DataFrame(
        {f: pd.PeriodIndex(["1961-05-17", None, "2024-11-30 13:14"], freq=f) for f in frequencies}
    )
    table = read(saved(frame, form)).table
    for name in frequencies:
        starts = frame[name].dt.to_timestamp()
        assert table[name].to_list() == [starts[0], None, starts[2]], name


@pytest.mark.parametrize("form", FORMS)
def test_other_extension_types_give_what_they_store(read, form):
    table = pa.Table.from_pandas(pd.DataFrame({"span": pd.interval_range(0, 2)}))
    table = table.append_column("flag", pa.array([1, 0], pa.int8()).cast(pa.bool8()))
    found = read(saved(table, form)).table.to_dict(as_series=False)
    assert found == {"span.left": [0, 1], "span.right": [1, 2], "flag": [True, False]}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("zone", "hour"), [("+05:30", 17), ("+05:00", 17), ("-03:30", 12)])
def test_zones_keep_their_moments(read, form, zone, hour):
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    moments = pa.array([noon, None], pa.timestamp("us", zone))
    table = read(saved(pa.table({"t": moments, "s": pa.StructArray.from_arrays([moments], "t")}), form)).table
    assert table["t"].to_list() == table["s.t"].to_list() == [noon, None]
    assert table["t"].dt.hour()[0] == hour


@pytest.mark.parametrize("form", FORMS)
def test_wide_decimals(read, form):
    wide = pa.decimal256(60, 2)
    columns = {"few": [Decimal("1.25"), None], "many": [Decimal("2.5"), Decimal("1e50")]}
    table = read(saved(pa.table({name: pa.array(v, wide) for name, v in columns.items()}), form)).table
    assert table.to_dict(as_series=False) == {"few": [Decimal("1.25"), None], "many": [2.5, 1e50]}


@pytest.mark.parametrize("form", FORMS)
def test_repeated_names_are_numbered_as_in_csv(read, form):
    table = read(saved(pa.table([[1, 2], ["u", "v"]], names=["a", "a"]), form)).table
    assert table.to_dict(as_series=False) == {"a": [1, 2], "a_2": ["u", "v"]}


@pytest.mark.parametrize("form", [*FORMS, "csv", "jsonl"])
def test_names_that_look_like_patterns(read, form):
    columns = {"^c$": ["u", "v", "u"], "*": [1.5, None, 2.5], "c": [4, 5, 6], "^.*$": [7, 9, 8]}
    frame = pd.DataFrame(columns)
    texts = {"csv": frame.to_csv(index=False), "jsonl": frame.to_json(orient="records", lines=True)}
    assert read(texts.get(form) or saved(frame, form)).table.to_dict(as_series=False) == columns


@pytest.mark.parametrize("form", FORMS)
def test_integer_categories_are_categories_and_are_written_as_integers(read, form, tmp_path):
    file = read(saved(pd.DataFrame({"c": pd.Categorical([100, None, 10**18 + 1]), "n": [1, 2, 3]}), form))
    assert file.table.dtypes == [pl.Categorical, pl.Int64]
    assert file.table["c"].to_list() == ["100", None, str(10**18 + 1)]
    write_columns(file, ["c"], tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["c"].to_list() == [100, None, 10**18 + 1]


def test_a_type_with_no_counterpart_is_refused_by_name(read):
    table = pa.table({"gap": pa.array([(1, 1, 1)] * 2, pa.month_day_nano_interval())})
    with pytest.raises(InputError, match="'gap' has the Arrow type month_day_nano_interval"):
        read(saved(table, "file"))


def test_without_pyarrow(read, monkeypatch):
    monkeypatch.setattr(columnar, "find_spec", lambda name: None)
    for form in FORMS:
        assert read(saved(pa.table({"a": [1, 2]}), form)).table["a"].to_list() == [1, 2]
    with pytest.raises(InputError, match="pip install pyarrow"):
        read(saved(pa.table({"t": pa.array([1, 2], pa.timestamp("us", "+05:30"))}), "parquet"))


@pytest.mark.parametrize("has_lines", [True, False])
def test_json_as_python_writes_it(read, has_lines, tmp_path):
    numbers, notes = (
        [0.1 + 0.2, np.nan, np.inf, -np.inf, -1e-300],
        ['a "NaN", \\', ": NaN,", "-Infinity", "I", "N"],
    )
    records = [{"a": a, "b": {"c": a}, "note": note} for a, note in zip(numbers, notes, strict=True)]
    file = read("\n".join(map(json.dumps, records)) if has_lines else json.dumps(records))
    expected = [0.1 + 0.2, None, np.inf, -np.inf, -1e-300]
    assert file.table.to_dict(as_series=False) == {"a": expected, "b.c": expected, "note": notes}
    write_columns(file, ["a"], tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["a"].to_list() == expected


def test_zstd_with_skippable_frames(read):
    packed = b""
    for magic, text in (0x184D2A50, b"a,b\n1,2\n"), (0x184D2A5F, b"3,4\n"):
        frame = pa.compress(text, "zstd", asbytes=True)
        packed += struct.pack("<III", magic, 4, len(frame)) + frame
    assert read(packed).table.rows() == [(1, 2), (3, 4)]


@pytest.mark.parametrize("date_1904", [False, True])
def test_times_and_durations_in_both_date_systems(read, tmp_path, date_1904):
    hours = [30, 31.5, 60 * 24 + 6, 5000]
    columns = {
        "long": ("[h]:mm:ss", [timedelta(hours=h) for h in hours]),
        "days": ("[h]:mm", [None, "n/a", timedelta(2), timedelta(3)]),
        "signed": ("[h]:mm:ss", [-0.25, -3.25, 0, 1.5 / 86400]),
        "clock": ("h:mm", [time(0), time(6), time(12), time(23, 59)]),
        "old": ("yyyy-mm-dd", [date(1904, 1, 2), date(1904, 2, 1), date(1904, 2, 2), date(1912, 4, 15)]),
        "new": ("yyyy-mm-dd", [date(2024, 1, day) for day in (1, 2, 3, 4)]),
    }
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write(1, 2, "Shifts")
        for at, (name, (layout, values)) in enumerate(columns.items(), 2):
            sheet.write(3, at, name)
            days = [v / timedelta(1) if isinstance(v, timedelta) else v for v in values]
            sheet.write_column(4, at, days, book.add_format({"num_format": layout}))
        sheet.write_column(3, 8, ["error", 1, 2, 3, 4])
        sheet.write_formula(4, 8, "=nothing()", None, "#NAME?")
    expected = {
        "long": [3600 * h for h in hours],
        "days": [None, None, 2 * 86400, 3 * 86400],
        "signed": [-21600, -280800, 0, 1.5],
        "clock": [0, 21600, 43200, 86340],
        "old": columns["old"][1],
        "new": columns["new"][1],
    }
    file = read(buffer.getvalue(), "t.xlsx")
    assert file.table[list(expected)].to_dict(as_series=False) == expected
    for suffix in "csv", "xlsx", "parquet":
        write_columns(file, list(expected), tmp_path / f"out.{suffix}")
        assert read_file(tmp_path / f"out.{suffix}").table.to_dict(as_series=False) == expected
    assert "\n30:00:00," in (tmp_path / "out.csv").read_text()
