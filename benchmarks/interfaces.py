"""The first run, the whole process, and the gain from a second thread."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import THREADS, print_check, print_ratio, run_parts, timed
from sklearn.datasets import load_iris, make_classification
from sklearn.ensemble import RandomForestClassifier

import featsift as fs

# The job of `featsift rank`, as people write it today.
SCRIPT = """
import sys
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LassoCV

X = pd.read_csv(sys.argv[1])
y = X.pop("target")
forest = RandomForestClassifier(random_state=0).fit(X, y)
mda = permutation_importance(forest, X, y, random_state=0).importances_mean
print(pd.DataFrame({"gini": forest.feature_importances_, "mda": mda, "lasso": LassoCV().fit(X, y).coef_}))
"""

# Prints the seconds that compiling adds to `rank` and `select`, on one kind of table after another.
LATER_KINDS = """
import time
import numpy as np, polars as pl
from scipy import sparse
import featsift as fs

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 8))
y = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=300)
kinds = {
    "two classes": (X, y > 0, {}),
    "many classes": (X, np.digitize(y, [-1, 0, 1]).astype(str), {}),
    "numbers": (X, y, {}),
    "weights": (X, y, {"sample_weight": rng.uniform(0.5, 2, 300)}),
    "categories": (pl.DataFrame(X).with_columns(level=rng.choice(list("abcde"), 300)), y, {}),
    "time": (X, y, {"time": np.arange(300)}),
    "counts": (X, fs.Counts(rng.poisson(np.exp(y / 2))), {}),
    "sparse": (sparse.random_array((300, 200), density=0.05, rng=rng), y, {}),
    # Trees take a smaller one as dense.
    "sparse, 6 million cells": (sparse.random_array((300, 20_000), density=0.02, rng=rng), y, {}),
}
fs.rank(X, y > 0, method="gini")  # imports
for name, (table, target, options) in kinds.items():
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        fs.rank(table, target, **options)
        fs.select(table, target, proof=table.shape[1] < 1000, **options)
        seconds.append(time.perf_counter() - start)
    print(name, seconds[0] - seconds[1], sep=":")
"""


def run(*words, **environment):
    """Returns what it printed."""
    command = [sys.executable, *words]
    return subprocess.run(command, check=True, capture_output=True, env=os.environ | environment).stdout


def seconds_of_imports():
    return timed(lambda: run("-c", "import pandas, sklearn.ensemble"), 4)[0]


def write_table(folder, X, y):
    file = Path(folder, "table.csv")
    pl.DataFrame(X).with_columns(target=y).write_csv(file)
    return file


def first_run():
    """Each command starts from an empty cache of compiled code."""
    importing = seconds_of_imports()
    with tempfile.TemporaryDirectory() as folder:
        file = write_table(folder, *load_iris(return_X_y=True))

        def seconds_of(command, cache):
            start = time.perf_counter()
            run("-m", "featsift", command, file, "--target", "target", NUMBA_CACHE_DIR=f"{folder}/{cache}")
            return time.perf_counter() - start

        for command in "rank", "select":
            seconds = seconds_of(command, cache=command)
            figure = f"{seconds:.1f} s, {seconds / importing:.1f}x the import of pandas and scikit-learn"
            print_check(f"First featsift {command}", figure, "8x", seconds < 8 * importing)

        later = {"select after rank": seconds_of("select", cache="rank") - seconds_of("select", cache="rank")}
        for line in run("-c", LATER_KINDS, NUMBA_CACHE_DIR=f"{folder}/select").decode().splitlines():
            name, seconds = line.split(":")
            later[name] = float(seconds)
        for name, seconds in later.items():
            print_check(f"Later compiling: {name}", f"{max(seconds, 0):.1f} s", "2 s", seconds < 2)


def against_script(name, X, y, least_gain):
    """Returns the seconds of `featsift rank`, once compiled."""
    with tempfile.TemporaryDirectory() as folder:
        file = write_table(folder, X, y)
        rank = partial(run, "-m", "featsift", "rank", file, "--target", "target")
        rank()
        ours, _ = timed(rank, 4)
        theirs, _ = timed(lambda: run("-c", SCRIPT, file), 4)
    print_ratio(f"featsift rank, {name}", ours, "pandas and scikit-learn", theirs, least_gain)
    return ours


def whole_process():
    ratio = against_script("iris", *load_iris(return_X_y=True), least_gain=1) / seconds_of_imports()
    title = "The same, over importing pandas and scikit-learn's forests"
    print_check(title, f"{ratio:.2f}x", "1.5x", ratio <= 1.5)
    against_script("5,000 x 40", *make_classification(5000, 40, random_state=0), least_gain=2)


def second_thread():
    if THREADS == 1:
        return
    X, y = make_classification(60_000, 100, n_informative=10, random_state=0)
    wide = np.random.default_rng(0).standard_normal((2500, 2500))
    model = RandomForestClassifier(n_jobs=THREADS, random_state=0).fit(X[:5000], y[:5000])
    forest = fs.ForestClassifier(200).fit(X[:20_000], y[:20_000])
    tall = np.tile(X.astype(np.float32), (6, 1))
    works = {
        "Forest fit": lambda jobs: fs.ForestClassifier(200, n_jobs=jobs).fit(X, y),
        "Forest predict": lambda jobs: forest.set_params(n_jobs=jobs).predict(tall),
        "Gini": lambda jobs: fs.gini_importance(X, y, n_jobs=jobs),
        "MDA": lambda jobs: fs.mda_importance(X, y, n_jobs=jobs),
        "Lasso path": lambda jobs: fs.lasso_path(
            wide, wide[:, :50].sum(1) + 5 * X[:2500, 0], cv=5, n_jobs=jobs
        ),
        "Permutation": lambda jobs: fs.permutation_importance(
            model, X[5000:35_000], y[5000:35_000], n_jobs=jobs
        ),
        "rank": lambda jobs: fs.rank(X[:20_000], y[:20_000], n_jobs=jobs),
        "select": lambda jobs: fs.select(X[:3000], y[:3000], n_jobs=jobs),
    }
    for name, work in works.items():
        work(2)
        one, _ = timed(partial(work, 1))
        two, _ = timed(partial(work, 2))
        print_ratio(f"{name}, two threads", two, "one thread", one, 1.8)


if __name__ == "__main__":
    run_parts(first_run, whole_process, second_thread)
