"""`--exposure` and `--event` name the other column of a target, which then travels with it."""

import numpy as np
import polars as pl
import pytest

import featsift as fs


def write_policies(n_rows):
    rng = np.random.default_rng(0)
    risk, habit = rng.normal(size=(2, n_rows)).round(3)
    death, leaving = rng.exponential(np.exp(-risk)), rng.exponential(np.exp(habit))
    years = np.exp(habit).round(3)
    columns = {"risk": risk, "habit": habit, "years": years, "claims": rng.poisson(years * np.exp(risk / 2))}
    table = pl.DataFrame(columns | {"days": np.minimum(death, leaving).round(3), "died": death < leaving})
    table.select("risk", "habit", "claims", "years").write_csv("claims.csv")
    table.select("risk", "habit", "days", "died").write_csv("days.csv")


@pytest.mark.parametrize(
    ("target", "option", "part", "task"),
    [("claims", "--exposure", "years", "count"), ("days", "--event", "died", "survival")],
)
def test_select_and_apply(run, tmp_path, miniature, target, option, part, task):
    write_policies(4_000)
    file = f"{target}.csv"
    words = ["select", file, "--target", target, option, part, "--memory", "1MB", "--json"]
    (tmp_path / "result.json").write_text(run(*words).stdout)
    found = fs.load_result(tmp_path / "result.json")
    assert found.task == task and found.kept == ["risk"] and f"{option} {part}" in found.command
    assert "rows_sampled" in {notice.code for notice in found.warnings}
    run("apply", tmp_path / "result.json", file, "-o", "kept.csv")
    assert pl.read_csv("kept.csv").columns == ["risk", target, part]


@pytest.mark.parametrize(
    ("words", "remedy"), [(["--exposure", "habit"], "Give one"), (["--task", "count"], "leave the task out")]
)
def test_options_that_do_not_go_together(run, words, remedy):
    write_policies(50)
    done = run("rank", "days.csv", "--target", "days", "--event", "died", *words, status=2)
    assert remedy in " ".join(done.output.split())
