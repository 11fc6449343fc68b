"""Whether a column's numbers or dates say all that its text did, judged a run of rows at a time."""

import polars as pl

from featsift.tables.cells.dates import DateFormat, spelled_parts
from featsift.tables.cells.numbers import NumberFormat
from featsift.tables.cells.text import fold

# A float gives back any decimal number of this many digits.
_SAFE_DIGITS = 15
_MOST_WHOLE_NUMBERS = 100_000
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-5][0-9](?:\.[0-9]{1,6})?)?{zone})?$"


class NumberSpelling:
    """Numbers lose a plus, a leading zero, a unit, digits past a float's, and the last zero of `1.10`.

    They lose nothing by their decimal mark, thousands separators, or zeros that pad all cells alike.
    """

    def __init__(self, chosen: NumberFormat) -> None:
        self._mark = chosen.decimal
        self._has_lost = False
        self._is_padded = False
        self._decimal_places: set[int] = set()
        self._significant_digits: set[int] = set()
        self._bare_wholes: set[float] = set()  # as in 250
        self._pointed_wholes: set[float] = set()  # as in 250.0

    def add(self, text: pl.Series, values: pl.Series) -> None:
        """Take in more cells, and the numbers that they were read as. None is missing."""
        # Most cells are spelt just as their number prints, and need no closer look.
        unusual = text != values.cast(pl.String)
        if unusual.any():
            cells = fold(text.filter(unusual))
            numbers = values.filter(unusual)
            is_plain = cells.str.contains(_plain_numeral(self._mark)).all()
            if not is_plain or (values.dtype.is_float() and not _floats_hold(cells, numbers)):
                self._has_lost = True
                return
            text = text.clone().scatter(unusual.arg_true(), cells)
        if values.dtype.is_float():
            self._note_zeros(_without_exponent(text), values)

    def loses_anything(self) -> bool:
        if self._has_lost:
            return True
        if self._is_padded and len(self._decimal_places) > 1 and len(self._significant_digits) > 1:
            return True
        if not self._bare_wholes or not self._pointed_wholes:
            return False
        too_many_to_tell = max(len(self._bare_wholes), len(self._pointed_wholes)) > _MOST_WHOLE_NUMBERS
        return too_many_to_tell or not self._bare_wholes.isdisjoint(self._pointed_wholes)

    def _note_zeros(self, numerals: pl.Series, values: pl.Series) -> None:
        # Null where a cell has no decimal mark.
        places = numerals.str.len_bytes() - numerals.str.find(self._mark, literal=True) - 1
        is_pointed = places.is_not_null()
        is_whole = values == values.floor()
        _remember(self._bare_wholes, values.filter(is_whole & ~is_pointed))
        _remember(self._pointed_wholes, values.filter(is_whole & is_pointed))
        # Programs that pad every other number often write zero short.
        rows = is_pointed & (values != 0)
        numerals = numerals.filter(rows)
        places = places.filter(rows)
        self._is_padded |= (numerals.str.ends_with("0") & (places > 1)).any()
        self._decimal_places.update(places.unique())
        # Two lengths are enough to know, and the first cells usually show them.
        for some in numerals.head(100), numerals:
            if len(self._significant_digits) <= 1:
                self._significant_digits.update(_digits(some).str.len_bytes().unique())


class DateSpelling:
    """Dates lose the offset of a local time, and fractions past their unit. Nor may they add a day,
    a century or a zone that the cell does not give."""

    def __init__(self, chosen: DateFormat) -> None:
        self._format = chosen
        self._has_lost = False

    def add(self, text: pl.Series, values: pl.Series) -> None:
        """Take in more cells, and the dates that they were read as. None is missing."""
        chosen = self._format
        iso = _ISO_DATE.replace("{zone}", r"(?:Z|\+00:00)" if chosen.zoned else "")
        unusual = text.filter(~text.str.contains(iso)).unique()
        if unusual.is_empty():
            return
        first, third = pl.col("first"), pl.col("third")
        has_century = first.str.contains("^[0-9]{4}$") | (third.str.len_bytes() == 4)
        names_zone = pl.col("zone").is_not_null() | pl.col("zone_sign").is_not_null()
        offset = pl.sum_horizontal(pl.col("zone_hours", "zone_minutes").cast(pl.Int64))
        is_utc = pl.col("zone").fill_null("z").is_in(["z", "utc", "gmt"]) & (offset == 0)
        fraction = pl.col("fraction").fill_null("").str.strip_chars_end("0")
        is_held = pl.all_horizontal(
            third.is_not_null() & has_century,
            is_utc & (names_zone == chosen.zoned),
            fraction.str.len_bytes() <= (9 if chosen.unit == "ns" else 6),
            pl.col("seconds").ne_missing("60"),
        )
        if not spelled_parts(fold(unusual)).select(is_held.fill_null(False).all()).item():
            self._has_lost = True

    def loses_anything(self) -> bool:
        return self._has_lost


def _remember(seen: set[float], values: pl.Series) -> None:
    if len(seen) <= _MOST_WHOLE_NUMBERS:
        seen.update(values.unique().head(_MOST_WHOLE_NUMBERS + 1))


def _plain_numeral(mark: str) -> str:
    """An exponent follows one digit, as programs write it: `12E3` is a code."""
    thousands = "," if mark == "." else "."
    whole = rf"0|[1-9][0-9]*(?:[{thousands} '’][0-9]{{2,3}})*"
    positional = rf"(?:{whole})?(?:[{mark}][0-9]*)?"
    scientific = rf"(?:[1-9]|[0-9]?[{mark}][0-9]*)[eE][-+]?[0-9]+"
    return rf"^-?(?:{positional}|{scientific}|(?i:inf|infinity))$"


def _without_exponent(numerals: pl.Series) -> pl.Series:
    if not numerals.str.contains_any(["e", "E"]).any():
        return numerals
    return numerals.str.replace("[eE].*", "")


def _digits(numerals: pl.Series) -> pl.Series:
    """From the first that is not zero."""
    return numerals.str.replace_all("[^0-9]", "").str.strip_chars_start("0")


def _bare_digits(numerals: pl.Series) -> pl.Series:
    return _digits(_without_exponent(numerals)).str.strip_chars_end("0")


def _floats_hold(numerals: pl.Series, values: pl.Series) -> bool:
    """Whether each float, printed to as many digits as its cell has, gives those digits back."""
    cells = pl.DataFrame({"digits": _bare_digits(numerals), "value": values})
    cells = cells.with_columns(length=pl.col("digits").str.len_bytes()).filter(pl.col("length") > 0)
    if (cells["value"].is_infinite() | (cells["value"] == 0)).any():
        return False
    long = cells.filter(pl.col("length") > _SAFE_DIGITS)
    long = long.filter(long["digits"] != _bare_digits(long["value"].cast(pl.String)))
    for (length,), alike in long.group_by("length"):
        printed = alike.select("value").write_csv(
            include_header=False, float_scientific=True, float_precision=min(length, 400) - 1
        )
        if (_bare_digits(pl.Series(printed.split())) != alike["digits"]).any():
            return False
    return True
