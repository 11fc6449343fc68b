"""`compile`: run each kind of work on a small made-up table, so that its kernels are in the cache."""

import os
import warnings
from itertools import product

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from featsift.cli.console import opened_console
from featsift.dataset.targets.counts import Counts
from featsift.dataset.targets.survival import Survival
from featsift.errors import InputError
from featsift.importance.gini.api import gini_importance
from featsift.importance.lasso.api import lasso_path
from featsift.importance.mda.api import mda_importance
from featsift.importance.permutation.api import permutation_importance
from featsift.importance.ranking import rank
from featsift.importance.shap.api import shap_values
from featsift.models.linear.solvers.quadratic import MANY_VARIABLES
from featsift.runtime.kernel_cache import cache_root
from featsift.selection import select

N_ROWS = 200


def compile_kernels(quiet: bool) -> None:
    with opened_console(quiet) as console, warnings.catch_warnings():
        # They would be about the made-up tables.
        warnings.simplefilter("ignore")
        folder = cache_root()
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"Cannot write to {folder}. Set NUMBA_CACHE_DIR to a folder for compiled code.")
        rng = np.random.default_rng(0)
        X = rng.normal(size=(N_ROWS, 6))
        y = X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=N_ROWS)
        steps = {
            "rank and select": _analyses,
            "forests and Lasso paths": _own_models,
            "the importances of fitted models": _fitted_models,
            "sparse tables": _sparse_tables,
            "other kinds of target": _other_targets,
        }
        for name, step in steps.items():
            console.say(f"Compiling for {name}.")
            step(X, y)
        console.say(f"The compiled code is in {folder}.")


def _analyses(X: np.ndarray, y: np.ndarray) -> None:
    rank(X, y > 1)
    select(X, y, cv=2)
    select(X, y > 1, proof=False)


def _own_models(X: np.ndarray, y: np.ndarray) -> None:
    # These two keep a forest and predict with it, as the estimators do.
    rank(X, y, method="shap")
    rank(X, y > 1, method="mda", scoring="accuracy")
    # The shape chooses the solver and its precision.
    rng = np.random.default_rng(1)
    for shape in X.shape, (N_ROWS, 2 * N_ROWS), (MANY_VARIABLES, MANY_VARIABLES + 1):
        table = rng.normal(size=shape)
        numbers = table[:, 0] + rng.normal(size=len(table))
        for target, l1_ratio in product([numbers, numbers > 0], [1.0, 0.5]):
            lasso_path(table, target, 5, 2, l1_ratio=l1_ratio)


def _fitted_models(X: np.ndarray, y: np.ndarray) -> None:
    forest = RandomForestRegressor(2, random_state=0).fit(X, y)
    gini_importance(X, y, estimator=forest)
    fitted = [
        (forest, y),
        (RandomForestClassifier(2, random_state=0).fit(X, y > 1), y > 1),
        (HistGradientBoostingRegressor(max_iter=2).fit(X, y), y),
        (LogisticRegression().fit(X, y > 1), y > 1),
    ]
    for model, target in fitted:
        permutation_importance(model, X, target)
        shap_values(model, X)
    # A linear model's table is read as it lies in memory.
    singles = X.astype(np.float32)
    for table in X, singles, np.asfortranarray(X), np.asfortranarray(singles), sparse.csr_array(X):
        permutation_importance(Ridge().fit(table, y), table, y)


def _sparse_tables(X: np.ndarray, y: np.ndarray) -> None:
    """Trees take a small sparse table as a dense one, so this one is large."""
    n_copies = 15
    y = np.tile(y, n_copies)
    rare = sparse.random_array((len(y), len(y)), density=0.003, rng=1)
    table = sparse.hstack([sparse.csr_array(np.tile(X[:, :2], (n_copies, 1))), rare], format="csr")
    mda_importance(table, y, n_estimators=2)
    mda_importance(table, y, n_estimators=2, scoring="neg_mean_absolute_error")
    forest = RandomForestRegressor(2, max_depth=3, random_state=0).fit(table, y)
    permutation_importance(forest, table, y, n_repeats=1)
    lasso_path(table, y > 1, 5, 2)


def _other_targets(X: np.ndarray, y: np.ndarray) -> None:
    table = pl.DataFrame(X).with_columns(level=pl.Series(["a", "b", "c", "d"] * (N_ROWS // 4)))
    classes = np.digitize(y, [0.5, 1.0])
    rank(X, classes, classic=True)
    for target in classes, Counts(classes), Survival(np.exp(y), X[:, 2] < 1):
        select(table, target, cv=2)
