"""Sending each worker the pieces that it lacks, and telling it which to drop.

The pieces are kept outside Dask's own memory, where they can be scratch files, and where no copy is dropped
between one map and the next.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from featsift.errors import InputError
from featsift.runtime.dask import worker
from featsift.runtime.dask.connecting import check_versions
from featsift.runtime.dask.packing import Packer, Piece
from featsift.runtime.memory import ScratchBytes


class SharedPieces:
    """The client's record of which worker holds which pieces of one run."""

    def __init__(self, client: Any, session: str) -> None:
        self.packers: list[Packer] = []  # of the maps under way
        self._client = client
        self._session = session
        self._lock = threading.RLock()
        self._held: dict[str, set[str]] = {}  # the names of pieces, by the worker's address
        self._owners: dict[str, Any] = {}  # each piece's `owner`, by its name

    def set_workers(self, addresses: Iterable[str]) -> None:
        """Forget the workers that have gone, and check those that are new."""
        with self._lock:
            held = {address: self._held.get(address, set()) for address in addresses}
            new = [address for address in held if address not in self._held]
            if new:
                check_versions(self._client, new)
            self._held = held

    def ask_what_is_held(self, address: str) -> None:
        """Correct the record of a worker that turned out to lack pieces."""
        found = self._client.run(worker.held_names, self._session, workers=[address], on_error="ignore")
        with self._lock:
            if address in found and address in self._held:
                self._held[address] = set(found[address])

    def supply(self, packer: Packer) -> None:
        """Bring every worker up to date with the packer's pieces."""
        with self._lock:
            for name, piece in packer.pieces.items():
                self._owners[name] = piece.owner
            workers_by_need: dict[frozenset[str], list[str]] = {}
            for address, held in self._held.items():
                lacking = frozenset(packer.pieces.keys() - held)
                if lacking:
                    workers_by_need.setdefault(lacking, []).append(address)
            for names, workers in workers_by_need.items():
                self._send({name: packer.pieces[name] for name in names}, workers)

    def _send(self, pieces: dict[str, Piece], workers: list[str]) -> None:
        unneeded = self._unneeded_pieces(workers)
        for parcels, content in _messages(pieces):
            workers = self._deliver(parcels, content, list(unneeded), workers)
            if not workers:
                return
        for address in workers:
            self._held[address] = (self._held[address] - unneeded) | pieces.keys()

    def _unneeded_pieces(self, workers: list[str]) -> set[str]:
        """Those that the workers hold, but that nothing here refers to any more."""
        in_use = {name for packer in self.packers for name in packer.pieces}
        in_use.update(name for name, owner in self._owners.items() if owner and owner() is not None)
        self._owners = {name: owner for name, owner in self._owners.items() if name in in_use}
        return {name for address in workers for name in self._held[address]} - in_use

    def _deliver(
        self, parcels: list[worker.Parcel], content: np.ndarray, unneeded: list[str], workers: list[str]
    ) -> list[str]:
        """Send one message, and return the workers that received it."""
        # For each worker that was tried: its error, or None.
        errors: dict[str, Exception | None] = {}

        def send(carried: np.ndarray | str, addresses: list[str]) -> None:
            arguments = self._session, parcels, carried, unneeded
            errors.update(self._client.run(worker.receive, *arguments, workers=addresses, on_error="return"))

        def has_received(address: str) -> bool:
            return address in errors and errors[address] is None

        if len(content) >= 2**20:
            # Scattered bytes travel five times as fast as a call's, but Dask may drop a copy at any time.
            with suppress(OSError, KeyError, TimeoutError):
                scattered = self._client.scatter(content, workers, broadcast=True, hash=False, timeout=1)
                send(scattered.key, workers)
        missed = [address for address in workers if not has_received(address)]
        if missed:
            send(content, missed)

        for address, error in errors.items():
            if error is None:
                continue
            if isinstance(error, InputError):
                raise InputError(f"On the worker {address}: {error}") from error
            if isinstance(error, Exception) and not isinstance(error, OSError | KeyError):
                raise error
            # A worker that has just died cannot be reached, and need not be.
            self._held.pop(address, None)
        return [address for address in workers if has_received(address)]


def _messages(pieces: dict[str, Piece]) -> Iterator[tuple[list[worker.Parcel], np.ndarray]]:
    """Small pieces go together, and large ones in several parcels."""
    message_bytes = 16 * 2**20
    parcels: list[worker.Parcel] = []
    contents: list[np.ndarray] = []
    size = 0
    for name, piece in pieces.items():
        on_disk = isinstance(piece.content, ScratchBytes) and piece.content.on_disk
        # An empty piece still needs a parcel.
        for start in range(0, max(piece.size, 1), message_bytes):
            span = slice(start, min(start + message_bytes, piece.size))
            parcels.append(worker.Parcel(name, span, piece.size, on_disk))
            contents.append(piece.read(span))
            size += span.stop - span.start
            if size >= message_bytes:
                yield parcels, np.concatenate(contents)
                parcels, contents = [], []
                size = 0
    if parcels:
        yield parcels, np.concatenate(contents)
