import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from featsift.cli.commands import app


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    for name in "NO_COLOR", "FORCE_COLOR", "LINES":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def penguins():
    return Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture(scope="session")
def homes_frame():
    """Only size and zone decide the price."""
    random = np.random.default_rng(0)
    size, zone = random.normal(100, 20, 200).round(1), random.choice(["007", "010", "200"], 200)
    columns = {"id": np.arange(1, 201), "size": size, "noise": random.normal(size=200).round(3), "zone": zone}
    columns |= {"street": np.arange(200) % 20, "floor": random.integers(1, 4, 200)}
    return pl.DataFrame(
        columns | {"price": (size - 40 * (zone == "007") + random.normal(0, 9, 200)).round(2)}
    )


@pytest.fixture
def homes(homes_frame):
    homes_frame.write_csv("homes.csv")
    return homes_frame


@pytest.fixture(scope="session")
def homes_selection(homes_frame, tmp_path_factory):
    """What `select --json` prints."""
    path = tmp_path_factory.mktemp("homes") / "homes.csv"
    homes_frame.write_csv(path)
    words = ["select", str(path), "--target", "price", "--no-proof", "--json"]
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


@pytest.fixture
def run():
    """Runs a command in this process, and checks its exit status."""

    def invoke(*words, status=0, charset="utf-8", **options):
        words = list(map(str, words))
        done = CliRunner(charset).invoke(app, words, prog_name="featsift", catch_exceptions=False, **options)
        assert done.exit_code == status, done.output
        return done

    return invoke


@pytest.fixture
def run_json(run):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    return lambda *words: json.loads(run(*words, "--json").stdout, parse_constant=refuse)


@pytest.fixture
def start():
    """Starts the real program, or a script, with pipes unless other streams are given."""
    started = []

    def spawn(*words, program=("-m", "featsift"), env=None, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        command = [sys.executable, *program, *map(str, words)]
        started.append(subprocess.Popen(command, env=os.environ | (env or {}), **streams))
        return started[-1]

    yield spawn
    for process in started:
        process.kill()
        process.wait()
