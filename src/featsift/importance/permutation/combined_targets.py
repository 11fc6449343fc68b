"""`Counts` and `Survival` in the form in which the user's own model is fitted on them and scored."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_regressor
from sklearn.metrics import make_scorer

from featsift.dataset.metrics.deviances import deviance_score
from featsift.dataset.metrics.survival import concordance
from featsift.dataset.targets import create_target, target_cells, usable_cells
from featsift.dataset.targets.base import TargetColumns
from featsift.dataset.targets.survival import Hazards
from featsift.errors import InputError
from featsift.importance.permutation.scorer_reading import has_kind
from featsift.importance.permutation.scorers import Outcome


def combined_outcome(task: str, series_of_role: Mapping[str, pl.Series], weights: Any) -> Outcome:
    """Rates that are weighted by their exposure, or scikit-survival's record array."""
    parts = dict(series_of_role)
    series = parts.pop("target")
    name = series.name or "y"
    cells = usable_cells(target_cells(series, task), parts, name, task)
    if cells.null_count():
        raise InputError(
            f"The target is incomplete, or has no exposure, in {cells.null_count():,} of the rows; "
            "leave those out."
        )
    target = create_target(cells, name, task, parts)
    if isinstance(target, Hazards):
        return Outcome(target.as_records(), weights)
    if target.own_weights is None:
        return Outcome(target.values, weights)
    if weights is None:
        return Outcome(target.values, target.own_weights)
    return Outcome(target.values, target.own_weights * np.asarray(weights, float))


def default_scoring(estimator: Any, y: Any) -> Any:
    """None stands for the model's own `score`."""
    if not isinstance(y, TargetColumns):
        return None
    if y.task == "count":
        return make_scorer(neg_mean_poisson_deviance)
    # A survival model's own score knows whether it predicts risks or times.
    if hasattr(estimator, "score") and not has_kind(is_regressor, estimator):
        return None
    return make_scorer(concordance_index)


def neg_mean_poisson_deviance(rates: np.ndarray, predicted: np.ndarray, sample_weight: Any = None) -> float:
    """Unlike scikit-learn's, it takes the zeros that a forest predicts."""
    return deviance_score("neg_mean_poisson_deviance", rates, predicted, _as_array(sample_weight))


def concordance_index(records: np.ndarray, risks: np.ndarray, sample_weight: Any = None) -> float:
    return concordance(records["time"], records["event"], risks, _as_array(sample_weight))


def _as_array(weights: Any) -> np.ndarray | None:
    return None if weights is None else np.asarray(weights, float)
