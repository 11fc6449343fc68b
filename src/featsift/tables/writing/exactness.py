"""Which columns must be written as text, because a number or a date would lose some of what they hold."""

from collections.abc import Iterator, Sequence

import polars as pl

from featsift.tables.cells import Meaning
from featsift.tables.cells.dates import DateFormat
from featsift.tables.cells.numbers import NumberFormat
from featsift.tables.cells.spelling import DateSpelling, NumberSpelling
from featsift.tables.cells.text import unnamed
from featsift.tables.reading.table_file import TableFile

# Of a column that the CSV parser typed by itself.
_PLAIN_NUMBERS = Meaning(NumberFormat())


def columns_to_keep_as_text(source: TableFile, names: Sequence[str], form: str) -> set[str]:
    """The whole column decides, so a table in parts is read through once more."""
    if source.cells is None or form in ("csv", "tsv"):
        return set()
    as_text = set() if source.cells.stores_types else _changed_by_reading(source, names)
    if form in ("json", "jsonl"):
        # JSON has no way to write an infinite number.
        schema = source.table.schema  # type: ignore[union-attr]
        floats = [name for name in names if schema[name].is_float() and name not in as_text]
        for table, _ in _runs_of_rows(source, floats):
            as_text.update(name for name in floats if unnamed(table[name]).is_infinite().any())
    return as_text


def _changed_by_reading(source: TableFile, names: Sequence[str]) -> set[str]:
    spellings: dict[str, NumberSpelling | DateSpelling] = {}
    for name in names:
        meaning = source.meanings.get(name, _PLAIN_NUMBERS)
        if name in source.inexact or meaning.declared_numeric:
            continue
        if isinstance(meaning.format, NumberFormat):
            spellings[name] = NumberSpelling(meaning.format)
        elif isinstance(meaning.format, DateFormat):
            spellings[name] = DateSpelling(meaning.format)
    for table, part in _runs_of_rows(source, list(spellings)):
        assert part.cells is not None
        for name, text in part.cells.as_typed(list(spellings)).to_dict().items():
            if text.dtype == pl.String and not spellings[name].loses_anything():
                values = unnamed(table[name])
                spellings[name].add(unnamed(text).filter(values.is_not_null()), values.drop_nulls())
    changed = {name for name, spelling in spellings.items() if spelling.loses_anything()}
    return changed | source.inexact.intersection(names)


def _runs_of_rows(source: TableFile, names: list[str]) -> Iterator[tuple[pl.DataFrame, TableFile]]:
    if names:
        for part in source.in_parts(names):
            assert isinstance(part.table, pl.DataFrame)
            yield part.table, part
