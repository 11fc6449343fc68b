"""Wording that notices share."""

import shlex
from collections.abc import Sequence


def option(flag: str, names: Sequence[str]) -> str:
    """The flag for each name, quoted so that it can be pasted into a shell."""
    return " ".join(f"{flag} {shlex.quote(name) if name.isprintable() else repr(name)}" for name in names)
