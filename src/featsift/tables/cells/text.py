"""Tidy text, and the spellings of "missing"."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import polars as pl

PADDING = " \t\r\n\v\f\0\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"

MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "N/a", "null", "NULL", "Null", "NaN", "nan", "NAN", "NaT", "<NA>", "\\N"}
    | {"?", "-", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# These can be categories, but never numbers or dates.
_MISSING_AMONG_NUMBERS = frozenset(marker.lower() for marker in MISSING) | {
    *("none", "nil", "n.a.", "-nan", ".", "..", "...", "--", "---", "–", "—", "0000-00-00")
}
_REGION = re.compile(r"[A-Z]{2}|EMEA|APAC|APJ|LATAM|AMER|ASIA|ROW")


Format = TypeVar("Format")


@dataclass(frozen=True)
class FormatMatch(Generic[Format]):
    """A format of numbers, dates or times, and the distinct cells that it can read."""

    format: Format
    cells: set[str]


def unnamed(column: pl.Series) -> pl.Series:
    """polars takes a name such as `^a$` for a pattern, even in a Series' own methods."""
    return column.alias("cells")


def tidy(text: pl.Series) -> pl.Series:
    """Trimmed text in which letters and spaces that look the same are the same."""
    return text.str.strip_chars(PADDING).str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)


def tidy_cell(cell: str) -> str:
    """`tidy` for one cell."""
    return unicodedata.normalize("NFC", cell.strip(PADDING)).replace("\u00a0", " ")


def fold(text: pl.Series) -> pl.Series:
    """Trimmed text with full-width digits, odd spaces and the minus sign in their ASCII forms."""
    return text.str.normalize("NFKC").str.replace_all("−", "-", literal=True).str.strip_chars(PADDING)


def fold_cell(cell: str) -> str:
    """`fold` for one cell."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    return cell.strip(PADDING)


def is_missing_number(folded: str) -> bool:
    return folded.lower() in _MISSING_AMONG_NUMBERS


@dataclass(frozen=True)
class Categories:
    """Text that stays text. `real_markers` look like "missing" but are values in this column.

    `mixed_dates` says that the text is dates, but in no one order.
    """

    real_markers: frozenset[str] = frozenset()
    mixed_dates: bool = field(default=False, compare=False)

    def parse(self, text: pl.Series) -> pl.Series:
        repeats_often = len(text) > 1000 and text.head(1000).n_unique() < 900
        if not repeats_often:
            return self._clean(text)
        # Most columns need no change, which their few distinct values show at little cost.
        distinct = text.unique()
        if len(distinct) <= 500 and all(map(self._is_clean, distinct.drop_nulls().to_list())):
            return text
        cleaned = self._clean(distinct)
        return text if cleaned.equals(distinct) else text.replace(distinct, cleaned)

    def _is_clean(self, cell: str) -> bool:
        """For a few cells, this is quicker than starting the queries of `_clean`."""
        return tidy_cell(cell) == cell and (cell not in MISSING or cell in self.real_markers)

    def _clean(self, text: pl.Series) -> pl.Series:
        text = tidy(text)
        return text.set(text.is_in(sorted(MISSING - self.real_markers)).fill_null(False), None)


def infer_categories(cells: Collection[str]) -> Categories:
    """Judge from the distinct, folded cells whether `NA` is a place and `-` a grade."""
    others = [cell for cell in cells if cell not in MISSING]
    real = set()
    regions = [cell for cell in others if _REGION.fullmatch(cell)]
    if others and len(regions) >= 0.8 * len(others):
        real.add("NA")
    if any(not cell.strip("+") for cell in others):
        real.add("-")
    return Categories(frozenset(real))
