import os
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
import typer.core
import xlsxwriter

import featsift.cli
from featsift.results import ColumnResult, Selection


def store(options, kept=("a", "b")):
    command = f"featsift select old --target y {options} --no-proof"
    columns = [ColumnResult(name=name, kind="numeric", scores={}, verdict="keep") for name in kept]
    result = Selection(
        task="regression",
        target="y",
        n_rows=9,
        columns=columns,
        relevant=[*kept],
        kept=[*kept],
        command=command,
    )
    Path("result.json").write_text(result.to_json(), encoding="utf-8")


def save_workbook(**sheets):
    with xlsxwriter.Workbook("new.xlsx") as book:
        for name, columns in sheets.items():
            pl.DataFrame(columns).write_excel(book, name)


@pytest.fixture
def applied(run):
    def apply(content, *options):
        if content is not None:
            Path("new.csv").write_bytes(content)
        run(
            "apply",
            "result.json",
            "new.xlsx" if content is None else "new.csv",
            "-o",
            "out.parquet",
            *options,
        )
        return pl.read_parquet("out.parquet").rows()

    return apply


def test_the_sheet_is_reused_unless_another_is_given(run, applied):
    store("--sheet 'this year'")
    save_workbook(**{"old": {"a": [1, 2], "b": [3, 4]}, "this year": {"a": [5, 6], "b": [7, 8]}})
    assert applied(None) == [(5, 7), (6, 8)]
    assert applied(None, "--sheet", "old") == [(1, 3), (2, 4)]
    assert applied(b"a,b\n1,2\n") == [(1, 2)]
    save_workbook(only={"a": [1, 2], "b": [3, 4]})
    assert applied(None) == [(1, 3), (2, 4)]
    save_workbook(**{"old": {"a": [1, 2], "b": [3, 4]}, "this year": {"a": [5, 6], "c": [7, 8]}})
    assert "lacks" in run("apply", "result.json", "new.xlsx", "-o", "out.csv", status=2).stderr


def test_layout_options_are_reused_only_where_they_fit(applied):
    store("--encoding cp1253 --delimiter '~' --header 2")
    assert applied("p~q\na~b\nλ~1\nμ~2\n".encode("cp1253")) == [("λ", 1), ("μ", 2)]
    assert applied("a,b\nλ,1\nμ,2\n".encode()) == [("λ", 1), ("μ", 2)]


def test_a_header_that_was_written_since_is_not_taken_for_a_row(run, applied):
    store("--header no", kept=["x0", "x1"])
    assert applied(b"p,q\n1,2\n") == [("p", "q"), ("1", "2")]
    assert applied(b"x0,x1\n1,2\n3,4\n") == [(1, 2), (3, 4)]


def test_column_options_may_name_columns_that_the_file_lacks(run, applied):
    store("--na -9 --na y=0 --categorical b --categorical y")
    assert applied(b"a,b\n-9,1\n4,2\n") == [(None, "1"), (4, "2")]
    assert applied(b"a,b\n-9,1\n4,2\n", "--numeric", "B", "--na", "4") == [(-9, 1), (None, 2)]
    run("apply", "result.json", "new.csv", "-o", "out.csv", "--numeric", "typo", status=2)


def test_a_decimal_comma_is_not_forced_on_a_file_with_points(applied):
    store("--decimal comma")
    assert applied(b"a;b\n1.234;1\n2.345;2\n") == [(1234, 1), (2345, 2)]
    assert applied(b"a,b\n1.234,1.5\n2.345,2.5\n") == [(1.234, 1.5), (2.345, 2.5)]


def test_standard_input_can_be_tried_more_than_once(run):
    store("--delimiter semicolon")
    run("apply", "result.json", "-", "-o", "out.csv", input="a,b,c\n1,2,3\n")
    assert Path("out.csv").read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize("delimiter", ["\t", "\x01"])
def test_what_select_records_is_what_apply_reuses(run, homes, delimiter):
    homes.write_csv("homes.csv", separator=delimiter)
    words = ["homes.csv", "-t", "price", "--delimiter", delimiter, "--na", "zone=200", "--keep", "zone"]
    done = run("select", *words, "--no-proof", "--json", "-o", "first.parquet")
    Path("result.json").write_text(done.stdout, encoding="utf-8")
    assert "not fit" not in run("apply", "result.json", "homes.csv", "-o", "again.parquet").stderr
    assert pl.read_parquet("again.parquet").equals(pl.read_parquet("first.parquet"))


@pytest.mark.parametrize(("command", "out"), [("rank", "o.svm"), ("select", "o.svm"), ("select", "o.xlsx")])
def test_a_format_that_cannot_hold_the_output_is_refused_before_the_work(
    run, homes, monkeypatch, command, out
):
    monkeypatch.setattr("featsift.tables.writing.xlsx._MOST_ROWS", 100)
    done = run(command, "homes.csv", "-t", "zone", "-o", out, status=2)
    assert "End the name in" in done.stderr
    assert not done.stdout


def test_windows_leaves_a_quoted_pattern_alone(monkeypatch):
    store("")
    for part in 1, 2:
        Path(f"part-{part}.csv").write_text(f"a,b\n{part},5\n")
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(featsift.cli, "stopping_promptly", nullcontext)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(sys, "argv", ["featsift", "apply", "result.json", "part-*.csv", "-o", "out.csv"])
    with pytest.raises(SystemExit) as stop:
        featsift.cli.main()
    assert stop.value.code == 0
    assert Path("out.csv").read_text() == "a,b\n1,5\n2,5\n"
