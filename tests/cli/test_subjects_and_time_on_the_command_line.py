import json

import numpy as np
import polars as pl
import pytest

RANK = ["rank", "rides.csv", "--target", "rides", "--method", "lasso", "--json"]


@pytest.fixture(autouse=True)
def rides():
    steps = np.arange(480)
    level, wind = np.random.default_rng(0).normal(size=(2, 480)).cumsum(axis=1)
    columns = {"day": steps // 24, "hour": steps % 24, "wind": wind, "rides": level + steps % 24 / 8}
    pl.DataFrame(columns).write_csv("rides.csv")


def codes(done):
    return [notice["code"] for notice in json.loads(done.stdout)["warnings"]]


def test_a_detected_time_can_be_declined(run):
    assert "time_assumed" in codes(run(*RANK))
    declined = run(*RANK, "--no-time", "--no-group")
    assert "time_assumed" not in codes(declined) and "--no-time" in json.loads(declined.stdout)["command"]
    assert "contradict" in run(*RANK, "--no-time", "--time", "day", status=2).stderr


def test_the_part_of_a_time_that_comes_round_again_is_scored(run):
    result = json.loads(run(*RANK, "--time", "day", "--time", "hour").stdout)
    assert sorted(column["name"] for column in result["columns"]) == ["hour", "wind"]
    assert result["excluded"] == [{"name": "day", "reason": "a time column"}]
