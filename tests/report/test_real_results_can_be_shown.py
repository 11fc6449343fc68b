import io
import re

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import featsift as fs

random = np.random.default_rng(0)
X = pl.DataFrame(
    {"_big": random.normal(size=90), "$a^$": random.normal(size=90), "alpha": ["u", "v", "w"] * 30}
)
SIGNAL = 3 * X["_big"].to_numpy() + random.normal(size=90)
TARGETS = {
    "numbers": SIGNAL,
    "huge": SIGNAL * 1e300,
    "tiny": SIGNAL * 1e-300,
    "offset": SIGNAL + 1e9,
    "two classes": SIGNAL > 0,
    "ten classes": np.array([f"<{rank // 9}>" for rank in SIGNAL.argsort().argsort()]),
}
CALLS = {
    "rank": fs.rank,
    "rank by one method": lambda X, y: fs.rank(X, y, method="gini"),
    "select": fs.select,
    "gini": fs.gini_importance,
    "mda": fs.mda_importance,
    "lasso": fs.lasso_importance,
    "path": lambda X, y: fs.lasso_path(X, y, alphas=20),
    "validated path": lambda X, y: fs.lasso_path(X, y, alphas=20, cv=3),
}
CASES = [(call, target) for call in CALLS for target in ("numbers", "ten classes")]
CASES += [("rank", target) for target in ("huge", "tiny", "offset", "two classes")]


@pytest.mark.parametrize(("call", "target"), CASES)
def test_every_form_names_the_leading_column(call, target):
    result = CALLS[call](X, TARGETS[target])
    ax = result.plot(Figure().subplots())
    ax.figure.savefig(io.BytesIO())
    drawn = ax.get_legend().get_texts() if "path" in call else ax.get_yticklabels()
    assert "_big" in [text.get_text() for text in drawn]
    assert "_big" in result.to_frame()["name"]
    for text in repr(result), result._repr_html_(), result.to_html():
        assert "_big" in text
        assert not re.search(r"\b(nan|inf|None)\b", text)


def test_the_path_s_table_and_plot_hold_its_coefficients():
    path = fs.lasso_path(X, SIGNAL, alphas=20)
    assert path.to_frame().filter(name="_big")["coef"].to_list() == path.coefs[:, 0].tolist()
    assert path.plot(Figure().subplots()).lines[0].get_ydata().tolist() == path.coefs[:, 0].tolist()


def test_a_path_down_to_no_penalty_is_drawn():
    assert "<polyline" in fs.lasso_path(X, SIGNAL, alphas=[1.0, 0.1, 0.0]).to_html()


def test_a_negative_effect_lies_inside_its_printed_interval():
    row = re.search(r"_big +(\S+) █+ +(\S+) to (\S+)", repr(fs.lasso_importance(X, -SIGNAL)))
    value, low, high = map(float, row.groups())
    assert low < value < high < 0


def test_a_kept_column_is_pictured_however_low_it_ranks():
    values = np.random.default_rng(1).normal(size=(200, 16))
    result = fs.select(values, values[:, :15].sum(axis=1), keep=["x15"], max_columns=3, proof=False)
    assert result.names.index("x15") >= 12
    assert "<h3><bdi>x15</bdi></h3>" in result.to_html()
