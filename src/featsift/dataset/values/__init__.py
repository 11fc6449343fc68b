"""The encoded table, in three forms behind one protocol."""

from featsift.dataset.values.base import Values
from featsift.dataset.values.in_memory import TILE_CELLS, DenseValues, SparseValues, as_values
from featsift.dataset.values.streamed import StreamedValues

__all__ = ["TILE_CELLS", "DenseValues", "SparseValues", "StreamedValues", "Values", "as_values"]
