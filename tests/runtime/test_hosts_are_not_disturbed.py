"""Threads, child processes, read-only installs and long-running programs."""

import gc
import multiprocessing
import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from simulations import two_effects
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

import featsift as fs
from featsift.runtime.parallel import thread_count

X, Y = two_effects(0)
ONLY_LINUX = pytest.mark.skipif(
    sys.platform != "linux", reason="only Linux forks safely after threads have run"
)


def test_several_threads_get_the_answer_of_one_and_leave_blas_as_it_was():
    expected = fs.rank(X, Y).to_json()
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: fs.rank(X, Y).to_json(), range(8))) == {expected}
    assert threadpool_info() == before


@pytest.mark.parametrize(
    "method", [pytest.param("fork", marks=ONLY_LINUX), pytest.param("spawn", marks=pytest.mark.slow)]
)
@pytest.mark.filterwarnings("ignore:.*fork")
def test_children_get_the_answer_of_their_parent(method):
    rows = np.arange(len(Y))
    jobs = [
        (Y > 0, {}),
        (Y, {"sample_weight": rows / 7, "groups": rows // 5}),
        (rows % 3.0, {"time": rows / 2}),
    ]
    expected = [fs.rank(X, y, **roles) for y, roles in jobs]
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert [pool.apply_async(fs.rank, (X, y), roles).get(timeout=120) for y, roles in jobs] == expected


@pytest.mark.slow
def test_a_parallel_grid_search_shares_out_the_cores():
    def threads_in_worker(*_):
        return thread_count(None)

    forest = fs.ForestRegressor(10)
    search = GridSearchCV(forest, {"max_depth": [2, 4]}, scoring=threads_in_worker, n_jobs=-1, cv=2).fit(X, Y)
    assert search.best_score_ == 1


@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 3), (-1, 3), (-2, 2), (8, 8)])
def test_threads_keep_to_the_cpu_quota_that_joblib_finds(monkeypatch, n_jobs, expected):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    assert thread_count(n_jobs) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="the cache folder does not follow HOME")
def test_kernels_run_with_no_writable_folder(tmp_path):
    (tmp_path / "file").touch()
    nowhere = str(tmp_path / "file" / "home")
    environment = os.environ | {"HOME": nowhere, "XDG_CACHE_HOME": nowhere, "NUMBA_CACHE_DIR": ""}
    program = (
        "import numpy, featsift.runtime.randomness as r;"
        "assert r.draw_below(numpy.zeros(1, 'u8'), 1) == 0; assert r.draw_below.stats.cache_path is None"
    )
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


@pytest.mark.slow
def test_a_thousand_calls_leave_no_memory_or_threads_behind():
    def call(count):
        for seed in range(count):
            fs.mda_importance(X[:40, :3], Y[:40], n_estimators=2, random_state=seed)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    call(1)
    threads = threading.active_count()
    tracemalloc.start()
    try:
        before = call(20)
        assert call(1000) - before < 100_000
    finally:
        tracemalloc.stop()
    assert threading.active_count() <= threads + thread_count(None)
