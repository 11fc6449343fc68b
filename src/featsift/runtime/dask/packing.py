"""Pickling in which large arrays stay outside, as pieces that a worker needs to be sent only once."""

import hashlib
import io
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import numpy as np

from featsift.runtime.dask.worker import load_array, load_store
from featsift.runtime.memory import ScratchBytes

# By exact type: a function that stands in for its `__reduce__`.
Reducers = dict[type, Callable[[Any], tuple[Any, ...]]]


@dataclass(frozen=True, eq=False)
class Piece:
    """Bytes that the tasks of a run share."""

    content: np.ndarray | ScratchBytes  # an array is of bytes
    # While this lives, workers keep the piece.
    owner: "weakref.ref[Any] | None"

    def read(self) -> np.ndarray:
        """An array is copied, as it may change later, and a worker in this process would see that."""
        if isinstance(self.content, ScratchBytes):
            return self.content.view(slice(0, self.content.size))
        return self.content.copy()


@dataclass(eq=False)
class Packer:
    """An array is named by its content, so one that has changed or been rebuilt is never mistaken."""

    reducers: Reducers
    pieces: dict[str, Piece] = field(default_factory=dict)
    # By id: a shared array, held so that its id stays its own, and how it is pickled.
    _shared_arrays: dict[int, tuple[np.ndarray, Any]] = field(default_factory=dict)

    def share(self, value: Any) -> str:
        """The name of a piece that holds the pickled value."""
        return self._add(np.frombuffer(self._pickle(value, is_shared=True), np.uint8), None)

    def pack(self, value: Any) -> bytes:
        """For a single task. Arrays travel inside it, unless they are shared already."""
        return self._pickle(value, is_shared=False)

    def _pickle(self, value: Any, is_shared: bool) -> bytes:
        stream = io.BytesIO()
        pickler = _Pickler(stream, protocol=5)
        pickler.packer = self
        pickler.is_shared = is_shared
        pickler.dump(value)
        return stream.getvalue()

    def reduce(self, value: Any, is_shared: bool) -> Any:
        """How to pickle the value, or None for the ordinary way."""
        if type(value) in self.reducers:
            return self.reducers[type(value)](value)
        if isinstance(value, ScratchBytes):
            name = f"{value.token}-{value.size}"
            self.pieces[name] = Piece(value, weakref.ref(value))
            return load_store, (name,)
        is_large_array = (
            type(value) is np.ndarray and value.dtype.kind in "biuf" and value.nbytes >= 32 * 1024
        )
        if not is_large_array:
            return None
        if id(value) not in self._shared_arrays:
            if not is_shared:
                return None
            self._shared_arrays[id(value)] = value, self._share_array(value)
        _, reduced = self._shared_arrays[id(value)]
        return reduced

    def _share_array(self, value: np.ndarray) -> tuple[Any, ...]:
        # The order of the axes in memory is kept, as sums are rounded differently in another.
        axes = np.argsort([-abs(stride) for stride in value.strides], kind="stable")
        laid_out = np.ascontiguousarray(value.transpose(axes))
        owner = value.base if isinstance(value.base, np.ndarray) else value
        name = self._add(laid_out.reshape(-1).view(np.uint8), weakref.ref(owner))
        axes_back = np.argsort(axes).tolist()
        return load_array, (name, value.dtype.str, laid_out.shape, axes_back, value.flags.writeable)

    def _add(self, content: np.ndarray, owner: "weakref.ref[Any] | None") -> str:
        name = hashlib.sha256(content.data).hexdigest()[:32]
        self.pieces[name] = Piece(content, owner)
        return name


class _Pickler(cloudpickle.Pickler):
    packer: Packer
    is_shared: bool

    def reducer_override(self, value: Any) -> Any:
        return self.packer.reduce(value, self.is_shared) or super().reducer_override(value)
