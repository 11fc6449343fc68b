"""What runs on a worker: keeping the pieces that a run shares, and running its tasks."""

import pickle
import threading
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.memory import ScratchBytes, memory_budget

# If the client dies without a word, its pieces go after this long. One that is only slow sends them again.
IDLE_SECONDS = 600


class MissingPieces(NamedTuple):
    """A task's answer on a worker that is new, or that has lost what it was sent."""

    worker: str


class Parcel(NamedTuple):
    """A stretch of a piece."""

    name: str
    span: slice
    piece_size: int
    on_disk: bool


@dataclass
class _Session:
    """What one run keeps on one worker."""

    pieces: dict[str, ScratchBytes] = field(default_factory=dict)
    arriving: dict[str, ScratchBytes] = field(default_factory=dict)
    loaded: dict[str, Any] = field(default_factory=dict)
    loading: threading.Lock = field(default_factory=threading.Lock)
    last_used: float = 0.0


# By the run's name and the worker's, since workers may share a process.
_SESSIONS: dict[tuple[str, str], _Session] = {}
_CURRENT = threading.local()


def receive(
    session: str, parcels: list[Parcel], carried: np.ndarray | str, unneeded: list[str], dask_worker: Any
) -> None:
    """`carried` holds the parcels' bytes one after another, or is their key among the worker's data."""
    content = dask_worker.data[carried] if isinstance(carried, str) else carried
    key = session, dask_worker.address
    if key not in _SESSIONS:
        _SESSIONS[key] = _Session()
        dask_worker.loop.call_later(IDLE_SECONDS, _expire, key, dask_worker.loop)
    own = _SESSIONS[key]
    own.last_used = time.monotonic()
    for name in unneeded:
        own.pieces.pop(name, None)
        own.loaded.pop(name, None)
    offset = 0
    for parcel in parcels:
        length = parcel.span.stop - parcel.span.start
        if parcel.span.start == 0:
            on_disk = parcel.on_disk or not _fits_in_memory(parcel.piece_size, own, dask_worker)
            own.arriving[parcel.name] = ScratchBytes(parcel.piece_size, on_disk=on_disk)
        store = own.arriving.get(parcel.name)
        # A parcel may come twice, if its first delivery seemed to fail.
        if store is not None and store.size == parcel.span.start:
            store.append(content[offset : offset + length])
            if store.size == parcel.piece_size:
                own.pieces[parcel.name] = own.arriving.pop(parcel.name)
        offset += length


def _fits_in_memory(size: int, own: _Session, dask_worker: Any) -> bool:
    """Small pieces always do. Large ones may fill a quarter of the worker's memory."""
    if size <= 16 * 2**20:
        return True
    worker_limit = dask_worker.memory_manager.memory_limit or np.inf
    room = min(memory_budget(None) / 2, worker_limit / 4)
    used = sum(store.size for store in own.pieces.values() if not store.on_disk)
    return used + size <= room


def held_names(session: str, dask_worker: Any) -> list[str]:
    return list(_SESSIONS.get((session, dask_worker.address), _Session()).pieces)


def forget(session: str, dask_worker: Any) -> None:
    _SESSIONS.pop((session, dask_worker.address), None)


def _expire(key: tuple[str, str], loop: Any) -> None:
    if key in _SESSIONS and time.monotonic() - _SESSIONS[key].last_used < IDLE_SECONDS:
        loop.call_later(IDLE_SECONDS, _expire, key, loop)
    else:
        _SESSIONS.pop(key, None)


def run_task(session: str, shared: str, needed: tuple[str, ...], item: bytes) -> bytes | MissingPieces:
    """`shared` names the piece that holds the task and its shared arguments."""
    from distributed import get_worker

    address = get_worker().address
    own = _SESSIONS.get((session, address))
    pieces = dict(own.pieces) if own else {}
    if own is None or not all(name in pieces for name in needed):
        return MissingPieces(address)
    own.last_used = time.monotonic()
    # Unpickling calls `load_store` and `load_array`, which find the pieces here.
    _CURRENT.pieces = pieces
    try:
        with own.loading:
            loaded = own.loaded.get(shared)
            if loaded is None:
                loaded = own.loaded[shared] = pickle.loads(pieces[shared].view().data)
        argument = pickle.loads(item)
    finally:
        del _CURRENT.pieces
    task, arguments = loaded
    with single_threaded_blas():
        return cloudpickle.dumps(task(argument, *arguments), protocol=5)


def load_store(name: str) -> ScratchBytes:
    return _CURRENT.pieces[name]


def load_array(name: str, dtype: str, shape: tuple[int, ...], axes: list[int], writeable: bool) -> np.ndarray:
    """Kernels are compiled for arrays that are writeable or not, so that is kept too."""
    array = load_store(name).view(writeable=writeable).view(dtype).reshape(shape).transpose(axes)
    array.flags.writeable = writeable
    return array
