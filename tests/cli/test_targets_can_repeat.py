from pathlib import Path

import polars as pl

BOTH = ["homes.csv", "--target", "price", "--target", "zone", "--categorical", "zone"]


def test_every_target_is_written_and_applied(run, homes):
    done = run("select", *BOTH, "--no-proof", "--json", "-o", "small.csv")
    assert "and 2 targets" in done.stderr
    assert pl.read_csv("small.csv").columns == ["id", "size", "zone", "price"]
    Path("result.json").write_text(done.stdout, encoding="utf-8")
    homes.drop("price").write_csv("new.csv")
    run("apply", "result.json", "new.csv", "-o", "new_small.csv")
    assert pl.read_csv("new_small.csv").columns == ["id", "size", "zone"]
    assert "Served by size." in run("report", "result.json").stdout


def test_a_task_can_be_given_for_one_target(run_json, homes):
    words = ["homes.csv", "-t", "price", "-t", "floor", "-t", "last", "--task", "floor=regression"]
    result = run_json("rank", *words, "--method", "lasso")
    assert {name: own["task"] for name, own in result["by_target"].items()} == {
        "price": "regression",
        "floor": "regression",
    }
    assert "--target price --target floor" in result["command"]


def test_svmlight_is_refused_before_the_work(run, homes):
    assert "only one target" in run("select", *BOTH, "-o", "small.svm", status=2).stderr
