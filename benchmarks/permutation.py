"""`permutation_importance` against scikit-learn's, on the same models, rows, shuffles and threads.

`--quick` leaves out the tables of 100 columns, on which scikit-learn takes longest.
"""

import tracemalloc
import warnings

import numpy as np
from harness import QUICK, THREADS, has_python_peer, print_check, print_ratio, run_parts, timed
from sklearn import inspection
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

import featsift as fs


def cases():
    """(title, model, rows, columns, target ratio, n_jobs). A model with threads of its own gets no jobs."""
    for n_rows, n_columns, target in (5_000, 20, 10), (5_000, 100, 40), (600, 500, 400):
        yield "Random forest", RandomForestClassifier(random_state=0), n_rows, n_columns, target, THREADS
    if has_python_peer("lightgbm"):
        from lightgbm import LGBMClassifier

        yield "LightGBM", LGBMClassifier(n_estimators=200, n_jobs=THREADS, verbose=-1), 5_000, 100, 10, None
    if has_python_peer("xgboost"):
        from xgboost import XGBClassifier

        yield "XGBoost", XGBClassifier(n_estimators=200, n_jobs=THREADS), 5_000, 100, 10, None
    yield "Histogram boosting", HistGradientBoostingClassifier(max_iter=200), 5_000, 100, 10, None
    yield "Logistic regression", LogisticRegression(), 20_000, 200, 20, THREADS
    yield "Ridge", Ridge(), 20_000, 200, 20, THREADS
    yield "MLP", MLPClassifier(max_iter=20, random_state=0), 5_000, 50, 1, None
    yield "k-NN", KNeighborsClassifier(), 2_000, 30, 1, None


def fitted(model, n_rows, n_columns):
    """The model, and as many unseen rows as it was fitted on."""
    make = make_regression if isinstance(model, Ridge) else make_classification
    X, y = make(2 * n_rows, n_columns, n_informative=10, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X[:n_rows], y[:n_rows]), X[n_rows:].copy(), y[n_rows:]


def compare(title, model, n_rows, n_columns, target, n_jobs):
    given, options = fitted(model, n_rows, n_columns), {"random_state": 0, "n_jobs": n_jobs}
    fs.permutation_importance(*given, columns=[0], **options)
    ours, found = timed(lambda: fs.permutation_importance(*given, **options))
    theirs, expected = timed(lambda: inspection.permutation_importance(*given, **options))
    gap = np.abs(found.importances - expected.importances).max()
    work = f"{title}, {n_rows:,} x {n_columns}"
    print_ratio(work, ours, "scikit-learn", theirs, target, f"{found.path}; largest difference {gap:.0e}")


def memory(title, model, scoring):
    model, X, y = fitted(model, 2_000, 200)
    X, y = np.tile(X, (20, 1)), np.tile(y, 20)
    fs.permutation_importance(model, X[:100], y[:100], scoring=scoring)
    tracemalloc.start()
    fs.permutation_importance(model, X, y, scoring=scoring, n_repeats=10)
    share = tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    print_check(f"Memory, {title}, {scoring}, 40,000 x 200", f"{share:.2f}x the input", "2x", share <= 2)


def shops(rng, shop_size):
    """1,200 rows. The first column's effect differs between shops, and the second has none."""
    groups = np.arange(1200) // shop_size
    X = rng.normal(size=(1200, 2))
    slopes = 2 + 1.5 * rng.normal(size=groups.max() + 1)
    return X, slopes[groups] * X[:, 0] + rng.logistic(size=1200) > 1, groups if shop_size > 1 else None


def profit(y, predicted):
    return float(np.sum(predicted * (3 * y - 1)))


def coverage(title, scoring, shop_size):
    """How often the interval holds the mean fall over all tables, for one model."""
    rng = np.random.default_rng(0)
    X, y, _ = shops(rng, shop_size)
    model = LogisticRegression().fit(X, y)
    results = []
    for seed in range(50 if QUICK else 400):
        X, y, groups = shops(rng, shop_size)
        result = fs.permutation_importance(model, X, y, scoring=scoring, groups=groups, random_state=seed)
        results.append((result.values, result.low, result.high))
    values, lows, highs = np.transpose(results, (1, 0, 2))
    truth = values.mean(axis=0)
    strong, noise = ((lows <= truth) & (truth <= highs)).mean(axis=0)
    print_check(
        f"Coverage, {title}", f"strong {strong:.1%}, noise {noise:.1%}", "93%", min(strong, noise) >= 0.93
    )


def intervals():
    coverage("ROC AUC", "roc_auc", shop_size=1)
    coverage("F1", "f1", shop_size=1)
    coverage("a total profit", make_scorer(profit), shop_size=1)
    coverage("ROC AUC, 20 groups", "roc_auc", shop_size=60)
    coverage("log loss, 20 groups", "neg_log_loss", shop_size=60)


def speed():
    # Start scikit-learn's worker processes, so that no timing includes that.
    inspection.permutation_importance(*fitted(Ridge(), 50, 20), n_jobs=THREADS)
    for case in cases():
        if not (QUICK and case[3] == 100):
            compare(*case)
    for scoring in "accuracy", "roc_auc":
        memory("random forest", RandomForestClassifier(20), scoring)
        memory("logistic regression", LogisticRegression(), scoring)


if __name__ == "__main__":
    run_parts(speed, intervals)
