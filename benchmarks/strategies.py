"""The established strategies against their references, with no proof. Name some to run only those."""

import sys
import warnings

import numpy as np
from harness import THREADS, has_python_peer, print_ratio, timed
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LassoCV, lars_path

import featsift as fs

N_EFFECTS = 8


def table(n_rows, n_columns, likeness=0.5):
    """Eight clear effects, among columns that are each correlated with their neighbours."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns))
    X[:, 1:] += likeness * X[:, :-1]
    effects = np.linspace(0, n_columns - 1, N_EFFECTS).astype(int)
    return X, X[:, effects].sum(1) + 1.5 * rng.standard_normal(n_rows), set(effects)


def forest(**options):
    return RandomForestRegressor(max_features=1 / 3, n_jobs=THREADS, random_state=0, **options)


def borutapy(X, y):
    from boruta import BorutaPy

    return BorutaPy(forest(max_depth=5), n_estimators="auto", max_iter=40, random_state=0).fit(X, y).support_


def lasso_cv(X, y):
    return LassoCV(cv=5, n_jobs=THREADS).fit(X, y).coef_ != 0


def rfecv(X, y):
    return RFECV(forest(), step=0.1, cv=5).fit(X, y).support_


def stability_by_lars(X, y):
    rng, picked = np.random.default_rng(0), np.zeros(X.shape[1])
    n_picks = max(N_EFFECTS, int(np.sqrt(0.4 * X.shape[1])))
    for _ in range(50):
        for half in np.array_split(rng.permutation(len(y)), 2):
            standard = (X[half] - X[half].mean(0)) / X[half].std(0)
            picked[lars_path(standard, y[half] - y[half].mean(), method="lasso", max_iter=n_picks)[1]] += 1
    return picked >= 75


def main():
    warnings.simplefilter("ignore")
    cases = [("boruta", "BorutaPy", borutapy, (600, 50))] if has_python_peer("boruta") else []
    cases += [("rfe", "RFECV", rfecv, (1000, 40))]
    cases += [("lasso", "LassoCV", lasso_cv, shape) for shape in ((1000, 100), (2000, 2000), (300, 10_000))]
    cases += [
        ("stability", "lars_path on halves", stability_by_lars, shape)
        for shape in ((1000, 100), (2000, 2000))
    ]
    asked = [case for case in cases if case[0] in sys.argv]
    for strategy, peer, reference, shape in asked or cases:
        X, y, effects = table(*shape)
        fs.select(X[:100, :20], y[:100], strategy=strategy, proof=False)
        ours, found = timed(
            lambda X=X, y=y, strategy=strategy: fs.select(X, y, strategy=strategy, proof=False)
        )
        theirs, support = timed(lambda X=X, y=y, reference=reference: reference(X, y))
        chosen = {int(name[1:]) for name in found.relevant}, set(np.flatnonzero(support))
        accuracy = " against ".join(
            f"{len(own & effects)} true, {len(own - effects)} false" for own in chosen
        )
        print_ratio(
            f"{strategy}, {shape[0]:,} x {shape[1]:,}",
            ours,
            peer,
            theirs,
            3 if strategy == "stability" else 5,
            accuracy,
        )


if __name__ == "__main__":
    main()
