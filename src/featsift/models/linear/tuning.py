"""From a Dataset to a cross-validated model, in a time that is bounded whatever the table's length."""

import numpy as np

from featsift.dataset import Dataset
from featsift.models.linear.design import Design
from featsift.models.linear.path import Grid, Path, Settings, follow_path
from featsift.models.linear.response import Response
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator

# Past these, classes are fitted by squared loss on their indicators.
MOST_MULTINOMIAL = 100
MOST_QUICK_MULTINOMIAL = 20
QUICK = Settings(tolerance=1e-3, fold_tolerance=1e-2)
# For tables on which each penalty is costly; they have rows enough for a smooth curve of held-out loss.
HURRIED = Settings(tolerance=3e-3, fold_tolerance=3e-2)
COSTLY_CELLS = 2_000_000


def response_of(dataset: Dataset, most_multinomial: int = MOST_MULTINOMIAL) -> Response:
    target = dataset.target
    if target.classes:
        return Response.of_classes(target.values, len(target.classes), dataset.weights, most_multinomial)
    return Response.of_numbers(target.values, dataset.weights)


def searching_grid(dataset: Dataset, per_decade: int, hurried_from: float = np.inf) -> Grid:
    """Squared loss goes further down: a precise target can have small effects beside a huge one."""
    decades = 3 if dataset.target.classes else 4
    return Grid(decades * per_decade + 1, 10.0**-decades, stops_early=True, hurried_from=hurried_from)


def bounded_sample(dataset: Dataset, seed: int) -> Dataset:
    """All rows if one pass over them serves, as it does for a numeric target on few terms."""
    n_classes, n_features = len(dataset.target.classes), dataset.values.shape[1]
    if not n_classes and n_features + dataset.feature_levels.sum() <= 128:
        return dataset
    n_outputs = n_classes if n_classes > 2 else 1
    per_row = dataset.values.stored_per_row
    most = max(10_000_000 / max(per_row, 1) / np.sqrt(n_outputs), 5_000)
    most = min(most, max((100_000 if dataset.is_sparse else 50_000) / n_outputs, 5_000, 5 * n_outputs))
    return dataset.sample(int(most), generator(seed, "lasso rows"))


def quick_path(dataset: Dataset, seed: int, runner: Runner, n_folds: int = 5, per_decade: int = 10) -> Path:
    """Cross-validated on all of `dataset`, on a coarse grid and only as far as the held-out loss falls."""
    design = Design.create(dataset.values, dataset.feature_levels)
    response, settings, hurried_from = response_of(dataset, MOST_QUICK_MULTINOMIAL), QUICK, np.inf
    is_one_pass = response.loss == "squared" and len(design.terms) <= 128
    if design.n_cells * response.n_outputs > COSTLY_CELLS and design.n_rows >= 2_000 and not is_one_pass:
        n_folds, settings, hurried_from = min(n_folds, 3), HURRIED, 400.0
    grid = searching_grid(dataset, per_decade, hurried_from)
    return follow_path(design, response, dataset.splits(n_folds, seed), grid, settings, runner)
