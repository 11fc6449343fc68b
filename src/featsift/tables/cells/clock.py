"""Times of day and durations, both read as seconds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from featsift.tables.cells.text import FormatMatch, fold

_AMOUNT = r"[0-9]{1,9}(?:\.[0-9]+)?"
# Python and polars both read these patterns, which name their groups alike.
_PATTERNS = (
    # 9:30 PM, -0:45:10.5, and 2 days 03:00:00 as pandas and Python write it
    r"^(?:(?P<days>-?[0-9]{1,9}) days?,? \+?)?(?P<minus>-)?(?P<hours>[0-9]{1,6}):(?P<minutes>[0-5][0-9])"
    r"(?::(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?))? ?(?:(?P<half>[AaPp])\.?[Mm]\.?)?$",
    r"^(?P<hours>[01][0-9]|2[0-4])\.(?P<minutes>[0-5][0-9])\.(?P<seconds>[0-5][0-9])$",
    rf"^(?P<minus>-)?P(?:(?P<days>{_AMOUNT})D)?"
    rf"(?:T(?:(?P<hours>{_AMOUNT})H)?(?:(?P<minutes>{_AMOUNT})M)?(?:(?P<seconds>{_AMOUNT})S)?)?$",
    rf"^(?P<minus>-)?(?:(?P<days>{_AMOUNT}) ?d(?:ays?)? ?)?(?:(?P<hours>{_AMOUNT}) ?h(?:rs?|ours?)? ?)?"
    rf"(?:(?P<minutes>{_AMOUNT}) ?m(?:ins?|inutes?)? ?)?(?:(?P<seconds>{_AMOUNT}) ?s(?:ecs?|econds?)?)?$",
)
_SECONDS_IN = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_HAS_DIGIT = re.compile("-?P?T?[0-9]").match


@dataclass(frozen=True)
class ClockFormat:
    """Which of the patterns the column follows."""

    pattern: int

    def parse(self, text: pl.Series) -> pl.Series:
        distinct = text.unique()
        groups = pl.first().str.extract_groups(_PATTERNS[self.pattern]).struct.unnest()
        parts = fold(distinct).to_frame().select(groups)
        amount = {field: pl.col(field).str.replace(",", ".").cast(pl.Float64) for field in _SECONDS_IN}
        if "half" in parts:
            afternoon = pl.col("half").is_in(["P", "p"]).cast(pl.Float64)
            amount["hours"] = pl.coalesce(amount["hours"] % 12 + 12 * afternoon, amount["hours"])
        fields = [field for field in _SECONDS_IN if field in parts]
        seconds = pl.sum_horizontal(amount[field] * _SECONDS_IN[field] for field in fields)
        if "minus" in parts:
            seconds = pl.when(pl.col("minus").is_null()).then(seconds).otherwise(-seconds)
        fits = pl.any_horizontal(pl.col(fields).is_not_null())
        parsed = parts.select(pl.when(fits).then(seconds)).to_series()
        return text.replace_strict(distinct, parsed, default=None)


def looks_like_clock(folded: str) -> bool:
    return ":" in folded and re.match(_PATTERNS[0], folded) is not None


def infer_clock(counts: Mapping[str, float]) -> FormatMatch[ClockFormat] | None:
    """The format that reads most cells."""
    cells = [cell for cell in counts if len(cell) <= 60 and _HAS_DIGIT(cell)]
    if not cells:
        return None
    read = [set(filter(re.compile(pattern).match, cells)) for pattern in _PATTERNS]
    best = max(range(len(read)), key=lambda position: sum(counts[cell] for cell in read[position]))
    return FormatMatch(ClockFormat(best), read[best])
