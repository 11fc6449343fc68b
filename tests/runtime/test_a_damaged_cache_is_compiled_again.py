"""The disk cache of kernels saves time, and is never needed."""

import errno
import runpy

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

TOY = """
from featsift.runtime.jit import kernel

@kernel
def double(x):
    return 2 * x
"""


@pytest.fixture
def declare(tmp_path, monkeypatch):
    """Each call gives the kernel as a new process would find it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "toy.py").write_text(TOY)
    return lambda: runpy.run_path(str(tmp_path / "toy.py"), run_name="__main__")["double"]


def fill_the_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept_share", [0, 0.01, 0.5])
def test_a_cut_file_is_replaced(declare, tmp_path, suffix, kept_share):
    declare()(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    content = file.read_bytes()
    file.write_bytes(content[: int(kept_share * len(content))])
    assert declare()(21) == 42
    mended = declare()
    assert mended(4) == 8
    assert mended.stats.cache_hits and not mended.stats.cache_misses


@pytest.mark.parametrize("step", ["_save_index", "_save_data"])
def test_a_failed_write_costs_only_time(declare, monkeypatch, step):
    monkeypatch.setattr(IndexDataCacheFile, step, fill_the_disk)
    assert [declare()(21), declare()(4)] == [42, 8]


def test_a_new_index_never_leads_to_the_code_of_another_signature(declare, tmp_path, monkeypatch):
    declare()(1)
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", fill_the_disk)
    assert [declare()(0.25), declare()(0.25)] == [0.5, 0.5]
