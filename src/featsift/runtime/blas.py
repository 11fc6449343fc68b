"""Keeping BLAS to one thread while featsift runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


class _BlasLimit:
    """The limit is the whole process's, so the first caller sets it and the last one lifts it."""

    lock = threading.Lock()
    holders = 0
    limiter: Any = None


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Our threads supply the parallelism; BLAS threads would fight them and change the rounding."""
    with _BlasLimit.lock:
        if _BlasLimit.holders == 0:
            _BlasLimit.limiter = _thread_pools().limit(limits=1, user_api="blas")
        _BlasLimit.holders += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.holders -= 1
            if _BlasLimit.holders == 0:
                _BlasLimit.limiter.restore_original_limits()


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  Kernels use SciPy's BLAS, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
