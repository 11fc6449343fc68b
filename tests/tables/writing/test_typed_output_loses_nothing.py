import gzip
import json
import random
from datetime import UTC, date, datetime

import fastexcel
import polars as pl
import pytest

from featsift.errors import InputError
from featsift.runtime.parallel import Runner
from featsift.tables.reading import ReadOptions, read_file
from featsift.tables.streaming.opening import open_table
from featsift.tables.writing import write_columns
from featsift.tables.writing.atomic import check_output

KEEP_TEXT = {
    "versions": ["1.1", "1.10", "1.2"],
    "versions that do not merge": ["1.9", "1.10", "1.11"],
    "diagnoses": ["003.1", "250.0", "42.5"],
    "whole twice": ["250", "250.0", "1.5"],
    "phones": ["+442079460100", "+442079460101", "+442079460102"],
    "flats": ["1A", "2A", "3A"],
    "shares": ["5%", "6%", "7%"],
    "ids": ["1234567890123456789", "1234567890123456859.0", "3"],
    "precise": ["0.1234567890123456789012", "0.5", "1.5"],
    "huge": ["1e400", "0.5", "1.5"],
    "wells": ["12E3", "14E2", "11E5"],
    "months": ["2024-01", "2024-02", "2024-03"],
    "births": ["25/03/50", "26/03/61", "27/03/85"],
    "local": ["2024-03-25T13:04:05+05:30", "2024-03-25T13:04:05+01:00", "2024-03-25T13:04:05Z"],
    "^words$": ["red ", "red", "blue"],
}
STAY_TYPED = {
    "integers": (["1", "-20", "0"], [1, -20, 0]),
    "gaps": (["1.5", "NA", "2"], [1.5, None, 2]),
    "prices": (["1.10", "2.25", "3.00"], [1.1, 2.25, 3]),
    "floats": (["0.30000000000000004", "1e-05", "2.0"], [0.1 + 0.2, 1e-5, 2]),
    "savetxt": ([f"{value:.18e}" for value in (0.1, -2 / 3, 0)], [0.1, -2 / 3, 0]),
    "three figures": (["1.20", "12.5", "0.0310"], [1.2, 12.5, 0.031]),
    "thousands": (["1,234.50", "7.25", "1,000,000.00"], [1234.5, 7.25, 1e6]),
    "commas": (["1,5", "2,25", "3"], [1.5, 2.25, 3]),
    "days": (["25/03/2024", "2024-03-26", "27 Mar 2024"], [date(2024, 3, day) for day in (25, 26, 27)]),
    "utc": (
        ["2024-03-25T13:00:00Z", "2024-03-25 13:00 UTC", ""],
        [datetime(2024, 3, 25, 13, tzinfo=UTC)] * 2 + [None],
    ),
}


def as_csv(columns):
    return pl.DataFrame(columns).write_csv()


def written(source, path):
    write_columns(source, source.table.columns, path)
    if path.suffix == ".jsonl":
        return pl.DataFrame([json.loads(line) for line in path.read_text().splitlines()])
    if path.suffix == ".xlsx":
        return fastexcel.read_excel(path).load_sheet(0).to_polars()
    return pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_ipc(path.read_bytes())


def streamed(path, monkeypatch):
    monkeypatch.setattr("featsift.tables.streaming.text_chunks.CHUNK_BYTES", 1 << 16)
    monkeypatch.setattr("featsift.tables.streaming.text_chunks._LONGEST_FIELD", 1 << 10)
    monkeypatch.setattr("featsift.tables.streaming.opening._is_large", lambda *_: True)
    monkeypatch.setattr("featsift.tables.streaming.opening.is_small", lambda *_: False)
    file = open_table(path, ReadOptions(), Runner.create(1))
    assert len(list(file.parts(file.table.columns[:1]))) > 1
    return file


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "jsonl", "xlsx"])
def test_a_column_that_would_lose_anything_keeps_its_text(read, tmp_path, suffix):
    source = read(as_csv(KEEP_TEXT), header=True)
    assert written(source, tmp_path / f"out.{suffix}").to_dict(as_series=False) == KEEP_TEXT


def test_plain_numbers_and_dates_stay_typed(read, tmp_path):
    source = read(as_csv({name: cells for name, (cells, _) in STAY_TYPED.items()}))
    expected = {name: values for name, (_, values) in STAY_TYPED.items()}
    assert written(source, tmp_path / "out.parquet").to_dict(as_series=False) == expected


@pytest.mark.parametrize("layout", ["{!r}", "{:.2f}", "{:g}", "{:.17g}", "{:.18e}", "{:,.3f}", "{:.6E}"])
def test_numbers_as_programs_print_them_stay_typed(read, tmp_path, layout):
    rng = random.Random(0)
    cells = [layout.format(rng.gauss(0, 1) * 10 ** rng.randint(-7, 9)) for _ in range(500)]
    values = written(read(as_csv({"a": cells, "b": range(500)})), tmp_path / "out.parquet")["a"]
    assert values.to_list() == [float(cell.replace(",", "")) for cell in cells]


def test_a_column_declared_numeric_is_written_as_numbers(read, tmp_path):
    source = read("a,b\n1.1,$5\n1.10,$6\n", numeric=["a", "b"])
    assert written(source, tmp_path / "out.parquet").rows() == [(1.1, 5), (1.1, 6)]


def test_what_one_format_cannot_hold_is_text_throughout_the_column(read, tmp_path):
    source = read("id,ratio\n1234567890123456,inf\n7,1.5\n")
    assert written(source, tmp_path / "out.parquet").rows() == [(1234567890123456, float("inf")), (7, 1.5)]
    assert written(source, tmp_path / "out.jsonl").rows() == [(1234567890123456, "inf"), (7, "1.5")]
    write_columns(source, ["id"], tmp_path / "out.xlsx")
    sheet = fastexcel.read_excel(tmp_path / "out.xlsx").load_sheet(0, dtype_coercion="strict")
    assert sheet.to_polars()["id"].to_list() == ["1234567890123456", "7"]


@pytest.mark.parametrize("in_parts", [False, True])
def test_the_last_row_decides_for_the_whole_column(tmp_path, monkeypatch, in_parts):
    n = 60_000
    columns = {
        "code": [*map(str, range(n)), "007"],
        "version": ["1.1"] * n + ["1.10"],
        "phone": ["44"] * n + ["+44"],
        "size": ["2"] * n + ["2.5"],
    }
    (tmp_path / "in.csv").write_text(as_csv(columns))
    source = streamed(tmp_path / "in.csv", monkeypatch) if in_parts else read_file(tmp_path / "in.csv")
    assert source.meanings["code"].kind == "categorical"
    expected = columns | {"size": [2] * n + [2.5]}
    assert written(source, tmp_path / "out.parquet").to_dict(as_series=False) == expected


@pytest.mark.parametrize("last", ["007,1\n", "1,007", '"007",1\r\n', "1, 007\n"])
def test_a_late_leading_zero_is_found_wherever_it_stands(read, last):
    table = read("a,b\n" + "7,7\n12,345\n" * 600 + last).table
    assert "007" in table.row(-1)


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl", "xlsx"])
def test_bytes_are_written_as_hexadecimal(tmp_path, suffix):
    pl.DataFrame({"b": [b"\xff", b"az"], "many": [[b"\xff"], []]}).write_parquet(tmp_path / "in.parquet")
    write_columns(read_file(tmp_path / "in.parquet"), ["b", "many"], tmp_path / f"out.{suffix}")
    assert read_file(tmp_path / f"out.{suffix}", ReadOptions(header=True)).table["b"].to_list() == [
        "ff",
        "617a",
    ]


def test_gzip_stores_no_file_name(read, tmp_path):
    write_columns(read("a,b\n1,2\n"), ["a", "b"], tmp_path / "out.csv.gz")
    packed = (tmp_path / "out.csv.gz").read_bytes()
    assert not packed[3] & gzip.FNAME
    assert gzip.decompress(packed) == b"a,b\n1,2\n"


def test_checking_an_output_tries_its_name_and_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="Could not write"):
        check_output(tmp_path / ("long" * 100 + ".csv"))
    check_output(tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
