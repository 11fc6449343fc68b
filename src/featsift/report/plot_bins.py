"""Matplotlib charts of one column: the target by bin, and the effect by period."""

from itertools import cycle

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from featsift.errors import InputError, find_column, quoted
from featsift.report.fonts import literal_text
from featsift.report.overview import Overview
from featsift.report.page_periods import unstable_first
from featsift.report.page_profiles import in_drawing_order, overall_mean
from featsift.report.plot_parts import INK, add_legend, label_rows, new_axes, plain_numbers, wrapped
from featsift.report.stored_profiles import shareable_profile
from featsift.report.text import capitalised
from featsift.report.vocabulary import BLUE, SERIES_COLOURS
from featsift.results import Analysis, ColumnResult, EffectOverTime, TargetProfile


def draw_profile(result: Analysis, view: Overview, name: str | None, ax: Axes | None) -> Axes:
    """Of the named column, or else of the first that has one."""
    column, profile = _find_profile(result, view, name)
    ax = ax or new_axes(height=1.6 + 0.32 * len(profile.labels))
    rows, means = range(len(profile.labels)), np.array(profile.means)
    if profile.classes:
        starts = np.cumsum(means, axis=1) - means
        names: dict[Artist, str] = {}
        for position, (label, colour) in enumerate(zip(profile.classes, cycle(SERIES_COLOURS))):
            names[ax.barh(rows, means[:, position], left=starts[:, position], color=colour)[0]] = label
        add_legend(ax, names)
        scale = "Share of each class"
    elif result.classes:
        ax.barh(rows, means[:, 0], color=BLUE)
        scale = f"Share of class {result.positive_class}"
    else:
        overall = overall_mean([profile])
        ax.barh(rows, means[:, 0] - overall, left=overall, color=BLUE)
        ax.axvline(overall, color=INK, linewidth=0.6)
        ax.use_sticky_edges = False
        scale = f"{capitalised(result.profile_measure)}; the line is that of all rows"
    if result.classes:
        ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    label_rows(ax, [wrapped(label) for label in profile.labels])
    subject = result.target if result.profile_measure == "mean" else capitalised(result.profile_measure)
    title = wrapped(f"{subject} by {column.name}", width=60)
    ax.set_title(title, **literal_text([title]))
    ax.set_xlabel(wrapped(scale, width=70), **literal_text([scale]))
    plain_numbers(ax)
    return ax


def _find_profile(result: Analysis, view: Overview, name: str | None) -> tuple[ColumnResult, TargetProfile]:
    profiles = {}
    for column in view.leading(None):
        profile = shareable_profile(result, column)
        if profile:
            profiles[column.name] = in_drawing_order(column, profile)
    if not profiles and result.by_target:
        raise InputError("Each target has its own profiles; draw them from result.by_target[name].")
    if not profiles:
        raise InputError("No column of this result has a profile; its bins would hold too few rows.")
    column = result[next(iter(profiles)) if name is None else name]
    if column.name not in profiles:
        raise InputError(
            f"Only the leading columns have a profile, and not {column.name!r}; "
            f"choose {quoted(list(profiles), 'or', most=12)}."
        )
    return column, profiles[column.name]


def draw_periods(effects: list[EffectOverTime], name: str | None, ax: Axes | None) -> Axes:
    """Of the named column, with intervals, or else of the first few."""
    if name is None:
        effects = unstable_first(effects, most=len(SERIES_COLOURS) - 1)
    else:
        name = find_column(name, [effect.column for effect in effects], "column that was followed over time")
        effects = [effect for effect in effects if effect.column == name]
    ax = ax or new_axes(height=4.5)
    names: dict[Artist, str] = {}
    for effect, colour in zip(effects, SERIES_COLOURS, strict=False):
        periods = effect.periods
        middles = [(period.start + period.end) / 2 for period in periods]
        [line] = ax.plot(middles, [period.value for period in periods], color=colour, marker="o")
        names[line] = f"{effect.column} ({effect.course})"
        if len(effects) == 1:
            low, high = [period.low for period in periods], [period.high for period in periods]
            ax.fill_between(middles, low, high, color=colour, alpha=0.14, linewidth=0)
    ax.axhline(0, color=INK, linewidth=0.6)
    ax.axhline(1, color=INK, linewidth=0.8, linestyle="--")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlim=(0, 1), xlabel="Rows, in order of time", ylabel="Effect, as a multiple of the model's")
    add_legend(ax, names)
    return ax
