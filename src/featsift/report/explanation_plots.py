"""An explanation on Matplotlib axes."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from featsift.errors import InputError
from featsift.report import explanations
from featsift.report.fonts import literal_text
from featsift.report.plot_parts import INK, add_legend, label_rows, new_axes, plain_numbers, wrapped
from featsift.report.plots import plot
from featsift.report.text import number_format
from featsift.report.vocabulary import BLUE, GREY, SERIES_COLOURS
from featsift.results.explanation import Explanation, Reasons
from featsift.tables.naming import column_name


def plot_explanation(
    result: Explanation,
    ax: Axes | None,
    kind: str | None,
    column: str | None,
    method: str | None,
    row: int | None,
) -> Axes:
    if isinstance(ax, str):
        raise InputError(f"The first argument of plot is the axes; write kind={ax!r} or column={ax!r}.")
    if kind == "profile" and column is not None:
        kind = None
    if [kind or method, column, row].count(None) < 2:
        raise InputError("One plot is drawn at a time; give only one of kind, column and row.")
    if row is not None:
        ax = _draw_reasons(result.reasons(row), ax)
    elif column is not None:
        ax = _draw_effect(result, column_name(str(column), result.names, "column to plot"), ax)
    elif kind in ("scores", "clusters") or method is not None:
        ax = plot(result, ax, kind, method=method)
    elif kind in (None, "beeswarm"):
        ax = _draw_beeswarm(result, ax)
    elif kind == "periods":
        ax = _draw_periods(result, ax)
    else:
        raise InputError(f"The kind is {kind!r}; give 'beeswarm', 'scores', 'clusters' or 'periods'.")
    ax.spines[["top", "right"]].set_visible(False)
    plain_numbers(ax)
    return ax


def _set_titles(ax: Axes, title: str, x_title: str = "", y_title: str = "") -> None:
    for set_text, text in (ax.set_title, title), (ax.set_xlabel, x_title), (ax.set_ylabel, y_title):
        set_text(wrapped(text, 56), **literal_text([text]))


def _draw_beeswarm(result: Explanation, ax: Axes | None) -> Axes:
    swarms, _ = explanations.swarms(result)
    ax = ax or new_axes(height=1.8 + 0.4 * len(swarms))
    labels = []
    for lane, swarm in enumerate(swarms):
        values, offsets, colours = zip(*swarm.dots, strict=True)
        ax.scatter(values, lane + 0.38 * np.array(offsets), s=14, c=colours, linewidths=0, alpha=0.85)
        towards = f" (class {swarm.effect.towards})" if swarm.effect.towards else ""
        labels.append(wrapped(swarm.name + towards))
    label_rows(ax, labels)
    ax.axvline(0, color=INK, linewidth=0.6, zorder=0)
    _set_titles(ax, "How each column moves the model (a dot is 5+ rows)", f"Change in the {result.output}")
    keys = {"low value": BLUE, "high value": explanations.RED, "category or missing": GREY}
    handles = [
        Line2D([], [], marker="o", linestyle="", color=colour, label=key) for key, colour in keys.items()
    ]
    ax.legend(handles=handles, loc="best", frameon=False, fontsize="small")
    return ax


def _draw_effect(result: Explanation, name: str, ax: Axes | None) -> Axes:
    if name not in result.effects:
        raise InputError(
            f"Effects are kept for the {len(result.effects)} leading columns, and {name!r} is not one."
        )
    effect = result.effects[name]
    ax = ax or new_axes(height=4.5)
    for position, dots in enumerate(effect.dots):
        ax.scatter([position] * len(dots), dots, s=12, color=GREY, linewidths=0, alpha=0.6)
    ax.plot(effect.means[: effect.n_ordered], color=BLUE)
    ax.plot(effect.means, "o", color=BLUE)
    ax.axhline(0, color=INK, linewidth=0.6, zorder=0)
    labels = [wrapped(label, 24) for label in effect.labels]
    ax.set_xticks(
        range(len(labels)), labels, rotation=35, ha="right", rotation_mode="anchor", **literal_text(labels)
    )
    ax.set_xlim(-0.5, len(labels) - 0.5)
    _set_titles(ax, f"{name}: {explanations.shape_text(effect)}", y_title=f"Change in the {result.output}")
    return ax


def _draw_reasons(reasons: Reasons, ax: Axes | None) -> Axes:
    """A waterfall, from the mean output at the bottom to the row's own at the top."""
    labels, values = zip(*explanations.leading_reasons(reasons), strict=True)
    ax = ax or new_axes(height=1.8 + 0.34 * len(labels))
    ends = reasons.base_value + np.cumsum(values[::-1])[::-1]
    colours = [explanations.sign_colour(value) for value in values]
    bars = ax.barh(range(len(values)), values, left=ends - values, height=0.7, color=colours)
    as_text = number_format(values)
    ax.bar_label(
        bars, [("+" if value > 0 else "") + as_text(value) for value in values], padding=3, fontsize="small"
    )
    label_rows(ax, [wrapped(label) for label in labels])
    ax.axvline(reasons.base_value, color=INK, linewidth=0.6, zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.14)
    _set_titles(ax, explanations.reasons_sentence(reasons), f"The {reasons.output}")
    return ax


def _draw_periods(result: Explanation, ax: Axes | None) -> Axes:
    if not result.effects_over_time:
        raise InputError("There are no scores by period; give explain a target and time=.")
    ax = ax or new_axes(height=4.5)
    unstable_first = sorted(result.effects_over_time, key=lambda effect: effect.since is None)
    names: dict[Artist, str] = {}
    for effect, colour in zip(unstable_first, SERIES_COLOURS[:-1], strict=False):
        is_stable = effect.since is None
        [line] = ax.plot(
            [period.gain for period in effect.periods], color=colour, linewidth=1.2 if is_stable else 3
        )
        names[line] = effect.column if is_stable else f"{effect.column} ({effect.course})"
    add_legend(ax, names)
    ax.axhline(0, color=INK, linewidth=0.6, zorder=0)
    labels = result.period_labels
    ax.set_xticks(
        range(len(labels)), labels, rotation=35, ha="right", rotation_mode="anchor", **literal_text(labels)
    )
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _set_titles(ax, "Importance by period", y_title="Share of squared error removed")
    return ax
