"""The whole process, and the gain from a second thread."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import THREADS, print_check, print_ratio, timed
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


def run(*words, **environment):
    subprocess.run([sys.executable, *words], check=True, capture_output=True, env=os.environ | environment)


def whole_process(folder, name, X, y, least_gain):
    """Times a first run, which compiles, and then warm ones. Returns the seconds of a warm one."""
    file = folder / "table.csv"
    pl.DataFrame(X).with_columns(target=y).write_csv(file)

    def rank():
        run("-m", "featsift", "rank", file, "--target", "target", NUMBA_CACHE_DIR=str(folder / name))

    start = time.perf_counter()
    rank()
    first = time.perf_counter() - start
    print_check(f"First featsift rank after installing, {name}", f"{first:.1f} s", "30 s", first < 30)
    ours, _ = timed(rank, 4)
    theirs, _ = timed(lambda: run("-c", SCRIPT, file), 4)
    print_ratio(f"featsift rank, {name}", ours, "pandas and scikit-learn", theirs, least_gain)
    return ours


def against_imports(seconds):
    importing, _ = timed(lambda: run("-c", "import pandas, sklearn.ensemble"), 4)
    ratio = seconds / importing
    title = "The same, over importing pandas and scikit-learn's forests"
    print_check(title, f"{ratio:.2f}x", "1.5x", ratio <= 1.5)


def second_thread():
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


def main():
    with tempfile.TemporaryDirectory() as folder:
        against_imports(whole_process(Path(folder), "iris", *load_iris(return_X_y=True), least_gain=1))
        X, y = make_classification(5000, 40, random_state=0)
        whole_process(Path(folder), "5,000 x 40", X, y, least_gain=2)
    if THREADS > 1:
        second_thread()


if __name__ == "__main__":
    main()
