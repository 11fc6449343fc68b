"""Dates and timestamps. The whole column decides the order of day and month."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

import polars as pl

from featsift.tables.cells.text import FormatMatch, fold

DATE_ORDERS = ("dmy", "mdy", "ymd")

# English, German, French, Spanish, Italian and Portuguese. A name may be cut short after three letters.
_MONTH_NAMES = (
    "january januar janvier enero gennaio janeiro",
    "february februar février febrero febbraio fevereiro",
    "march märz mrz mars marzo março",
    "april avril abril aprile",
    "may mai mayo maggio maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTH_OF = {
    name[:length]: str(month)
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "jst": 9}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_PART = "[0-9]{1,4}|[a-zäçéû]{3,10}"
_GAP = r"(?:st|nd|rd|th)?(?: de |[-/]|[.,年月년월] ?|\., | )"
# Python and polars both read this pattern, on lower-case text.
_DATE = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<first>{_PART}){_GAP}(?P<second>{_PART})(?:{_GAP}(?P<third>[0-9]{{1,4}}))?[月日号일.]?"
    r"(?:(?:t|,? +|[_:]| at )?(?P<early_half>上午|下午)? ?(?P<hour>[0-9]{1,2})[:.时時](?P<minute>[0-9]{2})分?"
    r"(?:[:.]?(?P<seconds>[0-9]{2})秒?(?:[.,](?P<fraction>[0-9]{1,12}))?)? ?(?P<half>[ap])?(?:\.?m\.?)?"
    rf" ?(?P<zone>{'|'.join(_ZONE_HOURS)})?"
    r"(?:(?P<zone_sign>[-+])(?P<zone_hours>[0-9]{1,2}):?(?P<zone_minutes>[0-9]{2})?)?(?:\[[a-z/_]+\])?)?$"
)
# Short forms, and how they are spelled out: Excel's month `mar-24`, and `05mar2024` from SAS and Stata.
_SHORT_MONTH = r"^([a-z]{3})-([0-9]{2})$", "1-${1}-${2}"
_JOINED = r"^([0-9]{1,2})([a-z]{3})([0-9]{2})", "${1}-${2}-${3}"
# Version numbers such as 1.2.10, and ranges such as 10-20, have the shape of a date.
_NOT_A_DATE = r"^(?:[0-9]\.[0-9]{1,2}|[0-9]{2}\.[0-9])\.[0-9]{2}$"
_COMMON = re.compile(
    r"(?:(?P<year_first>[0-9]{4})|[0-9]{1,2})(?P<gap>[-/.])[0-9]{1,2}(?P=gap)(?(year_first)[0-9]{1,2}|[0-9]{4})"
    r"(?:(?P<before_time>[T ])[0-9]{1,2}:[0-9]{2}(?P<seconds>:[0-9]{2}(?P<fraction>\.[0-9]+)?)?"
    r"(?P<tail> [AP]M|Z|[-+][0-9]{2}:[0-9]{2})?)?"
).fullmatch


@cache
def _date_pattern() -> re.Pattern[str]:
    return re.compile(_DATE)


def date_parts(folded: str) -> re.Match[str] | None:
    """The parts of a cell that has the shape of a date."""
    if not 6 <= len(folded) <= 80 or not any(map(str.isdigit, folded[-12:] + folded[:4])):
        return None
    parts = _date_pattern().match(re.sub(_JOINED[0], r"\1-\2-\3", folded.lower()))
    if parts is None:
        return None
    if any(part.isalpha() and part not in _MONTH_OF for part in parts.group("first", "second")):
        return None
    return parts


@dataclass(frozen=True)
class DateFormat:
    """`unit` is "day" for dates without a time. Times that name a zone are moved to UTC.

    `guessed` says that the cells also make sense in another order.
    """

    order: str = "dmy"
    unit: Literal["day", "us", "ns"] = "us"
    zoned: bool = False
    guessed: bool = field(default=False, compare=False)
    order_shown: bool = field(default=False, compare=False)

    def widened(self) -> "DateFormat":
        return replace(self, unit="us") if self.unit == "day" else self

    def with_day_and_month_swapped(self) -> "DateFormat":
        return replace(self, order="mdy" if self.order == "dmy" else "dmy")

    def parse(self, text: pl.Series) -> pl.Series:
        """Null wherever a cell does not fit, as a time of day does not fit the unit "day"."""
        moments = self._parse_common(text)
        if moments.null_count() > text.null_count():
            rows = (moments.is_null() & text.is_not_null()).arg_true()
            rest = text.gather(rows)
            distinct = rest.unique()
            moments = moments.scatter(rows, rest.replace_strict(distinct, self._parse_any(fold(distinct))))
        return moments.dt.replace_time_zone("UTC") if self.zoned else moments

    def _parse_common(self, text: pl.Series) -> pl.Series:
        """Cells laid out like the first, if that is a common form, skip the slow and general pattern."""
        form = _COMMON(next(iter(text.head(100).drop_nulls()), ""))
        if form is None or (self.unit == "day" and form["before_time"]) or self.unit == "ns":
            dtype = pl.Date() if self.unit == "day" else pl.Datetime(self.unit)
            return pl.Series(text.name, dtype=dtype).clear(len(text))
        layout = _strptime_format(form, self.order)
        if self.unit == "day":
            moments = text.str.to_date(layout, strict=False)
        else:
            moments = text.str.to_datetime(layout, time_unit="us", strict=False).dt.replace_time_zone(None)
        # This parser takes a year of two digits for the first century.
        return moments.scatter((moments.dt.year() < 1000).arg_true(), None)

    def _parse_any(self, folded: pl.Series) -> pl.Series:
        parts = spelled_parts(folded)
        date = _calendar_date(self.order)
        if self.unit == "day":
            return parts.select(pl.when(pl.col("hour").is_null()).then(date)).to_series()
        if self.unit == "ns":
            date = pl.when(date.dt.year().is_between(1678, 2261)).then(date)
        return parts.select(date.cast(pl.Datetime(self.unit)) + _time_since_midnight(self.unit)).to_series()


def _strptime_format(form: re.Match[str], order: str) -> str:
    if form["year_first"]:
        fields = ["%Y", "%m", "%d"]
    elif order == "mdy":
        fields = ["%m", "%d", "%Y"]
    else:
        fields = ["%d", "%m", "%Y"]
    layout = form["gap"].join(fields)
    if not form["before_time"]:
        return layout
    tail = {None: "", "Z": "Z", " AM": " %p", " PM": " %p"}.get(form["tail"], "%:z")
    layout += form["before_time"]
    layout += "%I:%M" if tail == " %p" else "%H:%M"
    if form["seconds"]:
        layout += ":%S"
    if form["fraction"]:
        layout += "%.f"
    return layout + tail


def spelled_parts(folded: pl.Series) -> pl.DataFrame:
    """A column for each part of a date, such as `hour` and `zone`."""
    cell = pl.first().str.to_lowercase().str.replace(*_SHORT_MONTH).str.replace(*_JOINED)
    groups = pl.when(~cell.str.contains(_NOT_A_DATE)).then(cell).str.extract_groups(_DATE)
    return folded.to_frame().select(groups.struct.unnest())


def _calendar_date(order: str) -> pl.Expr:
    first, second, third = pl.col("first"), pl.col("second"), pl.col("third")

    def is_name(part: pl.Expr) -> pl.Expr:
        return part.is_in(list(_MONTH_OF))

    def spell(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
        implied = pl.when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19"))
        n_digits = year.str.len_bytes()
        century = pl.when(n_digits == 4).then(pl.lit("")).when(n_digits == 2).then(implied)
        return pl.format("{}{}-{}-{}", century, year, month.replace(_MONTH_OF), day)

    def is_recent_year(part: pl.Expr) -> pl.Expr:
        return part.str.contains("^(?:1[89]|2[01])[0-9]{2}$")

    year_first = (first.str.contains("^[0-9]{4}$")) | (pl.lit(order == "ymd") & (third.str.len_bytes() <= 2))
    spelled = (
        pl.when(third.is_null() & is_recent_year(first))
        .then(spell(first, second, pl.lit("1")))
        .when(third.is_null() & is_recent_year(second))
        .then(spell(second, first, pl.lit("1")))
        .when(year_first & ~is_name(first))
        .then(spell(first, second, third))
        .when(is_name(first) | (pl.lit(order == "mdy") & ~is_name(second)))
        .then(spell(third, first, second))
        .otherwise(spell(third, second, first))
    )
    return spelled.str.to_date("%Y-%m-%d", strict=False)


def _time_since_midnight(unit: Literal["us", "ns"]) -> pl.Expr:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    half = pl.coalesce("half", "early_half")
    afternoon = half.is_in(["p", "下午"]).cast(pl.Int64)
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * afternoon)
    sign = pl.when(pl.col("zone_sign") == "-").then(-1).otherwise(1)
    named_hours = pl.col("zone").replace_strict(_ZONE_HOURS, default=0, return_dtype=pl.Int64)
    offset = sign * (60 * number("zone_hours") + number("zone_minutes")) + 60 * named_hours
    nanoseconds = pl.col("fraction").str.pad_end(9, "0").str.head(9).cast(pl.Int64).fill_null(0)
    elapsed = pl.duration(
        minutes=hour * 60 + number("minute") - offset,
        seconds=number("seconds"),
        nanoseconds=nanoseconds,
        time_unit=unit,
    )
    return pl.when(number("hour") <= 24, number("minute") < 60, number("seconds") <= 60).then(elapsed)


def infer_dates(counts: Mapping[str, float], order: str | None) -> FormatMatch[DateFormat] | None:
    """The format that reads most cells.

    `order` settles cells such as `01/02/2024` when the column itself does not.
    """
    found = {}
    for cell in counts:
        parts = date_parts(cell)
        if parts:
            found[cell] = parts
    if not found or 2 * sum(counts[cell] for cell in found) < sum(counts.values()):
        return None
    unit = _finest_unit(list(found.values()))
    zoned = any(parts["zone"] or parts["zone_sign"] for parts in found.values())
    # Where every cell starts with its year, all orders read the same.
    orderless = all(len(parts["first"]) == 4 for parts in found.values())
    orders = DATE_ORDERS[:1] if orderless else DATE_ORDERS

    cells = pl.Series(sorted(found))
    moments = {each: DateFormat(each, unit, zoned).parse(cells) for each in orders}
    read = {each: set(cells.filter(moments[each].is_not_null())) for each in orders}
    n_read = {each: round(sum(counts[cell] for cell in sorted(read[each]))) for each in orders}
    best: dict[str, pl.Series] = {}  # the orders that read most cells, and give different dates
    for each in orders:
        if n_read[each] == max(n_read.values()) and not any(map(moments[each].equals, best.values())):
            best[each] = moments[each]

    guessed = False
    if len(best) == 1:
        chosen = next(iter(best))
    elif order is not None and order in best:
        chosen = order
    else:
        chosen = _likeliest_order(best, cells[0].lower())
        # Any date with a two-digit year might start with the year; that alone is not worth a doubt.
        guessed = chosen == "ymd" or ("dmy" in best and "mdy" in best)
    shown = not orderless and n_read["dmy"] != n_read["mdy"]
    return FormatMatch(DateFormat(chosen, unit, zoned, guessed, shown), read[chosen])


def _finest_unit(dates: list[re.Match[str]]) -> Literal["day", "us", "ns"]:
    if any((parts["fraction"] or "")[6:].strip("0") for parts in dates):
        return "ns"
    return "us" if any(parts["hour"] for parts in dates) else "day"


def _likeliest_order(moments: dict[str, pl.Series], example: str) -> str:
    """The order that leaves by far the smallest hole in the calendar, or else the customary one."""
    hole: dict[str, Any] = {}
    for order, dates in moments.items():
        days = dates.drop_nulls().cast(pl.Date).cast(pl.Int32).sort()
        hole[order] = days.diff().max() or 0
    american = "mdy" in moments and "/" in example and not example.startswith("0")
    customary = "mdy" if american else next(iter(moments))
    tightest = min(hole, key=lambda order: hole[order])
    return tightest if 3 * hole[tightest] < hole[customary] else customary
