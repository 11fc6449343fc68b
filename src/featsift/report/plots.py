"""Results on Matplotlib axes. No global setting is changed."""

from itertools import accumulate, pairwise

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from featsift.errors import InputError, counted, quoted
from featsift.report import curves
from featsift.report.axis import Axis
from featsift.report.fonts import literal_text
from featsift.report.measures import Measure
from featsift.report.overview import Overview, Result, overview
from featsift.report.page_charts import overstated_by_plain_gini, x_ticks
from featsift.report.plot_bins import draw_periods, draw_profile
from featsift.report.plot_parts import INK, add_legend, label_rows, new_axes, plain_numbers, wrapped
from featsift.report.text import listed
from featsift.report.vocabulary import BLUE, GREY, VERDICTS
from featsift.results import Analysis, ColumnResult, Selection

KINDS = ("scores", "profile", "sizes", "periods", "clusters", "gini_bias", "lasso_path", "lasso_loss")


def plot(
    result: Result,
    ax: Axes | None = None,
    kind: str | None = None,
    column: str | None = None,
    method: str | None = None,
) -> Axes:
    if isinstance(ax, str):
        raise InputError(f"The first argument of plot is the axes; write kind={ax!r} or column={ax!r}.")
    view = overview(result)
    if kind is None:
        kind = _default_kind(view, column)
    if kind not in KINDS:
        raise InputError(f"There is no chart of the kind {kind!r}; choose {quoted(KINDS, 'or')}.")
    if column is not None and kind not in ("profile", "periods"):
        raise InputError(f"The chart {kind!r} is not of one column; leave column out.")
    if method is not None and kind not in ("scores", "clusters"):
        raise InputError(f"The chart {kind!r} is not of one method; leave method out.")

    if kind == "scores" and view.measures:
        ax = _draw_bars(view, _measure(view, method), ax)
    elif kind == "profile" and isinstance(result, Analysis):
        ax = draw_profile(result, view, column, ax)
    elif kind == "periods" and view.effects_over_time:
        ax = draw_periods(view.effects_over_time, column, ax)
    elif kind == "clusters" and view.clusters and view.measures:
        ax = _draw_clusters(view, _measure(view, method), ax)
    elif kind == "gini_bias" and overstated_by_plain_gini(view):
        ax = _draw_gini_bias(view, ax)
    else:
        ax = _draw_lines(_line_chart(result, view, kind), ax)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _default_kind(view: Overview, column: str | None) -> str:
    if column is not None:
        return "profile"
    return "lasso_path" if view.lasso and not view.measures else "scores"


def _measure(view: Overview, method: str | None) -> Measure:
    if method is None:
        return view.main_measure
    by_key = {measure.key: measure for measure in view.measures}
    if method not in by_key:
        raise InputError(f"This result has no scores by {method!r}; choose {quoted(list(by_key), 'or')}.")
    return by_key[method]


def _line_chart(result: Result, view: Overview, kind: str) -> curves.LineChart:
    chart = None
    if kind == "sizes" and isinstance(result, Selection):
        chart = curves.score_curve(result)
    elif kind == "lasso_path" and view.lasso:
        chart = curves.lasso_coefficients(view.lasso, view.lasso_scale)
    elif kind == "lasso_loss" and view.lasso:
        chart = curves.lasso_loss(view.lasso)
    if chart is None:
        raise InputError(
            f"This result has nothing to draw for {kind!r}; its page shows the charts that it has."
        )
    return chart


def _draw_bars(view: Overview, measure: Measure, ax: Axes | None, most: int = 30) -> Axes:
    columns = [column for column in view.leading(most) if measure.key in column.scores]
    scores = [column.scores[measure.key] for column in columns]
    labels = [wrapped(column.name) for column in columns]
    # A name that wraps gets a taller row.
    heights = [0.3 + 0.7 * len(label.split("\n")) for label in labels]
    edges = list(accumulate(heights, initial=0.0))
    middles = [(top + bottom) / 2 for top, bottom in pairwise(edges)]
    if ax is None:
        ax = new_axes(height=1.4 + 0.27 * edges[-1])

    colours = [VERDICTS[column.verdict].colour if column.verdict else BLUE for column in columns]
    ax.barh(middles, [score.value for score in scores], height=0.7, color=colours)
    ax.hlines(middles, [score.low for score in scores], [score.high for score in scores], INK, linewidth=1)
    ax.axvline(0, color=INK, linewidth=0.6)

    ax.set_yticks(middles, labels, **literal_text(labels))
    ax.set_ylim(edges[-1] + 0.1, -0.1)
    is_unsigned = any(
        measure.text(column).startswith("-") and score.value > 0
        for column, score in zip(columns, scores, strict=True)
    )
    unit = wrapped(f"Size, whatever the sign: {measure.unit}" if is_unsigned else measure.unit, width=70)
    ax.set_xlabel(unit, **literal_text([unit]))
    title = measure.title
    if len(columns) < len(view.columns):
        title += f": the first {len(columns)} of {counted(len(view.columns), 'column')}"
    ax.set_title(title, **literal_text([title]))
    plain_numbers(ax)
    _add_verdict_legend(ax, columns)
    return ax


def _add_verdict_legend(ax: Axes, columns: list[ColumnResult]) -> None:
    drawn = {column.verdict for column in columns}
    patches = [
        Patch(color=style.colour, label=style.label) for key, style in VERDICTS.items() if key in drawn
    ]
    if patches:
        ax.legend(handles=patches, loc="lower right", frameon=False)


def _draw_clusters(view: Overview, measure: Measure, ax: Axes | None, most: int = 12) -> Axes:
    clusters = [cluster for cluster in view.clusters if measure.key in cluster.scores][:most]
    if not clusters:
        raise InputError(f"The clusters have no joint scores by {measure.key!r}; choose another method.")
    scores = [cluster.scores[measure.key] for cluster in clusters]
    labels = [wrapped(cluster.name or listed(cluster.members, 2)) for cluster in clusters]
    ax = ax or new_axes(height=1.4 + 0.45 * len(labels))
    rows = range(len(labels))
    ax.barh(rows, [score.value for score in scores], height=0.6, color=BLUE)
    ax.hlines(rows, [score.low for score in scores], [score.high for score in scores], INK, linewidth=1)
    label_rows(ax, labels)
    ax.set_title(f"{measure.title} of each cluster as a whole", **literal_text([measure.title]))
    plain_numbers(ax)
    return ax


def _draw_gini_bias(view: Overview, ax: Axes | None) -> Axes:
    shares = overstated_by_plain_gini(view)
    ax = ax or new_axes(height=1.4 + 0.5 * len(shares))
    rows = np.arange(len(shares))
    ax.barh(rows - 0.18, [each.plain for each in shares], height=0.36, color=GREY, label="plain")
    ax.barh(rows + 0.18, [each.corrected for each in shares], height=0.36, color=BLUE, label="corrected")
    label_rows(ax, [wrapped(each.label) for each in shares])
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    ax.set(title="Where plain Gini overstates", xlabel="Share of all Gini importance")
    ax.legend(frameon=False)
    return ax


def _draw_lines(chart: curves.LineChart, ax: Axes | None) -> Axes:
    ax = ax or new_axes(height=4.5)
    names: dict[Artist, str] = {}
    marker = "." if chart.x_is_count else ""
    for series in chart.series:
        [line] = ax.plot(
            chart.x, series.y, color=series.colour, marker=marker, zorder=3 if series.name else 2
        )
        if series.name:
            names[line] = series.name
    if not chart.series:
        ax.text(0.5, 0.5, "The Lasso gives no column any effect.", ha="center", transform=ax.transAxes)
    if chart.low:
        ax.fill_between(chart.x, chart.low, chart.high, color=BLUE, alpha=0.14, linewidth=0)
    if chart.chosen > 0:
        ax.axvline(chart.chosen, color=INK, linestyle="--", linewidth=0.8)
        ax.set_title(chart.chosen_label, fontsize="medium")
    ax.set(xlabel=chart.x_title, ylabel=chart.y_title, xscale="log" if max(chart.x) > 0 else "linear")
    if chart.x_is_count:
        ticks = x_ticks(chart, Axis.around(chart.x, margin=0.03, logarithmic=True))
        ax.set_xticks([value for value, _ in ticks], [label for _, label in ticks])
        ax.minorticks_off()
    plain_numbers(ax)
    if names:
        add_legend(ax, names)
    return ax
