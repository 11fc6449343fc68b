"""The one way to declare a Numba kernel, with a disk cache that notices changes in other files."""

import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_declaring = threading.Lock()

# Every fast-math licence except "no NaN" and "no infinity", which break isnan.
REORDER_SUMS = {"reassoc", "contract", "arcp", "nsz"}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile without the GIL and without checks for division by zero. Options are `numba.njit`'s."""
    if function is None:
        return lambda function: kernel(function, **options)
    folder = _cache_folder(Path(function.__code__.co_filename))
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True} | options
    compiled = numba.njit(**options)(function)
    if not folder:
        return compiled
    with _declaring:
        # Numba reads this setting once, as a cache is made; other libraries must not see our value.
        before = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = folder
        try:
            # `cache=True` does the same with Numba's own class. It raises where it can write nowhere.
            with suppress(RuntimeError):
                compiled._cache = _ExpendableCache(function)
        finally:
            numba.config.CACHE_DIR = before
    return compiled


class _ExpendableCache(FunctionCache):
    """A cache only saves time: what cannot be read is compiled again, and a failed write is skipped."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            self._discard()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Saving reads the index too, which may be damaged in a folder where it cannot be removed.
        with suppress(Exception):
            super().save_overload(signature, compiled)

    def _discard(self) -> None:
        """The data files go first: a new index uses their names again, perhaps for other signatures."""
        with suppress(OSError):
            for suffix in ".nbc", ".nbi":
                for file in Path(self.cache_path).glob(f"{self._impl.filename_base}*{suffix}"):
                    file.unlink(missing_ok=True)


def inner_kernel(function: Any = None, /, **options: Any) -> Any:
    """A kernel for other kernels only, which allocates nothing: no reference counts, no call overhead."""
    return kernel(function, **({"_nrt": False, "no_cpython_wrapper": True, "forceinline": True} | options))


@contextmanager
def on_first_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call back once if a kernel has to be compiled, rather than loaded, inside the block."""

    class Listener(event.Listener):
        has_called = False

        def on_start(self, _: object) -> None:
            if not self.has_called:
                self.has_called = True
                callback()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


@cache
def _cache_folder(source: Path) -> str:
    """A folder named after `source` and all of our files that it imports; empty if none is writable."""
    digest = hashlib.sha256(f"bounds checks: {numba.config.BOUNDSCHECK}".encode())
    files = [source]
    for file in files:
        text, imported = _read_source(file)
        digest.update(text)
        files += [other for other in imported if other not in files]
    folder = Path(numba.config.CACHE_DIR or user_cache_path("featsift")) / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return ""
    return str(folder) if os.access(folder, os.W_OK) else ""


@cache
def _read_source(file: Path) -> tuple[bytes, list[Path]]:
    """A file's bytes, and the files of the featsift modules that it imports."""
    text = file.read_bytes()
    imported = []
    for name in dict.fromkeys(re.findall(rb"^from featsift\.([\w.]+) import", text, re.MULTILINE)):
        module = Path(__file__).parents[1].joinpath(*name.decode().split("."))
        imported.append(module / "__init__.py" if module.is_dir() else module.with_suffix(".py"))
    return text, imported
