"""What the user can say about a file, checked once."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from featsift.errors import InputError, find_column
from featsift.tables.cells.dates import DATE_ORDERS

DELIMITER_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
_DELIMITERS = {name: char for char, name in DELIMITER_NAMES.items()} | {"\\t": "\t", "pipe": "|"}
_HEADER_WORDS = {"auto": None, "yes": True, "true": True, "no": False, "false": False, "none": False}

# For the docstrings of `read_table` and `scan_table`.
READ_PARAMETERS = """encoding : str, optional
    Any Python codec, such as `"gb18030"`.
delimiter : str, optional
    One character, or "comma", "semicolon", "tab", "bar" or "space".
header : bool, int or str, optional
    True, False, or the header's line number from 1. Without a header, columns are `x0`, `x1` and so on.
na : str, float, list or dict, optional
    Further values that mean "missing": `-200`, `"COL=VALUE"`, a list of these, or a dict by column.
sheet : str or int, optional
    A workbook's sheet, by name or by number from 1. By default the first visible one with a table.
categorical : str or list of str, optional
    Columns whose cells are categories, even if they look like numbers or dates.
numeric : str or list of str, optional
    Columns whose cells are numbers. Any other text in them is missing.
decimal : {".", ","}, optional
    The decimal mark, for columns that make sense with either.
date_order : {"dmy", "mdy", "ymd"}, optional
    The order of day, month and year, for columns that make sense in several.
transpose : bool, default False
    The samples are in the file's columns, and its first column holds the names, as in a table of genes."""


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what is otherwise worked out from the file; see `read_table`."""

    encoding: str | None = None
    delimiter: str | None = None
    header: bool | int | str | None = None
    na: Any = ()
    sheet: str | int | None = None
    categorical: Any = ()
    numeric: Any = ()
    decimal: str | None = None
    date_order: str | None = None
    transpose: bool = False
    # Columns that the caller will ask for, such as the target. They choose among a workbook's sheets.
    wanted: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        checked = {
            "encoding": _encoding(self.encoding),
            "delimiter": _delimiter(self.delimiter),
            "header": _header(self.header),
            "na": _na(self.na),
            "categorical": _texts(self.categorical),
            "numeric": _texts(self.numeric),
            "decimal": {"point": ".", "comma": ","}.get(self.decimal or "", self.decimal),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes 'point' or 'comma', not {self.decimal!r}.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"--date-order takes 'dmy', 'mdy' or 'ymd', not {self.date_order!r}.")

    def for_columns(self, names: Sequence[str], strict: bool = True) -> "ColumnOptions":
        """The options that name columns, matched to these. Unless `strict`, unknown names are ignored."""
        categorical = _find_columns(self.categorical, names, "--categorical", strict)
        numeric = _find_columns(self.numeric, names, "--numeric", strict)
        both = categorical & numeric
        if both:
            raise InputError(f"{min(both)!r} is named by both --categorical and --numeric. Choose one.")
        na: dict[str | None, set[str]] = {}
        for entry in self.na:
            column, _, value = entry.rpartition("=")
            if entry.startswith("=") or not column:
                na.setdefault(None, set()).add(entry.removeprefix("=").strip())
                continue
            for name in _find_columns([column], names, "--na", strict):
                na.setdefault(name, set()).add(value.strip())
        return ColumnOptions(categorical, numeric, na)


@dataclass(frozen=True)
class ColumnOptions:
    """In `na`, the key None stands for every column."""

    categorical: set[str]
    numeric: set[str]
    na: dict[str | None, set[str]]

    def missing_in(self, name: str) -> set[str]:
        return self.na.get(None, set()) | self.na.get(name, set())


def _find_columns(wanted: Iterable[str], names: Sequence[str], option: str, strict: bool) -> set[str]:
    found = set()
    for name in wanted:
        try:
            found.add(find_column(name, names, f"{option} column"))
        except InputError:
            if strict:
                raise
    return found


def _texts(values: object) -> tuple[str, ...]:
    if values is None:
        return ()
    if isinstance(values, str) or not isinstance(values, Iterable):
        return (str(values),)
    return tuple(map(str, values))


def _na(values: object) -> tuple[str, ...]:
    if isinstance(values, Mapping):
        return tuple(f"{column}={value}" for column in values for value in _texts(values[column]))
    return _texts(values)


def _encoding(name: str | None) -> str | None:
    if name is None:
        return None
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InputError(f"{name!r} is not an encoding. Try --encoding utf-8, gb18030 or cp1252.") from None
    return codecs.lookup(name).name


def _delimiter(text: str | None) -> str | None:
    if text is None:
        return None
    char = _DELIMITERS.get(text.lower(), text)
    if len(char) != 1 or char in '"\r\n\0':
        raise InputError(
            f"--delimiter takes one character, or comma, semicolon, tab, bar or space; not {text!r}."
        )
    return char


def _header(value: bool | int | str | None) -> bool | int | None:
    if value is None or isinstance(value, bool):
        return value
    text = str(value).strip().lower()
    if text in _HEADER_WORDS:
        return _HEADER_WORDS[text]
    if not text.isdecimal() or int(text) < 1:
        raise InputError(
            f"--header takes 'yes', 'no', or the header's line number counted from 1; not {value!r}."
        )
    return int(text)
