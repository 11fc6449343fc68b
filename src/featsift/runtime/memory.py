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


def memory_budget(memory: Memory) -> int:
    """In bytes, from a count or from text such as "2GB" or "512MiB". None is half of what may be used."""
    if memory is None:
        return usable_memory() // 2
    size = 0.0
    if isinstance(memory, str):
        size = _parse_size(memory)
    elif isinstance(memory, Real):
        size = float(memory)
    if not 10**6 <= size < np.inf:
        raise InputError(f"The memory is {memory!r}; give a size from 1MB up, such as 500MB or 2GB.")
    return int(size)


def _parse_size(text: str) -> float:
    """In bytes, or 0 if the text is not a size."""
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i)?)?b?", text.strip().lower())
    if not found:
        return 0.0
    number, prefix, is_binary = found.groups()
    power = "kmgt".index(prefix) + 1 if prefix else 0
    base = 1024 if is_binary else 1000
    return float(number) * base**power


def usable_memory(root: Path = Path("/")) -> int:
    """The least of the machine's memory, the limits of this process's containers, and its own limits."""
    limits = [psutil.virtual_memory().total, *_container_limits(root)]
    if sys.platform != "win32":
        import resource

        limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def _container_limits(root: Path) -> list[int]:
    """Of this process's control groups and of all that enclose them, in either version."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return []
    limits = []
    for line in lines:
        _, controllers, place = line.split(":", 2)
        if not controllers:
            top, file_name = root / "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            top, file_name = root / "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        innermost = Path(place.lstrip("/"))
        for folder in (innermost, *innermost.parents):
            # The file may be absent, or say "max".
            with suppress(OSError, ValueError):
                limits.append(int((top / folder / file_name).read_text()))
    return limits


class ScratchBytes:
    """Bytes that are appended once and then only read: in memory, or in a scratch file.

    The system removes the file however the process ends. In memory, `capacity` is the
    most that can be appended; on disk it is only checked against the free space.
    """

    def __init__(self, capacity: int, on_disk: bool) -> None:
        self.on_disk = on_disk
        self.size = 0
        self.token = os.urandom(16).hex()  # its name on Dask workers
        self._appending = threading.Lock()
        if not on_disk:
            self._bytes = np.empty(capacity, np.uint8)
            return
        try:
            free = shutil.disk_usage(tempfile.gettempdir()).free
            if free < capacity:
                raise _no_scratch(f"{capacity / 1e6:,.0f} MB are needed, and {free / 1e6:,.0f} MB are free")
            self._file = tempfile.TemporaryFile(buffering=0, prefix="featsift-")  # noqa: SIM115
        except OSError as error:
            raise _no_scratch(error.strerror or error) from error
        weakref.finalize(self, self._file.close)

    @classmethod
    def holding(cls, content: np.ndarray) -> "ScratchBytes":
        """In memory and full, without a copy of the bytes."""
        store = cls(0, on_disk=False)
        store._bytes, store.size = content, len(content)
        return store

    def append(self, content: Any) -> slice:
        """From bytes or a C-ordered array. Returns where it went."""
        added = np.frombuffer(content, np.uint8)
        with self._appending:
            span = slice(self.size, self.size + len(added))
            if self.on_disk:
                self._write(added)
            else:
                self._bytes[span] = added
            self.size = span.stop
        return span

    def _write(self, rest: np.ndarray) -> None:
        try:
            # An unbuffered write may take only a part.
            while len(rest):
                rest = rest[self._file.write(rest.data) :]
        except OSError as error:
            raise _no_scratch(error.strerror or error) from error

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
