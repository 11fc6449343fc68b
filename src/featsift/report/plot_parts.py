"""What the Matplotlib charts share."""

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from featsift.report.fonts import literal_text
from featsift.report.lines import Screen

INK = "#222222"


def new_axes(height: float) -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(7.5, height), layout="constrained")[1]


def wrapped(text: str, width: int = 40) -> str:
    return "\n".join(Screen(width).wrap(text))


def label_rows(ax: Axes, labels: list[str]) -> None:
    """For horizontal bars at 0, 1, 2 and so on, from the top down."""
    ax.set_yticks(range(len(labels)), labels, **literal_text(labels))
    ax.set_ylim(len(labels) - 0.4, -0.6)


def plain_numbers(ax: Axes) -> None:
    """Amounts of money are written out with separators, and not as multiples of 1e8."""
    for axis in ax.xaxis, ax.yaxis:
        low, high = sorted(axis.get_view_interval())
        is_large = 1e4 <= max(-low, high) < 1e12 and high - low >= 10
        if is_large and type(axis.get_major_formatter()) is ScalarFormatter:
            axis.set_major_formatter("{x:,.0f}")
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def add_legend(ax: Axes, names: dict[Artist, str]) -> None:
    # Labels are set afterwards: a legend would skip those that begin with an underscore.
    blanks = [" "] * len(names)
    legend = ax.legend(
        names, blanks, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1)
    )
    for text, name in zip(legend.get_texts(), names.values(), strict=True):
        text.set(text=wrapped(name), **literal_text([name]))
