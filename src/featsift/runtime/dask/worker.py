"""What runs on a worker: rebuilding a task's arguments around the shared pieces, and running it."""

import pickle
import threading
from typing import Any

import cloudpickle
import numpy as np

from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.memory import ScratchBytes

_CURRENT = threading.local()


def run_task(shared: str, pieces: dict[str, np.ndarray], item: bytes) -> bytes:
    """`shared` names the piece that holds the task and its shared arguments."""
    # Unpickling calls `load_store` and `load_array`, which find the pieces here.
    _CURRENT.pieces = pieces
    try:
        task, arguments = pickle.loads(pieces[shared].data)
        argument: Any = pickle.loads(item)
    finally:
        del _CURRENT.pieces
    with single_threaded_blas():
        return cloudpickle.dumps(task(argument, *arguments), protocol=5)


def load_store(name: str) -> ScratchBytes:
    return ScratchBytes.holding(_CURRENT.pieces[name])


def load_array(name: str, dtype: str, shape: tuple[int, ...], axes: list[int], writeable: bool) -> np.ndarray:
    """Kernels are compiled for aligned arrays that are writeable or not, so that is kept too."""
    array = _CURRENT.pieces[name].view(dtype)
    if not array.flags.aligned or (writeable and not array.flags.writeable):
        array = array.copy()
    array = array.reshape(shape).transpose(axes)
    array.flags.writeable = writeable
    return array
