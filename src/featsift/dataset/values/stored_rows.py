"""A matrix kept row by row, so that a sample of rows is quick to fetch even from a file."""

from dataclasses import dataclass

import numpy as np

from featsift.runtime.memory import ScratchBytes

# So much of a file is mapped at a time.
WINDOW_BYTES = 1 << 25


@dataclass(frozen=True, eq=False)
class StoredRows:
    store: ScratchBytes
    width: int
    dtype: np.dtype

    @classmethod
    def create(cls, n_rows: int, width: int, dtype: np.dtype, most_in_memory: int) -> "StoredRows":
        size = n_rows * width * dtype.itemsize
        return cls(ScratchBytes(size, on_disk=size > most_in_memory), width, dtype)

    def append(self, block: np.ndarray) -> None:
        self.store.append(np.ascontiguousarray(block, self.dtype).ravel())

    def view(self, start: int, stop: int) -> np.ndarray:
        size = self.width * self.dtype.itemsize
        return self.store.view(slice(start * size, stop * size)).view(self.dtype).reshape(-1, self.width)

    def gather(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A fresh matrix in column order."""
        found = np.empty((len(rows), len(columns)), self.dtype, order="F")
        order = None if is_ascending(rows) else np.argsort(rows)
        rows = rows if order is None else rows[order]
        is_whole = np.array_equal(columns, np.arange(self.width))
        row_bytes, at = self.width * self.dtype.itemsize, 0
        while at < len(rows):
            first = int(rows[at])
            # Few enough rows at once that they are turned into columns within the cache.
            near = rows[at : at + max(64, (1 << 19) // row_bytes)].astype(np.int64) - first
            near = near[: np.searchsorted(near, WINDOW_BYTES // row_bytes, "right")]
            block = self.view(first, first + int(near[-1]) + 1).take(near, axis=0)
            places = slice(at, at + len(near))
            found[places if order is None else order[places]] = block if is_whole else block[:, columns]
            at += len(near)
        return found


def is_ascending(rows: np.ndarray) -> bool:
    return bool((rows[1:] >= rows[:-1]).all())
