"""Compiling on a second core. Numba compiles one kernel at a time in a process, so that takes a second one.

It runs `featsift.models.warm_up`, and hands its work over through the disk cache alone. Nobody waits for it:
whatever it has not finished is compiled here, so it may fail or be stopped at any moment.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from featsift.runtime.jit import on_first_compile
from featsift.runtime.kernel_cache import cache_root
from featsift.runtime.parallel import thread_count

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Its input ends when this process does, however that happens.
_PROGRAM = """
import gc, os, sys, threading
sys.path[:] = sys.argv[1:]
gc.set_threshold(50_000, 50, 100)
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
from featsift.models.warm_up import warm_up
warm_up()
os._exit(0)
"""

# Held while the second process runs, so that calls from many threads start only one.
_running = threading.Lock()


def compiles_side_by_side(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function that takes `n_jobs`. A second process starts only if the call has to compile."""

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with ExitStack() as until_the_end:

            def start() -> None:
                if _can_help(options.get("n_jobs")):
                    with suppress(OSError):
                        until_the_end.enter_context(_second_process())

            with on_first_compile(start, only_ours=True):
                return function(*arguments, **options)

    return call


def _can_help(n_jobs: Any) -> bool:
    # In a frozen or embedding program, `sys.executable` is that program.
    is_python = Path(sys.executable or "").name.lower().startswith("python") and not hasattr(sys, "frozen")
    return is_python and thread_count(n_jobs) > 1 and os.access(cache_root(), os.W_OK)


@contextmanager
def _second_process() -> Iterator[None]:
    if not _running.acquire(blocking=False):
        yield
        return
    try:
        with subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            env=os.environ | {"NUMBA_CACHE_DIR": str(cache_root()), "OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as process:
            try:
                yield
            finally:
                process.kill()
                process.wait()
    finally:
        _running.release()
