"""What the Matplotlib charts share."""

from contextlib import suppress

from matplotlib.artist import Artist
from matplotlib.axes import Axes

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
    """Amounts of money are written out, and not as multiples of 1e8."""
    for axis in "x", "y":
        # An axis of names, shares or logarithms has no such setting.
        with suppress(AttributeError):
            ax.ticklabel_format(axis=axis, scilimits=(-5, 12), useOffset=False)  # type: ignore[arg-type]
    if ax.get_xscale() == "linear" and max(map(abs, ax.get_xlim())) >= 1e5:
        ax.locator_params(axis="x", nbins=4)


def add_legend(ax: Axes, names: dict[Artist, str]) -> None:
    # Labels are set afterwards: a legend would skip those that begin with an underscore.
    blanks = [" "] * len(names)
    legend = ax.legend(
        names, blanks, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1)
    )
    for text, name in zip(legend.get_texts(), names.values(), strict=True):
        text.set(text=wrapped(name), **literal_text([name]))
