"""From a Dataset to a cross-validated model, in a time that is bounded whatever the table's length."""

import numpy as np

from featsift.dataset import Dataset
from featsift.models.linear.design import Design
from featsift.models.linear.grid import Grid
from featsift.models.linear.losses import LOSSES
from featsift.models.linear.path import LassoSettings, Path, follow_path
from featsift.models.linear.response import Response
from featsift.models.linear.solvers.choice import FEW_TERMS
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator

QUICK = LassoSettings(tolerance=1e-3, fold_tolerance=1e-2)
# For tables on which each penalty is costly; they have rows enough for a smooth curve of held-out loss.
HURRIED = LassoSettings(tolerance=3e-3, fold_tolerance=3e-2)


def is_least_squares(dataset: Dataset) -> bool:
    """Whether the target's own loss can be fitted from one pass of sums over the rows."""
    return LOSSES[dataset.target.linear_loss].has_constant_hessian


def response_of(dataset: Dataset, most_multinomial: int = 100) -> Response:
    """Past `most_multinomial` classes, each one's indicator is fitted by squared loss."""
    target = dataset.target
    key = "squared on indicators" if target.n_classes > most_multinomial else target.linear_loss
    response = Response(LOSSES[key], target.linear_values, dataset.row_weights, _n_outputs(dataset))
    if key == "poisson" and target.own_weights is not None:
        return response.per_mean_exposure(target.own_weights)
    return response.standardised() if is_least_squares(dataset) else response


def searching_grid(dataset: Dataset, per_decade: int, hurried_from: float = np.inf) -> Grid:
    """Least squares goes further down: a precise target can have small effects beside a huge one."""
    decades = 4 if is_least_squares(dataset) else 3
    return Grid(decades * per_decade + 1, 10.0**-decades, stops_early=True, hurried_from=hurried_from)


def bounded_sample(dataset: Dataset, seed: int) -> Dataset:
    """All rows if one pass over them serves. Otherwise fewer, the wider the table and the more outputs."""
    if is_least_squares(dataset) and dataset.values.shape[1] + dataset.feature_levels.sum() <= FEW_TERMS:
        return dataset
    n_outputs = _n_outputs(dataset)
    by_values = 10_000_000 / max(dataset.values.stored_per_row, 1) / np.sqrt(n_outputs)
    # A sparse term is seen in few rows, so it needs more of them.
    by_rows = max((100_000 if dataset.is_sparse else 50_000) / n_outputs, 5 * n_outputs)
    most = max(min(by_values, by_rows), 5_000)
    return dataset.sample(int(most), generator(seed, "lasso rows"), "The Lasso")


def quick_path(dataset: Dataset, seed: int, runner: Runner, n_folds: int = 5, per_decade: int = 10) -> Path:
    """Cross-validated on all of `dataset`, on a coarse grid and only as far as the held-out loss falls."""
    design = Design.create(dataset.values, dataset.feature_levels)
    response = response_of(dataset, most_multinomial=20)
    is_one_pass = response.loss.has_constant_hessian and len(design.terms) <= FEW_TERMS
    is_costly = design.n_cells * response.n_outputs > 2_000_000 and not is_one_pass
    if is_costly and design.n_rows >= 2_000:
        n_folds = min(n_folds, 3)
        settings = HURRIED
        grid = searching_grid(dataset, per_decade, hurried_from=400)
    else:
        settings = QUICK
        grid = searching_grid(dataset, per_decade)
    return follow_path(design, response, dataset.splits(n_folds, seed), grid, settings, runner)


def _n_outputs(dataset: Dataset) -> int:
    """Two classes need only one."""
    n_classes = dataset.target.n_classes
    return n_classes if n_classes > 2 else 1
