import pickle
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from featsift.tables.cells import Conventions, infer_meaning, merge_labels, read_columns


def text(cells, name="a"):
    return pl.Series(name, cells, pl.String)


def converted(cells):
    return pickle.loads(pickle.dumps(infer_meaning(text(cells)))).convert(text(cells)).to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", " 2 ", "", " ", None], [1, 2, None, None, None]),
        (["1,5", "2", "1.234,5"], [1.5, 2, 1234.5]),
        (["1,234.5", "1,000,000"], [1234.5, 1e6]),
        (["1\u00a0234,5", "12\u202f000"], [1234.5, 12000]),
        (["1'234.5", "7"], [1234.5, 7]),
        (["12,34,567", "5"], [1234567, 5]),
        (["1.234.567", "1.234", "12"], [1234567, 1234, 12]),
        (["1.360", "955", "2.046"], [1360, 955, 2046]),
        (["1.360", "955.000", "2.046"], [1.36, 955, 2.046]),
        (["1.36", "955", "2.046"], [1.36, 955, 2.046]),
        (["$1,234.50", "($5)", "-$3", "$-4", "$ 6"], [1234.5, -5, -3, -4, 6]),
        (["12,50 €", "3 €"], [12.5, 3]),
        ([" $1,200.00 ", " $-   ", " $(5.00)", "$   7.00", "-"], [1200, 0, -5, 7, None]),
        (["12,50 €", " -   € ", " -   € "], [12.5, 0, 0]),
        (["12%", "5.5 %", "-1%"], [12, 5.5, -1]),
        (["12 kg", "3.5kg"], [12, 3.5]),
        (["1e3", "-2.5E-300", "+.5", "5."], [1000, -2.5e-300, 0.5, 5]),
        (["1,5E+03", "2,0E-01"], [1500, 0.2]),
        (["１２", "−3", "4-"], [12, -3, -4]),
        (["inf", "-Infinity", "1.5"], [np.inf, -np.inf, 1.5]),
        (["0012.50", "0003.25"], [12.5, 3.25]),
        ([str(2**53 + 1), "1"], [2**53 + 1, 1]),
        ([str(2**70 + 1), "1"], [Decimal(2**70 + 1), 1]),
        (["1", "NA", "N/A", "null", "NaN", "?", "-", "#N/A", "#DIV/0!", "None"], [1] + [None] * 9),
    ],
)
def test_numbers(cells, expected):
    assert converted(cells) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["US", "NA", "DE"],
        ["None", "Stone", "Brick"],
        ["+", "-", "++"],
        ["0", "1", "2", "3+"] * 10,
        ["12", "12A", "13", "14B"],
        ["1.2.10", "1.3.11"],
        ["10-20", "20-30"],
        ["10.0.0.1", "10.0.0.2"],
        ["may", "jun"],
        ["1st", "2nd", "3rd"],
        ["Na", "K", "Cl"],
        ["$5", "€6", "£7"],
    ],
)
def test_categories_stay_as_typed(cells):
    assert converted(cells) == cells


def test_categories_are_trimmed_and_lose_their_markers():
    cells = [" red ", "NA", "?", "-", "", "cafe\u0301", "dark\u00a0red"]
    expected = ["red", None, None, None, None, "café", "dark red"]
    assert converted(cells) == expected
    assert converted(cells * 1000) == expected * 1000


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25", "2024/3/25", "25/03/2024", "3/25/2024", "25.03.2024", "25.03.24", "3/25/24"),
        *("25 Mar 2024", "March 25, 2024", "25-MAR-24", "Mon, 25th March 2024", "25. März 2024"),
        *("2024年3月25日", "25 de marzo de 2024", "Mar. 25, 2024", "25MAR2024"),
    ],
)
def test_dates(cell):
    assert converted([cell, "NA"]) == [date(2024, 3, 25), None]


def test_short_forms_of_spreadsheets_and_statistics_packages():
    assert converted(["Dec-09", "Jan-10"]) == [date(2009, 12, 1), date(2010, 1, 1)]
    assert converted(["05MAR2024:13:04:05"]) == [datetime(2024, 3, 5, 13, 4, 5)]


@pytest.mark.parametrize("words", [["unknown"], ["low", "mid", "high"]])
def test_a_column_that_is_largely_words_keeps_them(words):
    cells = [str(step / 8) for step in range(40)] + words * 30
    (reading,) = read_columns([text(cells)])
    assert reading.values.to_list() == cells
    assert reading.meaning.numbers.parse(reading.values).drop_nulls().to_list() == [n / 8 for n in range(40)]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["<0.5", "0.5", "7.25", ">100", "≥ 3", "<=2"], [0.45, 0.5, 7.25, 100.5, 3, 2]),
        (["< 0,5", "1,25", "3,5"], [0.45, 1.25, 3.5]),
        (["100+", "10,000+", "1,000,000+", "0"], [100, 10_000, 1_000_000, 0]),
        (["<5 mg", "7 mg", "120 mg"], [4.5, 7, 120]),
        (["<1e-3", "0.02", ">-2"], [0.0005, 0.02, -1.5]),
    ],
)
def test_bounds_are_low_and_high_values(cells, numbers):
    assert converted(cells * 5) == pytest.approx(numbers * 5)


def test_a_bound_may_come_late():
    assert converted([str(n) for n in range(5000)] + [">5000"])[-1] == 5000.5
    assert infer_meaning(text(["1", "2"])).convert(text(["<1", "2"])).to_list() == [0.5, 2]


@pytest.mark.parametrize(
    "cells", [["<=50K", ">50K"], ["0", "1", "2", "3+"], ["<18", "18-24", "25-64", "65+"]]
)
def test_bounds_that_name_classes_stay_text(cells):
    assert converted(cells * 9) == cells * 9


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-03-25T13:04:05.25", datetime(2024, 3, 25, 13, 4, 5, 250000)),
        ("3/25/2024 1:04 PM", datetime(2024, 3, 25, 13, 4)),
        ("3/25/2024 12:04 am", datetime(2024, 3, 25, 0, 4)),
        ("2024年3月25日 下午1:04", datetime(2024, 3, 25, 13, 4)),
        ("2024-03-25T13:04:05Z", datetime(2024, 3, 25, 13, 4, 5, tzinfo=UTC)),
        ("2024-03-25 13:04:05+05:30", datetime(2024, 3, 25, 7, 34, 5, tzinfo=UTC)),
        ("25 Mar 2024 22:00:00 -0500", datetime(2024, 3, 26, 3, tzinfo=UTC)),
        ("2024-03-25 13:04:05 UTC", datetime(2024, 3, 25, 13, 4, 5, tzinfo=UTC)),
    ],
)
def test_timestamps(cell, expected):
    assert converted([cell]) == [expected]


def test_one_column_may_mix_layouts():
    cells = ["1/25/2024", "2/3/24", "2024-02-03", "3 Feb 2024", " 02/03/2024"]
    assert converted(cells) == [date(2024, 1, 25)] + [date(2024, 2, 3)] * 4


def test_nanoseconds_survive():
    column = text(["2024-01-02 03:04:05.000000001", "2024-01-02T03:04:05.000000003"])
    assert infer_meaning(column).convert(column).cast(pl.Int64).diff()[1] == 2


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["9:30 PM", "12:00 am", "25:00:01", "-0:30"], [77400, 0, 90001, -1800]),
        (["18.00.00", "19.30.05"], [64800, 70205]),
        (["2 days 03:00:00", "-1 days +23:00:00"], [183600, -3600]),
        (["PT1H30M", "P1D"], [5400, 86400]),
        (["1h 30m", "45m", "10s"], [5400, 2700, 10]),
    ],
)
def test_times_and_durations_are_seconds(cells, seconds):
    assert converted(cells) == seconds


@pytest.mark.parametrize(
    ("usual", "late", "expected"),
    [
        ("12", "1.5", 12.0),
        ("12", "012", "12"),
        ("1,234", "1,5", 1.234),
        ("1.234", "1.234,5", 1234.0),
        ("01/02/2024", "01/13/2024", date(2024, 1, 2)),
        ("01/02/2024", "13/01/2024", date(2024, 2, 1)),
        ("1/2/2024", "13/1/2024", date(2024, 2, 1)),
        ("2024-01-02", "2024-01-02 03:00:00", datetime(2024, 1, 2)),
    ],
)
def test_one_late_cell_decides(usual, late, expected):
    reading = read_columns([text([usual] * 20_000 + [late])])[0]
    assert reading.values[0] == expected
    assert reading.values.null_count() == 0
    assert not getattr(reading.meaning.format, "guessed", False)


def test_neighbours_settle_what_a_column_leaves_open():
    columns = [
        ["1.234", "2.500"],
        ["1,5", "2,25"],
        ["01/02/2024", "03/04/2024"],
        ["01/13/2024", "01/14/2024"],
    ]
    readings = read_columns([text(cells, str(at)) for at, cells in enumerate(columns)])
    assert readings[0].values.to_list() == [1234, 2500]
    assert readings[2].values[0] == date(2024, 1, 2)
    assert read_columns([text(["1,234"])], Conventions(decimal=","))[0].values[0] == 1.234


def test_strays_are_counted():
    reading = read_columns([text([str(n) for n in range(5000)] + ["refused"] * 3 + ["5?", "NA"])])[0]
    assert (reading.meaning.kind, reading.n_strays, reading.strays) == ("numeric", 4, {"refused": 3, "5?": 1})


def test_a_meaning_applies_to_later_rows():
    assert infer_meaning(text(["1", "2"])).convert(text(["2.5", "x", "007"])).to_list() == [2.5, None, 7]
    assert infer_meaning(text(["007"])).convert(text(["12"])).to_list() == ["12"]
    month_first = infer_meaning(text(["01/13/2024"]))
    assert month_first.convert(text(["01/02/2024", "2024-05-06"])).to_list() == [
        date(2024, 1, 2),
        date(2024, 5, 6),
    ]


@pytest.mark.parametrize("example", ["1", "1,5", "a", "2024-01-02", "2024-01-02T03:04:05Z", "3:04", "1h 5m"])
def test_later_rows_may_be_missing_or_none(example):
    meaning = infer_meaning(text([example]))
    dtype = meaning.convert(text([example])).dtype
    for cells in ([], [None], ["", None]):
        values = meaning.convert(text(cells))
        assert (values.dtype, values.null_count()) == (dtype, len(cells))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["Yes", "yes", " yes ", "No", "NO", "No", " ", None], ["yes"] * 3 + ["No"] * 3 + [None] * 2),
        (["AA", "Aa", "aa", " aa"], ["AA", "Aa", "aa", "aa"]),
        (["AaBb", "aabb", "AAbb"], ["AaBb", "aabb", "AAbb"]),
        (["A", "a"], ["A", "a"]),
        (["Y", "y", "N", "n"], ["Y", "Y", "N", "N"]),
    ],
)
def test_labels_merge_by_case_unless_case_is_the_point(labels, expected):
    assert merge_labels(text(labels)).to_list() == expected


def test_any_jumble_of_cells_converts_without_a_crash():
    rng = np.random.default_rng(0)
    pieces = [
        *"0123456789" * 2,
        *"-+.,:/ %$()eTZ'",
        "2024",
        "12",
        "31",
        "Mar",
        "年",
        "NA",
        "PM",
        "h",
        "９",
        "٣",
        "\n",
    ]
    seeds = ["", "2024-01-02", "1/2/2024 3:04", "1,234.5", "12:30", "9" * 19, "2024-01-02T03:04:05.123456789"]
    for _ in range(400):
        seed = rng.choice(seeds)
        cells = []
        for _ in range(rng.integers(1, 8)):
            cell = list(seed)
            for _ in range(rng.integers(0, 4)):
                at = rng.integers(len(cell) + 1)
                cell[at : at + rng.integers(2)] = [rng.choice(pieces)]
            cells.append("".join(cell))
        reading = read_columns([text(cells)])[0]
        assert len(reading.values) == len(cells), cells
        if reading.meaning.kind == "categorical":
            assert infer_meaning(reading.values).kind == "categorical", cells
        elif not reading.n_strays:
            assert reading.meaning.convert(text(cells)).equals(reading.values), cells


@pytest.mark.parametrize(("form", "factor"), [("{}K", 1e3), ("${} k", 1e3), ("{}万", 1e4), ("{}万元", 1e4)])
def test_mixed_magnitudes_are_multiplied_out(form, factor):
    bare = form.translate(str.maketrans("", "", "Kk万 ")).format(950)
    numbers = [step + 0.5 for step in range(20)]
    assert converted([bare, *map(form.format, numbers)]) == [950] + [number * factor for number in numbers]


def test_one_letter_throughout_is_a_unit_and_seats_are_categories():
    assert converted([f"{kelvin} K" for kelvin in range(270, 300)]) == list(range(270, 300))
    seats = [f"{row}{letter}" for row in range(1, 20) for letter in "ABCDEFGHJK"]
    assert converted(seats) == seats
