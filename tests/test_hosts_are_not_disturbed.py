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
from featsift.parallel import thread_count

X, Y = two_effects(0)


def test_several_threads_get_the_answer_of_one_and_leave_blas_as_it_was():
    expected = fs.rank(X, Y).to_json()
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: fs.rank(X, Y).to_json(), range(8))) == {expected}
    assert threadpool_info() == before


@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
@pytest.mark.filterwarnings("ignore:.*fork")
def test_children_get_the_answer_of_their_parent(method):
    expected = fs.rank(X, Y > 0)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(fs.rank, (X, Y > 0)).get(timeout=300) == expected


def test_a_parallel_grid_search_shares_out_the_cores():
    def threads_in_worker(*_):
        return thread_count(None)

    forest = fs.ForestRegressor(10)
    search = GridSearchCV(forest, {"max_depth": [2, 4]}, scoring=threads_in_worker, n_jobs=-1, cv=2).fit(X, Y)
    assert search.best_score_ == 1


def test_kernels_run_with_no_writable_folder(tmp_path):
    (tmp_path / "file").touch()
    nowhere = str(tmp_path / "file" / "home")
    environment = os.environ | {"HOME": nowhere, "XDG_CACHE_HOME": nowhere, "NUMBA_CACHE_DIR": ""}
    program = (
        "import numpy, featsift.randomness as r;"
        "assert r.draw_below(numpy.zeros(1, 'u8'), 1) == 0; assert r.draw_below.stats.cache_path is None"
    )
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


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


def test_reordering_renaming_and_rescaling_change_no_clear_verdict():
    rng = np.random.default_rng(0)
    order = rng.permutation(12)
    table = {f"列 {column}": X[:, column] * 10.0 ** rng.integers(-8, 8) + 0.0 for column in order}
    assert fs.select(X, Y > 0, proof=False).kept == ["x0", "x1"]
    assert sorted(fs.select(table, np.where(Y > 0, "a", "b"), proof=False).kept) == ["列 0", "列 1"]
