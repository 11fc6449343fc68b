"""A forked child inherits polars' thread pools without their threads, and would wait on them for ever.

`survives_fork` guards every public entry point. Where the threads are gone, it hands the call to a new
process, which is kept for the child's later calls.
"""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# A probe that is merely slow costs only the start of a process, so the first wait is short.
PATIENCE_SECONDS = 1.0
# Before a call that cannot be handed over is refused.
LAST_PATIENCE_SECONDS = 10.0
_IMPORTED_BY = os.getpid()


def survives_fork(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        polars_works = _probe_polars(os.getpid())
        if polars_works.is_set():
            return function(*arguments, **options)
        from featsift.runtime.subprocess_calls import UnsendableError, call_in_subprocess

        try:
            return call_in_subprocess(call, arguments, options)
        except UnsendableError:
            if not polars_works.wait(LAST_PATIENCE_SECONDS):
                raise
        return function(*arguments, **options)

    return call


@cache
def _probe_polars(_process: int) -> threading.Event:
    """An event that is set once polars is known to work in this process. Only a forked one is timed."""
    works = threading.Event()
    if not _was_forked():
        works.set()
        return works
    import polars as pl

    def use_every_thread_pool() -> None:
        try:
            pl.Series([2.0, 1.0]).fill_nan(None).sort()
            pl.scan_csv(b"a\n2\n1\n").sort("a").collect(engine="streaming")
        finally:
            works.set()

    threading.Thread(target=use_every_thread_pool, name="featsift probe", daemon=True).start()
    works.wait(PATIENCE_SECONDS)
    return works


def _was_forked() -> bool:
    if not hasattr(os, "fork"):
        return False
    if os.getpid() != _IMPORTED_BY:
        return True
    # This module may have been imported after the fork, and then only the system knows.
    if sys.platform == "linux":
        with suppress(OSError):
            flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
            forked_without_exec = 0x40  # PF_FORKNOEXEC
            return bool(int(flags) & forked_without_exec)
    return _runs_the_command_of_its_parent()


def _runs_the_command_of_its_parent() -> bool:
    import psutil

    try:
        return psutil.Process(os.getppid()).cmdline() == psutil.Process().cmdline()
    except psutil.Error:
        return False
