"""The page's charts, as positions in percent, so that they fit any width while their text keeps its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from featsift.report.axis import Axis
from featsift.report.curves import LineChart, Series
from featsift.report.overview import Measure, Overview
from featsift.report.stored_profiles import shareable_profile
from featsift.report.text import counted, number_format, percent
from featsift.report.vocabulary import GREY, SERIES_COLOURS
from featsift.results import Analysis, Cluster, ColumnResult, TargetProfile

_MOST_OVERSTATED = 6
_MOST_PROFILES = 12


class Extent(NamedTuple):
    start: float
    length: float


def _extent(axis: Axis, one: float, other: float) -> Extent:
    start, end = sorted([axis.at(one), axis.at(other)])
    return Extent(start, round(end - start, 2))


class Bar(NamedTuple):
    text: str
    zero: float
    bar: Extent
    interval: Extent
    hint: str


def score_bars(measure: Measure, columns: list[ColumnResult]) -> list[Bar | None]:
    scores = [column.scores.get(measure.key) for column in columns]
    ends = [end for score in scores if score for end in (score.low, score.value, score.high)]
    axis = Axis.around([0.0, *ends])
    return [
        None
        if score is None
        else Bar(
            measure.text(column),
            axis.at(0),
            _extent(axis, 0, score.value),
            _extent(axis, score.low, score.high),
            f"{measure.method.title}: {measure.text(column)} ({' to '.join(measure.bounds(column))})",
        )
        for column, score in zip(columns, scores, strict=True)
    ]


class GiniShares(NamedTuple):
    label: str
    verdict: str | None
    plain: float
    corrected: float


def overstated_by_plain_gini(view: Overview) -> list[GiniShares]:
    """The columns whose share of the total falls most once Gini is corrected."""

    def total(scored: Sequence[ColumnResult | Cluster], key: str) -> float:
        return max(sum(each.scores[key].value for each in scored if key in each.scores), 0.0)

    # A cluster's members share one corrected score, so they have no share of their own to compare.
    both = {"gini", "gini_corrected"}
    columns = [column for column in view.columns if both <= column.scores.keys() and column.cluster is None]
    faint = [column for column in columns if column.scores["gini_corrected"].low <= 0]
    clear = [column for column in columns if column.scores["gini_corrected"].low > 0]
    all_plain = total(view.columns, "gini")
    all_corrected = sum(total(part, "gini_corrected") for part in (faint, clear, view.clusters))
    if not (all_plain and all_corrected):
        return []

    def shares(label: str, verdict: str | None, part: list[ColumnResult]) -> GiniShares:
        plain, corrected = total(part, "gini") / all_plain, total(part, "gini_corrected") / all_corrected
        return GiniShares(label, verdict, plain, corrected)

    rows = [shares(column.name, column.verdict, [column]) for column in columns]
    if len(faint) > 1:
        rows.append(shares(f"All {len(faint):,} whose corrected interval reaches zero", "no_evidence", faint))
    rows.sort(key=lambda row: row.corrected - row.plain)
    return [row for row in rows[:_MOST_OVERSTATED] if row.plain - row.corrected >= 0.001]


@dataclass(frozen=True)
class PlacedLines:
    chart: LineChart
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[tuple[Series, str]]
    band: str
    dots: list[tuple[float, float, bool]]  # x, y, and whether it is the chosen point
    chosen: float | None


def place_lines(chart: LineChart) -> PlacedLines:
    across = Axis.around(chart.x, 0.03, logarithmic=True)
    values = [value for series in chart.series for value in series.y]
    up = Axis.around([*values, *chart.low, *chart.high], 0.06)

    def places(y: list[float]) -> list[tuple[float, float]]:
        return [(across.at(x), round(100 - up.at(value), 2)) for x, value in zip(chart.x, y, strict=False)]

    def points(pairs: list[tuple[float, float]]) -> str:
        return " ".join(f"{x:g},{y:g}" for x, y in pairs)

    x_ticks = across.ticks()
    if chart.counts:
        x_ticks = [(x, f"{x:,}") for x in chart.x] if max(chart.x) <= 8 else [t for t in x_ticks if t[0] >= 1]
    dotted = zip(chart.x, places(chart.series[0].y), strict=True) if chart.counts else ()
    return PlacedLines(
        chart,
        x_ticks=[(across.at(value), label) for value, label in x_ticks],
        y_ticks=[(round(100 - up.at(value), 2), label) for value, label in up.ticks()],
        lines=[(series, points(places(series.y))) for series in reversed(chart.series)],
        band=points(places(chart.low) + places(chart.high)[::-1]),
        dots=[(*place, x == chart.chosen) for x, place in dotted],
        chosen=across.at(chart.chosen) if chart.chosen > 0 else None,
    )


class ProfileRow(NamedTuple):
    label: str
    parts: list[tuple[Extent, str]]  # each with its colour; empty for the column's own
    text: str
    hint: str


class Profile(NamedTuple):
    column: ColumnResult
    rows: list[ProfileRow]
    zero: float | None


@dataclass(frozen=True)
class Profiles:
    pictures: list[Profile]
    legend: dict[str, str]  # the colour of each class, where there are more than two

    @property
    def has_percentiles(self) -> bool:
        ordered = [picture for picture in self.pictures if picture.column.kind != "categorical"]
        return any(" to p" in row.label for picture in ordered for row in picture.rows)

    @property
    def text_length(self) -> int:
        return max(len(row.text) for picture in self.pictures for row in picture.rows)


def target_profiles(result: Analysis, view: Overview) -> Profiles:
    profiles = [(column, shareable_profile(result, column)) for column in view.leading(None)]
    shown = [(column, profile) for column, profile in profiles if profile][:_MOST_PROFILES]
    classes = dict.fromkeys(name for _, each in shown if len(each.means[0]) > 1 for name in each.classes)
    if classes:
        legend = dict(zip(classes, SERIES_COLOURS, strict=False))
        return Profiles([Profile(column, _stacked(each, legend), None) for column, each in shown], legend)
    means = [mean[0] for _, each in shown for mean in each.means]
    if not means:
        return Profiles([], {})
    # All pictures share one scale, so that a longer bar is a larger effect.
    fullest = max((each for _, each in shown), key=lambda each: sum(each.counts))
    n_rows = sum(fullest.counts)
    average = sum(n / n_rows * mean[0] for n, mean in zip(fullest.counts, fullest.means, strict=True))
    base = average if result.task == "regression" else 0.0
    axis = Axis.around([base, *means])
    text = number_format(means, max(means) - min(means)) if result.task == "regression" else percent
    pictures = []
    for column, each in shown:
        rows = [
            ProfileRow(label, [(_extent(axis, base, mean[0]), "")], text(mean[0]), counted(count, "row"))
            for label, count, mean in zip(each.labels, each.counts, each.means, strict=True)
        ]
        pictures.append(Profile(column, rows, axis.at(base)))
    return Profiles(pictures, {})


def _stacked(profile: TargetProfile, legend: dict[str, str]) -> list[ProfileRow]:
    axis = Axis(0, 1)
    rows = []
    for label, count, shares in zip(profile.labels, profile.counts, profile.means, strict=True):
        share_of = dict(zip(profile.classes, shares, strict=False))
        parts, start = [], 0.0
        for name, colour in legend.items():
            parts.append((_extent(axis, start, start + share_of.get(name, 0.0)), colour))
            start += share_of.get(name, 0.0)
        parts.append((_extent(axis, start, 1), GREY))
        words = [f"{name} {percent(share_of[name])}" for name in legend if share_of.get(name)]
        hint = f"{counted(count, 'row')}: {', '.join(words)}"
        rows.append(ProfileRow(label, [part for part in parts if part[0].length], "", hint))
    return rows
