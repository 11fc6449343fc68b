"""What each of a file's first rows is: a title, the header, a row of units, or data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from statistics import median_low

from featsift.tables.cells.cells import cell_type
from featsift.tables.cells.text import PADDING

_MOST_TITLE_ROWS = 60

Row = Sequence[str]


@dataclass(frozen=True)
class HeaderVerdict:
    is_header: bool
    is_sure: bool


@dataclass(frozen=True)
class Surprise:
    """How a row compares with those below it.

    `fits`: a cell is like the others of its column. `n_odd` counts those that are words among numbers or new
    among categories, and `chance` is how often a row of data would have them all.
    """

    fits: bool
    n_odd: int = 0
    chance: float = 1.0


class FirstRows:
    """The first rows, and the type that each column settles into below any titles.

    A "typed" column is one of numbers or of dates.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self._type_of = cache(cell_type)
        self.filled: dict[int, int] = {}  # for each row that is not blank, how many cells it fills
        for row, cells in enumerate(rows):
            count = len([cell for cell in cells if cell.strip()])
            if count:
                self.filled[row] = count

        # The lower half is taken to be data, and 40 of its rows and 60 of its columns are enough.
        body = list(self.filled)[len(self.filled) // 2 :][:40]
        self.width = median_low([len(rows[row]) for row in body] or [0])
        self._usual_fill = median_low([self.filled[row] for row in body] or [0])
        self._columns = [column for column in range(self.width) if column < 30 or column >= self.width - 30]
        self._types: dict[int, str] = {}
        for column in self._columns:
            types = [self._type(row, column) for row in body]
            n_present = len(types) - types.count("missing")
            for kind in ("number", "date"):
                if n_present and types.count(kind) >= 0.6 * n_present:
                    self._types[column] = kind
        self._text_columns = [column for column in self._columns if column not in self._types]

    def _cell(self, row: int, column: int) -> str:
        return self.rows[row][column].strip(PADDING) if column < len(self.rows[row]) else ""

    def _type(self, row: int, column: int) -> str:
        return self._type_of(self._cell(row, column))

    def _below(self, row: int) -> list[int]:
        return [other for other in self.filled if other > row]

    def _votes(self, row: int) -> tuple[int, int]:
        """How many of the row's cells in typed columns are of another type, and how many fit."""
        odd = fitting = 0
        for column, expected in self._types.items():
            found = self._type(row, column)
            if found == expected:
                fitting += 1
            elif found != "missing":
                odd += 1
        return odd, fitting

    def _is_wide(self, row: int) -> bool:
        """Titles fill a cell or two; a header may leave out the first."""
        cells = self.rows[row]
        n_filled = self.filled.get(row, 0)
        if n_filled == 1 and self._usual_fill > 1:
            return self._usual_fill == 2 and len(cells) > 1 and not cells[0].strip()
        has_spare_cell = len(cells) == self.width + 1 and (cells[0] == "#" or not cells[-1])
        fits = len(cells) == self.width or has_spare_cell
        is_comment = bool(cells) and cells[0].startswith("#") and not fits
        return 2 * n_filled > self._usual_fill and not is_comment

    def is_data(self, row: int) -> bool:
        odd, fitting = self._votes(row)
        return fitting >= max(odd, 1) and self._is_wide(row) and len(self.rows[row]) >= self.width

    def first_wide_row(self) -> int:
        """The first row that is no title. A row with gaps still counts if its cells fit their columns."""
        for row in self.filled:
            length = len(self.rows[row])
            if length >= self.width - 1 and self._is_wide(row) and not self._is_text_title(row):
                return row
            odd, fitting = self._votes(row)
            if fitting and not odd and length == self.width and self._type(row, 0) != "word":
                return row
        return next(iter(self.filled))

    def _is_text_title(self, row: int) -> bool:
        """In a table of text alone: a row that stops short, above a full row of cells that never recur."""
        below = self._below(row)
        if self._types or len(below) < 2 or self._cell(row, self.width - 1):
            return False
        header, *data = below
        if self.filled[header] != self.width:
            return False
        return not any(self._recurs(header, column, data) for column in self._columns)

    def _recurs(self, row: int, column: int, other_rows: list[int]) -> bool:
        cell = self._cell(row, column)
        return any(self._cell(other, column) == cell for other in other_rows)

    def first_of_block(self, row: int) -> int:
        """With no header to part them, thinly filled rows just above the data are data too."""
        while row - 1 in self.filled and len(self.rows[row - 1]) == self.width:
            row -= 1
        return row

    def row_of_words(self) -> int | None:
        """The fullest row with words above the typed columns, before the data begins."""
        best = None
        most_names = n_data_rows = 0
        for row in list(self.filled)[:_MOST_TITLE_ROWS]:
            cells = self.rows[row]
            odd, fitting = self._votes(row)
            if odd > fitting and self._is_wide(row):
                if best is not None and list(cells[1:]) == list(self.rows[best][1:]):
                    break  # The header again, where files were joined.
                n_names = len(set(map(str.strip, cells)) - {""})
                if not cells[0].strip():
                    n_names += 1  # An index column needs no name.
                if n_names > most_names or (n_names == most_names and row - 1 not in self.filled):
                    best = row
                    most_names = n_names
            elif self.is_data(row):
                # "Rows: 40" among export details looks like data in a narrow table, but a gap follows.
                next_rows = range(row, min(row + 6, len(self.rows)))
                gap_follows = any(other not in self.filled for other in next_rows)
                n_data_rows += 1
                if self.filled[row] > 2 or n_data_rows > 5 or not gap_follows:
                    break
        return best

    def is_units_row(self, row: int) -> bool:
        """Words above the typed columns, and above the others nothing that recurs in them."""
        below = self._below(row)
        if row not in self.filled or len(below) < 2:
            return False
        odd, fitting = self._votes(row)
        labelled = [column for column in self._text_columns if self._cell(row, column)]
        if fitting or not odd or any(self._recurs(row, column, below) for column in labelled):
            return False
        # With one stray word and its other cells filled, the row is data.
        return odd > 1 or (bool(self._text_columns) and not labelled)

    def surprise(self, row: int, may_fit: Collection[int]) -> Surprise:
        """In the columns `may_fit`, a cell that is like those below it says nothing."""
        below = [other for other in self._below(row) if not self._is_header_again(other, row)]
        n_odd = 0
        chance = 1.0
        for column in self._columns:
            kind = self._type(row, column)
            if kind == "missing":
                continue
            is_typed = column in self._types
            if kind == self._types.get(column) or self._recurs(row, column, below):
                if column in may_fit:
                    continue
                return Surprise(fits=True)
            counts = Counter(self._cell(other, column) for other in below)
            del counts[""]
            if is_typed:
                n_as_odd = sum(count for cell, count in counts.items() if self._type_of(cell) == kind)
            elif counts and 3 * len(counts) <= counts.total():
                # Good and Turing: a new value is about as likely as the values seen once are common.
                n_as_odd = list(counts.values()).count(1)
            else:
                continue  # Among names or free text, every cell is new.
            n_odd += 1
            chance *= (n_as_odd + 1) / (counts.total() + 1)
        return Surprise(False, n_odd, chance)

    def _is_header_again(self, other: int, row: int) -> bool:
        """Where files were joined, the rows of a header come again together."""
        is_copy = self.rows[other] == self.rows[row]
        return is_copy and self.rows[other - 1][1:] == self.rows[row - 1][1:]

    def has_lone_gap(self, row: int, ignored: Collection[int]) -> bool:
        """Whether it leaves a column blank that nearly all rows below fill, such as the respondent's."""
        below = self._below(row)
        for column in self._columns:
            if column not in ignored and not self._cell(row, column):
                n_blank = [self._cell(other, column) for other in below].count("")
                if 50 * n_blank < len(below):
                    return True
        return False

    def judge_first_row(self, row: int) -> HeaderVerdict:
        """Whether a row that is not plainly words above numbers is a header."""
        below = [other for other in self._below(row) if self.rows[other] != self.rows[row]]
        odd, fitting = self._votes(row)
        if not below:
            return HeaderVerdict(is_header=not fitting, is_sure=True)
        recurring, novel = self._count_words(row, below)
        names = [cell for cell in map(str.strip, self.rows[row]) if cell]
        repeats_a_name = len(set(names)) < len(names)

        if not self._types:
            if recurring > novel or (repeats_a_name and recurring):
                return HeaderVerdict(is_header=False, is_sure=recurring > 1)
            return HeaderVerdict(is_header=True, is_sure=not recurring)
        if not fitting:
            return HeaderVerdict(is_header=not recurring, is_sure=False)
        if not recurring and self._numbers_samples(row, odd + novel):
            return HeaderVerdict(is_header=True, is_sure=self._is_run(row))
        if recurring or repeats_a_name:
            return HeaderVerdict(is_header=False, is_sure=recurring > 0 or odd + novel < 2)

        if self._is_run(row) and 4 * len(list(filter(self._is_run, below))) <= len(below):
            # The numbers run in order in this row, but seldom below it.
            numbers = self._numbers(row)
            years = _are_years(numbers)
            counting = numbers[:4] in ([0, 1, 2, 3], [1, 2, 3, 4])
            if odd or novel or self._is_unusual(row, below):
                return HeaderVerdict(is_header=True, is_sure=odd > 0 or years or counting)
            is_header = (years and len(numbers) > 2) or counting
            return HeaderVerdict(is_header, is_sure=not (years or counting))
        if odd or novel:
            is_header = self._is_unusual(row, below) or (odd > 0 and odd + novel > fitting)
            return HeaderVerdict(is_header, is_sure=bool(odd) == is_header)
        return HeaderVerdict(is_header=False, is_sure=True)

    def _numbers_samples(self, row: int, n_odd_words: int) -> bool:
        """Whether the row is like `1,flag,2,flag`: distinct whole numbers, each with an odd word."""
        numbers = self._numbers(row)
        if len(set(numbers)) < max(2, len(numbers)) or any(number % 1 or number < 0 for number in numbers):
            return False
        # Of a wide table, a pair may be cut at either end of the columns that are looked at.
        if n_odd_words < max(2, len(numbers) - 2):
            return False
        return len(numbers) >= 4 or numbers == [1, 2, 3][: len(numbers)]

    def _count_words(self, row: int, below: list[int]) -> tuple[int, int]:
        """How many of the row's words recur in their columns, and how many are new to one of categories."""
        recurring = novel = 0
        for column in self._text_columns:
            if self._type(row, column) != "word":
                continue
            values = [self._cell(other, column) for other in below]
            if self._cell(row, column) in values:
                recurring += 1
            elif 3 * len(set(values)) <= len(values):
                novel += 1
        return recurring, novel

    def _numbers(self, row: int) -> list[float]:
        return _as_numbers(
            [self._cell(row, column) for column, kind in self._types.items() if kind == "number"]
        )

    def _is_run(self, row: int) -> bool:
        """Whether the row's numbers climb or fall as years, positions and wavelengths do."""
        numbers = self._numbers(row)
        steps = [after - before for before, after in pairwise(numbers)]
        if not steps or not (min(steps) > 0 or max(steps) < 0):
            return False
        is_even = len(steps) >= 2 and max(steps) - min(steps) < 1e-6 * abs(steps[0])
        return _are_years(numbers) or len(steps) >= 7 or is_even or numbers == [0, 1]

    def _is_unusual(self, row: int, below: list[int]) -> bool:
        """Whether over two thirds of the row's numbers are unlike the rest of their columns."""
        verdicts = []
        for column in self._types:
            own = _as_numbers([self._cell(row, column)])
            rest = _as_numbers([self._cell(other, column) for other in below])
            if own and len(rest) >= 2:
                verdicts.append(_is_unlike(own[0], rest))
        return 3 * verdicts.count(True) > 2 * len(verdicts)


def is_rule(row: Row) -> bool:
    """Whether it is the line that Markdown and SQL shells draw under a header."""
    return re.fullmatch(r"[-=:+ ]*(---|===)[-=:+ ]*", "".join(row)) is not None


def _is_unlike(number: float, others: list[float]) -> bool:
    """Whether it is whole among fractions, or well outside their range."""
    wholes = [other for other in others if other % 1 == 0]
    if number % 1 == 0 and 4 * len(wholes) < len(others):
        return True
    margin = (max(others) - min(others)) / 2
    return not min(others) - margin <= number <= max(others) + margin


def _are_years(numbers: list[float]) -> bool:
    return all(1800 <= number <= 2100 and number % 1 == 0 for number in numbers)


def _as_numbers(cells: list[str]) -> list[float]:
    """Those that are bare numbers."""
    bare = r"-?[0-9]+([.,][0-9]+)?([eE][-+]?[0-9]+)?"
    return [float(cell.replace(",", ".")) for cell in cells if re.fullmatch(bare, cell)]
