import json
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

import featsift as fs

RANDOM = np.random.default_rng(0)
TABLE = pl.DataFrame({name: RANDOM.normal(size=80).round(2) for name in ["a", "b", "c"]})
TABLE = TABLE.with_columns(score=(3 * pl.col("a") + RANDOM.normal(size=80)).round(2))
SELECT = ["--target", "score", "--no-proof", "--json", "--jobs", "1"]


def save_workbook(*data_sheets):
    with xlsxwriter.Workbook("book.xlsx") as book:
        pl.DataFrame({"field": ["a", "score"], "meaning": ["first", "result"]}).write_excel(book, "About")
        for name in data_sheets:
            TABLE.write_excel(book, name)


def test_the_target_chooses_its_sheet_and_the_kept_columns_do_later(run):
    save_workbook("Data")
    selected = run("select", "book.xlsx", *SELECT)
    assert "sheet 'Data'" in selected.stderr
    Path("result.json").write_text(selected.stdout)
    run("apply", "result.json", "book.xlsx", "-o", "out.csv")
    assert pl.read_csv("out.csv").equals(TABLE[["a", "score"]])
    assert fs.rank("book.xlsx", "score", method="lasso").n_rows == 80


def test_several_sheets_with_the_target_are_named(run):
    save_workbook("2023", "2024")
    with pytest.raises(fs.InputError, match=r"'2023' and '2024'.*--sheet"):
        fs.rank("book.xlsx", "score")


def test_transpose_is_stored_and_used_where_it_fits(run):
    TABLE.transpose(include_header=True).write_csv("turned.csv")
    TABLE.write_csv("plain.csv")
    Path("result.json").write_text(
        run("select", "turned.csv", "--transpose", *SELECT, "-o", "out.csv").stdout
    )
    assert pl.read_csv("out.csv").drop("column").equals(TABLE[["a", "score"]])
    for name, said in ("turned.csv", "As in the selection: --transpose"), ("plain.csv", "does not fit"):
        assert said in run("apply", "result.json", name, "-o", "new.csv").stderr
        assert pl.read_csv("new.csv")[["a", "score"]].equals(TABLE[["a", "score"]])


def test_variable_labels_reach_the_json_the_terminal_and_the_page(run):
    labels = {"a": "Hours <b>slept</b>", "score": "Mood"}
    pyreadstat.write_sav(TABLE, "survey.sav", column_labels=labels)
    stored = run("select", "survey.sav", *SELECT, "--report", "page.html").stdout
    assert json.loads(stored)["column_labels"] == labels
    assert "Hours &lt;b&gt;slept" in Path("page.html").read_text(encoding="utf-8")
    Path("result.json").write_text(stored)
    assert "a: Hours <b>slept</b>" in run("report", "result.json").stdout
    table = fs.read_table("survey.sav")
    assert fs.rank("survey.sav", "score", method="lasso").column_labels == labels
    assert fs.rank(table, "score", method="lasso").column_labels == labels
