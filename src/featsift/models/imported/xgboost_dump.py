"""XGBoost's saved model, in Universal Binary JSON.

Writing and reading its text form takes longer than explaining a thousand rows. In this form the trees' arrays
need no parsing, and each is taken for all trees at once.
"""

import struct
from typing import Any

import numpy as np

# By marker. Numbers are big-endian, and XGBoost writes every length as an "L".
_FORMATS = {
    "i": ">b",
    "U": ">B",
    "I": ">h",
    "u": ">H",
    "l": ">i",
    "m": ">I",
    "L": ">q",
    "M": ">Q",
    "d": ">f",
    "D": ">d",
}
_CONSTANTS = {"Z": None, "T": True, "F": False}
_LENGTH = struct.Struct(">xq")


class XGBoostDump:
    """`learner` is the document without its trees."""

    def __init__(self, booster: Any) -> None:
        data = bytes(booster.save_raw("ubj"))
        start = data.find(_key("trees") + b"[")
        last_parameters = data.rfind(_key("tree_param") + b"{")
        self._trees = b""
        self.leaf_size = 1
        if last_parameters > start >= 0:
            # Keys are sorted, so a tree ends with its parameters and a brace.
            parameters, end = _value(data, last_parameters + len(_key("tree_param")))
            self.leaf_size = int(parameters["size_leaf_vector"])
            self._trees = data[start:end]
            data = data[:start] + data[end + 1 :]
        self.learner = _value(data, 0)[0]["learner"]

    @property
    def has_trees(self) -> bool:
        return bool(self._trees)

    def joined(self, name: str, n_trees: int) -> tuple[np.ndarray, list[int]]:
        """The arrays of that name of the first trees, end to end, and the length of each."""
        data = self._trees
        heading = _key(name)[-len(name) - 1 :] + b"[$"
        dtype = np.dtype(_FORMATS[chr(data[data.index(heading) + len(heading)])])
        parts = []
        lengths = []
        end = 0
        for _ in range(n_trees):
            length_start = data.index(heading, end) + len(heading) + 2  # after the type and "#"
            (length,) = _LENGTH.unpack_from(data, length_start)
            start = length_start + _LENGTH.size
            end = start + length * dtype.itemsize
            parts.append(data[start:end])
            lengths.append(length)
        return np.frombuffer(b"".join(parts), dtype).astype(dtype.newbyteorder("=")), lengths


def _key(name: str) -> bytes:
    return b"L" + struct.pack(">q", len(name)) + name.encode()


def _value(data: bytes, position: int) -> tuple[Any, int]:
    """The value that starts there, and where it ends."""
    marker = chr(data[position])
    position += 1
    if marker in _FORMATS:
        number_format = _FORMATS[marker]
        return struct.unpack_from(number_format, data, position)[0], position + struct.calcsize(number_format)
    if marker == "S":
        return _text(data, position)
    if marker == "[":
        return _array(data, position)
    if marker != "{":
        return _CONSTANTS[marker], position
    members = {}
    while data[position] != ord("}"):
        key, position = _text(data, position)
        members[key], position = _value(data, position)
    return members, position + 1


def _text(data: bytes, position: int) -> tuple[str, int]:
    start = position + _LENGTH.size
    end = start + _LENGTH.unpack_from(data, position)[0]
    return data[start:end].decode(), end


def _array(data: bytes, position: int) -> tuple[list[Any], int]:
    """It starts with "$" and a marker if its items share a type, and then with "#" and its length."""
    if data[position] == ord("$"):
        (length,) = _LENGTH.unpack_from(data, position + 3)
        start = position + 3 + _LENGTH.size
        numbers = np.frombuffer(data, _FORMATS[chr(data[position + 1])], length, start)
        return numbers.tolist(), start + numbers.nbytes
    (length,) = _LENGTH.unpack_from(data, position + 1)
    position += 1 + _LENGTH.size
    items = []
    for _ in range(length):
        item, position = _value(data, position)
        items.append(item)
    return items, position
