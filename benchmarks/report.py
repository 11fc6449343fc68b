"""The command line's start-up and Ctrl-C, and the size and time of a very wide report."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import QUICK, print_check, timed

import featsift as fs

PROGRAM = [sys.executable, "-m", "featsift"]


def run(*words):
    subprocess.run([*PROGRAM, *words], check=True, capture_output=True)


def help_time():
    for words in ["--help"], ["select", "--help"]:
        seconds, _ = timed(lambda words=words: run(*words))
        print_check(f"featsift {' '.join(words)}", f"{seconds:.2f} s", "0.3 s", seconds < 0.3)


def wide_report(folder):
    random = np.random.default_rng(0)
    X = random.normal(size=(100, 20_000))
    X[:, 10_000:] += 4 * X[:, :10_000]
    result = fs.select(X, X[:, :3].sum(axis=1) + random.normal(size=100), proof=False)
    stored, page = folder / "wide.json", folder / "wide.html"
    stored.write_text(result.to_json(), encoding="utf-8")
    seconds, _ = timed(lambda: run("report", stored, "-o", page))
    megabytes = page.stat().st_size / 1e6
    print_check("featsift report, 20,000 columns, whole process", f"{seconds:.2f} s", "3 s", seconds < 3)
    print_check("Size of that page", f"{megabytes:.2f} MB", "5 MB", megabytes < 5)


def time_to_stop(folder):
    path = folder / "tall.parquet"
    pl.DataFrame(np.random.default_rng(0).normal(size=(300_000, 100))).write_parquet(path)
    words = ["rank", path, "--target", "last", "--quiet", "--report", folder / "out.html"]
    delays = [2] if QUICK else [0.3, 1, 2, 4]
    waits = []
    is_clean = True
    for jobs in "1", "-1":
        for delay in delays:
            files = set(os.listdir(folder))
            command = [*PROGRAM, *words, "--jobs", jobs]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            time.sleep(delay)
            if process.poll() is None:
                start = time.perf_counter()
                process.send_signal(signal.SIGINT)
                is_clean &= process.communicate()[1] == b"" and set(os.listdir(folder)) == files
                waits.append(time.perf_counter() - start)
    figure = f"{max(waits):.2f} s, {'nothing' if is_clean else 'SOMETHING'} left behind"
    print_check(f"Ctrl-C, the slowest of {len(waits)}", figure, "1 s", max(waits) < 1 and is_clean)


def main():
    help_time()
    with tempfile.TemporaryDirectory() as folder:
        time_to_stop(Path(folder))
        wide_report(Path(folder))


if __name__ == "__main__":
    main()
