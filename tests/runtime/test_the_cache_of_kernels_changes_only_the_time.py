"""The disk cache of kernels saves time, and is never needed."""

import errno
import runpy
import sys
import threading
from pathlib import Path

import numba
import numpy as np
import pytest

from featsift.runtime import kernel_cache
from featsift.runtime.jit import on_first_compile

TOY = """
from featsift.runtime.jit import REORDER_SUMS, inner_kernel, kernel

@inner_kernel
def times(x, factor):
    return factor * x

@kernel
def double(x):
    return times(x, 2)

@kernel
def sixfold(x):
    return times(times(x, 2), 3)

@kernel
def total(values):
    result = 0.0
    for index in range(len(values)):
        result += values[index]
    return result

@kernel(fastmath=REORDER_SUMS)
def loose_caller(values):
    return total(values)

@kernel
def strict_caller(values):
    return total(values)
"""


@pytest.fixture
def declare(tmp_path, monkeypatch):
    """Each call gives the kernels as a new process would find them."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "toy.py").write_text(TOY)
    return lambda: runpy.run_path(str(tmp_path / "toy.py"), run_name="__main__")


def fill_the_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("kept_share", [0, 0.01, 0.5])
def test_a_cut_file_is_replaced(declare, tmp_path, kept_share):
    declare()["double"](1)
    files = list(tmp_path.rglob("*.kernel"))
    assert len(files) == 2
    for file in files:
        content = file.read_bytes()
        file.write_bytes(content[: int(kept_share * len(content))])
    assert declare()["double"](21) == 42
    mended = declare()["double"]
    assert mended(4) == 8
    assert mended.stats.cache_hits and not mended.stats.cache_misses


@pytest.mark.parametrize("step", ["write_bytes", "replace"])
def test_a_failed_write_costs_only_time(declare, tmp_path, monkeypatch, step):
    monkeypatch.setattr(Path, step, fill_the_disk)
    assert [declare()["double"](21), declare()["double"](4)] == [42, 8]
    assert not list((tmp_path / "cache").glob("*/*"))


def test_each_signature_gets_its_own_code(declare):
    assert [declare()["double"](1), declare()["double"](0.25)] == [2, 0.5]
    loaded = declare()["double"]
    assert [loaded(1), loaded(0.25)] == [2, 0.5]
    assert not loaded.stats.cache_misses


def test_a_called_kernel_is_compiled_once_for_all_callers_and_constants(declare):
    declare()["double"](1)
    toy = declare()
    assert toy["sixfold"](7) == 42
    assert len(toy["times"].inner.stats.cache_hits) == 1
    assert not toy["times"].inner.stats.cache_misses


def test_digits_do_not_depend_on_which_caller_compiles_first(declare):
    # Added in order, every 1 is rounded away.
    values = np.append(1e16, np.ones(999))
    toy = declare()
    assert [toy[name](values) for name in ("loose_caller", "strict_caller", "total")] == [1e16] * 3


def test_only_long_enough_compiling_is_reported(declare):
    calls = []
    with (
        on_first_compile(lambda: calls.append("at once")),
        on_first_compile(lambda: calls.append("late"), after_seconds=3600),
    ):
        declare()["double"](1)
    with on_first_compile(lambda: calls.append("loaded")):
        declare()["double"](1)
    assert calls == ["at once"]


@pytest.mark.skipif(sys.platform == "win32", reason="has no flock")
@pytest.mark.parametrize("is_finished", [True, False])
def test_a_claimed_kernel_is_waited_for_but_not_for_ever(declare, tmp_path, monkeypatch, is_finished):
    declare()["double"](1)
    (file,) = tmp_path.rglob("double-*.kernel")
    aside = file.rename(tmp_path / "aside")
    monkeypatch.setattr(kernel_cache, "PATIENCE_SECONDS", 20 if is_finished else 0.05)
    double = declare()["double"]
    caller = threading.Thread(target=double, args=[1])
    with kernel_cache._locked(file.with_suffix(".lock")):
        caller.start()
        caller.join(0.3 if is_finished else 60)
        assert caller.is_alive() == is_finished
        aside.replace(file)
    caller.join()
    assert bool(double.stats.cache_hits) == is_finished
