"""CSV files and their kin, a chunk at a time."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from featsift.results import Notice
from featsift.runtime.memory import ScratchBytes
from featsift.runtime.parallel import Runner
from featsift.tables.reading import ReadOptions
from featsift.tables.reading.delimited import conventions_of, read_rows, text_as_typed
from featsift.tables.reading.parsing import Body
from featsift.tables.reading.table_file import Cells
from featsift.tables.reading.trimming import without_rows
from featsift.tables.streaming.parts import FileParts, check_same_columns, place, reading
from featsift.tables.streaming.text_chunks import Chunk, cut_file, needs_unpacking


@dataclass(frozen=True)
class _Survey:
    """What parsing a whole chunk showed."""

    n_rows: int
    schema: dict[str, pl.DataType]
    left_out: list[int]
    is_regular: bool  # polars can parse it as it is
    facts: list[str]
    notices: list[Notice]


class TextParts(FileParts):
    def __init__(self, files: list[Path], options: ReadOptions, keep_text: list[str], runner: Runner) -> None:
        self.is_remote = not any(map(needs_unpacking, files))
        runner = runner if self.is_remote else runner.local
        store = None if self.is_remote else ScratchBytes(0, on_disk=True)
        chunks, notices = _cut(files, options, keep_text, store, runner)
        surveys = zip(chunks, runner.map(_survey, chunks, stage="Reading"), strict=True)
        self._parts = [(chunk, survey) for chunk, survey in surveys if survey.n_rows]
        number_of = {file: position for position, file in enumerate(files)}
        self.file_of_part = [number_of[chunk.file] for chunk, _ in self._parts]
        self.sizes = [survey.n_rows for _, survey in self._parts]
        self.schema = {}
        if not self._parts:
            return
        first, survey = self._parts[0]
        for name in first.head.names:
            types = {found.schema.get(name) for _, found in self._parts}
            if types != {None}:
                self.schema[name] = _widest_type(types)
        notices += [notice for _, found in self._parts for notice in found.notices]
        self.cells = Cells(
            pl.DataFrame(),
            first.head.facts + survey.facts,
            pl.DataFrame,
            dialect=first.dialect,
            conventions=conventions_of(first.dialect, first.head),
            notices=_first_of_each_code(notices),
            labels=first.head.layout.labels_by_name(first.head.names),
            first_cells=first.head.first_cells,
        )

    def frame(self, part: int, names: list[str]) -> pl.DataFrame:
        chunk, survey = self._parts[part]
        types = {name: type(self.schema[name]) for name in names if self.schema[name] != pl.String}
        with reading(chunk.file, chunk.line):
            rows = self._body(part).scan(types, chunk.head.plain.markers)
            return without_rows(rows.select(pl.selectors.by_name(names)).collect(), survey.left_out)

    def as_typed(self, part: int, names: list[str]) -> pl.DataFrame:
        chunk, survey = self._parts[part]
        with reading(chunk.file, chunk.line):
            return text_as_typed(self._body(part), chunk.dialect, survey.left_out, names)

    def _body(self, part: int) -> Body:
        chunk, survey = self._parts[part]
        if survey.is_regular:
            return Body(chunk.content(), chunk.dialect, chunk.head.first_line - 1, chunk.head.names)
        return read_rows(chunk.content(), chunk.dialect, chunk.head, chunk.is_last)[0]


def _widest_type(types: set[pl.DataType | None]) -> pl.DataType:
    """None stands for a chunk in which the column was left out as empty."""
    if None in types or pl.String in types:
        return pl.String()
    return pl.Float64() if pl.Float64 in types else pl.Int64()


def _first_of_each_code(notices: list[Notice]) -> list[Notice]:
    first: dict[str, Notice] = {}
    for notice in notices:
        first.setdefault(notice.code, notice)
    return list(first.values())


def _cut(
    files: list[Path], options: ReadOptions, keep_text: list[str], store: ScratchBytes | None, runner: Runner
) -> tuple[list[Chunk], list[Notice]]:
    chunks: list[Chunk] = []
    notices: list[Notice] = []
    rest = list(files)
    # The first file that has rows sets the header and delimiter for the others.
    while rest and not chunks:
        chunks, notices = next(runner.map(cut_file, [rest.pop(0)], options, keep_text, None, store))
    if not rest:
        return chunks, notices
    for more, more_notices in runner.map(cut_file, rest, options, keep_text, chunks[0], store):
        if more:
            check_same_columns(chunks[0].file, chunks[0].head.names, more[0].file, more[0].head.names)
        chunks += more
        notices += more_notices
    return chunks, notices


def _survey(chunk: Chunk) -> _Survey:
    with reading(chunk.file, chunk.line):
        content = chunk.content()
        body, trimmed = read_rows(content, chunk.dialect, chunk.head, chunk.is_last)
    where = place(chunk.file, chunk.line)
    notices = [replace(notice, message=where + notice.message) for notice in trimmed.notices]
    return _Survey(
        n_rows=trimmed.frame.height,
        schema=dict(trimmed.frame.schema),
        left_out=trimmed.left_out,
        is_regular=body.content is content,
        facts=trimmed.facts,
        notices=notices,
    )
