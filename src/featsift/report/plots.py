"""Results on Matplotlib axes. No global setting is changed."""

from itertools import accumulate, pairwise

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from featsift.report.curves import LineChart, lasso_coefficients
from featsift.report.fonts import literal_text
from featsift.report.lines import Screen
from featsift.report.overview import Overview, Result, overview
from featsift.report.text import counted
from featsift.report.vocabulary import BLUE, VERDICTS
from featsift.results import ColumnResult

_INK = "#222222"


def plot(result: Result, ax: Axes | None = None) -> Axes:
    view = overview(result)
    if view.lasso and not view.measures:
        ax = _draw_lines(lasso_coefficients(view.lasso, view.lasso_scale), ax)
    else:
        ax = _draw_bars(view, ax)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _new_axes(height: float) -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(7.5, height), layout="constrained")[1]


def _wrapped(text: str, width: int = 40) -> str:
    return "\n".join(Screen(width).wrap(text))


def _draw_bars(view: Overview, ax: Axes | None, most: int = 30) -> Axes:
    measure = view.main_measure
    columns = [column for column in view.leading(most) if measure.key in column.scores]
    scores = [column.scores[measure.key] for column in columns]
    labels = [_wrapped(column.name) for column in columns]
    # A name that wraps gets a taller row.
    heights = [0.3 + 0.7 * len(label.split("\n")) for label in labels]
    edges = list(accumulate(heights, initial=0.0))
    middles = [(top + bottom) / 2 for top, bottom in pairwise(edges)]
    if ax is None:
        ax = _new_axes(height=1.4 + 0.27 * edges[-1])

    colours = [VERDICTS[column.verdict].colour if column.verdict else BLUE for column in columns]
    ax.barh(middles, [score.value for score in scores], height=0.7, color=colours)
    ax.hlines(middles, [score.low for score in scores], [score.high for score in scores], _INK, linewidth=1)
    ax.axvline(0, color=_INK, linewidth=0.6)

    ax.set_yticks(middles, labels, **literal_text(labels))
    ax.set_ylim(edges[-1] + 0.1, -0.1)
    unit = _wrapped(measure.unit, width=70)
    ax.set_xlabel(unit, **literal_text([unit]))
    title = measure.title
    if len(columns) < len(view.columns):
        title += f": the first {len(columns)} of {counted(len(view.columns), 'column')}"
    ax.set_title(title, **literal_text([title]))
    _add_verdict_legend(ax, columns)
    return ax


def _add_verdict_legend(ax: Axes, columns: list[ColumnResult]) -> None:
    drawn = {column.verdict for column in columns}
    patches = [
        Patch(color=style.colour, label=style.label) for key, style in VERDICTS.items() if key in drawn
    ]
    if patches:
        ax.legend(handles=patches, loc="lower right", frameon=False)


def _draw_lines(chart: LineChart, ax: Axes | None) -> Axes:
    if ax is None:
        ax = _new_axes(height=4.5)
    names = {}
    for series in chart.series:
        [line] = ax.plot(chart.x, series.y, color=series.colour, zorder=3 if series.name else 2)
        if series.name:
            names[line] = _wrapped(series.name)
    if chart.chosen > 0:
        ax.axvline(chart.chosen, color=_INK, linestyle="--", linewidth=0.8)
    ax.set(xlabel=chart.x_title, ylabel=chart.y_title, xscale="log" if max(chart.x) > 0 else "linear")
    if names:
        _add_line_legend(ax, names)
    return ax


def _add_line_legend(ax: Axes, names: dict[Line2D, str]) -> None:
    # Labels are set afterwards: a legend would skip those that begin with an underscore.
    blanks = [" "] * len(names)
    legend = ax.legend(
        names, blanks, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1)
    )
    for text, name in zip(legend.get_texts(), names.values(), strict=True):
        text.set(text=name, **literal_text([name]))
