"""Random options on awkward tables: a result that survives its JSON, or an InputError, and nothing else."""

import json
import os

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit

import featsift as fs

# A longer search: FEATSIFT_RANDOM_CASES=1000 pytest tests/test_any_options_give_a_result_or_a_clear_error.py
N_CASES = int(os.environ.get("FEATSIFT_RANDOM_CASES", 40))


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def awkward_columns(rng, signal):
    n_rows = len(signal)
    noise = rng.normal(size=n_rows)
    return {
        "signal": signal,
        "twin": 2 * signal,
        "noise": noise,
        "constant": np.ones(n_rows),
        "empty": np.full(n_rows, np.nan),
        "gaps": np.where(rng.random(n_rows) < 0.7, np.nan, signal),
        "zero or infinite": np.where(rng.random(n_rows) < 0.2, np.inf, 0),
        "huge": signal * 1e300,
        "tiny": signal * 1e-310,
        "one odd row": np.where(np.arange(n_rows) == 1, 1e12, noise),
        "coded": np.where(rng.random(n_rows) < 0.3, -999, noise),
        "notes": [
            " ".join(rng.choice(["no", "yes", "late", "paid", "call", "lost"], 4)) for _ in range(n_rows)
        ],
        "floor": np.where(noise > 0, "ground", signal.round(2).astype(str)),
        "row": np.arange(n_rows),
        "flag": signal > 0,
        "^c$": rng.choice(["a", "b", "<b>"], n_rows),
        "rare": np.where(np.arange(n_rows) == 0, "only", "usual"),
        "code": [f"k{number}" for number in rng.integers(n_rows, size=n_rows)],
        "day": np.datetime64("2020-01-01", "us") + rng.integers(400, size=n_rows).astype("timedelta64[D]"),
    }


def awkward_target(rng, signal):
    n_rows = len(signal)
    noisy = signal + rng.normal(size=n_rows)
    return pick(
        rng,
        [
            noisy,
            noisy > 0,
            np.where(noisy > 1.8, "rare", "usual"),
            np.digitize(noisy, [-1, 0, 1, 3]),
            signal,
            noisy.cumsum(),
            noisy.cumsum() > 0,
            rng.normal(size=n_rows),
            noisy * 1e-320,
            noisy * 1e300,
            np.exp(3 * noisy) * (noisy > 0),
            np.array(["low", "mid", "high"])[np.digitize(noisy, [-1, 1])],
            np.where(rng.random(n_rows) < 0.3, np.nan, noisy),
            1.0 * (np.arange(n_rows) == 2),
        ],
    )


def some_options(rng, choices):
    return {name: pick(rng, values) for name, values in choices.items() if rng.random() < 0.25}


def random_case(seed):
    rng = np.random.default_rng(seed)
    n_rows = pick(rng, [5, 8, 20, 60, 120])
    signal = rng.normal(size=n_rows)
    columns = awkward_columns(rng, signal)
    names = rng.choice(list(columns), rng.integers(1, 7), replace=False).tolist()
    table = {name: columns[name] for name in names} | {"y": awkward_target(rng, signal)}
    X = pick(rng, [dict, pd.DataFrame, pl.DataFrame, pa.table])(table)
    weights = [rng.random(n_rows), rng.integers(2, size=n_rows), 10.0 ** rng.uniform(-200, 200, n_rows)]
    shared = {
        "task": ["classification", "regression", "count"],
        "sample_weight": weights,
        "groups": [np.arange(n_rows) // 3, rng.integers(2, size=n_rows), names[0], False],
        "time": [np.arange(n_rows), rng.integers(3, size=n_rows), False],
        "feature_groups": [[names[:2]], {"all": list(range(len(names)))}],
        "random_state": [1, 2],
        "keep_codes": [True],
    }
    screening = {"drop": [None, [0], names[-1]], "include": [names, 0]}
    scoring = {"scoring": ["r2", "accuracy", "roc_auc", "f1", "neg_log_loss", "neg_mean_absolute_error"]}
    cv = {"cv": [2, KFold(2), StratifiedKFold(3), GroupKFold(2), TimeSeriesSplit(2)]}
    of_rank = screening | scoring | {"method": ["gini", "mda", "lasso", "shap"], "classic": [True]}
    of_select = (
        screening
        | scoring
        | cv
        | {
            "strategy": ["boruta", "stability", "lasso", "rfe"],
            "keep": [[0], names],
            "max_columns": [1, 2],
            "n_columns": [1, 2],
            "estimator": [Ridge(), LogisticRegression()],
            "test": [X],
            "proof": [False],
            "tolerance": [0, 1],
            "fdr": [0.5],
        }
    )
    of_mda = scoring | cv | {"conditional": [True], "relative": [True], "n_repeats": [2]}
    function, own = pick(
        rng,
        [
            *[(fs.select, of_select)] * 4,
            *[(fs.rank, of_rank)] * 2,
            (fs.mda_importance, of_mda),
            (fs.gini_importance, {"corrected": [False], "max_depth": [1]}),
            (fs.lasso_importance, cv | {"alpha": [0, 0.1], "standardize": [False], "l1_ratio": [0, 0.5]}),
        ],
    )
    options = some_options(rng, shared | own)
    y = "y"
    if seed % 4 == 3:
        y = ["y", pick(rng, [names[-1], awkward_target(rng, signal), awkward_target(rng, -signal)])]
    return function, X, y, options


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(N_CASES))
def test_a_random_call(seed, tmp_path):
    function, X, y, options = random_case(seed)
    try:
        result = function(X, y, n_jobs=1, **options)
    except fs.InputError:
        return
    assert str(result) and result.to_html()
    assert len(result.to_frame()) == len(result.names)
    if function in (fs.rank, fs.select):
        path = tmp_path / "result.json"
        path.write_text(result.to_json(), encoding="utf-8")
        assert fs.load_result(path).to_dict() == result.to_dict() == json.loads(result.to_json())
    else:
        assert not np.isnan(result.values).any()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(N_CASES // 2))
def test_a_random_call_with_counts_or_survival(seed):
    function, X, _, options = random_case(seed)
    rng = np.random.default_rng(seed)
    signal = np.nan_to_num(np.asarray(X["y"]).argsort().argsort() / len(X["y"]))
    sizes = pick(
        rng, [np.ones(len(signal)), rng.random(len(signal)), 10.0 ** rng.uniform(-9, 9, len(signal))]
    )
    counts = rng.poisson(pick(rng, [0.1, 3, 1e9]) * signal)
    events = rng.random(len(signal)) < pick(rng, [0.1, 0.6, 1])
    y = pick(
        rng, [fs.Counts(counts, sizes), fs.Survival(counts, events), fs.Survival(signal * sizes, events)]
    )
    for name in "task", "scoring", "test":
        options.pop(name, None)
    try:
        result = function(X, y, n_jobs=1, **options)
    except fs.InputError:
        return
    assert str(result) and result.to_html()
    if function in (fs.rank, fs.select):
        assert json.loads(result.to_json()) == result.to_dict()
    else:
        assert not np.isnan(result.values).any()


@pytest.mark.parametrize("seed", range(N_CASES // 5))
def test_explain(seed):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=pick(rng, [6, 40, 150]))
    columns = {name: values for name, values in awkward_columns(rng, signal).items() if rng.random() < 0.5}
    X = pick(rng, [pd.DataFrame, pl.DataFrame, pa.table])({**columns, "signal": signal})
    y = pick(rng, [signal, signal > 0, np.digitize(signal, [-0.5, 0.5])])
    model = (fs.ForestRegressor if y is signal else fs.ForestClassifier)(5, random_state=0)
    related = {role: rng.integers(12, size=len(y)) for role in ("time", "groups") if rng.random() < 0.4}
    try:
        result = fs.explain(model.fit(X, y), X, pick(rng, [y, y, None]), **related)
    except fs.InputError:
        return
    assert len(result.to_frame()) == len(result.reasons(0).names) == X.shape[1]
    assert result.model in str(result) and result.model in result.to_html(row=0)
