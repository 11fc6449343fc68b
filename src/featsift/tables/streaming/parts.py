"""What the readers of Parquet and of text in parts have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from featsift.errors import InputError, quoted
from featsift.tables.reading.table_file import Cells


class FileParts(ABC):
    """Files cut into runs of rows, whose cells are not yet given any meaning."""

    schema: dict[str, pl.DataType]  # the same in every part
    sizes: list[int]  # none is 0
    file_of_part: list[int]
    cells: Cells  # with no rows: the facts, notices and conventions of the whole
    is_remote = True

    @abstractmethod
    def frame(self, part: int, names: list[str]) -> pl.DataFrame: ...

    @abstractmethod
    def as_typed(self, part: int, names: list[str]) -> pl.DataFrame: ...


@contextmanager
def reading(file: Path, line: int = 1) -> Iterator[None]:
    """Errors name the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place(file, line)}{error}") from error
    except OSError as error:
        raise InputError(
            f"Could not read {str(file)!r}: {error.strerror or error}. "
            "Check that it is there, at the same path for every worker."
        ) from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"Could not read {str(file)!r} ({reason}). Export it again.") from error


def place(file: Path, line: int) -> str:
    return f"In {file.name}: " if line == 1 else f"In {file.name}, counting its line {line:,} as the first: "


def check_same_columns(first: Path, expected: Sequence[str], file: Path, names: Sequence[str]) -> None:
    lacking = sorted(set(expected) - set(names))
    extra = sorted(set(names) - set(expected))
    faults = []
    if lacking:
        faults.append(f"lacks {quoted(lacking, most=4)}")
    if extra:
        faults.append(f"adds {quoted(extra, most=4)}")
    if faults:
        raise InputError(
            f"The files differ in their columns: beside {first.name}, {file.name} {' and '.join(faults)}. "
            "Give them the same columns, or pick the files with a pattern such as 'data/part-*'."
        )
