"""polars' threads do not survive a fork, and no call may wait on them."""

import multiprocessing
import os
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from simulations import two_effects
from sklearn.linear_model import LinearRegression

import featsift as fs
from featsift.runtime import forking

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely after threads have run"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]

X, Y = two_effects(0)
SHOPS, LABELS = np.where(X[:, 1] > 0, "north", "south"), np.where(Y > 0, "yes", "no")
INHERITED = pl.DataFrame({"size": X[:, 0], "shop": SHOPS, "y": LABELS})
FEATURES = INHERITED.drop("y")
PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture(scope="module")
def in_child():
    INHERITED.sort("size")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        yield lambda job: pool.apply_async(job).get(timeout=600)


def rank_polars():
    result = fs.rank(INHERITED, "y")
    return result, result.to_frame().rows(), str(result)


def read_files():
    return fs.read_table(PENGUINS).rows(), fs.scan_table(PENGUINS).rows()


def fit_and_predict():
    table = pd.DataFrame({"size": X[:, 0], "shop": SHOPS})
    forest = fs.ForestClassifier(10, random_state=0)
    assert forest.fit(table, LABELS) is forest
    return forest.predict(table).tolist(), forest.feature_names_in_.tolist()


def fit_a_selector():
    selector = fs.FeatureSelector().fit(FEATURES, LABELS)
    return selector.transform(FEATURES).rows(), selector.selection_.transform(FEATURES).rows()


def score_by_a_lambda():
    model = LinearRegression().fit(X, Y)
    result = fs.permutation_importance(
        model, X, Y, scoring=lambda model, X, y: model.score(X, y), random_state=0
    )
    return result.values.tolist()


def report_progress():
    steps = []
    fs.lasso_path(X, Y, 5, progress=lambda *step: steps.append(step))
    assert steps
    return steps


def warn_and_refuse():
    def noisy_score(model, X, y):
        warnings.warn("from the scorer", stacklevel=1)
        return model.score(X, y)

    with pytest.warns(UserWarning, match="from the scorer"):
        fs.permutation_importance(LinearRegression().fit(X, Y), X, Y, scoring=noisy_score)
    with pytest.raises(fs.InputError, match="nothing to predict") as refusal:
        fs.rank(X, ["same"] * len(X))
    return str(refusal.value)


@pytest.mark.parametrize(
    "job",
    [
        rank_polars,
        read_files,
        fit_and_predict,
        fit_a_selector,
        score_by_a_lambda,
        report_progress,
        warn_and_refuse,
    ],
)
def test_a_child_gets_the_answer_of_its_parent(in_child, job):
    expected = job()
    assert in_child(job) == expected


def hold_a_lock():
    forking.LAST_PATIENCE_SECONDS = 0
    return fs.rank(X, Y, scoring=threading.Lock())


def test_what_cannot_be_handed_over_is_refused(in_child):
    with pytest.raises(fs.InputError, match="spawn"):
        in_child(hold_a_lock)


@pytest.mark.slow
def test_featsift_may_be_imported_only_after_the_fork():
    program = f"""
import os, signal, polars
polars.Series([2.0, 1.0]).fill_nan(None).sort()
if os.fork() == 0:
    signal.alarm(120)
    import featsift
    from featsift.runtime import forking
    print(forking._runs_the_command_of_its_parent(), featsift.read_table({str(PENGUINS)!r}).shape)
else:
    os.wait()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=150)
    assert done.stdout == f"True {fs.read_table(PENGUINS).shape}\n"


def test_an_ordinary_process_is_never_timed(monkeypatch):
    monkeypatch.setattr(forking, "PATIENCE_SECONDS", 0)
    forking._probe_polars.cache_clear()
    assert forking.survives_fork(os.getpid)() == os.getpid()
