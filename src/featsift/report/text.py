"""Names and numbers as people read them."""

import json
import math
import re
from collections.abc import Callable, Iterable, Sequence

NumberFormat = Callable[[float], str]

# Control codes, line separators, marks that reorder the text around them, and halves of a character.
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# An option in a message, which the page sets apart for copying.
OPTION = re.compile(r"(--drop (?:'[^']*'|[^\s,]*[^\s,.]))")


def printable(text: str) -> str:
    """With control characters spelt out, as in `\\x1b`."""
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def listed(names: Sequence[str], most: int | None = None, last: str = "and") -> str:
    """`a, b and c`, cut to `most` with a count of the rest."""
    shown = list(names)
    if most is not None and len(shown) > most + 1:
        shown[most:] = [f"{len(names) - most:,} more"]
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    if text and not text.endswith((".", "?")):
        text += "."
    return capitalised(text)


def percent(share: float | None) -> str:
    """Never rounds some to none, or most to all."""
    if share is None:
        return ""
    # A sum of weights may miss 0 or 1 by a rounding error.
    share = round(share, 10)
    if 0 < share < 0.01:
        return "<1%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{share:.0%}"


def q_value(value: float | None) -> str:
    if value is None:
        return ""
    if value >= 0.00095:
        return f"{value:.3f}"
    return _scientific(value, 0)


def number_format(values: Iterable[float], resolve: float = 0.0, digits: int = 3) -> NumberFormat:
    """One format for all `values`, giving `digits` digits of the largest, or of a difference to `resolve`."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0) or 1.0
    # The powers of ten of the largest value, and of the smallest difference that must show.
    largest_power = math.floor(math.log10(largest))
    finest_power = largest_power
    if 0 < resolve < math.inf:
        # A float has no more digits than this to show.
        finest_power = max(math.floor(math.log10(resolve)), largest_power - 12)
    is_ordinary_size = -4 <= largest_power < 12
    is_large_but_close = finest_power < 12 <= largest_power
    if is_ordinary_size or is_large_but_close:
        decimals = max(0, digits - 1 - finest_power)
        return lambda value: f"{value:z,.{decimals}f}"
    return lambda value: _scientific(value, max(0, digits - 1 + largest_power - finest_power))


def score_format(scores: Sequence[float]) -> NumberFormat:
    """Three decimals for scores such as accuracy or R², whether they reach 1 or not."""
    if 0.01 <= max(map(abs, scores)) < 100:
        return lambda score: f"{score:z.3f}"
    return number_format(scores)


def number(value: float) -> str:
    return number_format([value])(value)


def _scientific(value: float, decimals: int) -> str:
    """As in 2e-5, without the plus sign and the padding that Python gives an exponent."""
    if value == 0:
        return "0"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{decimals}e}")


def cluster_label(position: int) -> str:
    """A, B, ..., Z, AA: letters cannot be mistaken for a rank or a score."""
    before, last = divmod(position, 26)
    letter = chr(ord("A") + last)
    return cluster_label(before - 1) + letter if before else letter


def json_escaped(text: str, characters: re.Pattern[str] = CONTROL) -> str:
    """JSON that reads back the same, with `characters` written as escapes. Its own line ends stay."""
    return characters.sub(lambda found: "\n" if found[0] == "\n" else json.dumps(found[0])[1:-1], text)


def name_list(names: Sequence[str]) -> str:
    """A list that is both JSON and Python."""
    return json_escaped(json.dumps(list(names), ensure_ascii=False))


def setting(value: object) -> str:
    """The value of an option, in words."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return listed([f"{key}: {setting(item)}" for key, item in value.items()], 30)
    if isinstance(value, list | tuple):
        return listed([setting(item) for item in value], 30)
    return str(value)
