"""The sparse svmlight format: a label, then `index:value` pairs. Index 3 is the column `x3`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featsift.errors import InputError
from featsift.tables.cells import read_columns
from featsift.tables.reading import limits
from featsift.tables.reading.content import Content
from featsift.tables.reading.dialect import lines
from featsift.tables.sparse_table import SparseTable

_PAIRS = re.compile(r"\s*[-+.,\w]+(\s+qid:\d+)?(\s+\d+:[-+.\w]+)*+\s*").fullmatch
_CHARS_PER_BATCH = 8 << 20


@dataclass(frozen=True)
class _ParsedLines:
    labels: pl.DataFrame
    counts: np.ndarray  # of the pairs in each row
    indices: np.ndarray
    values: np.ndarray


def looks_like_svmlight(head: Sequence[str]) -> bool:
    uncommented = [line.partition("#")[0].strip() for line in head]
    rows = [row for row in uncommented if row]
    paired = [row for row in rows if ":" in row]
    return bool(paired) and all(map(_PAIRS, [*rows[:3], paired[0]]))


def column_index(name: str) -> int | None:
    return int(name[1:]) if re.fullmatch("x(0|[1-9][0-9]{0,9})", name) else None


def read_svmlight(content: Content) -> SparseTable:
    from scipy.sparse import csr_matrix

    parts = [_parse(batch, first_line) for first_line, batch in _batches(content)]
    labels = pl.concat([part.labels for part in parts])
    counts = np.concatenate([part.counts for part in parts])
    indices = np.concatenate([part.indices for part in parts])
    values = np.concatenate([part.values for part in parts])
    # Indices count from 1, unless the file uses 0.
    first = int(indices.min(initial=1))
    last = int(indices.max(initial=0))
    row_starts = np.r_[0, np.cumsum(counts)]
    matrix = csr_matrix((values, indices - first, row_starts), shape=(len(counts), last + 1 - first))
    matrix.sum_duplicates()
    dense = [column for column in labels if column.null_count() < len(column)]
    frame = pl.DataFrame([reading.values for reading in read_columns(dense)])
    if labels["label"].str.contains(",").any():
        # 1,2 is a set of two labels, not a number.
        frame = frame.with_columns(labels["label"].cast(pl.Categorical))
    return SparseTable(matrix, [f"x{index}" for index in range(first, last + 1)], frame)


def _batches(content: Content) -> Iterator[tuple[int, list[str]]]:
    batch: list[str] = []
    first_line = 1
    size = 0
    for line in lines(content):
        if size > _CHARS_PER_BATCH:
            yield first_line, batch
            first_line += len(batch)
            batch = []
            size = 0
        batch.append(line)
        size += len(line) + 20
    yield first_line, batch


def _parse(batch: list[str], first_line: int) -> _ParsedLines:
    text = pl.col("text")
    rows = (
        pl.DataFrame({"text": batch})
        .with_row_index("line", first_line)
        .with_columns(text.str.replace("(?s)#.*", "").str.strip_chars())
        .filter(text != "")
        .select(
            "line",
            label=text.str.extract(r"^(\S+)"),
            qid=text.str.extract(r"^\S+\s+qid:(\S+)"),
            pair=text.str.replace(r"^\S+(\s+qid:\S+)?", "").str.extract_all(r"\S+"),
        )
    )
    halves = pl.col("pair").str.splitn(":", 2).struct
    pairs = (
        rows.filter(pl.col("pair").list.len() > 0)
        .select("line", "pair")
        .explode("pair")
        .with_columns(
            index=halves[0].cast(pl.UInt64, strict=False), value=halves[1].cast(pl.Float64, strict=False)
        )
    )
    faults = pl.concat(
        [
            pairs.filter(pl.col("index").is_null() | pl.col("value").is_null()).select("line", "pair"),
            rows.filter(pl.col("label").str.contains(":")).select("line", pair="label"),
        ]
    )
    if faults.height:
        line, pair = faults.sort("line").row(0)
        raise InputError(
            f"Line {line:,} has {pair[:40]!r}, where svmlight has a label and then index:value pairs."
        )
    limits.check_columns(pairs["index"].max() or 0, limits.MAX_SPARSE_COLUMNS)  # type: ignore[arg-type]
    return _ParsedLines(
        labels=rows.select("label", "qid"),
        counts=rows["pair"].list.len().to_numpy().astype(np.int64),
        indices=pairs["index"].cast(pl.Int32).to_numpy(),
        values=pairs["value"].to_numpy(),
    )


def svmlight_lines(labels: pl.DataFrame, matrix: Any, indices: Sequence[int]) -> Iterator[str]:
    """Each row of a sparse matrix as a line, in which column `i` takes `indices[i]`."""
    order = np.argsort(indices)
    matrix = matrix.tocsc()[:, order].tocsr()
    matrix.sort_indices()
    written = np.asarray(indices, np.int64)[order]
    starts = labels.to_series().cast(pl.String).to_list()
    if "qid" in labels.columns[1:]:
        starts = [
            label if qid is None else f"{label} qid:{qid}"
            for label, qid in zip(starts, labels["qid"], strict=True)
        ]
    for row, start in enumerate(starts):
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        pairs = zip(written[matrix.indices[span]].tolist(), matrix.data[span].tolist(), strict=True)
        fields = [f"{index}:{repr(value).removesuffix('.0')}" for index, value in pairs]
        yield " ".join([start, *fields]) + "\n"
