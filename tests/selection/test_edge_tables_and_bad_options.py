import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

import featsift as fs

pytestmark = pytest.mark.filterwarnings("error")
rng = np.random.default_rng(3)
X = rng.standard_normal((120, 3))
y = X[:, 0] + 0.5 * rng.standard_normal(120)
stamps = pl.Series((1.7e18 + X[:, 0] * 1e16).astype(np.int64)).cast(pl.Datetime("ns"))

FINDS_THE_FIRST = {
    "one column": (X[:, :1], y, {}),
    "huge": (X * 1e300, y * 1e300, {}),
    "tiny": (X * 1e-300, y * 1e-300, {}),
    "far from zero": (X + 1e9, 1e9 + y / 100, {}),
    "infinities": (np.where(X > 2, np.inf, X), y, {}),
    "constant and empty columns": (np.c_[X, np.ones(120), np.full(120, np.nan)], y, {"keep": ["x3", "x4"]}),
    "a class of one row": (X, np.r_[2, y[1:] > 0], {}),
    "timestamps": (pl.DataFrame({"x0": stamps, "x1": X[:, 1]}), y, {}),
    "all forced": (X, y, {"keep": [0, 1, 2]}),
    "two groups": (X, y, {"groups": np.arange(120) % 2}),
    "two times": (X, y, {"time": np.arange(120) // 60}),
    "groups and time": (X, y, {"groups": np.arange(120) % 12, "time": np.arange(120) // 12}),
    "nothing but a leak": (X[:, :1], X[:, 0] * 2, {}),
    "forced in time": (X, y.cumsum() / 9 + y, {"time": np.arange(120), "keep": "x1"}),
}
SURVIVES = {
    "five rows": (X[:5], y[:5], {}),
    "five rows in two classes": (X[:5], [0, 0, 0, 0, 1], {}),
    "one positive row": (X, np.arange(120) == 7, {}),
    "many classes": (rng.standard_normal((300, 3)), np.arange(300) % 100, {"task": "classification"}),
    "one heavy row": (X, y, {"sample_weight": np.r_[1e9, np.ones(119)]}),
    "one giant group": (X, y, {"groups": np.arange(120) == 0}),
    "only gaps tell": (np.where(X > 0, 1, np.nan), y, {}),
    "a slow class": (X, np.arange(120) // 30, {"time": np.arange(120)}),
}


@pytest.mark.parametrize("name", FINDS_THE_FIRST | SURVIVES)
def test_an_edge_table_gets_a_finite_answer(name):
    values, target, options = (FINDS_THE_FIRST | SURVIVES)[name]
    selection = fs.select(values, target, cv=2, **options)
    assert name in SURVIVES or ("x0" in selection.relevant and "x0" in selection.kept)
    assert all(0 < column.q_value <= 1 for column in selection.columns)
    proof = json.loads(selection.to_json())["proof"]
    assert None not in proof.values()
    assert np.isfinite([(point.low, point.high) for point in selection.curve]).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"strategy": "magic"}, "no strategy 'magic'"),
        ({"fdr": 0}, "fdr is 0"),
        ({"fdr": float("nan")}, "fdr is nan"),
        ({"tolerance": -1}, "tolerance is -1"),
        ({"max_columns": 0}, "from 1 up"),
        ({"n_columns": 1.5}, "from 1 up"),
        ({"n_columns": 4}, "only 3 can be scored"),
        ({"n_columns": 1, "max_columns": 2}, "give one of them"),
        ({"keep": ["x9"]}, "column to keep 'x9'"),
        ({"keep": ["x1"], "drop": ["x1"]}, "cannot be a column to keep"),
        ({"keep": ["x0", "x1"], "max_columns": 1}, "allow more"),
        ({"estimator": Ridge}, "classifier or regressor"),
        ({"estimator": Ridge(), "task": "classification"}, "estimator is for regression"),
        ({"scoring": "accuracy"}, "scores classes"),
        ({"cv": 1}, "at least 2 folds"),
        ({"test": (X, y), "cv": 3}, "one of them"),
        ({"test": (X, y), "proof": False}, "leave one out"),
        ({"test": (X[:, :2], y)}, "lacks 'x2'"),
        ({"test": X}, "needs the target"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(fs.InputError, match=words):
        fs.select(X, y, **options)
