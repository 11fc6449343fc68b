import io

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import featsift as fs
from featsift.errors import InputError

VALUES = np.random.default_rng(0).normal(size=(12, 6)).round(2)
SAMPLES = [f"s{number}" for number in range(6)]
CLASSES = ["tumour", "normal"] * 3
GENES = [f"g{number}" for number in range(12)]
ROWS = [["id", *SAMPLES], ["class", *CLASSES]]
ROWS += [[gene, *values] for gene, values in zip(GENES, VALUES.tolist(), strict=True)]
EXPECTED = pl.DataFrame({"id": SAMPLES, "class": CLASSES} | dict(zip(GENES, VALUES, strict=True)))


def text(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def workbook(*sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
    return buffer.getvalue()


def parquet():
    buffer = io.BytesIO()
    pl.read_csv(text(ROWS).encode()).write_parquet(buffer)
    return buffer.getvalue()


FORMS = {
    "commas": text(ROWS),
    "spaces": text(ROWS, " "),
    "decimal commas": text(ROWS, ";").replace(".", ","),
    "title and foot": "Expression\n\n" + text(ROWS, "\t") + "\n!end\n",
    "workbook": workbook(ROWS),
    "Parquet": parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_samples_become_rows(read, form):
    file = read(FORMS[form], transpose=True)
    assert file.table.equals(EXPECTED)
    assert "transposed" in file.description


def test_a_header_without_its_corner_does_not_shift(read):
    table = read(text(ROWS, "\t").removeprefix("id\t"), transpose=True).table
    assert table.equals(EXPECTED.rename({"id": "sample"}))


def test_classes_in_the_first_row_keep_their_repeats(read):
    assert read(text(ROWS[1:]), transpose=True).table.equals(EXPECTED.drop("id"))


def test_descriptions_and_flags_are_no_samples(read):
    rows = [["about", "probe", 1, "call", 2, "call", 3, "call"]]
    rows += [["a gene", gene, a, "A", b, "P", c, "A"] for gene, a, b, c, *_ in ROWS[2:]]
    file = read(text(rows), transpose=True)
    assert file.table.columns == ["probe", *GENES]
    assert file.table.drop("probe").equals(EXPECTED[GENES].head(3))
    assert [notice.code for notice in file.notices] == ["annotation_columns"]


def test_numbers_name_rows_only_as_codes(read):
    coded = [["", *SAMPLES]] + [[7000 - number**2, *row] for number, row in enumerate(VALUES)]
    assert read(text(coded), transpose=True).table.columns[:3] == ["sample", "7000", "6999"]
    bare = read(text(VALUES), transpose=True).table
    assert bare.columns[:2] == ["x0", "x1"]
    np.testing.assert_array_equal(bare.to_numpy(), VALUES.T)


@pytest.mark.parametrize("target", ["class", "G7"])
@pytest.mark.parametrize("content", [text(ROWS).encode(), workbook(ROWS)], ids=["text", "workbook"])
def test_a_target_in_the_first_column_suggests_it(tmp_path, content, target):
    (tmp_path / "genes").write_bytes(content)
    with pytest.raises(InputError, match="--transpose"):
        fs.rank(tmp_path / "genes", target)


def test_the_sheet_is_found_by_its_first_column(read):
    notes = [["field", "meaning"], ["class", "the tissue"], ["g0", "a gene"]]
    assert read(workbook(notes, ROWS), transpose=True, wanted=("class",)).table.equals(EXPECTED)


def test_too_many_rows_are_refused(read, monkeypatch):
    monkeypatch.setattr("featsift.tables.reading.limits.MAX_COLUMNS", 10)
    with pytest.raises(InputError, match="past the limit"):
        read(text(ROWS), transpose=True)
