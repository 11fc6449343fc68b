"""The pictures of each column's effect by period."""

from typing import NamedTuple

from featsift.errors import counted
from featsift.report.axis import Axis
from featsift.report.page_charts import Bar
from featsift.results import EffectOverTime, PeriodScore


class PeriodPicture(NamedTuple):
    effect: EffectOverTime
    bars: dict[str, Bar]  # by the period's label
    assumed: float  # where an effect of 1 falls


def unstable_first(effects: list[EffectOverTime], most: int = 12) -> list[EffectOverTime]:
    with_periods = [effect for effect in effects if effect.periods]
    return sorted(with_periods, key=lambda effect: effect.course == "stable")[:most]


def period_label(period: PeriodScore) -> str:
    return f"{100 * period.start:.0f} to {period.end:.0%}"


def period_pictures(effects: list[EffectOverTime]) -> list[PeriodPicture]:
    pictures = []
    for effect in unstable_first(effects):
        # One period's wide interval should not shrink the bars to nothing.
        ends = [min(max(end, -3), 4) for period in effect.periods for end in (period.low, period.high)]
        axis = Axis.around([0, 1, *ends, *(period.value for period in effect.periods)])
        bars = {}
        for period in effect.periods:
            bars[period_label(period)] = Bar(
                text=f"{period.value:z.2f}",
                zero=axis.position(0),
                bar=axis.extent(0, period.value),
                interval=axis.extent(period.low, period.high),
                hint=f"{period.low:z.2f} to {period.high:z.2f}, from {counted(period.n_rows, 'row')}",
            )
        pictures.append(PeriodPicture(effect, bars, axis.position(1)))
    return pictures
