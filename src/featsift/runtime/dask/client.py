"""The client's side: an ordered map whose shared arguments reach each worker once.

Dask schedules the tasks, and repeats those of a worker that dies.
"""

import os
import pickle
import threading
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from featsift.runtime.dask import worker
from featsift.runtime.dask.connecting import connect, explained_failures, wait_for_workers
from featsift.runtime.dask.packing import Packer, Reducers
from featsift.runtime.dask.sharing import SharedPieces


class DaskRun:
    """One run's use of Dask. When it is dropped, the workers free what it sent them."""

    def __init__(self, client: Any, reducers: Reducers) -> None:
        self.client, is_ours = connect(client)
        self._session = os.urandom(16).hex()
        self._reducers = reducers
        self._threads_by_worker: dict[str, int] = {}
        self._pieces = SharedPieces(self.client, self._session)
        self.close = weakref.finalize(self, _close, self.client, self._session, is_ours)
        with explained_failures(self.client):
            self._find_workers()

    def n_threads(self) -> int:
        return sum(self._threads_by_worker.values())

    def map(self, task: Callable[..., Any], items: Sequence[Any], shared: tuple[Any, ...]) -> Iterator[Any]:
        """Yield `task(item, *shared)` for each item in order, with three tasks under way for each thread."""
        packer = Packer(self._reducers)
        shared_name = packer.share((task, shared))
        label = getattr(task, "__name__", "task").strip("_")
        # Each task's future, and its pickled item in case it has to be sent again.
        pending: deque[tuple[Any, bytes]] = deque()

        def submit(packed_item: bytes) -> Any:
            self._pieces.supply(packer)
            arguments = self._session, shared_name, tuple(packer.pieces), packed_item
            key = f"featsift_{label}-{os.urandom(16).hex()}"
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                return self.client.submit(worker.run_task, *arguments, key=key)

        def next_result() -> Any:
            future, packed_item = pending.popleft()
            answer = self._result_of(future)
            while isinstance(answer, worker.MissingPieces):
                self._find_workers()
                self._pieces.ask_what_is_held(answer.worker)
                answer = self._result_of(submit(packed_item))
            return pickle.loads(answer)

        self._pieces.packers.append(packer)
        try:
            with explained_failures(self.client):
                for item in items:
                    packed_item = packer.pack(item)
                    pending.append((submit(packed_item), packed_item))
                    if len(pending) >= 3 * self.n_threads():
                        yield next_result()
                while pending:
                    yield next_result()
        finally:
            self._pieces.packers.remove(packer)
            # Dask cancels a task once its future is dropped.
            pending.clear()

    def _result_of(self, future: Any) -> Any:
        """Wait for it, checking now and then that there are still workers."""
        while True:
            with suppress(TimeoutError):
                future.exception(timeout=2)
            if future.done():
                return future.result()
            self._find_workers()

    def _find_workers(self) -> None:
        self._threads_by_worker = wait_for_workers(self.client)
        self._pieces.set_workers(self._threads_by_worker)


def _close(client: Any, session: str, is_ours: bool) -> None:
    """Whatever fails here, the workers forget the run by themselves in time."""
    patience_seconds = 2

    def close() -> None:
        with suppress(Exception):
            if client.status == "running":
                client.run(worker.forget, session, on_error="ignore")
        with suppress(Exception):
            if is_ours:
                client.close(timeout=patience_seconds)

    # The garbage collector may call this from any thread, even from the one that serves the client.
    closing = threading.Thread(target=close, name="featsift closing", daemon=True)
    try:
        closing.start()
    except RuntimeError:  # No thread starts while Python exits.
        close()
    else:
        closing.join(0 if client.asynchronous else patience_seconds)
