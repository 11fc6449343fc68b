"""The hook through which a result draws itself, without importing the code that draws.

`featsift/__init__.py` registers the functions of `featsift.report` here. That file runs before any result
exists, so one that was unpickled or loaded can be drawn too.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

_DRAWERS: dict[str, str] = {}


def register_drawers(**functions: str) -> None:
    """Name a "module:function" for each form. Its module is imported when that form is first drawn."""
    _DRAWERS.update(functions)


def drawer(form: str) -> Callable[..., Any]:
    return resolve_name(_DRAWERS[form])
