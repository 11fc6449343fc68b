"""The sizes past which a file is refused. docs/reading.md states them."""

from featsift.errors import InputError

MAX_COLUMNS = 500_000
MAX_SPARSE_COLUMNS = 5_000_000
MAX_LINE_BYTES = 64 << 20
MAX_SHEET_CELLS = 100_000_000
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


def line_too_long() -> InputError:
    return InputError(
        f"A line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
        "Check that the file is a table with one row on each line, and that every quote is closed."
    )
