import gc
import json
import os
import socket
import time
from importlib import import_module

import dask.dataframe as dd
import numpy as np
import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from typer.testing import CliRunner

import featsift as fs
from featsift.cli.commands import app
from featsift.dataset.values import streamed as long_values
from featsift.runtime.dask import connecting
from featsift.runtime.parallel import Runner

pytestmark = pytest.mark.usefixtures("miniature")
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "silence_logs": 50,
}


@pytest.fixture(scope="module")
def running():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **LOOPBACK) as local_dask,
        Client(local_dask, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(running, low_limits):
    def lower():
        for name, value in low_limits.items():
            module, _, attribute = name.rpartition(".")
            setattr(import_module(module), attribute, value)

    running.wait_for_workers(2, timeout=60)
    running.run(lower)
    return running


@pytest.mark.parametrize("n_rows", [300, pytest.param(8_000, marks=pytest.mark.slow)])
def test_a_selection_is_the_same_bit_for_bit(client, make_table, n_rows):
    frame = make_table(n_rows).drop("amount")
    assert fs.select(frame, "y", client=client) == fs.select(frame, "y")


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["boruta", "stability", "lasso", "rfe"])
def test_so_is_each_strategy(client, make_table, strategy):
    frame, options = make_table(200).drop("y"), {"strategy": strategy, "proof": False}
    options["estimator"] = LinearRegression() if strategy == "rfe" else None
    assert fs.select(frame, "amount", client=client, **options) == fs.select(frame, "amount", **options)


@pytest.mark.parametrize("kind", ["parquet", pytest.param("csv", marks=pytest.mark.slow), "dask"])
def test_workers_read_their_own_parts(client, make_table, as_folder, monkeypatch, kind):
    folder = as_folder(make_table().drop("y"), "csv" if kind == "csv" else "parquet")
    source = dd.read_parquet(folder) if kind == "dask" else str(folder)
    expected = fs.rank(source, "amount", memory="1MB")
    monkeypatch.setattr(long_values, "encode_columns", None)
    assert fs.rank(source, "amount", memory="1MB", client=client) == expected


@pytest.mark.slow
def test_a_lazy_frame_gives_the_same_ranking(client, make_table, as_folder):
    lazy = pl.scan_parquet(as_folder(make_table().drop("y")))
    assert fs.rank(lazy, "amount", memory="1MB", client=client) == fs.rank(lazy, "amount", memory="1MB")


def test_a_persisted_frame_stays_on_the_workers(client, make_table):
    table = make_table().drop("amount").to_pandas()
    frame = client.persist(dd.from_pandas(table, npartitions=4))
    found = fs.gini_importance(frame, "y", n_estimators=16, client=client)
    assert found.values.tolist() == fs.gini_importance(table, "y", n_estimators=16).values.tolist()


def test_other_importances_are_the_same(client, make_table):
    frame = make_table(200).select("a", "b", "noise", "amount")
    X, y = frame.drop("amount").to_numpy(), frame["amount"].to_numpy()
    calls = [
        lambda **where: fs.mda_importance(X, y, cv=2, scoring="r2", n_estimators=10, **where),
        lambda **where: fs.permutation_importance(
            KNeighborsRegressor().fit(X, y), X, y, random_state=0, **where
        ),
        lambda **where: fs.permutation_importance(
            LinearRegression().fit(X, y), X, y, random_state=0, **where
        ),
    ]
    for call in calls:
        assert call(client=client).values.tolist() == call().values.tolist()


def test_the_command_line_takes_an_address(client, make_table, as_folder):
    words = ["rank", str(as_folder(make_table())), "-t", "y", "--method", "gini", "--json"]
    here, there = (
        CliRunner().invoke(app, words + more) for more in ([], ["--scheduler", client.scheduler.address])
    )
    assert json.loads(there.stdout) == json.loads(here.stdout)


def test_shared_arrays_are_sent_once_and_freed_afterwards(client, monkeypatch):
    sent, scatter = [], client.scatter

    def counted_scatter(contents, **options):
        sent.extend(map(len, contents))
        return scatter(contents, **options)

    monkeypatch.setattr(client, "scatter", counted_scatter)
    runner, large = Runner.create(client=client), np.random.default_rng(0).random((50, 50_000)).T

    def look(row, values, offset):
        return values[row].sum() + offset, values.flags.f_contiguous, os.getpid()

    for offset in range(3):
        sums, orders, processes = zip(*runner.map(look, range(40), large, offset), strict=True)
        assert list(sums) == [large[row].sum() + offset for row in range(40)]
        assert all(orders)
        assert os.getpid() not in processes
    assert large.nbytes < sum(sent) < 1.01 * large.nbytes
    large[0] = 0
    assert next(runner.map(look, [0], large, 0))[0] == 0
    del runner
    gc.collect()
    deadline = time.monotonic() + 10
    while max(client.nbytes(summary=False).values(), default=0) >= large.nbytes:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_workers_error_arrives_as_it_was_raised(client):
    def fail(_):
        raise fs.InputError("Bad rows.")

    with pytest.raises(fs.InputError, match=r"^Bad rows\.$"):
        list(Runner.create(client=client).map(fail, range(3)))


def test_another_version_is_refused(client):
    def pretend(version):
        import_module("featsift").__version__ = version

    odd = [next(iter(client.nthreads()))]
    client.run(pretend, "0.0.0", workers=odd)
    try:
        with pytest.raises(fs.InputError, match=r"has featsift 0\.0\.0, but this is"):
            fs.rank(np.eye(9), np.arange(9), client=client)
    finally:
        client.run(pretend, fs.__version__, workers=odd)


def test_an_unreachable_scheduler_is_a_quick_error(monkeypatch):
    monkeypatch.setattr(connecting, "CONNECT_SECONDS", 0.2)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    result = CliRunner().invoke(
        app, ["rank", "unread.csv", "-t", "y", "--scheduler", f"tcp://127.0.0.1:{port}"]
    )
    assert (result.exit_code, "Could not reach a Dask scheduler" in result.stderr) == (2, True)


def test_a_scheduler_without_workers_is_an_error(monkeypatch):
    monkeypatch.setattr(connecting, "WORKER_SECONDS", 0.3)
    with LocalCluster(n_workers=0, **LOOPBACK) as empty, pytest.raises(fs.InputError, match="no worker"):
        Runner.create(client=empty)


@pytest.mark.slow
def test_a_killed_worker_changes_nothing(client, make_table):
    frame, victims = make_table(900).drop("amount"), list(client.run(os.getpid).values())

    def kill_one(stage, done, total):
        if stage == "Shadow rounds" and done == 2 and len(victims) == 2:
            psutil.Process(victims.pop()).kill()

    found = fs.select(frame, "y", proof=False, client=client, progress=kill_one)
    assert len(victims) == 1
    assert found == fs.select(frame, "y", proof=False)


@pytest.mark.slow
def test_workers_that_replace_all_others_are_sent_what_they_need(client):
    def slow(row, values):
        time.sleep(0.05)
        return values[row]

    values, found = np.arange(100_000.0), []
    for value in Runner.create(client=client).map(slow, range(30), values):
        found.append(value)
        for process in client.run(os.getpid).values() if len(found) == 3 else ():
            psutil.Process(process).kill()
    assert found == list(range(30))
