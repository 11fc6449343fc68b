"""One ordered map over tasks. Results never depend on how many workers there are."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from featsift.errors import InputError
from featsift.runtime.memory import Memory, memory_budget
from featsift.runtime.progress import Progress, ProgressCallback, progress_callback

Result = TypeVar("Result")


@dataclass(frozen=True)
class Runner:
    """Where tasks run. `Runner()` runs them in the calling thread, as a task's own subtasks should."""

    n_threads: int = 1
    client: Any = None  # a `DaskRun`
    report: ProgressCallback | None = None
    memory: int | None = None  # in bytes

    @classmethod
    def create(
        cls, n_jobs: int | None = None, client: Any = None, progress: Progress = None, memory: Memory = None
    ) -> "Runner":
        """From the options that every public function takes."""
        budget = None if memory is None else memory_budget(memory)
        local = cls(thread_count(n_jobs), None, progress_callback(progress), budget)
        if client is None:
            return local
        from featsift.runtime.dask.client import DaskRun

        return replace(local, client=client if isinstance(client, DaskRun) else DaskRun(client))

    @property
    def budget(self) -> int:
        """The bytes that a table's encoded form may fill before it goes to scratch files."""
        return self.memory or memory_budget(None)

    @property
    def local(self) -> "Runner":
        """The same threads without the cluster, for work that is cheaper than sending it."""
        return replace(self, client=None)

    def map(
        self, task: Callable[..., Result], items: Sequence[Any], *shared: Any, stage: str = ""
    ) -> Iterator[Result]:
        """Yield `task(item, *shared)` for each item, in order, holding only a few results at a time.

        `task` is a module-level function and large inputs go in `shared`, so that both can be sent
        to other machines. Progress is reported under `stage`, if it has a name.
        """
        report = self.report if stage else None
        with single_threaded_blas():
            try:
                if report:
                    report(stage, 0, len(items))
                for done, result in enumerate(self._results(task, items, shared), 1):
                    if report and done < len(items):
                        report(stage, done, len(items))
                    yield result
            finally:
                if report:
                    report(stage, len(items), len(items))

    def _results(
        self, task: Callable[..., Result], items: Sequence[Any], shared: tuple[Any, ...]
    ) -> Iterator[Result]:
        if self.client is not None and len(items):
            yield from self.client.map(task, items, shared)
            return
        if self.n_threads == 1 or len(items) == 1:
            yield from (task(item, *shared) for item in items)
            return
        # A pool per call: one that outlived the call would be dead in a forked child.
        pool = ThreadPoolExecutor(self.n_threads, "featsift")
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(task, item, *shared))
                if len(pending) > 2 * self.n_threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def thread_count(n_jobs: int | None) -> int:
    """None is every core that the process may use; -1 is all cores, -2 all but one."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"The number of jobs is {n_jobs!r}; give a count, or -1 for every core.")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    # joblib knows of affinity and of a container's quota. It is slow to import, so only a run does.
    import joblib

    cores = joblib.cpu_count()
    if n_jobs is not None:
        return max(1, cores + 1 + n_jobs)
    # joblib sets this in its workers, so that a parallel grid search does not oversubscribe.
    return max(1, min(cores, int(os.environ.get("NUMBA_NUM_THREADS", cores))))


def spans(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into tasks of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


class _BlasLimit:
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
