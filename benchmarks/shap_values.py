"""`shap_values` against shap, LightGBM, XGBoost, woodelf and shapiq, whose newest need Python 3.12 or later.

Parts: `speed` and `one_row` (CPU time on one thread), `threads` and `memory`. Our time includes reading the
model and checking the sums. In `speed`, a peer's time leaves out building its explainer.
"""

import inspect
import time
import tracemalloc
import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
from harness import QUICK, has_python_peer, print_check, print_ratio, run_parts, timed
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import featsift as fs

N_TRAINING_ROWS = 5_000


@cache
def table(n_classes):
    """30 columns. Without classes, the target is a number."""
    X, y = make_classification(50_000, 30, n_informative=12, n_classes=n_classes or 2, random_state=0)
    return X, y if n_classes else y + 0.1 * X[:, 0] * X[:, 1]


def fitted(model, n_classes):
    """The model, and rows that it has not seen."""
    X, y = table(n_classes)
    return model.fit(X[:N_TRAINING_ROWS], y[:N_TRAINING_ROWS]), X[N_TRAINING_ROWS:]


@cache
def models():
    """(title, model, unseen rows). A forest's time grows with its trees on both sides, so it has few."""
    forest = {"n_estimators": 20, "max_features": "sqrt", "random_state": 0}
    cases = [
        ("Forest, regression", RandomForestRegressor(**forest), 0),
        ("Forest, 2 classes", RandomForestClassifier(**forest), 2),
        ("Forest, 10 classes", RandomForestClassifier(**forest), 10),
        ("Histogram boosting", HistGradientBoostingClassifier(), 2),
    ]
    if has_python_peer("lightgbm"):
        from lightgbm import LGBMClassifier, LGBMRegressor

        cases.append(("LightGBM, 31 leaves", LGBMClassifier(n_jobs=1, verbose=-1), 2))
        cases.append(("LightGBM, 127 leaves", LGBMRegressor(num_leaves=127, n_jobs=1, verbose=-1), 0))
    if has_python_peer("xgboost"):
        from xgboost import XGBClassifier, XGBRegressor

        cases.append(("XGBoost, depth 3", XGBRegressor(max_depth=3, n_jobs=1), 0))
        cases.append(("XGBoost, depth 6", XGBClassifier(n_jobs=1), 2))
        cases.append(("XGBoost, depth 10", XGBRegressor(max_depth=10, n_estimators=30, n_jobs=1), 0))
    with threadpool_limits(1):
        return [(title, *fitted(model, n_classes)) for title, model, n_classes in cases]


def cpu_seconds(work, budget=0.3):
    """The best of up to ten runs, and the last result."""
    times = []
    while len(times) < 10 and sum(times) < budget:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def peer_seconds(explain, rows, n_timed):
    """For a peer that takes one row at a time: its time on the first few, scaled up."""
    seconds, values = cpu_seconds(partial(explain, rows[:n_timed]))
    return seconds * len(rows) / n_timed, values


def compare(title, model, rows, installed):
    """With the model's own library, or shap, and then with the fastest of the newer peers."""
    fs.shap_values(model, rows[:1], n_jobs=1)
    ours, result = cpu_seconds(partial(fs.shap_values, model, rows, n_jobs=1))
    report = partial(print_ratio, f"{title}, {len(rows):,} rows", ours)

    def difference(theirs):
        return f"differs by {np.abs(result.values[: len(theirs)] - theirs).max():.0e}"

    if title.startswith("LightGBM"):
        seconds, theirs = peer_seconds(partial(model.predict, pred_contrib=True), rows, 200)
        report("LightGBM", seconds, 25, difference(theirs[:, :-1]))
    elif title.startswith("XGBoost"):
        from xgboost import DMatrix

        seconds, theirs = cpu_seconds(lambda: model.get_booster().predict(DMatrix(rows), pred_contribs=True))
        report("XGBoost", seconds, 10, difference(theirs[:, :-1]))
    elif "shap" in installed:
        import shap

        seconds, theirs = peer_seconds(shap.TreeExplainer(model).shap_values, rows, 50)
        report("shap", seconds, 50 if title.startswith("Forest") else None, difference(theirs))
        if "enable_experimental" in inspect.signature(shap.TreeExplainer).parameters:
            explainer = shap.TreeExplainer(model, enable_experimental=True)
            report("shap, experimental", peer_seconds(explainer.shap_values, rows, 200)[0])

    if "shapiq" in installed:
        import shapiq

        explainer = shapiq.TreeExplainer(model, backend="shapiq")
        explainer.explain(rows[0])
        seconds, _ = peer_seconds(explainer.explain_X, rows, 200)
        # It explains one class at a time. The last would follow from the others.
        n_classes = len(result.classes or [])
        report("shapiq", seconds * max(n_classes - 1, 1), 10)
    # Its cost for each leaf is large and does not depend on the rows, so it is timed on all of them.
    if (
        "woodelf" in installed
        and not QUICK
        and title in ("LightGBM, 31 leaves", "XGBoost, depth 3", "XGBoost, depth 6")
    ):
        from woodelf import WoodelfExplainer

        frame = pd.DataFrame(rows).add_prefix("Column_" if title.startswith("LightGBM") else "f")
        report(
            "woodelf", cpu_seconds(lambda: WoodelfExplainer(model).shap_values(frame, verbose=False))[0], 10
        )


def speed():
    installed = [peer for peer in ("shap", "shapiq", "woodelf") if has_python_peer(peer)]
    with threadpool_limits(1):
        for title, model, unseen in models():
            for n_rows in [1_000] if QUICK or title.startswith("Forest") else [1_000, 10_000]:
                compare(title, model, unseen[:n_rows], installed)


def one_row():
    if not has_python_peer("shap"):
        return
    import shap

    small = [
        ("Gradient boosting, depth 3", *fitted(GradientBoostingRegressor(max_features=3), 0)),
        ("One tree, depth 4", *fitted(DecisionTreeRegressor(max_depth=4), 0)),
    ]
    with threadpool_limits(1):
        for title, model, unseen in models() + small:
            row = unseen[:1]
            fs.shap_values(model, row)
            ours, _ = cpu_seconds(partial(fs.shap_values, model, row))
            theirs, _ = cpu_seconds(lambda model=model, row=row: shap.TreeExplainer(model).shap_values(row))
            print_ratio(f"{title}, 1 row", ours, "shap, with its set-up", theirs, 1)


def threads():
    """By the clock, so the machine must be idle."""
    cases = [("Forest", RandomForestClassifier(50, random_state=0), 10_000)]
    if has_python_peer("lightgbm"):
        from lightgbm import LGBMClassifier

        cases.append(("LightGBM", LGBMClassifier(n_estimators=200, n_jobs=1, verbose=-1), 45_000))
    for title, model, n_rows in cases:
        model, unseen = fitted(model, 2)
        one, _ = timed(partial(fs.shap_values, model, unseen[:n_rows], n_jobs=1))
        two, _ = timed(partial(fs.shap_values, model, unseen[:n_rows], n_jobs=2))
        print_ratio(f"{title}, {n_rows:,} rows, two threads", two, "one thread", one, 1.8)


def memory():
    model, unseen = fitted(RandomForestClassifier(5, max_depth=8, random_state=0), 2)
    fs.shap_values(model, unseen[:1])
    for copies in 1, 10:
        rows = np.tile(unseen, (copies, 1))
        tracemalloc.start()
        result = fs.shap_values(model, rows, n_jobs=1)
        beyond = (tracemalloc.get_traced_memory()[1] - result.values.nbytes - result.base_values.nbytes) / 1e6
        tracemalloc.stop()
        print_check(
            f"Peak memory beyond the result, {len(rows):,} rows", f"{beyond:.0f} MB", "50 MB", beyond < 50
        )


def main():
    warnings.simplefilter("ignore")
    run_parts(speed, one_row, threads, memory)


if __name__ == "__main__":
    main()
