"""Matplotlib text that shows a user's names as they are, in any script."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font


def literal_text(texts: Sequence[str]) -> dict[str, Any]:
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
    installed = font_manager.fontManager.ttflist
    fonts = [font for font in installed if font.style == "normal" and font.weight == 400]
    # Sans-serif fonts are tried first, and among them those for Simplified Chinese.
    for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, " SC" not in font.name, font.name)):
        if not missing:
            break
        # Matplotlib's own last resort claims every character, and draws a box for it.
        if font.name in families or font.name.startswith("Last Resort"):
            continue
        still_missing = _lacking(font_manager.get_font(font.fname), missing)
        if still_missing != missing:
            families.append(font.name)
            missing = still_missing
    return families


def _lacking(font: FT2Font, characters: frozenset[str]) -> frozenset[str]:
    return frozenset(character for character in characters if not font.get_char_index(ord(character)))
