"""Files as one table, in which a column has one meaning throughout."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from featsift.runtime.parallel import Runner
from featsift.tables.cells import ConvertedColumn, Meaning
from featsift.tables.containers import Table, as_table
from featsift.tables.reading import ReadOptions, TableFile
from featsift.tables.reading.interpreting import Interpreted, interpret, stray_notices
from featsift.tables.reading.table_file import Cells
from featsift.tables.source import reading_runner
from featsift.tables.streaming.frames import FrameSource
from featsift.tables.streaming.parquet_parts import with_types
from featsift.tables.streaming.parts import FileParts
from featsift.tables.value_counts import add_counts, count_values, typical_cells

_MOST_MISFITS = 100


class KeyedParts(FileParts):
    """With a further column for each key in the folders' names."""

    def __init__(self, parts: FileParts, keys: pl.DataFrame) -> None:
        self.sizes = parts.sizes
        self.cells = parts.cells
        self.is_remote = parts.is_remote
        self._parts = parts
        self._keys = {
            name: key.gather(parts.file_of_part)
            for name, key in keys.to_dict().items()
            if name not in parts.schema
        }
        self.schema = parts.schema | {name: key.dtype for name, key in self._keys.items()}

    def frame(self, part: int, names: list[str]) -> pl.DataFrame:
        return self._joined(self._parts.frame, part, names)

    def as_typed(self, part: int, names: list[str]) -> pl.DataFrame:
        return self._joined(self._parts.as_typed, part, names)

    def _joined(
        self, read: Callable[[int, list[str]], pl.DataFrame], part: int, names: list[str]
    ) -> pl.DataFrame:
        stored = [name for name in names if name not in self._keys]
        columns = read(part, stored).to_dict() if stored else {}
        for name in self._keys.keys() & names:
            columns[name] = self._keys[name].new_from_index(part, self.sizes[part])
        return pl.DataFrame([columns[name] for name in names])


def all_cells(parts: FileParts, runner: Runner) -> Cells:
    """Of files that are small enough to be read as one."""

    def joined(read: Callable[..., pl.DataFrame], names: Sequence[str]) -> pl.DataFrame:
        return pl.concat(runner.local.map(read, range(len(parts.sizes)), list(names)), rechunk=True)

    return replace(
        parts.cells, frame=joined(parts.frame, list(parts.schema)), as_typed=partial(joined, parts.as_typed)
    )


class FileSource(FrameSource):
    """Meanings are learnt from the counts of values in all parts, and then applied to each."""

    def __init__(
        self, parts: FileParts, options: ReadOptions, known: Mapping[str, Meaning] | None, runner: Runner
    ) -> None:
        self._parts = parts
        self._options = options
        self.is_remote = parts.is_remote
        self.set_sizes(parts.sizes)
        runner = reading_runner(runner if self.is_remote else runner.local)
        chosen = options.for_columns(list(parts.schema), strict=known is None)
        settled = chosen.categorical | chosen.numeric
        unsure = [
            name for name, dtype in parts.schema.items() if dtype in (pl.String, pl.Null) or name in settled
        ]
        learnt, readings = self._learn(self._typical_cells(unsure, runner), known or {}, runner)
        self.facts = learnt.facts
        self.set_schema(self.schema)
        lost = {name for name, reading in readings.items() if reading.n_strays}
        self.inexact = learnt.inexact | lost
        general = [notice for notice in learnt.notices if notice.code != "stray_text"]
        self.notices = stray_notices(readings) + general

    def read(self, part: int, positions: list[int]) -> Table:
        return as_table(self._frame(part, [self.names[position] for position in positions]))

    def part_files(self, names: Sequence[str]) -> Iterator[TableFile]:
        """Each part as a file of its own, for writing those columns back."""
        for part in range(len(self._parts.sizes)):
            cells = replace(self._parts.cells, as_typed=partial(self._parts.as_typed, part))
            yield TableFile(self._frame(part, list(names)), "", [], None, self.meanings, cells, self.inexact)

    def _frame(self, part: int, names: list[str]) -> pl.DataFrame:
        return with_types(self._interpreted(part, names).frame, self.schema)

    def _interpreted(self, part: int, names: list[str]) -> Interpreted:
        cells = replace(self._parts.cells, frame=self._parts.frame(part, names))
        return interpret(cells, self._options, self.meanings, is_part=True)

    def _learn(
        self, typical: dict[str, pl.Series], known: Mapping[str, Meaning], runner: Runner
    ) -> tuple[Interpreted, dict[str, ConvertedColumn]]:
        """Typical cells propose each meaning. Cells that do not fit it, such as one `007`, join them."""
        learnt = self._propose(typical, known)
        while True:
            self.meanings = learnt.meanings
            self.schema = self._parts.schema | dict(learnt.frame.schema)
            readings = self._verify(runner)
            for name, reading in readings.items():
                if reading.misfits and typical[name].dtype == pl.String:
                    misfits = pl.Series(reading.misfits)
                    unseen = misfits.filter(~misfits.is_in(typical[name].implode()))
                    typical[name] = pl.concat([typical[name], unseen])
            if not any(reading.misfits for reading in readings.values()):
                return learnt, readings
            learnt = self._propose(typical, known)
            if learnt.meanings == self.meanings:
                return learnt, readings

    def _typical_cells(self, names: list[str], runner: Runner) -> dict[str, pl.Series]:
        if not names:
            return {}
        totals: dict[str, pl.DataFrame] = {}
        every = range(len(self._parts.sizes))
        for found in runner.map(_count_part, every, self._parts, names, stage="Reading text"):
            totals = {name: add_counts(totals.get(name), counts) for name, counts in found.items()}
        typical = {name: typical_cells(counts) for name, counts in totals.items()}
        for name, cells in typical.items():
            if cells.dtype != pl.String:
                typical[name] = cells.cast(self._parts.schema[name], strict=False)
        return typical

    def _propose(self, typical: dict[str, pl.Series], known: Mapping[str, Meaning]) -> Interpreted:
        height = max(map(len, typical.values()), default=0)
        padded = [
            cells.extend_constant(None, height - len(cells)).alias(name) for name, cells in typical.items()
        ]
        return interpret(
            replace(self._parts.cells, frame=pl.DataFrame(padded)), self._options, known, is_part=True
        )

    def _verify(self, runner: Runner) -> dict[str, ConvertedColumn]:
        """Convert every cell, to count those that do not fit and to find the types that hold them all."""
        readings = {
            name: ConvertedColumn(meaning, pl.Series())
            for name, meaning in self.meanings.items()
            if meaning.kind != "categorical"
        }
        if not readings:
            return {}
        empties = []
        every = range(len(self._parts.sizes))
        for empty, strays in runner.map(_verify_part, every, self, list(readings), stage="Checking text"):
            empties.append(empty)
            for name, found in strays.items():
                total = readings[name]
                total.n_strays += found.n_strays
                total.strays = dict((Counter(total.strays) + Counter(found.strays)).most_common(100))
                # Those that were converted all the same come first, as they may change the meaning.
                converted = [cell for cell in found.misfits if cell not in found.strays]
                total.misfits = list(dict.fromkeys(converted + total.misfits + found.misfits))[:_MOST_MISFITS]
        self.schema |= dict(pl.concat(empties, how="vertical_relaxed").schema)
        return readings


def _count_part(part: int, parts: FileParts, names: list[str]) -> dict[str, pl.DataFrame]:
    return {name: count_values(column) for name, column in parts.frame(part, names).to_dict().items()}


def _verify_part(
    part: int, source: FileSource, names: list[str]
) -> tuple[pl.DataFrame, dict[str, ConvertedColumn]]:
    read = source._interpreted(part, names)
    strays = {
        name: replace(found, values=pl.Series()) for name, found in read.readings.items() if found.misfits
    }
    return read.frame.clear(), strays
