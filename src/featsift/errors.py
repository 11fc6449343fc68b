"""The error that users can fix, and the lookup of a column that they named."""

from collections.abc import Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. It is a `ValueError`, and the command line exits with status 2.

    Attributes
    ----------
    args : tuple of str
        The message, which names the cause and the remedy.

    Examples
    --------
    >>> import featsift as fs
    >>> try:
    ...     fs.rank({"size": [50, 80, 65], "price": [1.0, 2.5, 1.7]}, "prize")
    ... except fs.InputError as error:
    ...     print("Did you mean 'price'" in str(error))
    True
    """


def find_column(wanted: object, names: Sequence[str], role: str = "column") -> str:
    """The column that `wanted` names, forgiving case and outer spaces when that is unambiguous."""
    text = str(wanted)
    found = matching_name(text, names)
    if found is not None:
        return found
    folded = text.strip().casefold()
    nearest = _names_alike(text, names)
    if not nearest:
        by_folded = {name.casefold(): name for name in names}
        nearest = [by_folded[name] for name in get_close_matches(folded, by_folded, n=3, cutoff=0.5)]
    if nearest:
        hint = f"Did you mean {quoted(nearest, 'or')}?"
    else:
        hint = f"The columns are {quoted(names)}."
    raise InputError(f"The {role} {text!r} is not in the table. {hint}")


def matching_name(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that is this name, give or take case and outer spaces."""
    if name in names:
        return name
    alike = _names_alike(name, names)
    return alike[0] if len(alike) == 1 else None


def _names_alike(name: str, names: Sequence[str]) -> list[str]:
    folded = name.strip().casefold()
    return [other for other in names if other.strip().casefold() == folded]


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def quoted(names: Sequence[object], last: str = "and", most: int = 8) -> str:
    """Names for a sentence: `'a', 'b' and 'c'`, cut to `most` with a count of the rest."""
    shown = [repr(str(name)) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}"
