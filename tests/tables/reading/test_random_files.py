"""Random tables in random forms read back equal, and damaged files never crash the reader."""

import csv
import gzip
import io
import random
from datetime import date, datetime, timedelta

import pytest

from featsift.errors import InputError
from featsift.tables.reading import read_file
from featsift.tables.writing import write_columns

WORDS = [
    "red",
    "dark blue",
    'a "b"',
    "x, y; z|w",
    "two\nlines",
    "O'Neil",
    "None",
    "北京",
    "Zürich",
    "tab\there",
]


def random_column(rng, height, comma):
    """(values, their cells)"""
    kind = rng.choice(["integer", "float", "money", "word", "code", "date", "moment"])
    if kind == "integer":
        values = [rng.randint(-(10 ** rng.randint(1, 17)), 10**6) for _ in range(height)]
        return values, list(map(str, values))
    if kind in ("float", "money"):
        values = [rng.randint(-(10**7), 10**7) / 100 for _ in range(height)]
        layout = rng.choice(["{}", "{:.10e}"] if kind == "float" else ["{:,.2f}", "${:,.2f}", "{:.2f}%"])
        swap = str.maketrans(".,", ",.") if comma else {}
        return values, [layout.format(value).translate(swap) for value in values]
    if kind in ("word", "code"):
        values = [rng.choice(WORDS) if kind == "word" else f"{rng.randint(0, 999):04}" for _ in range(height)]
        return values, values
    days = [date(2020, 1, 25)] + [
        date(1990, 1, 1) + timedelta(rng.randint(0, 15_000)) for _ in range(height - 1)
    ]
    layout = rng.choice(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y年%m月%d日"]
    )
    if kind == "moment":
        days = [
            datetime(day.year, day.month, day.day) + timedelta(seconds=rng.randint(0, 86_399)) for day in days
        ]
        layout += rng.choice([" %H:%M:%S", " %I:%M:%S %p"])
    return days, [day.strftime(layout) for day in days]


def random_file(rng):
    """(bytes, names, rows)"""
    height, width = rng.choice([4, 12, 60, 300]), rng.randint(1, 6)
    comma = rng.random() < 0.3
    columns = [(list(range(100, 100 + height)), [str(100 + row) for row in range(height)])]
    columns += [random_column(rng, height, comma) for _ in range(width)]
    for values, cells in columns[1:]:
        marker = rng.choice(["", " ", "NA", "N/A", "null", "NaN", "?", "-", "#N/A", "#DIV/0!"])
        for row in rng.sample(range(1, height), rng.choice([0, height // 4])):
            cells[row] = marker
            values[row] = None if cells is not values else marker
    expected = [
        [
            None if cell is value and cell not in WORDS and not cell.isdigit() else value
            for value, cell in zip(*column, strict=True)
        ]
        for column in columns
    ]
    names = [f"{rng.choice(['size', 'a b', 'p, q', '年龄'])} {letter}" for letter in "abcdefg"[: width + 1]]
    rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
    if rng.random() < 0.2:
        rows.insert(rng.randint(1, height - 1), names)
    if rng.random() < 0.3:
        rows.insert(rng.randint(1, height - 1), rng.choice([[], [""] * len(names)]))
    rows.insert(0, names)
    if rng.random() < 0.2:
        rows.append(["Total", *["1"] * width])
    if rng.random() < 0.2:
        rows = [[*row, ""] if row else row for row in rows]
    if rng.random() < 0.3:
        rows = [["Sales report"], [], *rows]
    delimiter, line_end = rng.choice(",;\t|"), rng.choice(["\n", "\r\n", "\r"])
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    lines = [f"sep={delimiter}"] if rng.random() < 0.1 else []
    for row in rows:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(row)
        lines.append(line.getvalue()[:-2])
    text = line_end.join(lines) + rng.choice(["", line_end, line_end * 3])
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return gzip.compress(content) if rng.random() < 0.2 else content, names, list(zip(*expected, strict=True))


def seeds(first):
    """Ten seeds, of which all but three are left to CI."""
    slow = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(first + 3, first + 10)]
    return [*range(first, first + 3), *slow]


@pytest.mark.parametrize("seed", seeds(0))
def test_random_tables_read_back_equal(read, tmp_path, seed):
    for case in range(20):
        rng = random.Random(seed * 1000 + case)
        content, names, rows = random_file(rng)
        file = read(content)
        assert (file.table.columns, file.table.rows()) == (names, rows), case
        out = tmp_path / f"out.{rng.choice(['csv', 'csv', 'parquet', 'xlsx'])}"
        write_columns(file, names, out)
        assert read_file(out).table.rows() == rows, (case, out.suffix)


@pytest.mark.parametrize("seed", seeds(20))
def test_damaged_files_give_a_table_or_an_input_error(read, tmp_path, seed):
    others = [
        b"1 1:0.5 3:2\n0 2:1 # c\n1 4:1\n",
        b'{"a":1,"b":"x"}\n{"a":2}\n',
        b'[{"a":1},{"a":[2]}]',
        b"a b\n1 2\n3 4\n",
    ]
    others += [b"a\n1\n2\n", b"sep=;\n"]
    pieces = [bytes([code]) for code in b"\"',;\t| \n\r\\#:0.-\0\xff{["] + [b"", b"\n\n", b"Total", b"NA"]
    for case in range(50):
        rng = random.Random(seed * 1000 + case)
        content = bytearray(
            rng.choice(others) if rng.random() < 0.4 else random_file(rng)[0][: rng.randint(1, 400)]
        )
        for _ in range(rng.randint(0, 6)):
            at = rng.randint(0, len(content))
            content[at : at + rng.choice([0, 1, 5])] = rng.choice(pieces)
        options = rng.choice(
            [{}] * 6 + [{"header": True}, {"header": False}, {"header": 2}, {"delimiter": " "}, {"na": 1}]
        )
        try:
            file = read(bytes(content), **options)
        except InputError as error:
            assert "\n" not in str(error)
            continue
        assert min(file.table.shape) > 0, bytes(content)
        write_columns(file, file.table.columns, tmp_path / "out.csv")
