"""Tables whose samples are in the file's columns, as in gene expression."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from featsift.errors import InputError, matching_name, quoted
from featsift.results import Notice
from featsift.tables.cells.cells import cell_type
from featsift.tables.cells.text import PADDING
from featsift.tables.reading import limits
from featsift.tables.reading.content import Content
from featsift.tables.reading.delimited import read_delimited
from featsift.tables.reading.dialect import Dialect
from featsift.tables.reading.options import ReadOptions
from featsift.tables.reading.table_file import Cells, TableFile

_SAMPLED_ROWS = 40


def transposed(cells: Cells, options: ReadOptions, keep_text: Collection[str]) -> Cells:
    """A row for each of the file's columns. Of text and workbooks, `cells` has the first row as data too.

    The turned table is parsed as CSV, so that it is typed and written back as if it had been saved that way.
    """
    limits.check_columns(cells.frame.height - 1)
    grid = _without_empty_margins(_as_text(cells))
    if grid.width < 2 or grid.height < 2:
        raise InputError("To be transposed, the table needs two rows and two columns. Leave out --transpose.")
    text_columns = _text_among_numbers(grid)
    name_column = None if options.header is False else _name_column(grid, text_columns)
    left_out = [column for column in text_columns if column != name_column]
    samples = grid.drop(left_out)
    if name_column is not None:
        names = _names(grid, name_column, text_columns)
        samples = samples.drop(name_column).insert_column(0, names)

    delimiter = "\t"
    if cells.dialect is not None and cells.dialect.delimiter in ",;":
        delimiter = cells.dialect.delimiter  # It bears on how 1,234 is read.
    text = samples.transpose().write_csv(separator=delimiter, include_header=False)
    as_turned = replace(
        options,
        transpose=False,
        header=False if name_column is None else 1,
        decimal=options.decimal or ("." if cells.dialect is None else None),
    )
    turned = read_delimited(Content(text.encode()), Dialect(delimiter), as_turned, keep_text)
    notices = cells.notices + turned.notices
    if left_out:
        titles = quoted(list(dict.fromkeys(grid[column][0] or "" for column in left_out)), most=3)
        message = f"The columns under {titles} hold text where samples hold numbers, and were left out."
        notices.append(Notice("annotation_columns", message))
    return replace(turned, facts=[*cells.facts, "transposed"], dialect=cells.dialect, notices=notices)


def _as_text(cells: Cells) -> pl.DataFrame:
    """Every cell, with the header as the first row and None for a blank."""
    grid = cells.frame.clone()
    grid.columns = [str(position) for position in range(grid.width)]
    grid = grid.cast(pl.String, strict=False)
    if cells.stores_types:
        grid = pl.concat([pl.DataFrame([cells.frame.columns], schema=grid.schema, orient="row"), grid])
    return grid.select(pl.when(pl.all().str.strip_chars(PADDING) != "").then(pl.all()))


def _without_empty_margins(grid: pl.DataFrame) -> pl.DataFrame:
    """Without empty rows and columns, and notes at the foot."""
    grid = pl.DataFrame([column for column in grid if column.null_count() < len(column)])
    if not grid.width:
        return grid
    n_filled = grid.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    end = grid.height
    while end > 1 and n_filled[end - 1] <= 1:
        end -= 1
    return grid.head(end).filter(n_filled.head(end) > 0)


def _text_among_numbers(grid: pl.DataFrame) -> list[str]:
    """In a table of numbers, the columns of words: names, descriptions and flags, but no samples."""
    body = grid.slice(1)
    number_shares = {}
    for column in body.gather_every(max(1, body.height // _SAMPLED_ROWS)):
        types = [cell_type(cell) for cell in column.drop_nulls()]
        n_present = len(types) - types.count("missing")
        # A sample of which little but its class is known is still a sample.
        if 2 * n_present > len(column):
            number_shares[column.name] = types.count("number") / n_present
    if max(number_shares.values(), default=0) < 0.7:
        return []
    return [column for column, share in number_shares.items() if share < 0.2]


def _name_column(grid: pl.DataFrame, text_columns: list[str]) -> str | None:
    """The first column of words that never repeats one, as a probe's code beside a gene's description."""
    for column in text_columns:
        if grid[column].slice(1).drop_nulls().is_unique().all():
            return column
    if text_columns:
        return text_columns[0]
    first = grid.to_series()
    numbers = first.slice(1).cast(pl.Float64, strict=False).drop_nulls()
    if first[0] is None or 2 * len(numbers) < len(first):
        return first.name
    # Numbers name rows only as codes or wavelengths do.
    is_ordered = numbers.is_sorted() or numbers.is_sorted(descending=True)
    are_names = numbers.is_unique().all() and (is_ordered or (numbers % 1 == 0).all())
    return first.name if are_names else None


def _names(grid: pl.DataFrame, name_column: str, text_columns: list[str]) -> pl.Series:
    """A row such as that of the classes may have its name in any of the columns of words."""
    names = grid.select(pl.coalesce(name_column, *text_columns)).to_series()
    return names.scatter(0, names[0] or "sample")


def check_not_turned(file: TableFile, wanted: Collection[str]) -> None:
    """Suggest transposing where a column that is wanted is not in the header, but in the first column."""
    columns = list(file.table.columns)
    absent = [name for name in list(wanted)[:20] if matching_name(name, columns) is None]
    if not absent or file.cells is None:
        return
    first_cells = pl.Series(file.cells.first_cells, dtype=pl.String)
    first_column = file.table[columns[0]]
    if first_column.dtype in (pl.String, pl.Categorical):
        first_cells = pl.concat([first_cells, first_column.cast(pl.String).alias("")])
    folded = first_cells.str.strip_chars().str.to_lowercase()
    for name in absent:
        # A value that recurs is a category, and not the name of a row.
        if (folded == name.strip().lower()).sum() == 1:
            raise InputError(
                f"{name!r} is not in the table's header, but in its first column. If the samples are in the "
                "file's columns, pass --transpose, or transpose=True to read_table."
            )
