"""Names and numbers as people read them."""

import json
import math
import re
from collections.abc import Callable, Iterable, Sequence

NumberFormat = Callable[[float], str]

# Control codes, line separators, marks that reorder the text around them, and halves of a character.
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
OPTION = re.compile(r"(--drop (?:'[^']*'|[^\s,]*[^\s,.]))")


def printable(text: str) -> str:
    """With control characters spelt out, as in `\\x1b`."""
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int | None = None) -> str:
    """`a, b and c`, cut to `most` with a count of the rest."""
    shown = list(names)
    if most is not None and len(shown) > most + 1:
        shown[most:] = [f"{len(names) - most:,} more"]
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else "".join(shown)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    return capitalised(text) + ("" if text.endswith((".", "?")) or not text else ".")


def percent(share: float | None) -> str:
    """Never rounds some to none, or most to all."""
    if share is None:
        return ""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def q_value(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}" if value >= 0.001 else _scientific(value, 0)


def number_format(values: Iterable[float], resolve: float = 0.0, digits: int = 3) -> NumberFormat:
    """One format for all `values`, giving `digits` digits of the largest, or of a difference to `resolve`."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0) or 1.0
    size = math.floor(math.log10(largest))
    finest = math.floor(math.log10(resolve)) if 0 < resolve < math.inf else size
    finest = max(finest, size - 12)
    if -4 <= size < 6 or (resolve and finest < 6 <= size):
        decimals = max(0, digits - 1 - finest)
        return lambda value: f"{value:z,.{decimals}f}"
    return lambda value: _scientific(value, max(0, digits - 1 + size - finest))


def score_format(scores: Sequence[float]) -> NumberFormat:
    """Three decimals for scores such as accuracy or R², whether they reach 1 or not."""
    return (lambda score: f"{score:z.3f}") if 0.01 <= max(map(abs, scores)) < 100 else number_format(scores)


def number(value: float) -> str:
    return number_format([value])(value)


def _scientific(value: float, decimals: int) -> str:
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{decimals}e}") if value else "0"


def cluster_label(position: int) -> str:
    """A, B, ..., Z, AA: letters cannot be mistaken for a rank or a score."""
    before, last = divmod(position, 26)
    return (cluster_label(before - 1) if before else "") + chr(ord("A") + last)


def json_escaped(text: str, characters: re.Pattern[str] = CONTROL) -> str:
    """JSON that reads back the same, with `characters` written as escapes. Its own line ends stay."""
    return characters.sub(lambda found: "\n" if found[0] == "\n" else json.dumps(found[0])[1:-1], text)


def name_list(names: Sequence[str]) -> str:
    """A list that is both JSON and Python."""
    return json_escaped(json.dumps(list(names), ensure_ascii=False))


def setting(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return listed([f"{key}: {setting(item)}" for key, item in value.items()], 30)
    return listed(list(map(setting, value)), 30) if isinstance(value, list | tuple) else str(value)
