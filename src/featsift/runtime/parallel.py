"""One ordered map over tasks. Results never depend on how many workers there are."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeVar

from featsift.errors import InputError
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.dask.client import DaskRun
from featsift.runtime.memory import Memory, memory_budget
from featsift.runtime.progress import Progress, ProgressCallback, progress_callback

Result = TypeVar("Result")


@dataclass(frozen=True)
class Runner:
    """Where tasks run. `Runner()` runs them in the calling thread, as a task's own subtasks should."""

    n_threads: int = 1
    client: DaskRun | None = None
    report: ProgressCallback | None = None
    memory: int | None = None  # in bytes

    @classmethod
    def create(
        cls, n_jobs: int | None = None, client: Any = None, progress: Progress = None, memory: Memory = None
    ) -> "Runner":
        """From the options that every public function takes."""
        budget = None if memory is None else memory_budget(memory)
        n_threads = thread_count(n_jobs)
        if client is not None and not isinstance(client, DaskRun):
            client = DaskRun(client, reducers={Runner: _reduce_for_worker})
        return cls(n_threads, client, progress_callback(progress), budget)

    @property
    def budget(self) -> int:
        """The bytes that a table's encoded form may fill before it goes to scratch files."""
        return self.memory or memory_budget(None)

    @property
    def local(self) -> "Runner":
        """The same threads without Dask, for work that is cheaper than sending it."""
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
        elif self.n_threads == 1 or len(items) == 1:
            for item in items:
                yield task(item, *shared)
        else:
            yield from self._results_of_threads(task, items, shared)

    def _results_of_threads(
        self, task: Callable[..., Result], items: Sequence[Any], shared: tuple[Any, ...]
    ) -> Iterator[Result]:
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


def _reduce_for_worker(runner: Runner) -> tuple[Any, ...]:
    """How a runner is pickled for a Dask worker, where a task's own subtasks run in its thread."""
    return Runner, (1, None, None, runner.memory)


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
