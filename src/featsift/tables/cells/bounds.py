"""Cells that give a bound in place of a number: `<0.5`, `>100`, `≤5` and `10,000+`."""

import re
from collections.abc import Collection

import polars as pl

# Python and polars both read this pattern.
_MARKS = r"^(?:[<>]=?|[≤≥≦⩽⩾≧]) *| *\+$"
_REMOVE_MARKS = re.compile(_MARKS).sub
_SMALL_WHOLE_NUMBER = re.compile("[0-9]{1,2}").fullmatch


def without_bound(folded: str) -> str:
    """The limit that a cell names, or else the cell."""
    return _REMOVE_MARKS("", folded)


def without_bounds(folded: pl.Series) -> pl.Series:
    """`without_bound` for a column."""
    return folded.str.replace_all(_MARKS, "")


def steps_past_limit(folded: pl.Series, numerals: pl.Series) -> pl.Series:
    """Half of the limit's last digit, down for `<` and up for `>`. Any other bound includes its limit.

    So `<0.5` is 0.45: it sorts below every measurement, and assumes nothing of the scale. Half the limit,
    which laboratories use, would make 1000 of the year `<2000`.
    """
    cells = pl.DataFrame({"cell": folded, "numeral": numerals})
    n_places = pl.col("numeral").str.extract(r"\.([0-9]+)").str.len_bytes().fill_null(0)
    exponent = pl.col("numeral").str.extract("[eE]([-+]?[0-9]+)").cast(pl.Float64).fill_null(0)
    half_digit = 0.5 * 10.0 ** (exponent - n_places)
    is_below = pl.col("cell").str.contains("^<[^=]")
    is_above = pl.col("cell").str.contains("^>[^=]")
    step = pl.when(is_below).then(-half_digit).when(is_above).then(half_digit).otherwise(0.0)
    return cells.select(step).to_series()


def are_labels(cells: Collection[str]) -> bool:
    """Whether these distinct cells name classes, as `<=50K` and `>50K` do, or `0`, `1`, `2` and `3+`."""
    if len(cells) < 3:
        return True
    has_bare_numbers = any(without_bound(cell) == cell for cell in cells)
    are_small = all(_SMALL_WHOLE_NUMBER(without_bound(cell)) for cell in cells)
    return len(cells) <= 10 and has_bare_numbers and are_small
