"""Scattering the pieces that tasks share, once each. Dask copies them to the workers that need them."""

import threading
import weakref
from typing import Any, NamedTuple

from featsift.runtime.dask.connecting import WORKER_SECONDS
from featsift.runtime.dask.packing import Piece


class _Scattered(NamedTuple):
    future: Any
    owner: "weakref.ref[Any] | None"


class SharedPieces:
    """The futures of one run's pieces. Dask frees a piece when its last future is dropped."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._scattered: dict[str, _Scattered] = {}

    def futures(self, pieces: dict[str, Piece]) -> dict[str, Any]:
        """By name. A piece is scattered if it is new, or if its last copy went with a worker."""
        with self._lock:
            scattered = {
                name: piece
                for name, piece in self._scattered.items()
                if piece.future.status == "finished" and (name in pieces or _is_alive(piece.owner))
            }
            lacking = [name for name in pieces if name not in scattered]
            if lacking:
                contents = [pieces[name].read() for name in lacking]
                # Fresh keys, so that a piece is never confused with a copy that Dask is just forgetting.
                futures = self._client.scatter(contents, hash=False, timeout=WORKER_SECONDS)
                for name, future in zip(lacking, futures, strict=True):
                    scattered[name] = _Scattered(future, pieces[name].owner)
            self._scattered = scattered
            return {name: scattered[name].future for name in pieces}

    def clear(self) -> None:
        """Without the lock, as the garbage collector may call this."""
        self._scattered = {}


def _is_alive(owner: "weakref.ref[Any] | None") -> bool:
    return owner is not None and owner() is not None
