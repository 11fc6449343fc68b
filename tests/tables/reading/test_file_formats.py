import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile
from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from featsift.errors import InputError
from featsift.tables.reading import content, limits, read_file

FRAME = pl.DataFrame({"code": ["007", "010", None], "size": [1.5, None, 1e-300], "count": [1, 2, 2**53 + 1]})
CSV = FRAME.write_csv().encode()


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(at, 1, row)
    return buffer.getvalue()


FORMATS = {
    "gzip": gzip.compress(CSV, mtime=0),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": saved(lambda file: FRAME.write_csv(file, compression="zstd")),
    "zip": zipped(**{"t.csv": CSV, "__MACOSX/._t.csv": "x", "README": "x"}),
    "Parquet": saved(FRAME.write_parquet),
    "Arrow": saved(FRAME.write_ipc),
    "Arrow stream": saved(FRAME.write_ipc_stream),
    "JSON Lines": FRAME.write_ndjson().encode("utf-8-sig"),
    "JSON": json.dumps(FRAME.to_dicts(), indent=1).encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMATS)
def test_formats_are_known_by_their_content(read, form):
    file = read(FORMATS[form], "table [1].bin")
    assert file.table.equals(FRAME)
    assert form in file.description


@pytest.mark.parametrize("form", FORMATS)
def test_a_truncated_file_is_an_input_error(read, form):
    with pytest.raises(InputError):
        read(FORMATS[form][: len(FORMATS[form]) * 3 // 5])


@pytest.mark.parametrize("held", [1, 1 << 20])
@pytest.mark.parametrize("piped", [CSV, CSV.replace(b"\n", b"\r"), FORMATS["gzip"], FORMATS["Parquet"]])
def test_standard_input(monkeypatch, piped, held):
    monkeypatch.setattr(content, "_HELD_IN_MEMORY", held)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
    file = read_file("-")
    assert file.table.equals(FRAME)
    assert file.cells.as_typed(["code"]).equals(FRAME[["code"]])


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("utf-8", "Muë Nöbö ✅ ℃"),
        ("utf-8-sig", "年龄 性别 北京 上海"),
        ("utf-16", "年龄 性别 北京 上海"),
        ("utf-16-le", "年龄 性别 北京 上海"),
        ("utf-16-be", "Größe âge Köln Genève"),
        ("gb18030", "年龄 性别 北京 上海"),
        ("big5", "年齡 性別 台北 高雄"),
        ("shift_jis", "年齢 カテゴリ 東京 大阪"),
        ("cp1252", "Größe Preis_€ Köln Genève"),
        ("cp1251", "возраст город Москва Казань"),
    ],
)
def test_encodings(read, encoding, words):
    first, second, *cities = words.split()
    text = f"{first},{second}\r\n" + "".join(f"{n},{cities[n % 2]}\r\n" for n in range(50))
    table = read(text.encode(encoding)).table
    assert (table.columns, table[second].head(2).to_list()) == ([first, second], cities)


@pytest.mark.parametrize(
    ("encoding", "name", "level"),
    [("gb18030", "city", "上海"), ("cp932", "city", "東京"), ("cp1252", "ID3 Größe", "Köln")],
)
def test_one_foreign_word_on_every_row(read, encoding, name, level):
    file = read((f"{name},n\n" + "".join(f"{level},{n}\n" for n in range(100))).encode(encoding))
    assert file.table[name][0] == level
    assert [notice.code for notice in file.notices] == ["encoding_guessed"]


def test_an_encoding_that_shows_late(read):
    text = "a,b\n" + "1,x\n" * 200_000 + "2,Köln\n3,Genève\n4,São Paulo\n"
    assert read(text.encode("cp1252")).table["b"][-1] == "São Paulo"
    assert read("a,b\n1,가나\n".encode("cp949"), encoding="cp949").table["b"][0] == "가나"


def test_json_with_nesting_and_mixed_types(read):
    records = [{"a": 1, "b": {"c": "x"}, "d": [1, 2]}] * 200 + [{"a": "n/a", "e": "2024-01-02"}]
    table = read(json.dumps({"data": records}), "t.json").table
    assert table.columns == ["a", "b.c", "d", "e"]
    assert table.rows()[-2:] == [(1, "x", "[1, 2]", None), (None, None, None, date(2024, 1, 2))]


def test_workbook_cells_keep_their_values(read):
    rows = [
        ["Report"],
        [],
        ["code", "tiny", "day", "moment", "clock", "ok", 2020],
        ["007", 1.234567890123e-12, date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), time(1, 30), True, 5],
        ["010", "n/a", date(2024, 3, 4), datetime(2024, 1, 3), time(2, 0), False, 6],
        ["020", 1e300, None, None, None, True, 7],
        ["Total", None, None, None, None, None, 18],
    ]
    file = read(workbook(Empty=[], Data=rows), "t.xlsx")
    assert file.table.columns == ["code", "tiny", "day", "moment", "clock", "ok", "2020"]
    assert file.table.row(0) == (
        "007",
        1.234567890123e-12,
        date(2024, 1, 2),
        datetime(2024, 1, 2, 3, 4),
        5400,
        "true",
        5,
    )
    assert file.table["tiny"].to_list()[1:] == [None, 1e300]
    assert "sheet 'Data' of 2, header on row 3" in file.description


def test_a_damaged_workbook_is_a_table_or_an_input_error(read):
    rng = np.random.default_rng(0)
    book = workbook(Data=[["a", "b"], [1, 2], [3, 4]])
    refused = 0
    for at in rng.integers(4, len(book), 150):
        try:
            assert read(book[:at] + b"\xff" + book[at + 1 :]).table.height == 2
        except InputError:
            refused += 1
    assert refused > 10


def test_sheet_option(read):
    book = workbook(One=[["a", "b"], [1, 2]], Two=[["c", "d"], [3, 4]])
    assert [read(book, sheet=sheet).table.columns[0] for sheet in (None, "two", 2, "2")] == [
        "a",
        "c",
        "c",
        "c",
    ]
    with pytest.raises(InputError, match="'One' or 'Two'"):
        read(book, sheet="Three")


def test_svmlight_agrees_with_scikit_learn(read):
    from sklearn.datasets import dump_svmlight_file

    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 9)).round(5) * (rng.random((40, 9)) < 0.3), rng.integers(-1, 2, 40)
    for first in (0, 1):
        text = saved(
            lambda file, first=first: dump_svmlight_file(X, y, file, zero_based=not first, comment="hi")
        )
        table = read(text).table
        assert np.allclose(table.matrix.toarray(), X)
        assert (table["label"].to_list(), table.names[0]) == (y.tolist(), f"x{first}")
    with pytest.raises(InputError, match="Line 5 has '3:x'"):
        read("1 1:1\n" * 4 + "0 3:x\n")


def test_limits_are_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "MAX_CELLS", 1 << 20)
    monkeypatch.setattr(limits, "MAX_COLUMNS", 1000)
    for refused, message in [
        (gzip.compress(b"1,2\n" * 1_000_000), "unpacks to more than"),
        (b"a,b\n1," + b"x" * 2_000_000, "line is longer"),
        (b"1," * 2000 + b"1\n", "2,001 columns"),
        (b"1 4000000000:1\n", "past the limit"),
        (workbook(Far={0: ["a"], 1_000_000: [None] * 16_000 + [1]}), "stray cell"),
        ("".join(f'{{"{n % 900}":1}}\n' for n in range(300_000)), "spreads out"),
        (saved(pl.select(a=pl.repeat(1, 3_000_000)).write_parquet), "spreads out"),
        ('{"a":{"0":1,"1":2},"b":{"0":3,"1":4}}', "records"),
        (zipped(a=CSV, b=CSV), "2 files"),
    ]:
        with pytest.raises(InputError, match=message):
            read(refused)


def test_paths_that_are_no_file(tmp_path):
    for path, message in [(tmp_path, "folder"), (tmp_path / "absent.csv", "does not exist")]:
        with pytest.raises(InputError, match=message):
            read_file(path)


@pytest.mark.parametrize(
    ("name", "shape", "column", "value"),
    [
        ("AirQualityUCI.csv", (9357, 15), "C6H6(GT)", 11.9),
        ("adult.data", (32561, 15), "x14", "<=50K"),
        ("agaricus.svmlight", (6513, 127), "x3", 1),
        ("bank-additional-full.csv", (41188, 21), "y", "no"),
        ("breast_cancer.csv", (569, 32), "diagnosis", "M"),
        ("ENB2012_data.xlsx", (768, 10), "X1", 0.98),
        ("house_prices.csv", (1460, 81), "Alley", None),
        ("iris.data", (150, 5), "x0", 5.1),
        ("mammography.csv", (11183, 7), "x6", -1),
        ("mnist_5k.csv.gz", (5000, 785), "x0", 0),
        ("telco_churn.csv", (7043, 21), "TotalCharges", 29.85),
        ("titanic3.xls", (1309, 14), "ticket", "24160"),
    ],
)
def test_real_tables(data, name, shape, column, value):
    table = read_file(data / name).table
    assert (table.shape, table[column][0]) == (shape, value)
