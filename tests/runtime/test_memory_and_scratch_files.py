import errno
import os
import shutil
import sys
import tempfile

import psutil
import pytest

import featsift as fs
from featsift.runtime.memory import ScratchBytes, memory_budget, usable_memory


@pytest.mark.parametrize(
    ("given", "size"), [("2GB", 2 * 10**9), ("1.5 gib", 3 * 2**29), ("500m", 5 * 10**8), (10**7, 10**7)]
)
def test_sizes(given, size):
    assert memory_budget(given) == size


@pytest.mark.parametrize("given", ["lots", "2", "-1GB", 0, float("nan")])
def test_other_sizes_are_refused(given):
    with pytest.raises(fs.InputError, match="such as 500MB"):
        memory_budget(given)


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/pod/job", {"pod/memory.max": "3000000", "pod/job/memory.max": "max"}),
        ("7:cpu,memory:/docker/1", {"memory/memory.limit_in_bytes": "3000000"}),
    ],
)
def test_a_container_limits_the_memory(tmp_path, line, files):
    for name, text in {
        "proc/self/cgroup": line,
        **{f"sys/fs/cgroup/{k}": v for k, v in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_memory(tmp_path) == 3_000_000


def test_windows_is_asked_for_its_memory(tmp_path, monkeypatch):
    machine = psutil.virtual_memory()._replace(total=64 * 10**9)
    with monkeypatch.context() as patch:
        patch.setattr(psutil, "virtual_memory", lambda: machine)
        patch.setattr(sys, "platform", "win32")
        patch.setitem(sys.modules, "resource", None)
        assert usable_memory(tmp_path) == 64 * 10**9


@pytest.mark.skipif(sys.platform == "win32", reason="there the file has a name until it is closed")
def test_a_scratch_file_has_no_name_to_leave_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    store = ScratchBytes(0, on_disk=True)
    store.append(bytes(10_000))
    span = store.append(b"rows")
    assert (store.view(span).tobytes(), os.listdir(tmp_path)) == (b"rows", [])


@pytest.mark.parametrize("when", ["before", "while writing"])
def test_a_full_disk_is_a_clear_error(miniature, make_table, as_folder, monkeypatch, when):
    class Full:
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

        def close(self):
            pass

    # Only held rows are kept, so there must be more of them than the budget has room for.
    monkeypatch.setattr("featsift.tables.source.MOST_HELD_ROWS", 10_000)
    folder = as_folder(make_table(20_000))
    if when == "before":
        usage = shutil.disk_usage(folder)._replace(free=1_000)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    else:
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Full())
    with pytest.raises(fs.InputError, match=r"no room for scratch files.*TMPDIR"):
        fs.rank(folder, "y", memory="1MB")
