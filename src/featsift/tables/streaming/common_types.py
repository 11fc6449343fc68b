"""One type for a column that files store in different types."""

from typing import Any

import polars as pl


def common_type(types: list[Any]) -> pl.DataType | None:
    """None for values of different kinds. polars alone would make numbers of dates beside numbers."""
    types = [dtype for dtype in dict.fromkeys(types) if dtype != pl.Null]
    if len(types) <= 1:
        return types[0] if types else pl.Null()
    if all(isinstance(dtype, pl.Struct) for dtype in types):
        return _common_struct(types)
    if all(isinstance(dtype, pl.List | pl.Array) for dtype in types):
        inner = common_type([dtype.inner for dtype in types])
        return None if inner is None else pl.List(inner)
    if any(dtype.is_nested() for dtype in types):
        return None
    if any(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in types):
        # Text is read by what it means, as in a CSV file.
        return None if pl.Duration in types else pl.String()
    if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in types):
        return _widest(types)
    if all(dtype == pl.Duration for dtype in types):
        return pl.Duration(_finest_unit(types))
    if all(dtype in (pl.Date, pl.Datetime) for dtype in types):
        return _common_timestamp(types)
    return None


def _common_struct(types: list[pl.Struct]) -> pl.DataType | None:
    of_field: dict[str, list[Any]] = {}
    for dtype in types:
        for field in dtype.fields:
            of_field.setdefault(field.name, []).append(field.dtype)
    fields: dict[str, Any] = {name: common_type(found) for name, found in of_field.items()}
    return None if any(dtype is None for dtype in fields.values()) else pl.Struct(fields)


def _common_timestamp(types: list[Any]) -> pl.DataType | None:
    zones = {getattr(dtype, "time_zone", None) for dtype in types}
    if len(zones) == 1:
        return pl.Datetime(_finest_unit(types), zones.pop())
    # A time without a zone could be anywhere's.
    return None if None in zones else pl.Datetime(_finest_unit(types), "UTC")


def _finest_unit(types: list[Any]) -> Any:
    return max((dtype.time_unit for dtype in types if dtype != pl.Date), key=["ms", "us", "ns"].index)


def _widest(types: list[Any]) -> pl.DataType:
    empties = [pl.DataFrame(schema={"cells": dtype}) for dtype in types]
    return pl.concat(empties, how="vertical_relaxed").dtypes[0]
