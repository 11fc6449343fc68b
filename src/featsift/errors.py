"""The error that users can fix, and the lookup of a column that they named."""

from collections.abc import Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; the command line exits with 2."""


def find_column(wanted: object, names: Sequence[str], role: str = "column") -> str:
    """The column that `wanted` names, forgiving case and outer spaces when that is unambiguous."""
    text = str(wanted)
    if text in names:
        return text
    folded = text.strip().casefold()
    alike = [name for name in names if name.strip().casefold() == folded]
    if len(alike) == 1:
        return alike[0]
    by_folded = {name.casefold(): name for name in names}
    nearest = alike or [by_folded[name] for name in get_close_matches(folded, by_folded, 3, 0.5)]
    hint = f"Did you mean {quoted(nearest, 'or')}?" if nearest else f"The columns are {quoted(names)}."
    raise InputError(f"The {role} {text!r} is not in the table. {hint}")


def quoted(names: Sequence[object], last: str = "and", most: int = 8) -> str:
    """Names for a sentence: `'a', 'b' and 'c'`, cut to `most` with a count of the rest."""
    shown = [repr(str(name)) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return f" {last} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
