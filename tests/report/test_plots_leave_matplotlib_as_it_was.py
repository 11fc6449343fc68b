import io
import warnings
from dataclasses import replace

import matplotlib
import pytest
from matplotlib import font_manager, pyplot
from matplotlib.figure import Figure

from featsift import InputError
from featsift.report.plots import KINDS


@pytest.fixture(autouse=True)
def no_windows():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_bars_are_the_scores_from_the_largest_down(make):
    result = make("importance", 5)
    ax = result.plot()
    assert labels(ax) == result.names[::-1]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(result.values[::-1])
    assert ax.yaxis_inverted()


def test_given_axes_are_used_and_nothing_global_changes(make, kind):
    before = dict(matplotlib.rcParams)
    ax = Figure().subplots()
    assert make(kind).plot(ax=ax) is ax
    assert dict(matplotlib.rcParams) == before
    assert pyplot.get_fignums() == []


def test_names_are_not_read_as_formulas(make, kind):
    ax = make(kind, ["$a^$", r"$\frac$", "100%"]).plot()
    ax.figure.savefig(io.BytesIO())
    assert "$a^$" in labels(ax)


def test_chinese_names_get_a_font_that_has_them(make, kind):
    if not any("CJK" in font.name for font in font_manager.fontManager.ttflist):
        pytest.skip("no CJK font is installed")
    ax = make(kind, ["客户的年收入", "年龄", "age"]).plot()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ax.figure.savefig(io.BytesIO())
    assert "客户的年收入" in labels(ax)


def test_a_wide_table_is_cut_and_says_so(make, kind):
    ax = make(kind, 500).plot()
    assert len(labels(ax)) == 30
    assert "30 of 500" in ax.get_title()


@pytest.mark.parametrize("chart", KINDS)
def test_every_chart_of_the_page_can_be_drawn(make, chart):
    ax = make("selection", ["$a^$", "_b", r"$\frac$", *"cdefghijklmnop"]).plot(
        Figure().subplots(), kind=chart
    )
    ax.figure.savefig(io.BytesIO(), dpi=20)
    assert ax.patches or ax.lines


def test_a_profile_s_bars_end_at_its_means(make):
    result = make("ranking", 4)
    profile = replace(result["column_1"].profile, least_rows=5)
    result.columns[1] = replace(result.columns[1], profile=profile)
    ax = result.plot(column="column_1")
    assert labels(ax) == profile.labels
    assert [[bar.get_x() + bar.get_width()] for bar in ax.patches] == [
        pytest.approx(m) for m in profile.means
    ]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"kind": "pie"}, "choose 'scores'"),
        ({"kind": "sizes"}, "nothing to draw"),
        ({"column": "column_11"}, "Only the leading"),
        ({"method": "shap"}, "no scores by"),
        ({"ax": "profile"}, "kind="),
    ],
)
def test_a_chart_that_is_not_there_is_a_clear_error(make, options, said):
    with pytest.raises(InputError, match=said):
        make("ranking", 12).plot(**options)
    assert pyplot.get_fignums() == []
