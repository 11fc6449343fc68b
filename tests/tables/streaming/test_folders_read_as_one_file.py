import gzip
from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import featsift as fs
from featsift.cli.commands import app
from featsift.dataset import prepare
from featsift.runtime.parallel import Runner
from featsift.tables.reading import ReadOptions, read_file
from featsift.tables.streaming.opening import open_table
from featsift.tables.writing import write_columns

pytestmark = pytest.mark.usefixtures("miniature")
SMALL = Runner(memory=10**6)
HEADER = "zip;price;day;note;count;late\n"


def awkward_lines(n_rows):
    """Only the last rows show a leading zero, a day past the 12th, a decimal, and any value of `late`."""
    lines = []
    for at in range(n_rows):
        is_late = at > n_rows - 9
        day = date(2020, 1 + at % 12, 1) + timedelta(20 if is_late else at % 12)
        note = ['"two\nlines; ""quoted"""', "café", "plain"][at % 3]
        price = "broken" if at % 997 == 5 else f"{at % 313},5"
        zip_code, count = (f"0{at}", "2,5") if is_late else (10_000 + at % 50, at % 91)
        lines.append(f"{zip_code};{price};{day:%d/%m/%Y};{note};{count};{at if is_late else ''}\n")
    return lines


def whole(file):
    return file.table if isinstance(file.table, pl.DataFrame) else file.table[file.table.columns]


@pytest.mark.parametrize("n_rows", [600, 9_000])
@pytest.mark.parametrize("saved", ["utf-8", "cp1252", "utf-16", "gzip", "split", "one file"])
def test_columns_mean_what_they_do_in_one_file(tmp_path, n_rows, saved):
    lines, folder = awkward_lines(n_rows), tmp_path / "parts"
    (tmp_path / "one.csv").write_text(HEADER + "".join(lines), encoding="utf-8")
    folder.mkdir()
    for at, start in enumerate(range(0, n_rows, n_rows // 12)):
        text = HEADER * (saved != "split" or at == 0) + "".join(lines[start : start + n_rows // 12])
        if saved == "gzip":
            (folder / f"p{at}.csv.gz").write_bytes(gzip.compress(text.encode()))
        else:
            (folder / f"p{at}.csv").write_bytes(text.encode(saved if saved[-1].isdigit() else "utf-8"))
    expected = read_file(tmp_path / "one.csv")
    found = open_table(tmp_path / "one.csv" if saved == "one file" else folder, None, SMALL)
    assert ("streamed" in found.description) == (n_rows > 600)
    assert_frame_equal(whole(found), expected.table)
    strays = [
        [notice for notice in file.notices if notice.code == "stray_text"] for file in (found, expected)
    ]
    assert strays[0] == strays[1] != []


@pytest.mark.parametrize("suffix", ["csv", "parquet", "arrow", "json", "jsonl", "tsv.gz"])
def test_columns_are_written_back_as_from_one_file(tmp_path, suffix):
    path = tmp_path / "one.csv"
    path.write_text(HEADER + "".join(awkward_lines(9_000)), encoding="utf-8")
    outs = [tmp_path / f"{name}.{suffix}" for name in ("streamed", "whole")]
    for file, out in zip([open_table(path, None, SMALL), read_file(path)], outs, strict=True):
        write_columns(file, ["zip", "price", "note", "day", "count"], out)
    assert_frame_equal(*(read_file(out).table for out in outs))
    assert suffix != "csv" or outs[0].read_bytes() == outs[1].read_bytes()


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_reading_options_hold_in_every_part(make_table, as_folder, tmp_path, form):
    frame = make_table().with_columns(
        grade=pl.col("id") % 4, b=pl.when(pl.col("b") > -2).then("b").otherwise(-999)
    )
    getattr(frame, f"write_{form}")(tmp_path / "one")
    folder, options = as_folder(frame, form), ReadOptions(na=["-999", "shop=east"], categorical=["grade"])
    assert_frame_equal(whole(open_table(folder, options, SMALL)), read_file(tmp_path / "one", options).table)
    notices = prepare(open_table(folder, None, SMALL).table, "id", runner=SMALL).notices
    assert [notice.columns for notice in notices if notice.code == "missing_code"] == [["b"]]


def test_folder_names_become_columns_and_writers_notes_are_passed_over(make_table, tmp_path):
    frame = make_table().with_columns(year=2020 + pl.col("id") % 2)
    frame.to_pandas().to_parquet(tmp_path / "t", partition_cols=["year", "y"])
    (tmp_path / "t" / "_SUCCESS").write_text("done")
    (tmp_path / "t" / "README.txt").write_text("About this table")
    found = whole(open_table(tmp_path / "t", None, SMALL))
    assert_frame_equal(found.sort("id"), frame, check_column_order=False)


def test_parquet_files_may_differ_in_order_and_width_of_types(tmp_path):
    nested = [{"city": "Oslo"}] * 2_000
    pl.DataFrame({"a": pl.Series(range(2_000), dtype=pl.Int16), "b": None, "c": nested}).write_parquet(
        tmp_path / "1.pq"
    )
    pl.DataFrame({"c": nested, "b": "x", "a": 0.5}).write_parquet(tmp_path / "2.pq")
    found = whole(open_table(tmp_path, None, SMALL))
    assert (found.row(1), found.row(-1)) == ((1.0, None, "Oslo"), (0.5, "x", "Oslo"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no Parquet or CSV file"),
        ({"a.csv": "p,q\n"}, "no rows"),
        ({"a.csv": "p,q\n1,2\n", "b.csv": "p,r\n1,2\n"}, "b.csv lacks 'q' and adds 'r'"),
        ({"a.csv": "p,q\n1,2\n", "b.parquet": "PAR1\0"}, "b.parquet is Parquet, but a.csv is not"),
        ({"b.parquet": "PAR1\0"}, "Could not read .*b.parquet"),
        ({"a.csv": "p,q\n1,2\n", "b.csv": "p,q\n" + "1,2\n" * 300 + "1,2,3\n"}, "In b.csv: Line 302 has 3"),
    ],
)
def test_a_bad_folder_gets_one_sentence(tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(fs.InputError, match=message):
        fs.scan_table(tmp_path)


def test_select_and_apply_stream_a_folder(make_table, as_folder, tmp_path):
    frame = make_table().drop("amount")
    folder, out, again = as_folder(frame, "csv"), tmp_path / "out.parquet", tmp_path / "again.csv"

    def run(*words):
        return CliRunner().invoke(app, [*map(str, words), "--memory", "1MB"], catch_exceptions=False)

    selected = run("select", folder, "-t", "y", "--json", "--test", folder / "part-[01].csv", "-o", out)
    assert "3 files" in selected.stderr
    assert "--memory" not in selected.stdout
    (tmp_path / "result.json").write_text(selected.stdout)
    assert run("apply", tmp_path / "result.json", folder, "-o", again).exit_code == 0
    for written in pl.read_parquet(out), pl.read_csv(again):
        assert_frame_equal(written, frame.select("id", "a", "b", "shop", "y"))
    refused = run("apply", tmp_path / "result.json", folder, "-o", folder / "part-1.csv")
    assert (refused.exit_code, "is an input file" in refused.stderr) == (2, True)
