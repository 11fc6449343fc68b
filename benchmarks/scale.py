"""Time and peak memory on long, wide and sparse tables, and on a cluster.

Each case runs in a process of its own. `--full` adds the 8 GB table, which takes some minutes and 11 GB of
disk. Other words pick cases by name: memory, long, sparse, wide, growth, cluster, cluster_growth.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from harness import QUICK, print_check

import featsift as fs

PLANTED = [f"x{at}" for at in range(6)]
FILE_ROWS = 500_000


def planted(n_rows, n_columns, seed=0):
    """Three linear effects, a curve and an interaction."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_columns, n_rows), np.float32)
    signal = X[0] - 0.8 * X[1] + 0.6 * X[2] + 1.2 * (np.abs(X[3]) - 0.8) + X[4] * X[5]
    return X.T, (signal + rng.standard_normal(n_rows, np.float32) > 0).astype(np.int8)


def write_folder(folder, n_rows, n_columns=100, file_rows=FILE_ROWS):
    Path(folder).mkdir()
    for number, start in enumerate(range(0, n_rows, file_rows)):
        X, y = planted(min(file_rows, n_rows - start), n_columns, number)
        frame = pl.DataFrame(X, schema=[f"x{at}" for at in range(n_columns)], orient="row").with_columns(y=y)
        frame.write_parquet(Path(folder, f"part-{number}.parquet"), compression="uncompressed")


def measured(*words):
    """Wall seconds, CPU seconds, peak bytes and the output of a Python process."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak, json.loads(output or "null")


def call(function, *arguments):
    return measured(__file__, "--call", function.__name__, json.dumps(arguments, default=str))


def command(name, path, *options):
    return measured("-m", "featsift", name, path, "--target", "y", "--json", "--quiet", *options)


def figures(wall, cpu, peak):
    return f"{wall:6.1f} s, {cpu:6.1f} CPU s, {peak / 1e9:.2f} GB"


def rank_in_memory(container):
    X, y = planted(1_000_000, 100)
    if container == "pandas":
        import pandas as pd

        X = pd.DataFrame(X, copy=False)
    elif container == "polars":
        X = pl.DataFrame({f"x{at}": column for at, column in enumerate(X.T)})
    fs.rank(X, y)


def rank_sparse():
    from scipy import sparse

    rng = np.random.default_rng(0)
    # Words are as unevenly common as in text.
    columns = (200_000 ** rng.random(12_200_000)).astype(np.int32) - 1
    rows = np.repeat(np.arange(100_000, dtype=np.int32), 122)
    X = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), (100_000, 200_000))
    del rows, columns
    y = X[:, 40:46].sum(axis=1) + rng.standard_normal(100_000) / 2 > 2
    return X.nnz, fs.rank(X, y).names[:6]


def select_array(n_rows, n_columns, function="select"):
    result = getattr(fs, function)(*planted(n_rows, n_columns))
    return getattr(result, "kept", None)


def memory(scratch):
    call(write_folder, scratch / "one", 1_000_000, 100, 1_000_000)
    runs = {container: call(rank_in_memory, container) for container in ("array", "pandas", "polars")}
    runs["command line, Parquet"] = command("rank", scratch / "one" / "part-0.parquet")
    for name, (*cost, _) in runs.items():
        print_check(f"rank, 1,000,000 x 100 float32, {name}", figures(*cost), "1.2 GB", cost[2] < 1.2e9)


def long(scratch):
    n_rows, budget = (20_000_000, "2GB") if "--full" in sys.argv else (2_000_000, "200MB")
    call(write_folder, scratch / "long", n_rows)
    *cost, result = command("select", scratch / "long", "--memory", budget)
    exact = result["relevant"] == result["kept"] == PLANTED
    work = f"select, {n_rows:,} x 100 in Parquet, --memory {budget}"
    found = "exact" if exact else f"relevant {result['relevant']}, kept {result['kept']}"
    met = exact and cost[0] < 600 and cost[2] < 3e9
    print_check(work, f"{figures(*cost)}, {found}", "exact, 600 s, 3 GB", met)


def sparse(_):
    *cost, (n_values, leading) = call(rank_sparse)
    work = f"rank, sparse 100,000 x 200,000, {n_values:,} values"
    print_check(work, f"{figures(*cost)}, first {leading}", "120 s, 2 GB", cost[0] < 120 and cost[2] < 2e9)


def wide(_):
    *cost, kept = call(select_array, 500, 100_000)
    print_check("select, 500 x 100,000", f"{figures(*cost)}, kept {kept}", "120 s", cost[0] < 120)


def growth(_):
    for small, large in ((20_000, 50), (200_000, 50)), ((2_000, 200), (2_000, 2_000)):
        before, after = (np.array(call(select_array, *shape)[:3]) for shape in (small, large))
        ratios = after / before
        figure = "{:.1f}x the time, {:.1f}x the CPU time, {:.1f}x the memory".format(*ratios)
        print_check(f"select, from {small} to {large}", figure, "12x", ratios.max() <= 12)


@contextmanager
def two_workers():
    """A client of one-thread workers on loopback, which have loaded their kernels as standing ones have."""
    from distributed import Client, LocalCluster

    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=options,
        ) as workers,
        Client(workers) as client,
    ):
        fs.select(*planted(500, 10), client=client)
        yield client


def cluster(scratch):
    call(write_folder, scratch / "shared", 3_000_000)
    with two_workers() as client:

        def spent():
            return sum(client.run(time.process_time).values()) + time.process_time()

        before = spent()
        *there, remote = command("select", scratch / "shared", "--scheduler", client.scheduler.address)
        there[1] += spent() - before
    *here, local = command("select", scratch / "shared", "--jobs", 2)
    figure = f"{there[0]:.1f} s against {here[0]:.1f} s, {there[1]:.1f} CPU s against {here[1]:.1f}"
    met = remote == local and there[0] <= 1.3 * here[0]
    same = "the same result" if remote == local else "ANOTHER RESULT"
    print_check("select on two one-thread workers, against two threads", f"{figure}, {same}", "1.3x", met)


def select_as_client(folder, address):
    """The result, and the bytes of all messages that reached this process."""
    from distributed.comm import tcp

    sizes, from_frames = [], tcp.from_frames

    def counted(frames, *arguments, **options):
        sizes.extend(memoryview(frame).nbytes for frame in frames)
        return from_frames(frames, *arguments, **options)

    tcp.from_frames = counted
    return fs.select(folder, "y", client=address).to_json(), sum(sizes)


def cluster_growth(scratch):
    costs = []
    with two_workers() as client:
        for n_rows in 2_000_000, 20_000_000:
            folder = scratch / str(n_rows)
            call(write_folder, folder, n_rows, 8)
            *cost, (remote, received) = call(select_as_client, folder, client.scheduler.address)
            *_, (local, _) = call(select_as_client, folder, None)
            costs.append((received, cost[2]))
            figure = f"{figures(*cost)} on the client, which received {received / 1e6:.0f} MB"
            print_check(f"select on two workers, {n_rows:,} x 8", figure, "the local result", remote == local)
    for name, before, after in zip(("bytes that reach the client", "client's memory"), *costs, strict=True):
        work = f"{name}, from 2 to 20 million rows"
        print_check(work, f"{after / before:.2f}x", "1.5x", after < 1.5 * before)


def main():
    cases = [memory, long, sparse, wide, growth, cluster, cluster_growth]
    named = [case for case in cases if case.__name__ in sys.argv]
    call(select_array, 300, 10)  # compiles
    for case in named or ([memory, long] if QUICK else cases):
        with tempfile.TemporaryDirectory() as scratch:
            case(Path(scratch))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:
        print(json.dumps(globals()[sys.argv[2]](*json.loads(sys.argv[3]))))
    else:
        main()
