import gzip
import io
import pickle
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy.io import arff, savemat

from featsift.errors import InputError
from featsift.runtime.parallel import Runner
from featsift.tables.reading import limits
from featsift.tables.streaming.opening import open_table
from featsift.tables.writing import write_columns

HEAD = "@relation toy\n@attribute size numeric\n@attribute 'its colour' {red,'sky blue'}\n"
HEAD += "@attribute y {1,2}\n@data\n"
DENSE = HEAD + "1.5,red,1\n?,'sky blue',2\n3,?,1\n"
SPARSE = HEAD.replace("@data", "@attribute has {0,1}\n@data") + "{0 1.5,3 1}\n{0 ?,1 'sky blue',2 2}\n{}\n"

FORMS = {
    "plain": DENSE,
    "long notes": "% a note, with commas\n" * 5000 + DENSE + "%\n%\n",
    "Windows": "\ufeff" + DENSE.replace("\n", "\r\n"),
    "UTF-16": DENSE.encode("utf-16"),
    "tabs and capitals": DENSE.replace("@attribute ", "@ATTRIBUTE\t").replace("@data", "\t@DATA"),
    "an integer with a range": DENSE.replace("numeric", "integer [1, 3]"),
    "comments after values": DENSE.replace("1\n", "1 % it's sure\n").replace("2}", "2} % {class}"),
    "spaces": DENSE.replace(",", " , "),
    "packed": gzip.compress(DENSE.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_table(read, form):
    table = read(FORMS[form]).table
    assert table.columns == ["size", "its colour", "y"]
    assert table.rows() == [(1.5, "red", "1"), (None, "sky blue", "2"), (3, None, "1")]
    assert table["y"].dtype == pl.Categorical


def test_numbers_match_scipy(read):
    values = np.random.default_rng(0).normal(size=(30, 3)) * [1, 1e-9, 1e12]
    content = "@relation r\n" + "".join(f"@attribute {name} real\n" for name in "abc") + "@data\n"
    content += "".join(",".join(map(str, row)) + "\n" for row in values)
    assert read(content).table.rows() == arff.loadarff(io.StringIO(content))[0].tolist()


def test_dates_follow_their_declared_format(read):
    content = '@relation r\n@attribute day date "MM/dd/yyyy"\n@attribute note string\n@data\n'
    assert read(content + "01/02/2024,'5% off, it\\'s'\n").table.row(0) == (date(2024, 1, 2), "5% off, it's")


def test_sparse_rows_stay_sparse(read, tmp_path):
    file = read(SPARSE)
    np.testing.assert_array_equal(file.table.matrix.toarray(), [[1.5, 1], [np.nan, 0], [0, 0]])
    assert file.table.names == ["size", "has"]
    assert file.table.labels.rows() == [("red", "1"), ("sky blue", "2"), ("red", "1")]
    assert read(SPARSE, categorical="has").table["has"].to_list() == ["1", "0", "0"]
    write_columns(file, ["size", "y"], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "size,y\n1.5,1\n,2\n0.0,1\n"
    with pytest.raises(InputError, match="x3"):
        write_columns(file, ["x3"], tmp_path / "out.csv")


def test_a_file_past_the_memory_budget_is_not_streamed_as_text(tmp_path):
    (tmp_path / "t.arff").write_text("% a note\n" * 40_000 + DENSE)
    assert open_table(tmp_path / "t.arff", None, Runner.create(memory="1MB")).table.shape == (3, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DENSE + "1,5%,1\n", "Line 9 .* not among those"),
        (DENSE + "big,red,1\n", "Line 9 .* holds text"),
        (DENSE + "1,red\n", "Line 9 .* one value for each"),
        (DENSE + "1,sky blue,1\n", "Line 9 .* quotes"),
        (SPARSE + "{7 1}\n", "Line 10 "),
        (DENSE.replace("numeric", "relational"), "'relational'"),
        (HEAD, "no rows"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("content", [DENSE, SPARSE], ids=["dense", "sparse"])
def test_limits_hold(read, monkeypatch, content):
    monkeypatch.setattr(limits, "MAX_CELLS", 3)
    monkeypatch.setattr(limits, "MAX_CELLS_PER_BYTE", 0)
    with pytest.raises(InputError, match="past the limit"):
        read(content)


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


FOREIGN = {
    "t.RData": (gzip.compress(b"RDX3\nX\n\0\0\0\3" + bytes(40)), "RData.*write.csv"),
    "t.rds": (gzip.compress(b"X\n\0\0\0\3\0\4\2\1" + bytes(40)), "RDS.*readRDS"),
    "t.bin": (saved(lambda file: savemat(file, {"X": np.eye(3)})), "MAT.*writetable"),
    "old.mat": (saved(lambda file: savemat(file, {"X": np.eye(3)}, format="4")), "MAT.*loadmat"),
    "t.npy": (saved(lambda file: np.save(file, np.eye(3))), "numpy.load"),
    "t.p": (pickle.dumps({"a": [1, 2]}), "pickle"),
    "t.avro": (saved(pl.DataFrame({"a": [1]}).write_avro), "read_avro"),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_format_that_is_not_read_is_named_with_a_way_out(read, name):
    content, message = FOREIGN[name]
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize("name", ["ORC", "CDF", "FEA1", "X", "A", "Obj", "%", "$FL2", "@relation", "MATLAB"])
def test_a_header_that_starts_like_a_format_is_a_header(read, name):
    assert read(f"{name},b\n" + "2,3\n" * 30, "table.mat").table.columns == [name, "b"]
