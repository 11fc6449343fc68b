"""Scores of amounts that are never negative, under scikit-learn's names.

scikit-learn refuses a prediction of zero or less, which trees and least squares can make. Here it counts as
a small one, so that the model is penalised and the comparison goes on.
"""

import numpy as np

from featsift.dataset.metrics.kinds import Weights, row_mean
from featsift.errors import InputError


def poisson_deviances(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    predicted = _positive(y, predicted)
    return 2 * (y * np.log(np.where(y > 0, y / predicted, 1)) - y + predicted)


def gamma_deviances(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    ratios = y / _positive(y, predicted)
    return 2 * (ratios - np.log(ratios) - 1)


def squared_log_errors(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.square(np.log1p(y) - np.log1p(np.where(predicted > -1, predicted, 0)))


def _positive(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.where(predicted > 0, predicted, max(y.mean() / 100, np.finfo(float).tiny))


DEVIANCES = {
    "neg_mean_poisson_deviance": poisson_deviances,
    "neg_mean_gamma_deviance": gamma_deviances,
    "neg_mean_squared_log_error": squared_log_errors,
    "neg_root_mean_squared_log_error": squared_log_errors,
}


def check_range(scoring: str, y: np.ndarray) -> None:
    """Refuse a target for which this one of `DEVIANCES` is not defined."""
    lowest = y.min()
    if DEVIANCES[scoring] is poisson_deviances:
        is_allowed, needs = lowest >= 0, "from 0 up"
    elif DEVIANCES[scoring] is gamma_deviances:
        is_allowed, needs = lowest > 0, "above 0"
    else:
        is_allowed, needs = lowest > -1, "above -1"
    if not is_allowed:
        other = "neg_mean_poisson_deviance" if lowest == 0 else "r2"
        raise InputError(
            f"{scoring!r} needs a target {needs}, but it goes down to {lowest:g}. Try {other!r}."
        )


def deviance_score(scoring: str, y: np.ndarray, predicted: np.ndarray, weights: Weights) -> float:
    check_range(scoring, y)
    mean = float(row_mean(DEVIANCES[scoring](y, predicted), weights))
    return -np.sqrt(mean) if "root" in scoring else -mean
