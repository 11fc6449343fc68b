"""The client's side: an ordered map whose shared arguments reach each worker once.

Dask schedules the tasks, and repeats those of a worker that dies. It cannot repeat scattered data, so what
is lost that way is scattered again.
"""

import os
import pickle
import threading
import time
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from featsift.runtime.dask import worker
from featsift.runtime.dask.connecting import check_versions, connect, explained_failures, wait_for_workers
from featsift.runtime.dask.packing import Packer, Reducers
from featsift.runtime.dask.sharing import SharedPieces

# How often a task is sent before its failure is put down to more than a worker that died.
MOST_ATTEMPTS = 8


class DaskRun:
    """One run's use of Dask. When it is dropped, the workers free what it sent them."""

    def __init__(self, client: Any, reducers: Reducers) -> None:
        self.client, is_ours = connect(client)
        self._reducers = reducers
        self._threads_by_worker: dict[str, int] = {}
        self._pieces = SharedPieces(self.client)
        self.close = weakref.finalize(self, _close, self.client, self._pieces, is_ours)
        with explained_failures(self.client):
            self._find_workers()

    def n_threads(self) -> int:
        return sum(self._threads_by_worker.values())

    def map(self, task: Callable[..., Any], items: Sequence[Any], shared: tuple[Any, ...]) -> Iterator[Any]:
        """Yield `task(item, *shared)` for each item in order, with three tasks under way for each thread."""
        # A worker that has joined since the last map counts from now on, once its version is checked.
        with explained_failures(self.client):
            self._find_workers()
        packer = Packer(self._reducers)
        shared_name = packer.share((task, shared))
        label = getattr(task, "__name__", "task").strip("_")
        # Each task's future, and its pickled item in case it has to be sent again.
        pending: deque[tuple[Any, bytes]] = deque()

        def submit(packed_item: bytes) -> Any:
            arguments = shared_name, self._futures_of(packer), packed_item
            key = f"featsift_{label}-{os.urandom(16).hex()}"
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                return self.client.submit(worker.run_task, *arguments, key=key)

        def next_result() -> Any:
            future, packed_item = pending.popleft()
            for _ in range(MOST_ATTEMPTS):
                with suppress(CancelledError):
                    return pickle.loads(self._result_of(future))
                # Dask cancels every task that needs a lost piece, so they all start again together.
                self._recover()
                future = submit(packed_item)
                for position in range(len(pending)):
                    other, other_item = pending[position]
                    if other.cancelled():
                        pending[position] = submit(other_item), other_item
            return pickle.loads(self._result_of(future))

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
            # Dask cancels a task once its future is dropped.
            pending.clear()

    def _futures_of(self, packer: Packer) -> dict[str, Any]:
        for _ in range(MOST_ATTEMPTS):
            # Scattering fails if it picks a worker whose death the scheduler has not yet noticed.
            with suppress(OSError):
                return self._pieces.futures(packer.pieces)
            self._recover()
        return self._pieces.futures(packer.pieces)

    def _result_of(self, future: Any) -> Any:
        """Wait for it, checking now and then that there are still workers."""
        while True:
            with suppress(TimeoutError):
                future.exception(timeout=2)
            if future.done():
                return future.result()
            self._find_workers()

    def _recover(self) -> None:
        """After a worker's death, wait for others, and have the pieces scattered afresh."""
        if self.client.status != "running":
            raise CancelledError
        # The scheduler needs a moment to notice a death.
        time.sleep(0.2)
        self._find_workers()
        self._pieces.clear()

    def _find_workers(self) -> None:
        found = wait_for_workers(self.client)
        new = [address for address in found if address not in self._threads_by_worker]
        if new:
            check_versions(self.client, new)
        self._threads_by_worker = found


def _close(client: Any, pieces: SharedPieces, is_ours: bool) -> None:
    """Whatever fails here, the scheduler frees the pieces when the client goes."""
    patience_seconds = 2
    pieces.clear()
    if not is_ours:
        return

    def close() -> None:
        with suppress(Exception):
            client.close(timeout=patience_seconds)

    # The garbage collector may call this from any thread, even from the one that serves the client.
    closing = threading.Thread(target=close, name="featsift closing", daemon=True)
    try:
        closing.start()
    except RuntimeError:  # No thread starts while Python exits.
        close()
    else:
        closing.join(0 if client.asynchronous else patience_seconds)
