"""How much memory a run may fill, and where bytes go that would not fit."""

import mmap
import os
import re
import shutil
import sys
import tempfile
import threading
import weakref
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from featsift.errors import InputError

Memory = int | str | None

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i)?)?b?\s*", re.IGNORECASE).fullmatch
_LEAST_BUDGET = 10**6


def memory_budget(memory: Memory) -> int:
    """In bytes, from a count or from text such as "2GB" or "512MiB". None is half of what may be used."""
    if memory is None:
        return usable_memory() // 2
    size = float(memory) if isinstance(memory, Real) else 0.0
    if isinstance(memory, str) and (found := _SIZE(memory)):
        power = "kmgt".index(found[2].lower()) + 1 if found[2] else 0
        size = float(found[1]) * (1024 if found[3] else 1000) ** power
    if not _LEAST_BUDGET <= size < np.inf:
        raise InputError(f"The memory is {memory!r}; give a size from 1MB up, such as 500MB or 2GB.")
    return int(size)


def usable_memory(root: Path = Path("/")) -> int:
    """The least of the machine's memory, the limits of this process's containers, and its own limits."""
    limits = [psutil.virtual_memory().total, *_container_limits(root)]
    if sys.platform != "win32":
        import resource

        limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def _container_limits(root: Path) -> list[int]:
    """Of this process's control groups and of all that enclose them, in either version."""
    limits, lines = [], []
    with suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, place in (line.split(":", 2) for line in lines):
        if controllers and "memory" not in controllers.split(","):
            continue
        top, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        group = Path(place.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                limits.append(int((root / "sys/fs/cgroup" / top / folder / name).read_text()))
    return limits


class ScratchBytes:
    """Bytes that are appended once and then only read: in memory, or in a scratch file.

    The system removes the file however the process ends. In memory, `capacity` is the
    most that can be appended; on disk it is only checked against the free space.
    """

    def __init__(self, capacity: int, on_disk: bool) -> None:
        self.on_disk, self.size, self.token = on_disk, 0, os.urandom(16).hex()
        self._appending = threading.Lock()
        if not on_disk:
            self._bytes = np.empty(capacity, np.uint8)
            return
        try:
            if (free := shutil.disk_usage(tempfile.gettempdir()).free) < capacity:
                raise _no_scratch(f"{capacity / 1e6:,.0f} MB are needed, and {free / 1e6:,.0f} MB are free")
            self._file = tempfile.TemporaryFile(buffering=0, prefix="featsift-")  # noqa: SIM115
        except OSError as error:
            raise _no_scratch(error.strerror or error) from error
        weakref.finalize(self, self._file.close)

    def append(self, content: Any) -> slice:
        """From bytes or a C-ordered array. Returns where it went."""
        rest = np.frombuffer(content, np.uint8)
        with self._appending:
            span = slice(self.size, self.size + len(rest))
            if not self.on_disk:
                self._bytes[span] = rest
            try:
                while self.on_disk and len(rest):
                    rest = rest[self._file.write(rest.data) :]
            except OSError as error:
                raise _no_scratch(error.strerror or error) from error
            self.size = span.stop
        return span

    def view(self, span: slice = slice(None), writeable: bool = False) -> np.ndarray:
        """Not a copy, and never to be written to. Mapped pages count as used memory until it is dropped."""
        if not self.on_disk:
            return self._bytes[span]
        start, stop, _ = span.indices(self.size)
        if start >= stop:
            return np.empty(0, np.uint8)
        skipped = start % mmap.ALLOCATIONGRANULARITY
        access = mmap.ACCESS_COPY if writeable else mmap.ACCESS_READ
        mapped = mmap.mmap(self._file.fileno(), stop - start + skipped, access=access, offset=start - skipped)
        return np.frombuffer(mapped, np.uint8)[skipped:]


def _no_scratch(reason: object) -> InputError:
    return InputError(
        f"There is no room for scratch files in {tempfile.gettempdir()!r}: {reason}. "
        "Free some disk space, point TMPDIR to a larger disk, or raise --memory."
    )
