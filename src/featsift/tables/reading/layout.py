"""Where the table starts among a file's first rows, and what its columns are called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from statistics import median_low

from featsift.errors import InputError, quoted
from featsift.results import Notice
from featsift.tables.cells.cells import cell_type
from featsift.tables.cells.text import PADDING, tidy_cell

HEAD_ROWS = 200
_MOST_TITLE_ROWS = 60
_JUDGED_COLUMNS = 60
_JUDGED_ROWS = 40

# The line that Markdown and SQL shells draw under a header.
_RULE = re.compile(r"[-=:+ ]*(---|===)[-=:+ ]*").fullmatch

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """`header` and `first_data` count rows from 0. `cells` is the header as typed, with blanks."""

    header: int | None
    first_data: int
    cells: list[str]
    notices: list[Notice] = field(default_factory=list)

    def names(self, width: int) -> list[str]:
        """A distinct name for each of the file's columns."""
        cells = [" ".join(tidy_cell(cell).splitlines()) for cell in self.cells[:width]]
        return distinct_names(cells + [""] * (width - len(cells)))

    def is_unnamed(self, position: int) -> bool:
        return position >= len(self.cells) or not self.cells[position].strip(PADDING)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Blank names become `x3` by position, and repeats `name_2`, without taking another column's name."""
    taken, result = set(names), []
    repeats: dict[str, int] = {}
    for position, given in enumerate(names):
        name = base = given or f"x{position}"
        if base in repeats or (not given and base in taken):
            while name in taken:
                repeats[base] = repeats.get(base, 1) + 1
                name = f"{base}_{repeats[base]}"
        repeats.setdefault(base, 1)
        taken.add(name)
        result.append(name)
    return result


def find_layout(rows: Sequence[Row], header: bool | int | None) -> Layout:
    """The layout of a table that starts with these rows. A number as `header` counts rows from 0."""
    if header is not None and not isinstance(header, bool):
        return Layout(header, header + 1, list(rows[header]))
    head = _Head(rows)
    if not head.filled:
        raise InputError("The file is empty. Check that it was saved or exported in full.")
    start = head.first_wide_row()
    named = head.row_of_words()
    if header is False:
        return Layout(None, head.first_of_block(start), [])
    notices = []
    if named is None and header is None:
        is_header, sure = head.judge_first_row(start)
        if not sure:
            taken, option = ("the header", "no") if is_header else ("data", "yes")
            first = quoted([cell for cell in rows[start] if cell], most=3)
            message = (
                f"The first row ({first}) was taken as {taken}. If that is wrong, pass --header {option}."
            )
            notices.append(Notice("header_guessed", message))
        if not is_header:
            return Layout(None, head.first_of_block(start), [], notices)
    at = start if named is None else named
    cells = list(rows[at])
    if any(head.is_data(above) for above in head.filled if above < at):
        message = (
            f"The row {quoted([cell for cell in cells if cell], most=3)} was taken as the header, and the "
            "rows above it as notes. If they are data, give the header's line number with --header."
        )
        notices.append(Notice("header_guessed", message))
    first_data = at + 1
    if first_data in head.filled and _RULE("".join(rows[first_data])):
        first_data += 1
    if named is not None and head.is_units_row(first_data):
        units = quoted([cell for cell in rows[first_data] if cell.strip()], most=3)
        message = (
            f"The row under the header ({units}) holds units or labels, and was left out. "
            "To read it as data, give the header's line number with --header."
        )
        notices.append(Notice("units_row", message))
        first_data += 1
    return Layout(at, first_data, _without_comment_sign(cells, head.width), notices)


def _without_comment_sign(cells: list[str], width: int) -> list[str]:
    """NumPy writes `# ` before a header."""
    if cells[0] == "#" and len(cells) > width and cells[-1]:
        return cells[1:]
    return [cells[0].removeprefix("# "), *cells[1:]] if len(cells[0].split()) == 2 else cells


class _Head:
    """The first rows, and the type that each column settles into below any titles."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        counts = {at: sum(map(bool, map(str.strip, row))) for at, row in enumerate(rows)}
        self.filled = {at: count for at, count in counts.items() if count}
        order = list(self.filled)
        self.body = order[len(order) // 2 :][:_JUDGED_ROWS]
        self.width = median_low([len(rows[at]) for at in self.body] or [0])
        self.usual_fill = median_low([self.filled[at] for at in self.body] or [0])
        half = _JUDGED_COLUMNS // 2
        self.judged = [at for at in range(self.width) if at < half or at >= self.width - half]
        self._type_of = lru_cache(maxsize=None)(cell_type)
        self.types: dict[int, str] = {}
        for column in self.judged:
            types = [kind for at in self.body if (kind := self.type_at(at, column)) != "missing"]
            for kind in ("number", "date"):
                if types and types.count(kind) >= 0.6 * len(types):
                    self.types[column] = kind

    def cell(self, at: int, column: int) -> str:
        return self.rows[at][column].strip(PADDING) if column < len(self.rows[at]) else ""

    def type_at(self, at: int, column: int) -> str:
        return self._type_of(self.cell(at, column))

    def votes(self, at: int) -> tuple[int, int]:
        """How many cells in columns of numbers or dates are something else, and how many fit."""
        kinds = [(self.type_at(at, column), kind) for column, kind in self.types.items()]
        fitting = sum(found == kind for found, kind in kinds)
        return sum(found != "missing" for found, _ in kinds) - fitting, fitting

    def is_wide(self, at: int) -> bool:
        """Titles fill a cell or two; a header may leave out the first."""
        filled, row = self.filled.get(at, 0), self.rows[at]
        if filled == 1 and self.usual_fill > 1:
            return self.usual_fill == 2 and len(row) > 1 and not row[0].strip()
        fits = len(row) == self.width or (len(row) == self.width + 1 and (row[0] == "#" or not row[-1]))
        is_comment = bool(row) and row[0].startswith("#") and not fits
        return 2 * filled > self.usual_fill and not is_comment

    def is_data(self, at: int) -> bool:
        odd, fitting = self.votes(at)
        return fitting >= max(odd, 1) and self.is_wide(at) and len(self.rows[at]) >= self.width

    def first_wide_row(self) -> int:
        """The first row that is no title. A row with gaps still counts if its cells fit their columns."""
        for at in self.filled:
            odd, fitting = self.votes(at)
            if len(self.rows[at]) >= self.width - 1 and self.is_wide(at) and not self._is_text_title(at):
                return at
            if fitting and not odd and len(self.rows[at]) == self.width and self.type_at(at, 0) != "word":
                return at
        return next(iter(self.filled))

    def _is_text_title(self, at: int) -> bool:
        """In a table of text alone: a row that stops short, above a full row of cells that never recur."""
        following = [row for row in self.filled if row > at]
        if self.types or len(following) < 2 or self.cell(at, self.width - 1):
            return False
        first, *rest = following
        return self.filled[first] == self.width and not any(
            self.cell(first, column) == self.cell(row, column) for column in self.judged for row in rest
        )

    def first_of_block(self, at: int) -> int:
        """With no header to part them, thinly filled rows just above the data are data too."""
        while at - 1 in self.filled and len(self.rows[at - 1]) == self.width:
            at -= 1
        return at

    def row_of_words(self) -> int | None:
        """The fullest row with words above the columns of numbers and dates, before the data begins."""
        best, most, data_rows = None, 0, 0
        for at in list(self.filled)[:_MOST_TITLE_ROWS]:
            odd, fitting = self.votes(at)
            if odd > fitting and self.is_wide(at):
                distinct = len(set(map(str.strip, self.rows[at])) - {""}) + (not self.rows[at][0].strip())
                if best is not None and list(self.rows[at][1:]) == list(self.rows[best][1:]):
                    break  # The header again, where files were joined.
                if distinct > most or (distinct == most and at - 1 not in self.filled):
                    best, most = at, distinct
            elif self.is_data(at):
                # "Rows: 40" among export details looks like data in a narrow table, but a gap follows.
                gap_follows = any(
                    below not in self.filled for below in range(at, min(at + 6, len(self.rows)))
                )
                data_rows += 1
                if self.filled[at] > 2 or data_rows > 5 or not gap_follows:
                    break
        return best

    def is_units_row(self, at: int) -> bool:
        if at not in self.filled or len([below for below in self.filled if below > at]) < 2:
            return False
        odd, fitting = self.votes(at)
        text = [column for column in self.judged if column not in self.types]
        cells = [(column, self.cell(at, column)) for column in text if self.cell(at, column)]
        if any(self.cell(row, column) == cell for column, cell in cells for row in self.filled if row > at):
            return False
        # With one stray word and its other cells filled, the row is data.
        return (
            odd > 0 and not fitting and (odd > 1 or (bool(text) and not any(self.cell(at, c) for c in text)))
        )

    def judge_first_row(self, at: int) -> tuple[bool, bool]:
        """Whether a row that is not plainly words above numbers is a header, and whether that is sure."""
        first = self.rows[at]
        below = [row for row in self.filled if row > at and self.rows[row] != first]
        odd, fitting = self.votes(at)
        if not below:
            return not fitting, True
        recurring = novel = 0
        for column in self.judged:
            if column not in self.types and self.type_at(at, column) == "word":
                values = [self.cell(row, column) for row in below]
                recurs = self.cell(at, column) in values
                recurring += recurs
                novel += not recurs and 3 * len(set(values)) <= len(values)
        names = [cell for cell in map(str.strip, first) if cell]
        repeats = len(set(names)) < len(names)
        if not self.types:
            is_header = recurring <= novel and not (repeats and recurring)
            return is_header, not (recurring and is_header) and (is_header or recurring > 1)
        if not fitting:
            return not recurring, False
        if recurring or repeats:
            return False, True
        if self._is_run(at) and 4 * sum(map(self._is_run, below)) <= len(below):
            numbers = self._numbers(at)
            years = all(1800 <= number <= 2100 and number % 1 == 0 for number in numbers)
            counting = numbers[:4] in ([0, 1, 2, 3], [1, 2, 3, 4])
            if odd or novel or self._is_unusual(at, below):
                return True, bool(odd or years or counting)
            return (years and len(numbers) > 2) or counting, not (years or counting)
        if odd or novel:
            unusual = self._is_unusual(at, below)
            is_header = unusual or (odd > 0 and odd + novel > fitting)
            return is_header, bool(odd) == is_header
        return False, True

    def _numbers(self, at: int) -> list[float]:
        cells = (self.cell(at, column) for column, kind in self.types.items() if kind == "number")
        return [number for cell in cells if (number := _number(cell)) is not None]

    def _is_run(self, at: int) -> bool:
        """Whether the row's numbers climb or fall as years, positions and wavelengths do."""
        numbers = self._numbers(at)
        steps = [after - before for before, after in pairwise(numbers)]
        if not steps or not (min(steps) > 0 or max(steps) < 0):
            return False
        years = all(1800 <= number <= 2100 and number % 1 == 0 for number in numbers)
        even = max(steps) - min(steps) < 1e-6 * abs(steps[0])
        return years or len(steps) >= 7 or (even and len(steps) >= 2) or numbers == [0, 1]

    def _is_unusual(self, at: int, below: list[int]) -> bool:
        """Whether most of the row's numbers are unlike the rest of their columns."""
        verdicts = []
        for column in self.types:
            value = _number(self.cell(at, column))
            rest = [number for row in below if (number := _number(self.cell(row, column))) is not None]
            if value is not None and len(rest) >= 2:
                margin = (max(rest) - min(rest)) / 2
                alone_whole = value % 1 == 0 and 4 * sum(number % 1 == 0 for number in rest) < len(rest)
                verdicts.append(alone_whole or not min(rest) - margin <= value <= max(rest) + margin)
        return 3 * sum(verdicts) > 2 * len(verdicts)


def _number(cell: str) -> float | None:
    return (
        float(cell.replace(",", "."))
        if re.fullmatch(r"-?[0-9]+([.,][0-9]+)?([eE][-+]?[0-9]+)?", cell)
        else None
    )
