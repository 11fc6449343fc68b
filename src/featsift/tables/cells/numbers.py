"""Numbers as people write them: decimal commas, thousands separators, signs and units."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from featsift.tables.cells.bounds import steps_past_limit, without_bound, without_bounds
from featsift.tables.cells.text import FormatMatch, fold

Storage = Literal["integer", "long", "float"]

_INFINITY = "(?i:inf|infinity)"


def _digits(point: str, thousands: str) -> str:
    """A number without its sign. Python and polars both read this pattern."""
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands} '’][0-9]{{3}})+"
    lakhs = rf"[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+,[0-9]{{3}}"
    number = rf"(?:{grouped}|{lakhs}|[0-9]+)(?:[{point}][0-9]*)?|[{point}][0-9]+"
    return rf"(?:(?:{number})(?:[eE][-+]?[0-9]+)?|{_INFINITY})"


_DIGITS = {".": _digits(".", ","), ",": _digits(",", ".")}
_READS_AS = {mark: re.compile(pattern).fullmatch for mark, pattern in _DIGITS.items()}
_WHOLE = re.compile(r"[0-9]+").fullmatch
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|CAD|AUD|Rs\.?"
_SYMBOL = re.compile(rf"[%‰]|{_CURRENCY}").fullmatch
_PARTS = re.compile(
    rf"\(?[-+]?(?:(?P<prefix>{_CURRENCY}) *[-+(]?)?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,'’ ]*[0-9])?\.?(?:[eE][-+]?[0-9]+)?|{_INFINITY}(?![a-zA-Z]))"
    rf"(?: *(?P<suffix>[%‰]|{_CURRENCY}|(?:°|[^\W\d_])(?:[^\W\d_]|[/°.]){{0,9}}[23]?))?[-)]?"
).fullmatch
# A spreadsheet's accounting format shows zero as a dash beside the currency.
_ACCOUNTING_ZERO = re.compile(rf"(?:{_CURRENCY}) *-|- *(?:{_CURRENCY})").fullmatch
_POWERS = {"k": 3, "K": 3, "千": 3, "万": 4, "萬": 4, "M": 6, "亿": 8, "億": 8, "B": 9}
_MAGNITUDE = re.compile(rf"(?<=[0-9]) ?([{''.join(_POWERS)}])(?=[^a-zA-Z0-9]*$)")


@dataclass(frozen=True)
class NumberFormat:
    """`storage` is the narrowest type that holds the numbers exactly.

    `guessed` says that the cells also make sense with the other decimal mark.
    """

    decimal: str = "."
    affix: str = ""
    storage: Storage = "float"
    guessed: bool = field(default=False, compare=False)
    magnitudes: bool = False  # 1.5K and 1.5万 stand for 1500 and 15000
    bounds: bool = False  # <0.5, >100 and 10,000+ are numbers too

    def widened(self) -> "NumberFormat":
        return replace(self, storage="float", bounds=True)

    def parse(self, text: pl.Series) -> pl.Series:
        """Null wherever a cell does not fit, as a decimal or a leading zero does not fit an integer."""
        plain = text
        if self.decimal == ",":
            plain = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        numbers = self._cast(plain)
        if numbers.null_count() == text.null_count():
            return numbers
        rows = (numbers.is_null() & text.is_not_null()).arg_true()
        folded = fold(text.gather(rows))
        if not self.bounds:
            return numbers.scatter(rows, self._cast(self._bare_numerals(folded)))
        limits = self._bare_numerals(without_bounds(folded))
        return numbers.scatter(rows, self._cast(limits) + steps_past_limit(folded, limits))

    def _cast(self, plain: pl.Series) -> pl.Series:
        if self.storage == "float":
            return plain.cast(pl.Float64, strict=False).fill_nan(None)
        unfit = plain.str.starts_with("0") & (plain.str.len_bytes() > 1)
        if self.storage == "long":
            unfit |= ~plain.str.contains("^[-+]?[0-9]+$")
        if unfit.any():
            plain = plain.set(unfit.fill_null(False), None)
        return plain.cast(pl.Int64 if self.storage == "integer" else pl.Decimal(38, 0), strict=False)

    def _bare_numerals(self, text: pl.Series) -> pl.Series:
        """`($1,234.50)` becomes `-1234.50`."""
        cell = pl.first()
        if self.magnitudes:
            for word, power in _POWERS.items():
                cell = cell.str.replace(f"([0-9]) ?{word}([^a-zA-Z0-9]*)$", f"${{1}}e{power}${{2}}")
        if self.affix:
            affix = pl.escape_regex(self.affix)
            if _ACCOUNTING_ZERO(f"{self.affix}-"):
                cell = cell.str.replace(f"^(?:{affix} *-|- *{affix})$", "0")
            cell = cell.str.replace(f" *{affix} *", "")
        cell = cell.str.replace(r"^\((.*)\)$", "-${1}").str.replace(r"^(.+)-$", "-${1}")
        bare = cell.str.replace_all("[, '’]" if self.decimal == "." else "[. '’]", "")
        fits = cell.str.contains(f"^[-+]?{_DIGITS[self.decimal]}$")
        with_point = bare.str.replace(",", ".", literal=True)
        return text.to_frame().select(pl.when(fits).then(with_point)).to_series()


def _parts(folded: str) -> re.Match[str] | None:
    if len(folded) > 400:  # longer than any float written out in full
        return None
    parts = _PARTS(folded)
    if parts is None and _ACCOUNTING_ZERO(folded):
        return _PARTS(folded.replace("-", "0"))
    return parts


def looks_like_number(folded: str) -> bool:
    """Whether a cell is a number under some convention, with at most a currency or percent sign."""
    parts = _parts(folded)
    if parts is None or (parts["suffix"] and not _SYMBOL(parts["suffix"])):
        return False
    return any(reads(parts["digits"]) for reads in _READS_AS.values())


def decimal_mark_shown(folded: str) -> str | None:
    """The decimal mark, if the cell is a number under one mark alone."""
    parts = _parts(folded)
    marks = [mark for mark, reads in _READS_AS.items() if parts and reads(parts["digits"])]
    return marks[0] if len(marks) == 1 else None


def thousands_separator_shown(lines: str) -> str | None:
    """Beside 955, 1.360 is a thousand and more: decimals would be written 955.000, or else 1.36."""
    padded = re.search(r"([.,])[0-9]{2}0\n", lines)
    return padded[1] if padded and re.search(r"(?m)^-?[1-9][0-9]{2}\n", lines) else None


def _mixes_magnitudes(cells: Collection[str]) -> bool:
    """As 950, 1.2K and 3M do. Alone, K may be a unit, and among few values a code."""
    words = []
    for cell in filter(_parts, cells):
        magnitude = _MAGNITUDE.search(cell)
        words.append(magnitude[1] if magnitude else "")
    thousands = [word for word in words if word not in ("", "M", "B")]
    powers = {_POWERS.get(word) for word in words}
    return len(words) > 10 and len(thousands) >= len(words) / 20 and len(powers) > 1


def infer_numbers(
    counts: Mapping[str, float], decimal: str | None, likely_decimal: str
) -> FormatMatch[NumberFormat] | None:
    """The format that reads most cells; None for codes such as `007`.

    `decimal` settles cells such as `1,234` when the column itself does not.
    """
    if _mixes_magnitudes(counts):
        spelled = {cell: _MAGNITUDE.sub(lambda word: f"e{_POWERS[word[1]]}", cell) for cell in counts}
        plain = infer_numbers({spelled[cell]: counts[cell] for cell in counts}, decimal, likely_decimal)
        if plain:
            cells = {cell for cell in counts if spelled[cell] in plain.cells}
            return FormatMatch(replace(plain.format, magnitudes=True), cells)

    affix, digits = _split_off_affix(counts)
    read = {mark: {cell for cell in digits if reads(digits[cell])} for mark, reads in _READS_AS.items()}
    mark = _mark_of_column(counts, digits, read, decimal)
    guessed = mark is None
    mark = mark or likely_decimal
    storage = _storage({cell: digits[cell] for cell in read[mark]}, mark)
    if storage is None:
        return None
    return FormatMatch(NumberFormat(mark, affix, storage, guessed), read[mark])


def infer_bounded_numbers(
    counts: Mapping[str, float], decimal: str | None, likely_decimal: str
) -> FormatMatch[NumberFormat] | None:
    """As `infer_numbers`, with bounds such as `<0.5` among the numbers; None if there is no bound."""
    limit_of = {cell: without_bound(cell) for cell in counts}
    bounds = {cell for cell, limit in limit_of.items() if limit != cell and _parts(limit)}
    if not bounds:
        return None
    limit_counts: dict[str, float] = defaultdict(float)
    for cell, limit in limit_of.items():
        limit_counts[limit] += counts[cell]
    limits = infer_numbers(limit_counts, decimal, likely_decimal)
    if limits is None:
        return None
    cells = {cell for cell, limit in limit_of.items() if limit in limits.cells}
    return FormatMatch(limits.format.widened(), cells) if cells & bounds else None


def _split_off_affix(counts: Mapping[str, float]) -> tuple[str, dict[str, str]]:
    """The column's currency or unit, and the digits of each cell that has that one or none."""
    affix_of = {}
    digits = {}
    totals: dict[str, float] = defaultdict(float)
    for cell, count in counts.items():
        parts = _parts(cell)
        if parts:
            affix_of[cell] = (parts["prefix"] or "") + (parts["suffix"] or "")
            digits[cell] = parts["digits"]
            totals[affix_of[cell]] += count
    affix = max(sorted(totals.keys() - {""}), key=lambda affix: totals[affix], default="")
    # A letter after a few of the numbers, as in house number 12A, is no unit.
    if not _SYMBOL(affix) and totals[affix] < 0.8 * sum(totals.values()):
        affix = ""
    return affix, {cell: digits[cell] for cell in digits if affix_of[cell] in ("", affix)}


def _mark_of_column(
    counts: Mapping[str, float], digits: dict[str, str], read: dict[str, set[str]], decimal: str | None
) -> str | None:
    """The decimal mark, or None if it takes a guess. `read` holds the cells that fit each mark."""
    only_point = sum(counts[cell] for cell in read["."] - read[","])
    only_comma = sum(counts[cell] for cell in read[","] - read["."])
    if only_point != only_comma:
        return "." if only_point > only_comma else ","
    fit_both = "".join(digits[cell] for cell in read["."] & read[","])
    if decimal is not None:
        return decimal if "," in fit_both or "." in fit_both else "."
    separator = thousands_separator_shown("\n".join(digits.values()) + "\n")
    if separator:
        return "." if separator == "," else ","
    return None if "," in fit_both else "."


def _storage(digits: dict[str, str], mark: str) -> Storage | None:
    """The narrowest type for these cells, each given with its digits; None if they are codes."""
    numbers = digits.values()
    if any(mark in number or "e" in number.lower() or number[0] in "iI" for number in numbers):
        return "float"
    if any(_WHOLE(cell) and _has_leading_zero(cell) for cell in digits):
        return None
    if any(map(_has_leading_zero, numbers)):
        return "float"  # With a sign or a unit, as in $05, it is a number all the same.
    largest = max((int(re.sub("[^0-9]", "", number)) for number in numbers if len(number) > 18), default=0)
    if largest < 2**63:
        return "integer"
    return "long" if largest < 10**38 else "float"


def _has_leading_zero(number: str) -> bool:
    return number[0] == "0" and len(number) > 1
