import numpy as np
import pytest
from sklearn.linear_model import lasso_path

from featsift.dataset.values import as_values
from featsift.models.linear.design import Design
from featsift.models.linear.grid import Grid
from featsift.models.linear.halves import Halves
from featsift.models.linear.losses import LOSSES
from featsift.models.linear.path import LassoSettings
from featsift.models.linear.response import Response
from featsift.runtime.parallel import Runner


@pytest.mark.parametrize("n_columns", [12, 200], ids=["by Gram matrix", "by working set"])
def test_each_half_follows_scikit_learns_path_on_its_own_rows(n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(3, 2, (160, n_columns))
    y = X[:, :3] @ [2, -1, 1] + rng.normal(size=160)
    design = Design.create(as_values(X), np.zeros(n_columns, np.int32))
    response = Response(LOSSES["squared"], y, np.ones(160), 1)
    halves = Halves.create(design, response, LassoSettings(tolerance=1e-9), Runner())
    sides = [np.sort(side) for side in np.split(rng.permutation(160), 2)]
    for rows, solver in zip(sides, halves.solvers(sides), strict=True):
        standard = (X[rows] - X[rows].mean(axis=0)) / X[rows].std(axis=0)
        _, coefs, _ = lasso_path(standard, y[rows] - y[rows].mean(), eps=0.1, tol=1e-10)
        sizes = np.array(list(halves.term_sizes(solver, Grid(100, 0.1))))
        np.testing.assert_allclose(sizes, np.abs(coefs.T), atol=1e-4)
