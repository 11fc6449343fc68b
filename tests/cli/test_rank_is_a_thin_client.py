import json
import shlex
import weakref
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import featsift as fs
from featsift.tables.streaming.opening import open_table

RANK = ["rank", "homes.csv", "--target", "price"]


def test_json_is_the_library_s_result(run_json, homes):
    printed = run_json(*RANK, "--seed", 3, "--drop", "floor", "--group", "street")
    table = fs.read_table("homes.csv")
    direct = fs.rank(table, "price", random_state=3, drop=["floor"], groups="street")
    assert printed["columns"] == json.loads(direct.to_json())["columns"]
    assert {column["name"] for column in printed["columns"][:2]} == {"size", "zone"}


def test_results_go_to_stdout_and_notices_to_stderr(run, penguins):
    done = run("rank", penguins, "--target", "sex")
    assert "body_mass_g" in done.stdout and "positive class" in done.stdout
    assert "Read penguins.csv" in done.stderr and "11 rows" in done.stderr
    assert "Read " not in done.stdout and "\x1b" not in done.output and "\r" not in done.output
    quiet = run("rank", penguins, "--target", "sex", "--quiet")
    assert (quiet.stdout, quiet.stderr) == (done.stdout, "")


def test_a_pipe_gets_a_screenful_unless_top_is_given(run):
    values = np.random.default_rng(0).normal(size=(60, 31))
    pl.DataFrame(values).write_csv("wide.csv")
    assert "10 more columns" in run("rank", "wide.csv", "--target", "last").stdout
    whole = run("rank", "wide.csv", "--target", "last", "--top", 0).stdout
    assert all(f"\ncolumn_{at} " in whole for at in range(30))
    assert "and 26 more columns" in run("rank", "wide.csv", "--target", "last", "--top", 4).stdout


@pytest.mark.parametrize("target", [" PRICE ", "7", "last"])
def test_the_target_is_a_name_or_a_position(run_json, homes, target):
    assert run_json("rank", "homes.csv", "--target", target, "--method", "lasso")["target"] == "price"


def test_methods_can_repeat(run_json, homes):
    scores = run_json(*RANK, "--method", "gini", "--method", "lasso")["columns"][0]["scores"]
    assert set(scores) == {"gini", "gini_corrected", "lasso"}


def test_the_recorded_command_repeats_the_run(run_json, homes):
    homes.rename({"floor": "owner's floor"}).write_csv("my homes.csv")
    words = ["rank", "my homes.csv", "-t", "price", "--drop", "owner's floor", "--na", "-1", "--seed", 5]
    first = run_json(*words, "--jobs", 1, "--report", "page.html")
    assert "page.html" not in first["command"]
    assert run_json(*shlex.split(first["command"])[1:], "--jobs", 2) == first


def test_the_reader_s_notices_are_said_once_and_stored(run, homes):
    text = pl.col("size").cast(pl.String)
    homes.with_columns(size=pl.when(pl.col("id") == 5).then(pl.lit("huge")).otherwise(text)).write_csv(
        "homes.csv"
    )
    done = run(*RANK, "--json")
    [notice] = [each for each in json.loads(done.stdout)["warnings"] if each["code"] == "stray_text"]
    assert notice["columns"] == ["size"]
    # Only the terminal quotes the cell: a result is made to be shared.
    assert done.stderr.count("huge") == 1 and notice["message"] not in done.stderr
    assert "huge" not in done.stdout


def test_a_leak_heads_the_result_even_when_quiet(run, homes):
    homes.with_columns(tax=pl.col("price") * 0.2).write_csv("homes.csv")
    text = run(*RANK, "--quiet").stdout
    assert text.startswith("Warning:")
    assert text.index("--drop tax") < text.index("Column")
    assert "--drop tax" in run(*RANK, "--json").stderr


def test_repeated_groups_are_their_combinations(run_json, homes):
    homes.with_columns(a=pl.col("street") // 5, b=pl.col("street") % 5).write_csv("homes.csv")
    one = run_json(*RANK, "--group", "street", "--drop", "a", "--drop", "b")
    two = run_json(*RANK, "--group", "a", "--group", "b", "--drop", "street")
    assert two["columns"] == one["columns"]
    assert {"a", "b"} <= set(two["carried"])


def test_repeated_weights_multiply(run_json, homes):
    homes.with_columns(a=pl.col("id") % 3 + 1, b=pl.col("id") % 2 + 1).with_columns(
        both=pl.col("a") * pl.col("b")
    ).write_csv("homes.csv")
    one = run_json(*RANK, "--weight", "both", "--drop", "a", "--drop", "b")
    assert run_json(*RANK, "--weight", "a", "--weight", "b", "--drop", "both")["columns"] == one["columns"]


def test_scores_are_written_as_a_table_that_runs_no_formula(run, homes):
    homes.rename({"size": "=1+1"}).write_csv("homes.csv")
    run(*RANK, "-o", "scores.csv")
    scores = pl.read_csv("scores.csv")
    assert "'=1+1" in scores["name"]
    assert (scores["mda_low"] <= scores["mda_high"]).all()


def test_a_stored_result_is_drawn_as_it_first_was(run, homes):
    text = run(*RANK).stdout
    Path("result.json").write_text(run(*RANK, "--json", "--report", "first.html").stdout, encoding="utf-8")
    Path("homes.csv").unlink()
    run("report", "result.json", "-o", "again.html")
    assert Path("again.html").read_bytes() == Path("first.html").read_bytes()
    assert run("report", "result.json").stdout == text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["rank", "nowhere.csv", "--target", "price"], "nowhere.csv"),
        (["rank", "homes.csv", "--target", "prize"], "Did you mean 'price'"),
        (["rank", "homes.csv"], "--target"),
        ([*RANK, "--target", "size", "--task", "sise=count"], "Did you mean 'size'"),
        ([*RANK, "--method", "magic"], "magic"),
        ([*RANK, "--task", "guessing"], "guessing"),
        ([*RANK, "--encoding", "klingon"], "klingon"),
        ([*RANK, "--scoring", "luck"], "luck"),
        ([*RANK, "--top", "-1"], "--top"),
        ([*RANK, "--jobs", "0"], "jobs"),
        ([*RANK, "--seed", "-1"], "seed"),
        ([*RANK, "--time", "zone", "--time", "floor"], "'zone'"),
        (["report", "homes.csv"], "not a featsift result"),
    ],
)
def test_bad_input_gets_a_short_message(run, homes, words, cause):
    done = run(*words, status=2)
    assert cause in done.stderr.split("Error:")[1]
    assert done.stdout == "" and len(done.stderr.splitlines()) <= 5


@pytest.mark.parametrize(
    "output",
    [
        ["--report", "homes.csv"],
        ["--report", "link.html"],
        ["--report", "nowhere/page.html"],
        ["--report", "."],
        ["-o", "./homes.csv"],
        ["-o", "scores.docx"],
        ["-o", "-"],
        ["-o", "same.csv", "--report", "same.csv"],
    ],
)
def test_bad_outputs_are_refused_before_reading(run, homes, output):
    Path("link.html").symlink_to("homes.csv")
    assert run(*RANK, *output, status=2).stderr.startswith("Error:")
    assert Path("homes.csv").read_text() == homes.write_csv()


def test_the_file_s_frame_is_freed_once_it_is_encoded(run, homes, monkeypatch):
    frames, alive = [], []

    def reading(*arguments):
        file = open_table(*arguments)
        frames.append(weakref.ref(file.table))
        return file

    def ranking(*arguments, **options):
        return rank(*arguments, **options | {"progress": lambda *_: alive.append(frames[0]() is not None)})

    rank = fs.rank
    monkeypatch.setattr("featsift.cli.files.open_table", reading)
    monkeypatch.setattr("featsift.importance.ranking.rank", ranking)
    run(*RANK)
    assert alive and not alive[-1]
