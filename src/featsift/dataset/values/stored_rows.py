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
        order = None
        if not is_ascending(rows):
            order = np.argsort(rows)
            rows = rows[order]
        is_whole = np.array_equal(columns, np.arange(self.width))
        row_bytes = self.width * self.dtype.itemsize
        # Few enough rows at once that they are turned into columns within the cache.
        most_at_once = max(64, (1 << 19) // row_bytes)
        n_done = 0
        while n_done < len(rows):
            first = int(rows[n_done])
            offsets = rows[n_done : n_done + most_at_once].astype(np.int64) - first
            offsets = offsets[: np.searchsorted(offsets, WINDOW_BYTES // row_bytes, "right")]
            block = self.view(first, first + int(offsets[-1]) + 1).take(offsets, axis=0)
            places = slice(n_done, n_done + len(offsets))
            found[places if order is None else order[places]] = block if is_whole else block[:, columns]
            n_done += len(offsets)
        return found


def is_ascending(rows: np.ndarray) -> bool:
    return bool((rows[1:] >= rows[:-1]).all())
