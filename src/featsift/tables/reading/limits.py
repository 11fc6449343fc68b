"""The sizes past which a file is refused. docs/limits.md states them."""

from featsift.errors import InputError

MAX_COLUMNS = 500_000
MAX_SPARSE_COLUMNS = 5_000_000
MAX_LINE_BYTES = 64 << 20
MAX_SHEET_CELLS = 100_000_000
# Typed formats can describe far more cells than they have bytes: the larger of these is allowed.
MAX_CELLS = 200_000_000
MAX_CELLS_PER_BYTE = 20
# A packed file may grow to the larger of these.
MAX_UNPACKED_BYTES = 1 << 30
MAX_UNPACKED_RATIO = 100


def check_columns(count: int, most: int | None = None) -> None:
    most = most or MAX_COLUMNS
    if count > most:
        raise InputError(f"The table has {count:,} columns, past the limit of {most:,}. Keep fewer columns.")


def check_unpacked(size: int, packed_size: int) -> None:
    most = max(MAX_UNPACKED_BYTES, MAX_UNPACKED_RATIO * packed_size)
    if size > most:
        raise InputError(
            f"The file unpacks to more than {most >> 20:,} MiB, the limit for its packed size. "
            "If you trust it, unpack it first, or save it as CSV or Parquet."
        )


def most_cells(file_size: int) -> int:
    return max(MAX_CELLS, MAX_CELLS_PER_BYTE * file_size)


def check_cells(rows: int, columns: int, file_size: int) -> None:
    check_columns(columns)
    most = most_cells(file_size)
    if rows * columns > most:
        raise InputError(
            f"The file spreads out to {rows:,} rows of {columns:,} columns, past the limit of {most:,} cells "
            "for its size. Keep fewer rows or columns, or save sparse data as svmlight."
        )


def line_too_long() -> InputError:
    return InputError(
        f"A line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
        "Check that the file is a table with one row on each line, and that every quote is closed."
    )
