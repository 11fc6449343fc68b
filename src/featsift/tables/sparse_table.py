"""A sparse matrix with column names, as read from a svmlight file."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class SparseTable:
    """Accepted wherever a table is. `labels` holds the dense columns, such as the target."""

    matrix: Any
    names: list[str]
    labels: "pl.DataFrame"

    @property
    def columns(self) -> list[str]:
        return [*self.labels.columns, *self.names]

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], len(self.columns)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, name: str) -> "pl.Series":
        import polars as pl

        if name in self.labels.columns:
            return self.labels[name]
        return pl.Series(name, self.matrix[:, [self.names.index(name)]].toarray().ravel())

    def drop(self, *names: str) -> "SparseTable":
        dropped = set(names)
        kept = [position for position, name in enumerate(self.names) if name not in dropped]
        matrix = self.matrix if len(kept) == len(self.names) else self.matrix[:, kept]
        return SparseTable(matrix, [self.names[at] for at in kept], self.labels.drop(names, strict=False))
