"""Compiled kernels on disk. Unlike Numba's own cache, this one notices changes in other files.

Each signature has one file, which appears whole or not at all, so any number of processes may share a cache.
It only saves time: what cannot be read is compiled again, and a failed write is skipped.
"""

import hashlib
import pickle
import re
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import serialize
from numba.core.caching import NullCache
from platformdirs import user_cache_path

from featsift.runtime.compiler import OuterCompiler

# For another process that is compiling the same kernel. It may have been suspended.
PATIENCE_SECONDS = 20.0


class KernelCache(NullCache):
    """The stored forms of one function, as one compiler makes them."""

    def __init__(self, function: Callable[..., Any], compiler: type[OuterCompiler], folder: Path) -> None:
        self.function = function
        self.compiler = compiler
        self.folder = folder

    @property
    def cache_path(self) -> str:
        return str(self.folder)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            return self.compiler.unpack(context, pickle.loads(self._file(signature, context).read_bytes()))
        except Exception:  # Unpickling damaged bytes can raise anything.
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return  # It holds addresses that are only good in this process.
        file = self._file(signature, compiled.target_context)
        unfinished = file.with_suffix(f".{uuid.uuid4().hex[:16]}.tmp")
        with suppress(OSError):
            try:
                unfinished.write_bytes(serialize.dumps(self.compiler.pack(compiled)))
                unfinished.replace(file)
            finally:
                unfinished.unlink(missing_ok=True)

    @contextmanager
    def claimed(self, signature: Any, context: Any) -> Iterator[None]:
        """Wait while another process compiles this, since it is further on, then make others wait."""
        file = self._file(signature, context)
        with ExitStack() as stack:
            with suppress(OSError):
                if not file.exists():
                    stack.enter_context(_locked(file.with_suffix(".lock")))
            yield

    def _file(self, signature: Any, context: Any) -> Path:
        processor = context.codegen().magic_tuple()
        key = (self.function.__code__.co_firstlineno, self.compiler.__name__, signature, processor)
        return self.folder / f"{self.function.__name__}-{_digest(repr(key).encode())}.kernel"


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    """The system frees the lock if its holder dies. Without it, two processes only do the same work."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    deadline = time.monotonic() + PATIENCE_SECONDS
    with file.open("ab") as lock:
        while time.monotonic() < deadline:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.02)
        try:
            yield
        finally:
            with suppress(OSError):
                # Closing would not free it if a child had been forked meanwhile.
                fcntl.flock(lock, fcntl.LOCK_UN)
                file.unlink()


def cache_root() -> Path:
    return Path(numba.config.CACHE_DIR or user_cache_path("featsift"))


@cache
def cache_folder(source: Path) -> Path | None:
    """A folder named after `source` and all of our files that it imports. None if it cannot be made."""
    versions = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__)
    texts = [repr((versions, numba.config.BOUNDSCHECK, int(numba.config.OPT))).encode()]
    files = [source]
    try:
        for file in files:
            text, imported = _read_source(file)
            texts.append(text)
            files += [other for other in imported if other not in files]
        folder = cache_root() / _digest(b"".join(texts))
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@cache
def _read_source(file: Path) -> tuple[bytes, list[Path]]:
    """A file's bytes, and the files of the featsift modules that it imports."""
    text = file.read_bytes()
    imported = []
    for name in dict.fromkeys(re.findall(rb"^from featsift\.([\w.]+) import", text, re.MULTILINE)):
        module = Path(__file__).parents[1].joinpath(*name.decode().split("."))
        imported.append(module / "__init__.py" if module.is_dir() else module.with_suffix(".py"))
    return text, imported
