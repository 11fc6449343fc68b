import gzip
from datetime import date

import polars as pl
import pyreadstat
import pytest

from featsift.errors import InputError
from featsift.tables.reading import limits

PEOPLE = pl.DataFrame(
    {
        "sex": [1, 2, 2, 1, 9, 2],
        "age": [31, 45, 99, 28, 90, 52],
        "mood": [1, 2, 3, 4, 5, 3],
        "size": [1.5, None, 2.25, 3.0, 0.1, 7.0],
        "town": ["Köln", "", "Bonn", "Köln", "Bonn", "Bonn"],
        "seen": [date(2024, 1, day) for day in range(1, 7)],
    }
)
VALUE_LABELS = {
    "sex": {1: "Male", 2: "Female", 9: "Not given"},
    "age": {90: "90 or more", 99: "Refused"},
    "mood": {1: "Worst", 5: "Best"},
}


@pytest.fixture
def saved(tmp_path):
    def save(form, frame=PEOPLE, **settings):
        getattr(pyreadstat, f"write_{form}")(frame, tmp_path / "saved", **settings)
        return (tmp_path / "saved").read_bytes()

    return save


@pytest.mark.parametrize(
    ("form", "settings"),
    [
        ("sav", {}),
        ("sav", {"compress": True}),
        ("sav", {"row_compress": True}),
        ("dta", {}),
        ("dta", {"version": 10}),
        ("xport", {}),
        ("xport", {"file_format_version": 5}),
        ("por", {}),
    ],
)
def test_values_and_variable_labels(read, saved, form, settings):
    frame = PEOPLE.with_columns(pl.col("town").str.replace("ö", "oe"))
    content = saved(form, frame, column_labels=[None, None, "How do you feel?", None, None, None], **settings)
    for file in read(content), read(gzip.compress(content)):
        assert file.table.rows() == frame.with_columns(pl.col("town").replace("", None)).rows()
        assert {name.lower(): label for name, label in file.labels.items()} == {"mood": "How do you feel?"}


@pytest.mark.parametrize("form", ["sav", "dta"])
def test_value_labels_make_categories_but_not_of_quantities(read, saved, form):
    file = read(saved(form, variable_value_labels=VALUE_LABELS))
    assert file.table["sex"].to_list() == ["Male", "Female", "Female", "Male", "Not given", "Female"]
    assert file.table["age"].to_list() == [31, 45, None, 28, 90, 52]
    assert file.table["mood"].to_list() == [1, 2, 3, 4, 5, 3]
    assert file.table["town"][0] == "Köln"
    assert [(notice.code, notice.columns) for notice in file.notices] == [("labelled_missing", ["age"])]


def test_declared_missing_values(read, saved):
    ranges = {"sex": [9], "age": [{"lo": 90, "hi": 99}], "town": ["Bonn"]}
    table = read(saved("sav", variable_value_labels=VALUE_LABELS, missing_ranges=ranges)).table
    assert table[["sex", "age", "town"]].row(4) == (None, None, None)
    tagged = pl.DataFrame({"n": pl.Series([1.0, "a", 3.0], dtype=pl.Object)})
    assert read(saved("dta", tagged, missing_user_values={"n": ["a"]})).table["n"].to_list() == [1, None, 3]


def test_options_and_another_part_settle_labelled_columns(read, saved):
    content = saved("sav", variable_value_labels=VALUE_LABELS)
    assert read(content, numeric="sex", categorical="mood").table[["sex", "mood"]].row(0) == (1, "Worst")
    assert read(content, na="sex=9").table["sex"][4] is None
    only_the_ends = saved("sav", PEOPLE[[0, 4]], variable_value_labels=VALUE_LABELS)
    assert read(only_the_ends, like=read(content)).table["mood"].to_list() == [1, 5]


def test_codes_that_share_a_label_stay_apart(read, saved):
    content = saved("sav", variable_value_labels={"sex": {1: "Other", 2: "Other"}})
    assert read(content).table["sex"].to_list()[3:] == ["Other (1)", "9", "Other (2)"]


def test_a_duration_of_over_a_day_is_seconds(read, saved):
    content = saved("sav", pl.DataFrame({"spent": [60.0, 90_000.0]}), variable_format={"spent": "TIME8"})
    assert read(content).table["spent"].to_list() == [60, 90_000]


@pytest.mark.parametrize("form", ["sav", "dta", "xport"])
def test_damaged_and_oversized_files_are_refused(read, saved, form, monkeypatch):
    content = saved(form)
    with pytest.raises(InputError, match="not valid"):
        read(content[:-150])
    monkeypatch.setattr(limits, "MAX_CELLS", 20)
    monkeypatch.setattr(limits, "MAX_CELLS_PER_BYTE", 0)
    with pytest.raises(InputError, match="past the limit"):
        read(content)


def test_a_false_count_of_rows_is_refused_before_room_is_made(read, saved):
    content = bytearray(saved("sav"))
    content[80:84] = (10**8).to_bytes(4, "little")
    with pytest.raises(InputError, match="past the limit"):
        read(bytes(content))


def test_a_false_width_of_a_variable_does_not_end_the_process(read, saved):
    frame = pl.DataFrame({"sex": [1, 2], "note": ["a" * 20, "b"]})
    content = bytearray(saved("sav", frame, variable_value_labels={"sex": {1: "Male"}}))
    content[180] = 148
    with pytest.raises(InputError, match="not valid SPSS"):
        read(bytes(content))
