import numpy as np
import polars as pl
import pytest

from featsift.runtime.parallel import Runner
from featsift.tables.streaming.opening import open_table

IMPORT_IDS = ",".join(f'"{{""ImportId"":""{key}""}}"' for key in "abcd")


def answers(*columns, n_rows=60, seed=0):
    """Each column is "id", "code", "score", or the words to draw from."""
    random = np.random.default_rng(seed)
    made = {
        "id": lambda: 10**9 + random.permutation(n_rows),
        "code": lambda: [f"R_{row}x" for row in range(n_rows)],
        "score": lambda: random.integers(1, 6, n_rows),
    }
    cells = [made[kind]() if isinstance(kind, str) else random.choice(kind, n_rows) for kind in columns]
    return "".join(",".join(map(str, row)) + "\n" for row in zip(*cells, strict=True))


YES_NO = ["Yes", "No"]
SURVEYS = {
    "a grid of numbers": (
        "person,Rate,,,sex\n,fig,pear,plum,Answer\n",
        ["id", "score", "score", "score", ["f", "m"]],
        ["person", "Rate - fig", "Rate - pear", "Rate - plum", "sex"],
    ),
    "the question over each option": (
        "person,Rate,Rate,sex\n,fig,pear,Response\n",
        ["id", "score", "score", ["f", "m"]],
        ["person", "Rate - fig", "Rate - pear", "sex"],
    ),
    "ticked boxes repeat their option": (
        "person,Seen?,Which?,,,,,sex\n,Response,I,II,III,IV,V,Response\n",
        ["id", YES_NO, *([option, ""] for option in ["I", "II", "III", "IV", "V"]), ["f", "m"]],
        ["person", "Seen?", *(f"Which? - {option}" for option in ["I", "II", "III", "IV", "V"]), "sex"],
    ),
    "ticked boxes and no numbers": (
        "person,Which?,,,,,,,sex\n,a,b,c,d,e,f,g,Antwort\n",
        ["code", *([option] * 5 + [""] for option in "abcdefg"), ["w", "m"]],
        ["person", *(f"Which? - {option}" for option in "abcdefg"), "sex"],
    ),
    "options that are numbers": (
        "person,Rank,,,sex\n,1,2,3,Response\n",
        ["id", "score", "score", "score", ["f", "m"]],
        ["person", "Rank - 1", "Rank - 2", "Rank - 3", "sex"],
    ),
    "an answer and another": (
        "person,Job,,sex\n,Response,Other,Response\n",
        ["id", ["cook", "clerk"], ["", "", "poet"], ["f", "m"]],
        ["person", "Job", "Job - Other", "sex"],
    ),
    "words alone": ("person,q1,q2\n,Antwort,Antwort\n", ["id", YES_NO, YES_NO], ["person", "q1", "q2"]),
    "labels over words alone": ("id,q1,q2\nWho,Tea?,Milk?\n", ["code", YES_NO, YES_NO], ["id", "q1", "q2"]),
    "import ids": (
        f"id,Q1,Q2,Q3\nWho,Happy?,Sex?,Tea?\n{IMPORT_IDS}\n",
        ["code", "score", ["f", "m"], YES_NO],
        ["id", "Q1", "Q2", "Q3"],
    ),
    "import ids under a repeated name": (
        f"id,Q1,Q1,Q3\nWho,Happy?,Sad?,Tea?\n{IMPORT_IDS}\n",
        ["id", "score", "score", YES_NO],
        ["id", "Q1 - Happy?", "Q1 - Sad?", "Q3"],
    ),
    "under a title": (
        "Spring survey,,,\n,,,\nperson,Rate,,sex\n,fig,pear,Response\n",
        ["id", "score", "score", ["f", "m"]],
        ["person", "Rate - fig", "Rate - pear", "sex"],
    ),
    "groups over repeated names": (
        "Patient,,Before,,After,\nid,age,low,high,low,high\n",
        ["id", "score", "score", "score", "score", "score"],
        ["id", "age", "Before - low", "Before - high", "After - low", "After - high"],
    ),
    "three levels": (
        "id,Left,,,,Right,\n,Arm,,Leg,,Arm,\n,a,b,a,b,a,b\n",
        ["id", *["score"] * 6],
        ["id", *(f"{limb} - {x}" for limb in ["Left - Arm", "Left - Leg", "Right - Arm"] for x in "ab")],
    ),
    "pandas": (
        ",A,A,B,B\n,x,y,x,y\nid,,,,\n",
        ["code", "score", "score", "score", "score"],
        ["id", "A - x", "A - y", "B - x", "B - y"],
    ),
}


@pytest.mark.parametrize("survey", SURVEYS)
def test_the_rows_are_joined_and_none_stays_as_data(read, survey):
    header, columns, names = SURVEYS[survey]
    for seed in range(3):
        body = answers(*columns, seed=seed)
        file = read(header + body)
        assert file.table.columns == names
        assert file.table.rows() == read(",".join(names) + "\n" + body, header=1).table.rows()
        assert [notice.code for notice in file.notices] in (["header_rows"], ["units_row"])


def test_a_row_of_labels_describes_the_columns(read):
    header, columns, _ = SURVEYS["import ids"]
    assert read(header + answers(*columns)).labels == {
        "id": "Who",
        "Q1": "Happy?",
        "Q2": "Sex?",
        "Q3": "Tea?",
    }


def test_a_line_number_takes_one_row(read):
    header, columns, _ = SURVEYS["words alone"]
    assert read(header + answers(*columns), header=1).table.height == 61


def test_joined_exports_and_folders_lose_every_header_row(read, tmp_path):
    header, columns, names = SURVEYS["ticked boxes repeat their option"]
    export = header + answers(*columns)
    folder = tmp_path / "waves"
    folder.mkdir()
    for wave in "12":
        (folder / f"{wave}.csv").write_text(export)
    for file in read(export * 2), open_table(folder, None, Runner()):
        assert (file.table.columns, file.table.height) == (names, 120)


@pytest.mark.parametrize("header", ["a,b,c,d\n", "a,b,b,d\n", "a,b,,d\n"])
def test_plain_tables_keep_their_first_row(read, header):
    """Even with many rare categories, so that the first row's are often new."""
    rare = [f"w{number}" for number in range(12) for _ in range(40 // (number + 1) ** 2 + 1)]
    for seed in range(25):
        assert read(header + answers("code", rare, rare, rare, n_rows=40, seed=seed)).table.height == 40


def test_an_export_detail_is_no_row_of_questions(read):
    table = read("Exported by,Eve,,\n,a,b,c\n" + answers("code", "score", "score", "score")).table
    assert table.columns == ["x0", "a", "b", "c"]


def test_one_rare_category_does_not_make_a_row_of_options(read):
    body = "Ann,teal,1,2\n" + answers("code", ["red", "blue"], "score", "score")
    assert read("name,colour,size,size\n" + body).table.height == 61


@pytest.mark.parametrize("numbers", [[1, 2], [1, 2, 3, 4, 5, 6], [39, 40, 42, 7, 48]])
def test_sample_numbers_between_flags_are_a_header(read, numbers):
    header = "about,probe," + ",".join(f"{number},flag" for number in numbers)
    body = answers("code", "code", *["score", ["A", "P"]] * len(numbers))
    table = read(f"{header}\n{body}").table
    assert (table.columns[:4], table.height) == (["about", "probe", str(numbers[0]), "flag"], 60)
    assert table[str(numbers[-1])].dtype == pl.Int64
    assert read(body).table.height == 60
