from datetime import date

import polars as pl
import pytest

from featsift.errors import InputError
from featsift.tables.reading import find_target, read_table

BODY = "Ann,1.5,10\nBob,2.25,25\nCy,4.0,31\nDi,8.5,47\n"
CLEAN = "name,size,count\n" + BODY
ROWS = [("Ann", 1.5, 10), ("Bob", 2.25, 25), ("Cy", 4.0, 31), ("Di", 8.5, 47)]

SAME_TABLE = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r", 2),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  " + CLEAN.replace(",", "    ").replace("\n", " \n  "),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "space after separator": CLEAN.replace(",", ", "),
    "space before separator": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace(",", ", ").replace("25\n", '"25"\n'),
    "title": "Sizes, as counted\n\n" + CLEAN,
    "padded title": "Sizes,,\n,,\n" + CLEAN,
    "export details": "Exported by,Eve\nRows,4\nDate,2024-01-02\n\n" + CLEAN,
    "comments": "# made by a script, twice, today, here\n# version 2\n" + CLEAN,
    "group names": "who,what,what\n" + CLEAN,
    "units": "name,size,count\n,cm,pieces\n" + BODY,
    "empty rows": "\n" + CLEAN.replace("Cy", "\n,,\n  \nCy") + ",,\n\n",
    "empty columns": "".join(f",{line.replace(',', ',,', 1)},\n" for line in CLEAN.splitlines()),
    "trailing separator in rows": "name,size,count\n" + BODY.replace("\n", ",\n"),
    "one trailing separator": CLEAN.replace("31\n", "31,\n"),
    "repeated header": CLEAN.replace("Cy", "\ufeffname,size,count\nCy"),
    "pandas index": "".join(f"{at - 1 if at else ''},{line}\n" for at, line in enumerate(CLEAN.splitlines())),
    "R row names": "".join(
        f'"{at}" ' * (at > 0) + f"{line}\n" for at, line in enumerate(CLEAN.replace(",", " ").splitlines())
    ),
    "NumPy header": "# " + CLEAN,
    "totals": CLEAN + "Total,16.25,113\n",
    "Chinese totals": CLEAN + "\n合计,,113\n",
    "unlabelled totals": CLEAN + ",16.25,113\n",
    "footnote": CLEAN + "\nCounted in spring\n",
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_each_form_gives_the_same_table(read, form):
    table = read(SAME_TABLE[form]).table
    assert (table.columns, table.rows()) == (["name", "size", "count"], ROWS)


@pytest.mark.parametrize(
    ("content", "columns", "height"),
    [
        (BODY, ["x0", "x1", "x2"], 4),
        ("1,2,3\n4,1,2\n2,2,9\n3,0,1\n", ["x0", "x1", "x2"], 4),
        ("1,,\n4,1,2\n2,2,9\n3,0,1\n", ["x0", "x1", "x2"], 4),
        ("Al,,\n" + BODY, ["x0", "x1", "x2"], 5),
        ("Al,oops,12\n" + BODY, ["x0", "x1", "x2"], 5),
        ("land,2019,2020\nPeru,5,6\nChad,7,3\nFiji,1,9\n", ["land", "2019", "2020"], 3),
        ("2019,2020,2021\n1.5,2.5,0.3\n0.1,4.5,2.2\n3.5,0.2,1.1\n", ["2019", "2020", "2021"], 3),
        ("0,1,2\n0.5,0.25,0.75\n0.1,0.9,0.3\n0.7,0.2,0.1\n", ["0", "1", "2"], 3),
        ("400,410,420,y\n0.5,0.2,0.7,1\n0.1,0.9,0.3,0\n0.7,0.2,0.1,1\n", ["400", "410", "420", "y"], 3),
        ("land,2024-01-01,2024-01-02\nPeru,5,6\nChad,7,3\n", ["land", "2024-01-01", "2024-01-02"], 2),
        ("colour,shape\nred,round\nblue,flat\nred,flat\n", ["colour", "shape"], 3),
        ("red,round\nblue,flat\nred,flat\nblue,round\n", ["x0", "x1"], 4),
        ("size\n1.5\n2\n", ["size"], 2),
        ("1.5\n2\n3\n", ["x0"], 3),
        ("city\nNew York\nSan Juan\nOslo\nLima\n", ["city"], 4),
        ("when\n2024-01-02 03:04:05\n2024-01-03 03:04:05\n", ["when"], 2),
        ("a,a,,a_2\n1,2,3,4\n", ["a", "a_3", "x2", "a_2"], 1),
        (",mpg\nFiat,32.4\nFord,15.8\n", ["x0", "mpg"], 2),
        ('x^2,"two\nlines",^a.*$,*\n1,2,3,4\n', ["x^2", "two lines", "^a.*$", "*"], 1),
        ("id,y\n1,a\n2,b\n\n3,a\n4,b\n", ["id", "y"], 4),
        ("firm,land,sales\nShell,UK,5\nEni,Italy,6\nTotal,France,7\n", ["firm", "land", "sales"], 3),
        ("a,b,y\nlost,lost,yes\n1,2,no\n4,5,no\n7,8,yes\n", ["a", "b", "y"], 4),
        ("Source,Bureau,\nname,colour,size\nAnn,red,S\nBob,blue,M\n", ["name", "colour", "size"], 2),
        ("Report for, March\n\nname,colour,size\nAnn,red,S\nBob,blue,M\n", ["name", "colour", "size"], 2),
        ("| a | b |\n|---|---|\n| 1 | x |\n| 2 | y |\n", ["a", "b"], 2),
        (",a\n2001,1\n2002,3\n", ["x0", "a"], 2),
        ("id,a,y\nA1,1,1\nA2,3,0\nA3,4,1\n\nA4,,\n", ["id", "a", "y"], 4),
        ("a,b,c\n1,x,3\n2,x,4\n3,y,5\n4,x,6\n10,,\n", ["a", "b", "c"], 5),
        ("a,b\n1,2\n3,4\n\na,b\n5,6\n7,8\n", ["a", "b"], 4),
        ("a,b\n1,NA\n2,3\nNA,NA\n4,5\n", ["a", "b"], 4),
    ],
)
def test_headers_and_rows_are_told_apart(read, content, columns, height):
    file = read(content)
    assert file.table.columns == columns
    assert file.table.height == height


def test_late_codes_are_found_in_a_large_file(read, monkeypatch):
    monkeypatch.setattr("featsift.tables.reading.parsing._SEARCHED_IN_FULL", 0)
    assert read("zip,n\n" + "90210,1\n" * 1000 + "02134,2\n").table.row(-1) == ("02134", 2)


def test_header_option(read):
    assert read("1,2\n3,4\n", header=True).table.columns == ["1", "2"]
    assert read("a,b\nc,d\n", header="no").table.rows() == [("a", "b"), ("c", "d")]
    assert read("a,b\n\nc,d\n1,2\n", header="3").table.columns == ["c", "d"]
    with pytest.raises(InputError, match="counted from 1"):
        read(CLEAN, header=0)


def test_one_column_of_decimal_commas(read):
    assert read("size\n1,5\n2,25\n3,75\n").table["size"].to_list() == [1.5, 2.25, 3.75]


def test_quotes(read):
    assert read('a,b\n1,2.5\n2,"3.25').table["b"].to_list() == [2.5, 3.25]
    late = "a,b\n" + "1,x\n" * 5000 + '2,"y,\n""z"""\n3,5" pipe\n4,O\'Neil\n'
    assert read(late).table["b"].tail(3).to_list() == ['y,\n"z"', '5" pipe', "O'Neil"]
    assert read('a,b\n1,"say \\"hi\\", Al"\n2,"x"\n').table["b"][0] == 'say "hi", Al'
    assert read("a,b\n1,'x, y'\n2,'z'\n").table["b"].to_list() == ["x, y", "z"]
    assert read('a,b\n1,"C:\\dir\\"\n2,"x"\n').table["b"][0] == "C:\\dir\\"


@pytest.mark.parametrize(
    ("late", "first", "last"),
    [("2.5", 12.0, 2.5), ("007", "12", "007"), ("NaN", 12, None), ("oops", 12, None)],
)
def test_a_late_cell_counts(read, late, first, last):
    column = read("a,b\n" + "12,1.5\n" * 100_000 + f"{late},NaN\n").table
    assert (column["a"][0], column["a"][-1], column["b"][-1]) == (first, last, None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Ed,1,2,3\nFay,2,3\n", "Line 6 has 4 fields"),
        ('a,b\n1,"x\ny"\n' + "1,x\n" * 3000 + "1,x,y\n", "Line 3,004 has 3 fields"),
        ("a,b\n1,2,3\n4,5\n6,7\n", "Line 2 has 3 fields"),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "quote opens on line 2"),
        ('// export\n{"a":1,"b":2}\n{"a":3,"b":4}\n', "not valid JSON"),
        ("", "empty"),
        (",,\n\n", "empty"),
        ("a,b\n", "no rows"),
        ("<!DOCTYPE html><html>", "web page"),
        (b"\xef\xbb\xbfa,b\n1,\xff\n", "Line 2 is not UTF-8"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (CLEAN + "Ed,lost,3\nFay,2,3\n", "stray_text", "'lost'"),
        (CLEAN.replace("2.25,25", "2.25"), "short_rows", "Line 3"),
        ("By,Eve\nRows,2\n\nname,n\nAl,1\nBo,2\nCy,4\n", "header_guessed", "'name'"),
        (CLEAN + "Total,16.25,113\n", "footer_rows", "'Total'"),
        ("a,b\n01/02/2024,1\n03/04/2024,2\n", "ambiguous_dates", "--date-order"),
        ("a,b\n" + "13/02/2024,1\n03/24/2024,2\n" * 3, "mixed_dates", "'a'"),
        ("a;b\n1,234;x\n2,345;y\n", "ambiguous_numbers", "--decimal"),
    ],
)
def test_doubts_get_a_notice(read, content, code, words):
    [notice] = read(content).notices
    assert notice.code == code
    assert words in notice.message


def test_options_settle_columns(read):
    content = "zip;a;b;c;d\n007;1;-200,0;x;01/02/2024\n010;2;5,5;none;03/04/2024\n020;2;7;y;01/02/2024\n"
    file = read(content, numeric="ZIP", categorical=["a"], na=["-200", "c=none"], date_order="mdy")
    assert file.table.rows()[:2] == [
        (7, "1", None, "x", date(2024, 1, 2)),
        (10, "2", 5.5, None, date(2024, 3, 4)),
    ]
    assert file.table["a"].dtype == pl.Categorical
    assert not file.notices
    assert read("a;b\n1.234;x\n", decimal="comma").table["a"][0] == 1234
    with pytest.raises(InputError, match="Did you mean 'zip'"):
        read(content, numeric="zap")
    with pytest.raises(InputError, match="holds no numbers"):
        read(content, numeric="c")


def test_a_second_file_is_read_like_the_first(read):
    first = read("code,day,size\n007,01/13/2024,1.5\n010,01/14/2024,2.5\n")
    second = read("size,code,day\n3,123,01/02/2024\n", like=first, categorical="absent")
    assert second.table.row(0) == (3, "123", date(2024, 1, 2))


def test_read_table_warns(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN + "Total,16.25,113\n")
    with pytest.warns(UserWarning, match="Total"):
        assert read_table(tmp_path / "t.csv").rows() == ROWS


def test_find_target():
    names = ["Size", "2", "last one"]
    found = [find_target(text, names) for text in (" size ", "2", "1", "last", 3)]
    assert found == ["Size", "2", "Size", "last one", "last one"]
    for text in ("0", "4", "sise"):
        with pytest.raises(InputError):
            find_target(text, names)
