import numpy as np
import pytest
from sklearn import config_context, inspection
from threadpoolctl import threadpool_limits

import featsift as fs


@pytest.fixture(scope="module", autouse=True)
def one_openmp_thread():
    """On tiny tables, histogram boosting's threads only wait for each other."""
    with threadpool_limits(1, user_api="openmp"):
        yield


@pytest.fixture
def same_as_scikit_learn():
    """Checks the numbers and the path that ran, and returns our result."""

    def check(model, X, y, path, tolerance=1e-9, **options):
        options = {"n_repeats": 2, "random_state": 0} | options
        ours = fs.permutation_importance(model, X, y, **options)
        with config_context(skip_parameter_validation=True):  # much of its time on tiny tables
            theirs = inspection.permutation_importance(model, X, y, **options)
        pairs = (
            {name: (ours[name], theirs[name]) for name in ours}
            if isinstance(ours, dict)
            else {"": (ours, theirs)}
        )
        for name, (found, expected) in pairs.items():
            assert found.path == path, found.path_reason
            for key in expected:
                np.testing.assert_allclose(
                    found[key], expected[key], rtol=tolerance, atol=tolerance, err_msg=name
                )
        return ours

    return check


@pytest.fixture
def table():
    """Makes (X, y, X, y), to fit on and to score on. Few values in some columns make rows tie."""

    def make(n_classes=0, n_rows=240, gaps=False, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2 * n_rows, 5))
        X[:, 1:3] = X[:, 1:3].round()
        y = X[:, 0] + X[:, 1] * (1 + X[:, 2]) + rng.normal(size=len(X))
        y = y.argsort().argsort() * n_classes // len(y) if n_classes else np.exp(y / 4)
        if gaps:
            X[:, :2][rng.random((len(X), 2)) < 0.15] = np.nan
            X[n_rows::9, 2] = np.nan  # never missing in training
        return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]

    return make
