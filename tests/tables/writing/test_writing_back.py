import gzip
import io
import zipfile
from datetime import date

import polars as pl
import pytest

from featsift.errors import InputError
from featsift.tables.reading import read_file
from featsift.tables.writing import write_columns, write_table
from featsift.tables.writing.atomic import replacing

MIXED = (
    "code,size,day,note,big\n"
    "007,0.30000000000000004,2024-01-02,=1+1,9007199254740993\n"
    "010,,2024-03-04,<r>x</r>,1\n"
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_csv_keeps_cells_dialect_and_encoding(read, tmp_path, encoding):
    text = '年龄;编号;城市;价格\r\n1;007;"北京;上海";1.234,50\r\n2;010;NA;?\r\n;;;\r\n合计;;;1.234,50\r\n'
    write_columns(read(text.encode(encoding)), ["价格", "编号", "城市"], tmp_path / "out.csv")
    expected = '价格;编号;城市\r\n1.234,50;007;"北京;上海"\r\n?;010;NA\r\n'
    assert (tmp_path / "out.csv").read_bytes() == expected.encode(encoding)


@pytest.mark.parametrize(
    "suffix", ["csv", "tsv", "csv.gz", "csv.zst", "parquet", "xlsx", "arrow", "jsonl", "json"]
)
def test_every_format_reads_back_equal(read, tmp_path, suffix):
    source = read(MIXED)
    write_columns(source, source.table.columns, tmp_path / f"out.{suffix}")
    again = read_file(tmp_path / f"out.{suffix}")
    assert again.table.equals(source.table)
    write_columns(again, ["code", "day"], tmp_path / "again.csv.gz")
    assert gzip.decompress((tmp_path / "again.csv.gz").read_bytes()).replace(b"\t", b",") == (
        b"code,day\n007,2024-01-02\n010,2024-03-04\n"
    )


def test_typed_output_loses_no_stray_word_or_time(read, tmp_path):
    source = read(
        "a,t,d\n" + "".join(f"{n},3:0{n},2024-01-02\n" for n in range(9)) + "lost,3:09,2024-01-02\n"
    )
    write_columns(source, ["a", "t", "d"], tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").row(-1) == ("lost", "3:09", date(2024, 1, 2))


def test_parquet_columns_pass_through_untouched(read, tmp_path):
    frame = pl.DataFrame({"a": [" 1", "NA"], "^b$": pl.Series([1, 2], dtype=pl.UInt8), "*": [[1], [2, 3]]})
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    write_columns(read(buffer.getvalue()), frame.columns, tmp_path / "out.parquet")
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert (written.schema, written.rows()) == (frame.schema, frame.rows())


def test_odd_names_are_written(read, tmp_path):
    source = read("*,^a.*$,ab\n1, x,3\n")
    for suffix in ("csv", "parquet", "xlsx"):
        write_columns(source, ["^a.*$", "*"], tmp_path / f"out.{suffix}")
        assert read_file(tmp_path / f"out.{suffix}").table.to_dicts() == [{"^a.*$": "x", "*": 1}]


def test_a_workbook_holds_no_formula(read, tmp_path):
    write_columns(read(MIXED), ["note"], tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml").decode()
    assert "=1+1" in sheet
    assert "<f>" not in sheet


def test_results_hold_no_formula(tmp_path):
    frame = pl.DataFrame(
        {"name": ["=1+1", "-x", "@a", "ok"], "+v": [-1.5] * 4, "by": [["=a", "b"], [], [], []]}
    )
    write_table(frame, tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv")
    assert written.columns == ["name", "'+v", "by"]
    assert written["name"].to_list() == ["'=1+1", "'-x", "'@a", "ok"]
    assert written.row(0)[1:] == (-1.5, "'=a, b")


def test_svmlight_keeps_its_indices(read, tmp_path):
    source = read("1 qid:4 2:0.5 7:3\n-1 qid:4 3:1\n")
    write_columns(source, ["x7", "x2", "x99", "label"], tmp_path / "out.svmlight")
    assert (tmp_path / "out.svmlight").read_text() == "1 qid:4 2:0.5 7:3\n-1 qid:4\n"
    write_columns(source, ["x7", "x99", "label"], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "x7,x99,label\n3,0,1\n0,0,-1\n"
    write_columns(read("y,a,b\n1,0,2.5\n0,3,0\n"), ["y", "a", "b"], tmp_path / "dense.svm", target="y")
    assert (tmp_path / "dense.svm").read_text() == "1 2:2.5\n0 1:3\n"


def test_bad_outputs_are_refused(read, tmp_path):
    source = read(MIXED)
    (tmp_path / "link.csv").symlink_to(source.path)
    for names, path, message in [
        (["code"], source.path, "never written over"),
        (["code"], tmp_path / "link.csv", "never written over"),
        (["code"], tmp_path / "out.xls", "extension"),
        (["code"], tmp_path / "absent" / "out.csv", "does not exist"),
        (["colour"], tmp_path / "out.csv", "'colour' is not in the table"),
        (["note", "big"], tmp_path / "out.svm", "must be numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            write_columns(source, names, path)
    assert source.path.read_text() == MIXED
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "Full"), InputError)]
)
def test_a_failed_write_leaves_the_old_file(tmp_path, fault, raised):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(raised), replacing(tmp_path / "out.csv") as scratch:
        scratch.write_text("half")
        raise fault
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
