import inspect
from pathlib import Path

import polars as pl
import pytest
from typer.main import get_command

import featsift as fs
from featsift.cli.commands import app


@pytest.mark.parametrize("command", ["rank", "select"])
def test_every_option_is_a_keyword_or_is_corrected(command):
    function = getattr(fs, command)
    for option in get_command(app).commands[command].params:
        keyword = option.opts[0].lstrip("-").replace("-", "_").lower()
        if keyword not in inspect.signature(function).parameters:
            with pytest.raises(TypeError, match="In Python, use"):
                function(**{keyword: 1})


def test_the_right_name_is_given():
    with pytest.raises(TypeError, match="use random_state="):
        fs.mda_importance([[1]], [1], seed=1)
    with pytest.raises(TypeError, match=r"fit\(\), as groups="):
        fs.FeatureSelector(group="patient")


def test_columns_asks_for_so_many(run, run_json, homes, homes_selection):
    assert len(run_json("select", "homes.csv", "-t", "price", "--no-proof", "--columns", 3)["kept"]) == 3
    Path("result.json").write_text(homes_selection, encoding="utf-8")
    run("apply", "result.json", "homes.csv", "--columns", 1, "-o", "one.csv")
    assert pl.read_csv("one.csv").columns == ["id", *fs.load_result("result.json").best(1), "price"]
    assert (
        "from 1 to"
        in run("apply", "result.json", "homes.csv", "--columns", 99, "-o", "x.csv", status=2).output
    )
