"""Arrow's types as ones that polars can compute with.

pyarrow is imported only for data that it already holds, so featsift does not require it.
"""

import json
import re
from typing import Any

import numpy as np
import polars as pl

from featsift.errors import InputError
from featsift.tables.cells.text import unnamed

# polars knows offsets of whole hours only. These zones have kept another for decades; the rest become UTC.
_ZONE_WITH_OFFSET = {
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+09:30": "Australia/Darwin",
    "-09:30": "Pacific/Marquesas",
}
MOST_DECIMAL_DIGITS = 38

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS_IN_PERIOD = {"Y": 12, "A": 12, "Q": 3, "M": 1}
# pandas' frequencies as NumPy's units. Before version 2.2, pandas spelt them with capitals.
_PERIOD_UNITS = {"D": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
_PERIOD_UNITS |= {"H": "h", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def is_pyarrow(value: Any) -> bool:
    return type(value).__module__.startswith("pyarrow")


def from_pyarrow(values: Any, name: str) -> pl.Series:
    """A pyarrow array, chunked or not, with the same values."""
    import pyarrow as pa

    try:
        if pa.types.is_decimal256(values.type):
            values = _narrow_decimals(values)
        wanted = _type_for_polars(values.type)
        series = pl.Series(values if wanted == values.type else values.cast(wanted))
    except (pa.ArrowException, pl.exceptions.PolarsError, NotImplementedError) as error:
        raise InputError(
            f"The column {name!r} has the Arrow type {values.type}, which cannot be read. "
            "Cast it to numbers, text or timestamps, or drop it."
        ) from error
    return series.alias(name)


def is_dictionary(arrow_type: Any) -> bool:
    """Whether it holds categories. polars keeps those of text, and gives any others as plain values."""
    import pyarrow as pa

    return bool(pa.types.is_dictionary(arrow_type))


def _narrow_decimals(values: Any) -> Any:
    """Databases declare far more digits than their values use."""
    import pyarrow as pa

    if values.type.scale > MOST_DECIMAL_DIGITS:
        return values
    try:
        return values.cast(pa.decimal128(min(values.type.precision, MOST_DECIMAL_DIGITS), values.type.scale))
    except pa.ArrowInvalid:
        return values


def _type_for_polars(stored: Any) -> Any:
    import pyarrow as pa

    types = pa.types
    if types.is_timestamp(stored) and re.fullmatch(r"[+-]\d\d:?(?!00)\d\d", stored.tz or ""):
        return pa.timestamp(stored.unit, _ZONE_WITH_OFFSET.get(stored.tz, "UTC"))
    if types.is_decimal256(stored):
        return pa.large_string()  # which keeps every digit, and is read as numbers
    if types.is_interval(stored) or types.is_union(stored) or types.is_run_end_encoded(stored):
        raise NotImplementedError
    if types.is_list_view(stored) or types.is_large_list_view(stored):
        raise NotImplementedError
    if types.is_struct(stored):
        return pa.struct([field.with_type(_type_for_polars(field.type)) for field in stored])
    if types.is_map(stored):
        key, item = _type_for_polars(stored.key_type), _type_for_polars(stored.item_type)
        return stored if (key, item) == (stored.key_type, stored.item_type) else pa.map_(key, item)
    if types.is_nested(stored) or types.is_dictionary(stored):
        inner = _type_for_polars(stored.value_type)
        if inner != stored.value_type:
            return inner if types.is_dictionary(stored) else pa.large_list(inner)
    return stored


def without_extension(column: pl.Series) -> pl.Series:
    """pandas' periods become the moments at which they start, and other extension types what they store."""
    dtype = column.dtype
    if not isinstance(dtype, pl.BaseExtension):
        return column
    values = unnamed(column).ext.storage()
    if dtype.ext_name() == "pandas.period":
        values = _period_starts(values, json.loads(dtype.ext_metadata() or "{}").get("freq", ""), column.name)
    elif dtype.ext_name() == "arrow.bool8":
        values = values != 0
    return values.alias(column.name)


def _period_starts(ordinals: pl.Series, frequency: str, name: str) -> pl.Series:
    """pandas counts periods from 1970. In `Q-MAR` or `W-SUN`, MAR and SUN end the year and the week."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    counts = ordinals.fill_null(0).to_numpy()
    if unit in _MONTHS_IN_PERIOD and (end or "DEC") in _MONTHS:
        months_early = 11 - _MONTHS.index(end or "DEC")
        starts = (counts * _MONTHS_IN_PERIOD[unit] - months_early).astype("datetime64[M]")
    elif unit == "W" and end in _WEEKDAYS:
        # Week 0 of those that end on a Sunday starts on 22 December 1969.
        starts = np.datetime64("1969-12-22") + 7 * counts + _WEEKDAYS.index(end)
    elif unit == "B":
        starts = np.busday_offset(np.datetime64("1970-01-01"), counts, roll="forward")
    elif unit in _PERIOD_UNITS:
        starts = counts.astype(f"datetime64[{_PERIOD_UNITS[unit]}]")
    else:
        raise InputError(
            f"The column {name!r} holds periods of the unknown frequency {frequency!r}. "
            "In pandas, convert it with .dt.to_timestamp()."
        )
    if starts.dtype != "datetime64[ns]":
        starts = starts.astype("datetime64[us]")
    return pl.Series(starts).scatter(ordinals.is_null().arg_true(), None)
