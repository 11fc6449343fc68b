"""Forest fit, predict and out-of-bag MDA against scikit-learn-intelex, scikit-learn, LightGBM and ranger."""

import logging

import numpy as np
import pandas as pd
import polars as pl
from harness import THREADS, has_python_peer, has_r_peer, print_check, print_ratio, run_r, timed
from scipy import sparse, stats
from sklearn import ensemble
from sklearn.datasets import make_classification, make_regression

import featsift as fs

HELD_OUT = 4000
# Rows, columns, classes (0 for regression), trees. The slow peers set the number of trees.
SHAPES = [(2600, 500, 2, 200), (50_000, 100, 2, 40), (20_000, 50, 0, 60), (100, 10_000, 2, 500)]
RANGER = """
library(ranger)
colnames(X) <- paste0("x", seq_len(ncol(X)))
time <- seconds(fit <- ranger(x = X, y = %s(y), num.trees = trees, mtry = mtry, min.node.size = 1,
                              importance = "permutation", write.forest = FALSE, num.threads = threads))
result <- c(time, fit$variable.importance)
"""


def table(n_rows, n_columns, n_classes):
    size = n_rows + HELD_OUT
    if not n_classes:
        X, y = make_regression(size, n_columns, n_informative=10, noise=30, random_state=1)
    elif n_rows < 1000:
        rng = np.random.default_rng(1)
        y = rng.integers(0, n_classes, size)
        X = rng.standard_normal((size, n_columns)) + np.outer(y, np.arange(n_columns) < 100)
    else:
        X, y = make_classification(
            size,
            n_columns,
            n_informative=10,
            n_redundant=10,
            n_classes=n_classes,
            flip_y=0.05,
            random_state=1,
        )
    return X.astype(np.float32), y


def forests(n_classes, n_trees):
    """Ours, then each peer with its target."""
    options = {
        "n_estimators": n_trees,
        "max_features": "sqrt" if n_classes else 1 / 3,
        "n_jobs": THREADS,
        "random_state": 0,
    }
    name = "RandomForestClassifier" if n_classes else "RandomForestRegressor"
    yield (fs.ForestClassifier if n_classes else fs.ForestRegressor)(**options)
    if has_python_peer("sklearnex"):
        import sklearnex.ensemble

        yield "scikit-learn-intelex", getattr(sklearnex.ensemble, name)(**options), 3
    yield "scikit-learn", getattr(ensemble, name)(**options), 12


def compare(work, X, y, n_classes, n_trees, targeted, encoded=None):
    """Prints a row for each peer, and returns the ratios."""
    ours, *peers = forests(n_classes, n_trees)
    train, test = slice(len(y) - HELD_OUT), slice(len(y) - HELD_OUT, None)

    def measure(forest, X):
        X_train, X_test = X[train], X[test]
        fit = timed(lambda: forest.fit(X_train, y[train]).feature_importances_)[0]
        return fit, *timed(lambda: forest.score(X_test, y[test]), 0.5)

    ours.fit(X[:50], y[:50])
    fit, predict, score = measure(ours, X)
    ratios = {}
    for peer, forest, target in peers:
        peer_fit, peer_predict, peer_score = measure(forest, X if encoded is None else encoded)
        ratios[peer] = print_ratio(
            f"Fit {work}",
            fit,
            peer,
            peer_fit,
            target if targeted else 2,
            f"{score:.3f} against {peer_score:.3f}",
        )
        print_ratio(f"Predict {work}", predict, peer, peer_predict, 2 if peer_predict > 0.1 else 1)
    return ratios


def lightgbm_forest(X, y, n_trees):
    from lightgbm import LGBMClassifier

    shared = {"n_estimators": n_trees, "n_jobs": THREADS, "random_state": 0}
    theirs = LGBMClassifier(
        boosting_type="rf", num_leaves=4096, min_child_samples=1, subsample=0.632, subsample_freq=1,
        feature_fraction_bynode=X.shape[1] ** -0.5, verbose=-1, **shared,
    )  # fmt: skip
    forests = fs.ForestClassifier(**shared), theirs
    ours, peer = (
        timed(lambda forest=forest: forest.fit(X[:-HELD_OUT], y[:-HELD_OUT]))[0] for forest in forests
    )
    scores = "{:.3f} against {:.3f}".format(
        *(forest.score(X[-HELD_OUT:], y[-HELD_OUT:]) for forest in forests)
    )
    print_ratio(f"Fit {len(y) - HELD_OUT:,} x {X.shape[1]:,}", ours, "LightGBM forest mode", peer, 2, scores)


def mda(X, y, n_classes, n_trees):
    mtry = int(np.sqrt(X.shape[1]) if n_classes else X.shape[1] / 3)
    options = {"n_estimators": n_trees, "max_features": mtry, "min_samples_leaf": 1}
    ours, found = timed(lambda: fs.mda_importance(X, y, **options))
    theirs, *values = run_r(RANGER % ("factor" if n_classes else ""), X=X, y=y, trees=[n_trees], mtry=[mtry])
    agreement = f"correlation {np.corrcoef(found.values, values)[0, 1]:.2f}"
    print_ratio(f"Fit with out-of-bag MDA {len(y):,} x {X.shape[1]:,}", ours, "ranger", theirs, 10, agreement)


def other_tables():
    rng = np.random.default_rng(2)
    compare("150 x 25", *table(150, 25, 3), 3, 100, False)
    compare("20,000 x 40, 20 classes", *table(20_000, 40, 20), 20, 40, False)
    X, y = table(20_000, 40, 2)
    compare("20,000 x 40, column-major", np.asfortranarray(X), y, 2, 40, False)
    compare("20,000 x 40, pandas", pd.DataFrame(X).rename(columns=str), y, 2, 40, False)
    compare("20,000 x 40, a fifth missing", np.where(rng.random(X.shape) < 0.2, np.nan, X), y, 2, 40, False)
    codes = rng.permutation(12)[np.clip(X * 1.5 + 6, 0, 11).astype(int)]
    compare(
        "20,000 x 40 categories, polars",
        pl.DataFrame(np.char.add("L", codes.astype(str))),
        y,
        2,
        40,
        False,
        codes,
    )
    words = sparse.random_array((14_000, 5000), density=0.01, format="csr", dtype=np.float32, rng=rng)
    y = words @ (rng.standard_normal(5000) * (np.arange(5000) < 200)) > 0
    compare("10,000 x 5,000 sparse", words, y, 2, 20, False)


def main():
    logging.disable(logging.WARNING)
    against_intelex, with_ranger = [], has_r_peer("ranger")
    for n_rows, n_columns, n_classes, n_trees in SHAPES:
        X, y = table(n_rows, n_columns, n_classes)
        work = f"{n_rows:,} x {n_columns:,}{'' if n_classes else ' regression'}"
        against_intelex.append(compare(work, X, y, n_classes, n_trees, True).get("scikit-learn-intelex"))
        if n_classes and n_rows > 1000 and has_python_peer("lightgbm"):
            lightgbm_forest(X, y, n_trees)
        if n_rows > 1000 and with_ranger:
            mda(X[:n_rows], y[:n_rows], n_classes, n_trees)
    if all(against_intelex):
        mean = stats.gmean(against_intelex)
        print_check("Fit against scikit-learn-intelex, geometric mean", f"{mean:.1f}x", "5x", mean >= 5)
    other_tables()


if __name__ == "__main__":
    main()
