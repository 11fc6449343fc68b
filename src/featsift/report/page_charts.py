"""The page's charts, as positions in percent, so that they fit any width while their text keeps its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from featsift.report.axis import Axis, Extent
from featsift.report.curves import CurveLine, LineChart
from featsift.report.measures import Measure
from featsift.report.overview import Overview
from featsift.results import Cluster, ColumnResult


class Bar(NamedTuple):
    text: str
    zero: float
    bar: Extent
    interval: Extent
    hint: str  # shown under the pointer


def score_bars(measure: Measure, columns: list[ColumnResult]) -> list[Bar | None]:
    """A bar for each column, all on one axis; None where the column lacks that score."""
    scores = [column.scores.get(measure.key) for column in columns]
    ends = [0.0]
    for score in scores:
        if score:
            ends += [score.low, score.value, score.high]
    axis = Axis.around(ends)
    bars: list[Bar | None] = []
    for column, score in zip(columns, scores, strict=True):
        if score is None:
            bars.append(None)
            continue
        text = measure.text(column)
        low, high = measure.bounds(column)
        bars.append(
            Bar(
                text=text,
                zero=axis.position(0),
                bar=axis.extent(0, score.value),
                interval=axis.extent(score.low, score.high),
                hint=f"{measure.title}: {text} ({low} to {high})",
            )
        )
    return bars


class GiniShares(NamedTuple):
    label: str
    verdict: str | None
    plain: float
    corrected: float


def overstated_by_plain_gini(view: Overview, most: int = 6) -> list[GiniShares]:
    """The columns whose share of the total falls most once Gini is corrected."""
    # A cluster's members share one corrected score, so they have no share of their own to compare.
    columns = [
        column
        for column in view.columns
        if "gini" in column.scores and "gini_corrected" in column.scores and column.cluster is None
    ]
    like_noise = [column for column in columns if column.scores["gini_corrected"].low <= 0]
    above_noise = [column for column in columns if column.scores["gini_corrected"].low > 0]
    all_plain = _total(view.columns, "gini")
    all_corrected = sum(_total(part, "gini_corrected") for part in (like_noise, above_noise, view.clusters))
    if all_plain == 0 or all_corrected == 0:
        return []

    def shares(label: str, verdict: str | None, part: list[ColumnResult]) -> GiniShares:
        plain = _total(part, "gini") / all_plain
        corrected = _total(part, "gini_corrected") / all_corrected
        return GiniShares(label, verdict, plain, corrected)

    rows = [shares(column.name, column.verdict, [column]) for column in columns]
    if len(like_noise) > 1:
        label = f"All {len(like_noise):,} whose corrected interval reaches zero"
        rows.append(shares(label, "no_evidence", like_noise))
    rows.sort(key=lambda row: row.corrected - row.plain)
    # A smaller fall would not show in the printed percentages.
    return [row for row in rows[:most] if row.plain - row.corrected >= 0.001]


def _total(scored: Sequence[ColumnResult | Cluster], key: str) -> float:
    """The sum of one kind of score, or 0 if that is negative."""
    return max(sum(each.scores[key].value for each in scored if key in each.scores), 0.0)


class Dot(NamedTuple):
    x: float
    y: float
    is_chosen: bool


@dataclass(frozen=True)
class PlacedLines:
    """A line chart in SVG's coordinates, where y runs downward."""

    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[tuple[CurveLine, str]]  # each with its SVG `points`
    band: str
    dots: list[Dot]
    chosen: float | None


def place_lines(chart: LineChart) -> PlacedLines:
    x_axis = Axis.around(chart.x, margin=0.03, logarithmic=True)
    values = [value for series in chart.series for value in series.y]
    y_axis = Axis.around([*values, *chart.low, *chart.high], margin=0.06)

    def from_top(value: float) -> float:
        return round(100 - y_axis.position(value), 2)

    def points(y_values: list[float]) -> list[str]:
        return [f"{x_axis.position(x):g},{from_top(y):g}" for x, y in zip(chart.x, y_values, strict=False)]

    dots = []
    if chart.x_is_count:
        for x, y in zip(chart.x, chart.series[0].y, strict=True):
            dots.append(Dot(x_axis.position(x), from_top(y), is_chosen=x == chart.chosen))
    return PlacedLines(
        x_ticks=[(x_axis.position(value), label) for value, label in x_ticks(chart, x_axis)],
        y_ticks=[(from_top(value), label) for value, label in y_axis.ticks()],
        # The first series is drawn last, on top.
        lines=[(series, " ".join(points(series.y))) for series in reversed(chart.series)],
        band=" ".join([*points(chart.low), *reversed(points(chart.high))]),
        dots=dots,
        chosen=x_axis.position(chart.chosen) if chart.chosen > 0 else None,
    )


def x_ticks(chart: LineChart, axis: Axis) -> list[tuple[float, str]]:
    if not chart.x_is_count:
        return axis.ticks()
    if max(chart.x) <= 8:
        return [(count, f"{count:,}") for count in chart.x]
    return [(value, label) for value, label in axis.ticks() if value >= 1]
