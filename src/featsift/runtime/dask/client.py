"""The client's side: an ordered map whose shared arguments reach each worker once.

Dask schedules the tasks and repeats those of a worker that dies. The shared pieces are kept outside its
memory, where they can be scratch files, and where no copy is dropped between one map and the next.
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
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from featsift.errors import InputError
from featsift.runtime.dask import connecting, worker
from featsift.runtime.dask.connecting import check_versions, connect, lost_cluster, no_workers
from featsift.runtime.dask.packing import Packer, Piece
from featsift.runtime.memory import ScratchBytes
from featsift.runtime.parallel import spans

MESSAGE_BYTES = 1 << 24
# Tasks under way, for each thread of the cluster.
TASKS_AHEAD = 3
SCATTERED_BYTES = 1 << 20
CLOSE_SECONDS = 2


class DaskRun:
    """One run's use of a cluster. When it is dropped, the workers free what it sent them."""

    def __init__(self, client: Any) -> None:
        self.client, is_ours = connect(client)
        self.n_bytes_shared = 0  # sent from here; Dask passes each on to all who need it
        self._session, self._lock = os.urandom(16).hex(), threading.RLock()
        self._threads: dict[str, int] = {}
        self._held: dict[str, set[str]] = {}  # the pieces on each worker
        self._owners: dict[str, Any] = {}
        self._packers: list[Packer] = []  # of the maps under way
        self.close = weakref.finalize(self, _close, self.client, self._session, is_ours)
        with _translated(self.client):
            self._find_workers()

    def n_threads(self) -> int:
        return sum(self._threads.values())

    def map(self, task: Callable[..., Any], items: Sequence[Any], shared: tuple[Any, ...]) -> Iterator[Any]:
        packer = Packer()
        pending: deque[tuple[Any, bytes]] = deque()
        name = packer.share((task, shared))
        label = getattr(task, "__name__", "task").strip("_")

        def submit(item: bytes) -> Any:
            self._supply(packer, list(self._held))
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                key = f"featsift_{label}-{os.urandom(16).hex()}"
                return self.client.submit(
                    worker.run_task, self._session, name, (*packer.pieces,), item, key=key
                )

        def next_result() -> Any:
            while isinstance(answer := self._await(pending[0][0]), worker.Lacking):
                self._catch_up(answer.worker)
                pending[0] = submit(pending[0][1]), pending[0][1]
            pending.popleft()
            return pickle.loads(answer)

        self._packers.append(packer)
        try:
            with _translated(self.client):
                for item in map(packer.pack, items):
                    pending.append((submit(item), item))
                    if len(pending) >= TASKS_AHEAD * self.n_threads():
                        yield next_result()
                while pending:
                    yield next_result()
        finally:
            self._packers.remove(packer)
            # Dask cancels a task once its future is dropped.
            pending.clear()

    def _await(self, future: Any) -> Any:
        """Dask itself would wait for ever for a worker to come."""
        while True:
            with suppress(TimeoutError):
                future.exception(timeout=2)
            if future.done():
                return future.result()
            self._find_workers()

    def _find_workers(self) -> None:
        deadline = time.monotonic() + connecting.WORKER_SECONDS
        while not (threads := self.client.nthreads()):
            if time.monotonic() > deadline:
                raise no_workers()
            time.sleep(0.2)
        with self._lock:
            if new := [address for address in threads if address not in self._held]:
                check_versions(self.client, new)
            self._threads, self._held = (
                threads,
                {address: self._held.get(address, set()) for address in threads},
            )

    def _catch_up(self, address: str) -> None:
        """With a worker that lacks pieces."""
        self._find_workers()
        found = self.client.run(worker.held_names, self._session, workers=[address], on_error="ignore")
        with self._lock:
            self._held.update(
                (address, set(names)) for address, names in found.items() if address in self._held
            )

    def _supply(self, packer: Packer, addresses: list[str]) -> None:
        with self._lock:
            self._owners.update((name, piece.owner) for name, piece in packer.pieces.items())
            wanting: dict[frozenset[str], list[str]] = {}
            for address in addresses:
                if lacking := frozenset(packer.pieces.keys() - self._held.get(address, packer.pieces.keys())):
                    wanting.setdefault(lacking, []).append(address)
            for names, workers in wanting.items():
                self._send({name: packer.pieces[name] for name in names}, workers)

    def _send(self, pieces: dict[str, Piece], workers: list[str]) -> None:
        """Pieces that nothing here refers to any more are dropped first."""
        in_use = {name for packer in self._packers for name in packer.pieces}
        in_use.update(name for name, owner in self._owners.items() if owner and owner() is not None)
        self._owners = {name: owner for name, owner in self._owners.items() if name in in_use}
        unneeded = list(set().union(*(self._held[address] for address in workers)) - in_use)
        for parcels, content in _messages(pieces):
            answers = self._deliver(parcels, content, unneeded, workers)
            self.n_bytes_shared += len(content)
            for address, error in answers.items():
                # A worker that has just died cannot be reached, and need not be.
                if isinstance(error, InputError):
                    raise InputError(f"On the worker {address}: {error}") from error
                if isinstance(error, Exception) and not isinstance(error, OSError | KeyError):
                    raise error
            workers = [address for address in workers if answers.get(address, 0) is None]
            for address in answers.keys() - {*workers}:
                self._held.pop(address, None)
            if not workers:
                return
        for address in workers:
            self._held[address] = (self._held[address] - {*unneeded}) | pieces.keys()

    def _deliver(
        self, parcels: list[worker.Parcel], content: np.ndarray, unneeded: list[str], workers: list[str]
    ) -> dict[str, Any]:
        """Each worker's answer, which is None if all went well."""

        def receive(carried: np.ndarray | str, takers: list[str]) -> dict[str, Any]:
            arguments = self._session, parcels, carried, unneeded
            return self.client.run(worker.receive, *arguments, workers=takers, on_error="return")

        answers = {}
        if len(content) >= SCATTERED_BYTES:
            # Scattered bytes travel five times as fast as a call's, but Dask may drop a copy at any time.
            with suppress(OSError, KeyError, TimeoutError):
                scattered = self.client.scatter(content, workers, broadcast=True, hash=False, timeout=1)
                answers = receive(scattered.key, workers)
        missed = [address for address in workers if answers.get(address, 0) is not None]
        return answers | receive(content, missed) if missed else answers


def _messages(pieces: dict[str, Piece]) -> Iterator[tuple[list[worker.Parcel], np.ndarray]]:
    """Small pieces go together, and large ones in several parcels."""
    parcels, contents, size = [], [], 0
    for name, piece in pieces.items():
        on_disk = isinstance(piece.content, ScratchBytes) and piece.content.on_disk
        for span in spans(piece.size, MESSAGE_BYTES) or [slice(0, 0)]:
            parcels.append(worker.Parcel(name, span, piece.size, on_disk))
            contents.append(piece.read(span))
            size += span.stop - span.start
            if size >= MESSAGE_BYTES:
                yield parcels, np.concatenate(contents)
                parcels, contents, size = [], [], 0
    if parcels:
        yield parcels, np.concatenate(contents)


@contextmanager
def _translated(client: Any) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise InputError(
            "One task was under way each time that a worker died, most likely for want of memory. "
            "Give the workers more memory, or fewer threads."
        ) from error
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, CommClosedError | CancelledError) or client.status != "running":
            raise lost_cluster(error) from error
        raise


def _close(client: Any, session: str, is_ours: bool) -> None:
    """Whatever fails here, the workers forget the run by themselves in time."""

    def close() -> None:
        with suppress(Exception):
            if client.status == "running":
                client.run(worker.forget, session, on_error="ignore")
        with suppress(Exception):
            if is_ours:
                client.close(timeout=CLOSE_SECONDS)

    # The garbage collector may call this from any thread, even from the one that serves the client.
    closing = threading.Thread(target=close, name="featsift closing", daemon=True)
    try:
        closing.start()
    except RuntimeError:  # No thread starts while Python exits.
        close()
    else:
        closing.join(0 if client.asynchronous else CLOSE_SECONDS)
