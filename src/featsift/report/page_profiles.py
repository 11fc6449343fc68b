"""The page's pictures of how the target changes with each leading column."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from featsift.errors import counted
from featsift.report.axis import Axis, Extent
from featsift.report.overview import Overview
from featsift.report.stored_profiles import shareable_profile
from featsift.report.text import NumberFormat, number_format, percent
from featsift.report.vocabulary import GREY, SERIES_COLOURS
from featsift.results import Analysis, ColumnResult, TargetProfile

ProfiledColumns = list[tuple[ColumnResult, TargetProfile]]


class ProfileRow(NamedTuple):
    label: str
    parts: list[tuple[Extent, str]]  # each with its colour; empty for the column's own
    text: str
    hint: str  # shown under the pointer


class ProfilePicture(NamedTuple):
    column: ColumnResult
    rows: list[ProfileRow]
    zero: float | None  # where its bars start


@dataclass(frozen=True)
class Profiles:
    pictures: list[ProfilePicture]
    legend: dict[str, str] = field(default_factory=dict)  # the colours of three or more classes

    @property
    def has_percentiles(self) -> bool:
        ordered = [picture for picture in self.pictures if picture.column.kind in ("numeric", "datetime")]
        return any(" to p" in row.label for picture in ordered for row in picture.rows)

    @property
    def text_length(self) -> int:
        return max(len(row.text) for picture in self.pictures for row in picture.rows)


def target_profiles(result: Analysis, view: Overview, most: int = 12) -> Profiles:
    shown: ProfiledColumns = []
    for column in view.leading(None):
        profile = shareable_profile(result, column)
        if profile:
            shown.append((column, in_drawing_order(column, profile)))
        if len(shown) == most:
            break
    if not shown:
        return Profiles([])
    if any(len(profile.classes) > 1 for _, profile in shown):
        return _class_mixes(shown)
    return _mean_bars(shown, means_are_shares=bool(result.classes))


def in_drawing_order(column: ColumnResult, profile: TargetProfile) -> TargetProfile:
    """Levels that have no order of their own go from the lowest mean to the highest, and then the rest."""
    if column.kind in ("numeric", "datetime") or profile.is_scale:
        return profile

    def place(row: int) -> tuple[bool, float]:
        is_rest = re.fullmatch(r"\(?(other|missing)\)?(, or .*)?", profile.labels[row]) is not None
        return is_rest, sum(position * mean for position, mean in enumerate(profile.means[row], start=1))

    rows = sorted(range(len(profile.labels)), key=place)
    return replace(
        profile,
        labels=[profile.labels[row] for row in rows],
        counts=[profile.counts[row] for row in rows],
        means=[profile.means[row] for row in rows],
    )


def _mean_bars(shown: ProfiledColumns, means_are_shares: bool) -> Profiles:
    """A bar from 0 to each bin's share of the positive class, or from the overall mean to the bin's."""
    means = [mean for _, profile in shown for [mean] in profile.means]
    if means_are_shares:
        start = 0.0
        as_text: NumberFormat = percent
    else:
        start = overall_mean([profile for _, profile in shown])
        as_text = number_format(means, resolve=max(means) - min(means))
    # All pictures share one scale, so that a longer bar is a larger effect.
    axis = Axis.around([start, *means])
    pictures = []
    for column, profile in shown:
        rows = [
            ProfileRow(label, [(axis.extent(start, mean), "")], as_text(mean), counted(count, "row"))
            for label, count, [mean] in zip(profile.labels, profile.counts, profile.means, strict=True)
        ]
        pictures.append(ProfilePicture(column, rows, axis.position(start)))
    return Profiles(pictures)


def overall_mean(profiles: list[TargetProfile]) -> float:
    fullest = max(profiles, key=lambda profile: sum(profile.counts))
    n_rows = sum(fullest.counts)
    return sum(count / n_rows * mean for count, [mean] in zip(fullest.counts, fullest.means, strict=True))


def _class_mixes(shown: ProfiledColumns) -> Profiles:
    """A stacked bar of the classes' shares in each bin."""
    classes = dict.fromkeys(
        name for _, profile in shown if len(profile.classes) > 1 for name in profile.classes
    )
    legend = dict(zip(classes, SERIES_COLOURS, strict=False))
    pictures = []
    for column, profile in shown:
        rows = []
        for label, count, shares in zip(profile.labels, profile.counts, profile.means, strict=True):
            share_of = dict(zip(profile.classes, shares, strict=False))
            rows.append(_stacked_row(label, count, share_of, legend))
        pictures.append(ProfilePicture(column, rows, zero=None))
    return Profiles(pictures, legend)


def _stacked_row(label: str, count: int, share_of: dict[str, float], legend: dict[str, str]) -> ProfileRow:
    axis = Axis(0, 1)
    parts = []
    start = 0.0
    for name, colour in legend.items():
        end = start + share_of.get(name, 0.0)
        parts.append((axis.extent(start, end), colour))
        start = end
    # The classes that have no colour of their own fill the rest.
    parts.append((axis.extent(start, 1), GREY))
    visible = [(extent, colour) for extent, colour in parts if extent.length]
    shares = [f"{name} {percent(share_of[name])}" for name in legend if share_of.get(name)]
    return ProfileRow(label, visible, text="", hint=f"{counted(count, 'row')}: {', '.join(shares)}")
