"""Pickling in which large arrays stay outside, as pieces that a worker needs to be sent only once."""

import hashlib
import io
import weakref
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import numpy as np

from featsift.runtime.dask.worker import load_array, load_store
from featsift.runtime.memory import ScratchBytes
from featsift.runtime.parallel import Runner

LEAST_PIECE_BYTES = 1 << 15


@dataclass(frozen=True, eq=False)
class Piece:
    content: np.ndarray | ScratchBytes  # an array is of bytes
    # While this lives, workers keep the piece.
    owner: "weakref.ref[Any] | None"

    @property
    def size(self) -> int:
        return self.content.size

    def read(self, span: slice) -> np.ndarray:
        return self.content.view(span) if isinstance(self.content, ScratchBytes) else self.content[span]


@dataclass
class Packer:
    """An array is named by its content, so one that has changed or been rebuilt is never mistaken."""

    pieces: dict[str, Piece] = field(default_factory=dict)
    _seen: dict[int, tuple[Any, Any]] = field(default_factory=dict)

    def share(self, value: Any) -> str:
        """The name of a piece that holds the pickled value."""
        return self._add(np.frombuffer(self._pickle(value, True), np.uint8), None)

    def pack(self, value: Any) -> bytes:
        """For a single task. Arrays travel inside it, unless they are shared already."""
        return self._pickle(value, False)

    def _pickle(self, value: Any, is_shared: bool) -> bytes:
        stream = io.BytesIO()
        pickler = _Pickler(stream, protocol=5)
        pickler.packer, pickler.is_shared = self, is_shared
        pickler.dump(value)
        return stream.getvalue()

    def reduce(self, value: Any, is_shared: bool) -> Any:
        if isinstance(value, Runner):
            # A task's own subtasks run in its thread.
            return Runner, (1, None, None, value.memory)
        if isinstance(value, ScratchBytes):
            name = f"{value.token}-{value.size}"
            self.pieces[name] = Piece(value, weakref.ref(value))
            return load_store, (name,)
        if id(value) in self._seen:
            return self._seen[id(value)][1]
        is_plain = type(value) is np.ndarray and value.dtype.kind in "biuf"
        if not (is_shared and is_plain and value.nbytes >= LEAST_PIECE_BYTES):
            return None
        # The order of the axes in memory is kept, as sums are rounded differently in another.
        axes = np.argsort([-abs(stride) for stride in value.strides], kind="stable")
        laid_out = np.ascontiguousarray(value.transpose(axes))
        owner = value.base if isinstance(value.base, np.ndarray) else value
        name = self._add(laid_out.reshape(-1).view(np.uint8), weakref.ref(owner))
        form = value.dtype.str, laid_out.shape, np.argsort(axes).tolist(), value.flags.writeable
        self._seen[id(value)] = value, (load_array, (name, *form))
        return self._seen[id(value)][1]

    def _add(self, content: np.ndarray, owner: "weakref.ref[Any] | None") -> str:
        name = hashlib.sha256(content.data).hexdigest()[:32]
        self.pieces[name] = Piece(content, owner)
        return name


class _Pickler(cloudpickle.Pickler):
    packer: Packer
    is_shared: bool

    def reducer_override(self, value: Any) -> Any:
        return self.packer.reduce(value, self.is_shared) or super().reducer_override(value)
