"""Results on Matplotlib axes. No global setting is changed."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.ft2font import FT2Font
from matplotlib.patches import Patch

from featsift.report.curves import LineChart, lasso_coefficients
from featsift.report.lines import Screen
from featsift.report.overview import Overview, overview
from featsift.report.text import counted
from featsift.report.vocabulary import BLUE, VERDICTS

_MOST_BARS = 30
_NAMES = Screen(width=40)


def plot(result: Any, ax: Axes | None = None) -> Axes:
    view = overview(result)
    if view.lasso and not view.measures:
        return _draw_lines(lasso_coefficients(view.lasso, view.lasso_scale), ax or _new_axes(4.5))
    return _draw_bars(view, ax)


def _new_axes(height: float) -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(7.5, height), layout="constrained")[1]


def _draw_bars(view: Overview, ax: Axes | None) -> Axes:
    measure = view.main_measure
    columns = [column for column in view.leading(_MOST_BARS) if measure.key in column.scores]
    scores = [column.scores[measure.key] for column in columns]
    names = [_NAMES.wrap(column.name) for column in columns]
    # A name that wraps gets a taller row.
    edges = list(accumulate((0.3 + 0.7 * len(name) for name in names), initial=0.0))
    rows = [(top + bottom) / 2 for top, bottom in pairwise(edges)]
    ax = ax or _new_axes(1.4 + 0.27 * edges[-1])
    colours = [VERDICTS[column.verdict].colour if column.verdict else BLUE for column in columns]
    ax.barh(rows, [score.value for score in scores], height=0.7, color=colours)
    ax.hlines(rows, [score.low for score in scores], [score.high for score in scores], "#222222", linewidth=1)
    ax.axvline(0, color="#222222", linewidth=0.6)
    labels = ["\n".join(name) for name in names]
    ax.set_yticks(rows, labels, **_literal(labels))
    ax.set_ylim(edges[-1] + 0.1, -0.1)
    unit = "\n".join(Screen(70).wrap(measure.unit))
    ax.set_xlabel(unit, **_literal([unit]))
    title = measure.method.title
    if len(columns) < len(view.columns):
        title += f": the first {len(columns)} of {counted(len(view.columns), 'column')}"
    ax.set_title(title, **_literal([title]))
    drawn = {column.verdict for column in columns}
    if keys := [Patch(color=each.colour, label=each.label) for key, each in VERDICTS.items() if key in drawn]:
        ax.legend(handles=keys, loc="lower right", frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _draw_lines(chart: LineChart, ax: Axes) -> Axes:
    named = {}
    for series in chart.series:
        [line] = ax.plot(chart.x, series.y, color=series.colour, zorder=3 if series.name else 2)
        if series.name:
            named[line] = "\n".join(_NAMES.wrap(series.name))
    if chart.chosen > 0:
        ax.axvline(chart.chosen, color="#222222", linestyle="--", linewidth=0.8)
    ax.set(xlabel=chart.x_title, ylabel=chart.y_title, xscale="log" if max(chart.x) > 0 else "linear")
    if named:
        # Labels are set afterwards: a legend would skip those that begin with an underscore.
        legend = ax.legend(
            named,
            [" "] * len(named),
            frameon=False,
            fontsize="small",
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
        for text, name in zip(legend.get_texts(), named.values(), strict=True):
            text.set(text=name, **_literal([name]))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _literal(texts: Sequence[str]) -> dict[str, Any]:
    """Text properties under which every character shows as itself."""
    characters = frozenset("".join(texts)) - {"\n"}
    default_font = font_manager.findfont(font_manager.FontProperties())
    families = [*rcParams["font.family"], *_fallback_fonts(characters, default_font)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@lru_cache(maxsize=32)
def _fallback_fonts(characters: frozenset[str], default_font: str) -> list[str]:
    """Installed families that have the characters which the default font lacks."""
    missing = _lacking(font_manager.get_font(default_font), characters)
    families = []
    fonts = (
        font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400
    )
    for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, " SC" not in font.name, font.name)):
        if not missing:
            break
        # Matplotlib's own last resort claims every character, and draws a box for it.
        if font.name in families or font.name.startswith("Last Resort"):
            continue
        still = _lacking(font_manager.get_font(font.fname), missing)
        if still != missing:
            families.append(font.name)
            missing = still
    return families


def _lacking(font: FT2Font, characters: frozenset[str]) -> frozenset[str]:
    return frozenset(character for character in characters if not font.get_char_index(ord(character)))
