"""What an explanation's charts show, apart from how they are drawn."""

from collections import Counter
from typing import NamedTuple

from featsift.errors import counted
from featsift.report.axis import Axis, Extent
from featsift.report.lines import Screen, pad, plain
from featsift.report.text import number_format, percent
from featsift.report.vocabulary import BLUE, GREY
from featsift.results import EffectOverTime
from featsift.results.explanation import Effect, Explanation, Reasons

RED = "#d55e00"
# From a column's low values to its high ones.
VALUE_COLOURS = [BLUE, "#4a90c8", "#9a86b8", "#d98a62", RED]


class SwarmDot(NamedTuple):
    value: float
    offset: float  # from -1 to 1, across the column's lane
    colour: str


class Swarm(NamedTuple):
    name: str
    effect: Effect
    dots: list[SwarmDot]


class LabelledBar(NamedTuple):
    label: str
    extent: Extent
    colour: str
    text: str


class BarCard(NamedTuple):
    """A few bars that start from zero."""

    title: str
    remark: str
    zero: float
    bars: list[LabelledBar]


def shape_text(effect: Effect) -> str:
    return f"class {effect.towards}: {effect.shape}" if effect.towards else effect.shape


def sign_colour(value: float) -> str:
    return RED if value > 0 else BLUE


def swarms(result: Explanation, most: int = 15) -> tuple[list[Swarm], Axis]:
    """Of the leading columns, on one axis. Dots of about the same value are stacked."""
    shown = list(result.effects.items())[:most]
    values = [value for _, effect in shown for dots in effect.dots for value in dots]
    axis = Axis.around([0, *values], margin=0.03)
    return [Swarm(name, effect, _stacked_dots(effect, axis)) for name, effect in shown], axis


def _stacked_dots(effect: Effect, axis: Axis) -> list[SwarmDot]:
    coloured = []
    for number, values in enumerate(effect.dots):
        colour = GREY
        if number < effect.n_ordered and effect.n_ordered > 1:
            colour = VALUE_COLOURS[round(number / (effect.n_ordered - 1) * (len(VALUE_COLOURS) - 1))]
        coloured += [(value, colour) for value in values]
    heights: Counter[int] = Counter()
    stacked = []
    for value, colour in sorted(coloured):
        cell = round(axis.position(value))
        # Above and below the middle in turn: 0, -1, 1, -2, 2...
        steps, is_below = divmod(heights[cell], 2)
        stacked.append(SwarmDot(value, -steps - 1 if is_below else steps, colour))
        heights[cell] += 1
    tallest = max(4, max(heights.values()) // 2)
    return [dot._replace(offset=dot.offset / tallest) for dot in stacked]


def effect_cards(result: Explanation, most: int = 12) -> list[BarCard]:
    """All on one scale, so that a longer bar is a larger effect."""
    shown = [(name, effect) for name, effect in result.effects.items() if len(effect.labels) > 1][:most]
    means = [mean for _, effect in shown for mean in effect.means]
    axis, as_text = Axis.around([0, *means]), number_format(means)
    cards = []
    for name, effect in shown:
        bars = [
            LabelledBar(label, axis.extent(0, mean), sign_colour(mean), as_text(mean))
            for label, mean in zip(effect.labels, effect.means, strict=True)
        ]
        cards.append(BarCard(name, shape_text(effect), axis.position(0), bars))
    return cards


def period_cards(result: Explanation) -> list[BarCard]:
    """The columns whose effect does not last come first, and their later periods stand out."""
    axis = Axis.around(
        [0, *(period.gain for effect in result.effects_over_time for period in effect.periods)]
    )
    cards = []
    for effect in sorted(result.effects_over_time, key=lambda effect: effect.since is None):
        bars = []
        for label, period in zip(result.period_labels, effect.periods, strict=True):
            has_changed = effect.since is not None and period.start >= effect.since
            bars.append(
                LabelledBar(
                    label, axis.extent(0, period.gain), RED if has_changed else BLUE, f"{period.gain:z.0%}"
                )
            )
        cards.append(
            BarCard(effect.column, course_text(effect, result.period_labels), axis.position(0), bars)
        )
    return cards


def course_text(effect: EffectOverTime, period_labels: list[str]) -> str:
    if effect.since is None:
        return "no clear change"
    starts = [period.start for period in effect.periods]
    return f"{effect.course} from {period_labels[starts.index(effect.since)]}"


def leading_reasons(reasons: Reasons, most: int = 10) -> list[tuple[str, float]]:
    """Labels and contributions. The last sums the other columns, so that all still add up."""
    labels = [f"{name} = {cell}" for name, cell in zip(reasons.names, reasons.cells, strict=True)]
    parts = list(zip(labels, reasons.contributions, strict=True))
    if len(parts) > most + 1:
        parts[most:] = [(counted(len(parts) - most, "other column"), sum(reasons.contributions[most:]))]
    return parts


def reasons_sentence(reasons: Reasons) -> str:
    total = reasons.base_value + sum(reasons.contributions)
    as_text = number_format([total, reasons.base_value], resolve=max(map(abs, reasons.contributions)))
    average = as_text(reasons.base_value)
    sentence = f"Row {reasons.row:,}: the {reasons.output} is {as_text(total)}, against {average} on average."
    if reasons.probability is not None and not reasons.output.startswith("probability"):
        sentence += f" Its probability is {percent(reasons.probability)}."
    return sentence


def reasons_card(reasons: Reasons) -> BarCard:
    parts = leading_reasons(reasons)
    values = [value for _, value in parts]
    axis, as_text = Axis.around([0, *values]), number_format(values)
    bars = [
        LabelledBar(label, axis.extent(0, value), sign_colour(value), as_text(value))
        for label, value in parts
    ]
    return BarCard(reasons_sentence(reasons), "", axis.position(0), bars)


def reasons_text(reasons: Reasons) -> str:
    """What `repr` shows."""
    screen, card = Screen(), reasons_card(reasons)
    width = max(len(bar.text) for bar in card.bars)
    lines = screen.paragraph(card.title)
    for bar in card.bars:
        lines += screen.entry(pad(bar.text, width, right=True), bar.label, indent=width + 2)
    return plain(lines)
