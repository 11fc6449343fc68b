"""A first linear fit, for a kind of target whose values are residuals about one."""

from dataclasses import replace

import numpy as np

from featsift.dataset import Dataset
from featsift.models.linear.design import Design
from featsift.models.linear.tuning import bounded_sample, quick_path
from featsift.runtime.parallel import Runner, single_threaded_blas


def with_pilot_fit(dataset: Dataset, seed: int, runner: Runner, columns: np.ndarray | None = None) -> Dataset:
    """By a cross-validated Lasso on all columns, or on those that `columns` marks. Most kinds need none."""
    if not dataset.target.needs_pilot_fit:
        return dataset
    scores = np.zeros(dataset.n_rows)
    if columns is None or columns.any():
        part = dataset if columns is None else dataset.keep_columns(np.flatnonzero(columns))
        with single_threaded_blas():
            path = quick_path(bounded_sample(part, seed), seed, Runner(runner.n_threads), per_decade=5)
            model = path.model(path.best())
            scores = model.scores(Design.of_terms(model.terms, part.values))[0]
        # One wild value in a column must not give its row a wild score.
        low, middle, high = np.quantile(scores, [0.01, 0.5, 0.99])
        scores = (scores - middle).clip(max(low - middle - 1, -15), min(high - middle + 1, 15))
    return replace(dataset, target=dataset.target.given_pilot_fit(scores, dataset.row_weights))
