import random
import re
from dataclasses import replace

import pytest
from rich.cells import cell_len

from featsift.report.lines import Screen, plain
from featsift.report.terminal import result_lines
from featsift.report.text import cluster_label, number_format, percent, q_value
from featsift.results import Notice, Score


def shown(result, top=0, **screen):
    return plain(result_lines(result, Screen(**screen), top))


def test_the_answer_comes_first(make):
    assert shown(make("selection", 30)).startswith("Keep 3 of 30 columns to predict <b>price</b>.")
    assert shown(make("ranking", 30)).startswith("column_0, column_1 and column_2 rank highest of 30")


def test_a_leak_stands_above_the_answer(make):
    result = make("ranking", 6)
    result.warnings.append(Notice("possible_leak", "Would it be known? " * 3 + "If so, --drop column_0", []))
    assert shown(result).index("--drop column_0") < shown(result).index("rank highest")


def test_a_ranking_of_noise_names_no_leader(make):
    result = make("ranking", 6)
    result.warnings.append(Notice("no_better_than_guessing", "Nothing beats guessing."))
    assert "unreliable" in shown(result)
    assert "rank highest" not in shown(result)


def test_a_ranking_says_how_to_read_it(make):
    result = make("ranking", 6)
    result.task, result.positive_class = "classification", "yes"
    text = " ".join(shown(result).split())
    for part in (
        "Classification",
        "--task",
        "positive class is yes",
        "largest of three",
        "Id</i>: a row number",
    ):
        assert part in text
    assert all(unit in text for unit in result.units.values())
    assert "column_0 A 0.220 0.370" in text
    assert " -0.191" in text and " +0.081" in text


@pytest.mark.parametrize("width", [80, 60, 110])
@pytest.mark.parametrize("scale", [1, 1e-4, 12345, 1e300, 1e-300])
def test_lines_fit_the_screen(make, kind, width, scale):
    lines = shown(make(kind, scale=scale), width=width).split("\n")
    assert max(map(cell_len, lines)) <= (width if scale == 1 else max(width, 80))
    assert not re.search(r"\b(nan|inf)\b", " ".join(lines))


def test_numbers_line_up_after_wide_characters(make):
    lines = shown(make("ranking", ["收入", "age", "客户年龄段"])).split("\n")
    rows = [line for line in lines if "█" in line]
    assert len(rows) == 3
    assert len({cell_len(row[: row.index("0.")]) for row in rows}) == 1


def test_names_stay_whole_and_stay_text(make, kind, awkward_names):
    text = shown(make(kind))
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
    for name in filter(str.isprintable, awkward_names):
        assert name in text.replace("\n", "")
    assert r"\x1b[2Jwipe" in text


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437", "gbk"])
def test_any_encoding_can_show_it(make, kind, encoding):
    text = shown(make(kind), encoding=encoding)
    assert text.encode(encoding).decode(encoding) == text
    assert max(map(cell_len, text.split("\n"))) <= 80


def test_a_cut_table_counts_the_rest_and_hides_no_kept_column(make):
    result = make("selection", 100)
    result.columns[90] = replace(result.columns[90], verdict="keep")
    text = shown(result, top=5)
    assert re.search(r"column_90 +keep", text)
    assert "column_50" not in text
    assert "95 more columns: 1 weak, 94 no evidence" in text


def test_by_default_a_wide_table_is_a_screenful_with_directions(make):
    text = shown(make("selection", 2000), top=None)
    assert text.count("\n") < 60
    assert re.search(r"column_1 +keep +down for column_1", text)


@pytest.mark.parametrize(
    ("conclusion", "kept", "low", "said"),
    [
        ("as good", 0.8, -0.008, "as well as all columns. At worst they lose 1.0%"),
        ("better", 0.80001, 1e-6, "as well as all columns. Nothing is lost"),
        ("better", 0.85, 0.01, "better than all"),
        ("worse", 0.72, -0.16, "losing 10% and at worst 20%"),
        ("inconclusive", 0.8, -2.0, "1,200 rows cannot settle it. At worst they lose all"),
        ("no better than guessing", 0.8, -0.9, "Do not rely"),
    ],
)
def test_the_loss_is_a_share_of_the_gain_over_guessing(make, conclusion, kept, low, said):
    result = make("selection", 6)
    result.proof = replace(result.proof, conclusion=conclusion, all=0.8, kept=kept, low=low)
    assert said in " ".join(shown(result).split())


def test_keeping_every_column_loses_nothing(make):
    assert "Nothing, as every column is kept" in shown(make("selection", 2))


def test_the_advice_does_not_rest_on_a_leak(make):
    result = make("selection", 6)
    result.columns[0] = replace(result.columns[0], verdict="suspect")
    result.proof_without_suspects = replace(result.proof, all=0.5, kept=0.499, low=-0.01)
    text = " ".join(shown(result).split())
    assert "Keep column_1 and column_3 Check first column_0" in text and "lose 2.0%" in text
    assert "<b>0.499</b>" in result.to_html() and "<b>0.868</b>" in result.to_html()


def test_a_lasso_score_that_is_not_its_line_is_explained(make):
    result = make("ranking", 1)
    assert "column_0 (0.600 here, 0.191 as a score)" in result.to_html()
    result.columns[0].scores["lasso"] = Score(0.6, 0.5, 0.7)
    assert "as a score" not in result.to_html()


def test_repr_is_short_however_wide_the_table(make, kind):
    text = repr(make(kind, 3000))
    assert "column_0" in text and "2,985 more columns" in text
    assert text.count("\n") < 50


def test_scores_that_are_all_zero_get_no_bar(make):
    result = make("ranking", 1)
    result.columns[0].scores.update(dict.fromkeys(result.units, Score(0.0, 0.0, 0.0)))
    assert "█" not in shown(result)
    assert "only column" in shown(result)


def test_a_number_reads_back_to_three_digits():
    draw = random.Random(0)
    for _ in range(2000):
        value = draw.uniform(-10, 10) * 10.0 ** draw.choice([*range(-9, 10), -300, 300])
        assert float(number_format([value])(value).replace(",", "")) == pytest.approx(
            value, rel=0.0051, abs=0
        )


def test_close_numbers_are_told_apart():
    values = [1e9 + 0.25, 1e9 + 0.5]
    assert list(map(number_format(values, 0.25), values)) == ["1,000,000,000.250", "1,000,000,000.500"]


def test_rounding_never_claims_none_or_all():
    assert list(map(percent, [0, 0.001, 0.5, 0.999, 1])) == ["0%", "<1%", "50%", ">99%", "100%"]
    assert percent(sum([0.1] * 10)) == "100%"
    assert number_format([8.887e8])(8.887e8) == "888,700,000"
    assert q_value(0.00002) == "2e-5"


def test_clusters_are_lettered_as_spreadsheet_columns():
    assert list(map(cluster_label, [0, 25, 26, 701, 702])) == ["A", "Z", "AA", "ZZ", "AAA"]
