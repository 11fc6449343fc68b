"""Styled lines of a fixed width. Rich's own tables take seconds over thousands of rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len, chop_cells

from featsift.report.text import printable

Span = tuple[str, str]  # text, and a Rich style
Line = list[Span]

# An option stays with its value, ready to copy.
_BREAK = re.compile(r"(?<!--drop) ")


def plain(lines: Sequence[Line]) -> str:
    return "\n".join("".join(text for text, _ in line).rstrip() for line in lines)


def pad(text: str, width: int, right: bool = False) -> str:
    gap = " " * (width - cell_len(text))
    return gap + text if right else text + gap


@dataclass(frozen=True)
class Screen:
    """Where lines will be shown."""

    width: int = 80
    encoding: str = "utf-8"

    def safe(self, text: str) -> str:
        """Text that cannot steer the terminal or fail to reach it."""
        if self.encode("²") != "²":
            text = text.replace("R²", "R2")
        return self.encode(printable(text))

    def encode(self, text: str) -> str:
        return text.encode(self.encoding, "backslashreplace").decode(self.encoding)

    def bar(self, share: float, cells: int) -> str:
        """A bar that fills `share` of the cells, to an eighth of a cell if the encoding has the blocks."""
        eighths = round(8 * cells * min(share, 1.0)) if share > 0 else 0
        if self.encode("▏") != "▏":
            return ("#" * round(eighths / 8)).ljust(cells)
        whole, rest = divmod(eighths, 8)
        bar = "█" * whole
        if rest:
            bar += "▏▎▍▌▋▊▉"[rest - 1]
        return bar.ljust(cells)

    def wrap(self, text: str, indent: int = 0) -> list[str]:
        """Break at spaces, and inside a word only if it is longer than a line."""
        room = max(self.width - indent, 10)
        rows: list[str] = []
        for word in _BREAK.split(self.safe(text)):
            if rows and cell_len(rows[-1]) + 1 + cell_len(word) <= room:
                rows[-1] += f" {word}"
            else:
                rows += chop_cells(word, room)
        return rows or [""]

    def paragraph(self, text: str, style: str = "") -> list[Line]:
        return [[(row, style)] for row in self.wrap(text)]

    def entry(self, label: str, text: str, indent: int = 0, style: str = "bold") -> list[Line]:
        """A label, and beside it text with a hanging indent."""
        label = self.safe(label)
        indent = max(indent, cell_len(label) + 1)
        first, *rest = self.wrap(text, indent)
        lines = [[(pad(label, indent), style), (first, "")]]
        for row in rest:
            lines.append([(" " * indent + row, "")])
        return lines
