"""What was decided in reading the text columns of a table that did not come straight from a file."""

from collections.abc import Sequence

import polars as pl

from featsift.dataset.columns import MIXED_PARTS, Column
from featsift.errors import quoted
from featsift.results.disclosure import without_cells
from featsift.results.records import Notice
from featsift.tables.cells import infer_meaning
from featsift.tables.reading.interpreting import meaning_notices


def target_notices(cells: pl.Series, name: str) -> list[Notice]:
    """Cells that could not be read are counted with the rows that have no target."""
    return meaning_notices({name: infer_meaning(cells)}) if cells.dtype == pl.String else []


def column_notices(columns: Sequence[Column]) -> list[Notice]:
    """They quote no cell."""
    read = [column for column in columns if column.meaning]
    notices = meaning_notices({column.name: column.meaning for column in read if column.meaning})
    with_strays = [column.name for column in read if column.n_strays]
    if with_strays:
        notices.append(without_cells(Notice("stray_text", "", with_strays)))
    mixed = [column.name for column in read if column.parts == MIXED_PARTS]
    if mixed:
        message = (
            f"Words and numbers are mixed in {quoted(mixed, most=4)}. The words were scored as categories "
            'and the numbers as a quantity. If the words mean "missing", pass --numeric.'
        )
        notices.append(Notice("words_and_numbers", message, mixed))
    return notices
