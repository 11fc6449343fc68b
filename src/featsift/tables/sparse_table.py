"""A sparse matrix with column names, as read from a svmlight file."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl


@dataclass(frozen=True, eq=False)
class SparseTable:
    """What `read_table` gives for a svmlight or sparse ARFF file. It is accepted wherever a table is.

    Attributes
    ----------
    matrix : scipy.sparse.csr_matrix
        The features.
    names : list of str
        A name for each column of `matrix`. The file's index 3 is `x3`.
    labels : polars.DataFrame
        The dense columns: `label`, which is the target, and `qid` if the file has it. In ARFF, those
        that are not numbers.
    has_declared_names : bool
        Whether the file names every column, as ARFF does. svmlight leaves out one that is all zero.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import featsift as fs
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "train.svm")
    ...     _ = path.write_text("1 1:0.5 3:2\\n0 2:1.5\\n")
    ...     table = fs.read_table(path)
    >>> table.columns
    ['label', 'x1', 'x2', 'x3']
    >>> table["x3"].to_list()
    [2.0, 0.0]
    """

    matrix: Any
    names: list[str]
    labels: pl.DataFrame
    has_declared_names: bool = False

    @property
    def columns(self) -> list[str]:
        return [*self.labels.columns, *self.names]

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], len(self.columns)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, name: str) -> pl.Series:
        if name in self.labels.columns:
            return self.labels[name]
        return pl.Series(name, self.matrix[:, [self.names.index(name)]].toarray().ravel())

    def drop(self, *names: str) -> "SparseTable":
        """The table without these columns.

        Parameters
        ----------
        *names : str
            Columns of `matrix` or of `labels`. Unknown names are ignored.

        Returns
        -------
        SparseTable

        Examples
        --------
        >>> import polars as pl
        >>> from scipy.sparse import csr_matrix
        >>> from featsift.tables.sparse_table import SparseTable
        >>> table = SparseTable(csr_matrix([[0, 2]]), ["x1", "x2"], pl.DataFrame({"label": [1]}))
        >>> table.drop("label", "x1").columns
        ['x2']
        """
        dropped = set(names)
        kept = [position for position, name in enumerate(self.names) if name not in dropped]
        matrix = self.matrix if len(kept) == len(self.names) else self.matrix[:, kept]
        kept_names = [self.names[position] for position in kept]
        return replace(self, matrix=matrix, names=kept_names, labels=self.labels.drop(names, strict=False))
