"""Weighted scores under scikit-learn's scorer names; higher is always better.

The common ones are computed here, for many sets of predictions at once and without scikit-learn.
"""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np

from featsift.dataset.metrics import labels, probabilities, regression
from featsift.dataset.metrics.deviances import DEVIANCES, deviance_score
from featsift.dataset.metrics.kinds import FromCounts, Metric, OfAllRows, RowMean
from featsift.errors import InputError, quoted

Scoring = str | Callable[..., Any]


# Without an average, these are about the second of two classes.
OF_POSITIVE_CLASS = ("precision", "recall", "f1", "jaccard")


def _with_each_average(name: str, class_scores: Callable[[np.ndarray], np.ndarray]) -> dict[str, Metric]:
    metrics: dict[str, Metric] = {}
    for average in ("binary", "macro", "micro", "weighted"):
        key = name if average == "binary" else f"{name}_{average}"
        metrics[key] = FromCounts(partial(labels.averaged, class_scores, average), class_scores)
    return metrics


def _area_under(curve: int, by_size: bool = False) -> OfAllRows:
    mean_area = partial(probabilities.mean_area, curve=curve, by_size=by_size)
    class_areas = partial(probabilities.class_areas, curve=curve)
    return OfAllRows("ranks", mean_area, class_areas, tolerates_rounding=True)


METRICS: dict[str, Metric] = {
    "r2": RowMean("values", regression.squared_errors, regression.r2),
    "neg_mean_squared_error": RowMean("values", regression.squared_errors, regression.neg_squared_error),
    "neg_root_mean_squared_error": RowMean(
        "values", regression.squared_errors, regression.neg_root_squared_error
    ),
    "neg_mean_absolute_error": RowMean("values", regression.absolute_errors, regression.neg_absolute_error),
    "neg_mean_absolute_percentage_error": RowMean("values", regression.relative_errors),
    "neg_median_absolute_error": OfAllRows("values", regression.neg_median_error, tolerates_rounding=True),
    "neg_max_error": OfAllRows("values", regression.neg_max_error, tolerates_rounding=True),
    "explained_variance": OfAllRows("values", regression.explained_variance, tolerates_rounding=True),
    "accuracy": RowMean("labels", labels.mistakes, labels.accuracy),
    "balanced_accuracy": FromCounts(labels.balanced_accuracy, labels.recalls),
    "matthews_corrcoef": FromCounts(labels.matthews),
    **_with_each_average("precision", labels.precisions),
    **_with_each_average("recall", labels.recalls),
    **_with_each_average("f1", labels.f1_scores),
    **_with_each_average("jaccard", labels.jaccard_scores),
    "neg_log_loss": RowMean("probabilities", probabilities.log_losses),
    "neg_brier_score": RowMean("probabilities", probabilities.brier_losses),
    "roc_auc": _area_under(probabilities.ROC),
    "roc_auc_ovr": _area_under(probabilities.ROC),
    "roc_auc_ovr_weighted": _area_under(probabilities.ROC, by_size=True),
    "average_precision": _area_under(probabilities.PRECISION_RECALL),
}


def check_scoring(scoring: Scoring, n_classes: int | None) -> None:
    """Refuse, before any work is done, a score that is unknown or does not suit the target."""
    if callable(scoring):
        return
    if not isinstance(scoring, str):
        raise InputError(f"The scoring is {scoring!r}; give one scorer's name, such as 'r2', or a function.")
    metric = METRICS.get(scoring)
    if scoring in DEVIANCES:
        if n_classes:
            raise InputError(f"{scoring!r} scores numbers, but the target holds classes. Try 'accuracy'.")
    elif metric is None:
        from sklearn.metrics import get_scorer_names

        known = get_scorer_names()
        if scoring not in known:
            nearest = get_close_matches(scoring, known, n=3, cutoff=0.5) or ["accuracy", "roc_auc", "r2"]
            raise InputError(f"There is no scorer named {scoring!r}. Try {quoted(nearest, 'or')}.")
    elif metric.needs == "values" and n_classes:
        raise InputError(f"{scoring!r} scores numbers, but the target holds classes. Try 'accuracy'.")
    elif metric.needs != "values" and not n_classes:
        raise InputError(f"{scoring!r} scores classes, but the target holds numbers. Try 'r2'.")
    elif scoring in OF_POSITIVE_CLASS and n_classes != 2:
        raise InputError(f"{scoring!r} needs two classes, and there are {n_classes}. Try '{scoring}_macro'.")


def scores_numbers(scoring: Scoring | None) -> bool | None:
    """True for a score of numbers, False for one of classes, and None where that cannot be told."""
    if isinstance(scoring, str):
        if scoring in METRICS:
            return METRICS[scoring].needs == "values"
        return scoring in DEVIANCES or scoring == "d2_absolute_error_score"
    # scikit-learn's `make_scorer` keeps its metric, whose module says what it is for.
    module = getattr(getattr(scoring, "_score_func", None), "__module__", None) or ""
    return module.endswith("_regression") if module.startswith("sklearn.") else None


def score_predictions(
    scoring: Scoring,
    y: np.ndarray,
    predictions: np.ndarray,
    weights: np.ndarray | None = None,
    classes: Sequence[Any] | np.ndarray | None = None,
) -> float:
    """The score of predictions that are already made, by any scorer name or `scorer(model, X, y)`.

    With `classes`, `y` holds positions in it and `predictions` is (rows, classes) probabilities; of two
    classes the second is the positive one. Otherwise `predictions` is (rows,) or (rows, 1).
    """
    check_scoring(scoring, None if classes is None else len(classes))
    y = np.asarray(y, float if classes is None else np.intp)
    predictions = np.asarray(predictions, float)
    if classes is None:
        predictions = predictions.reshape(len(y))
    if weights is not None:
        weights = np.asarray(weights, float)
    if isinstance(scoring, str) and scoring in METRICS:
        metric = METRICS[scoring]
        if metric.needs == "labels":
            predictions = predictions.argmax(axis=1)
        score = float(metric.compute(y, predictions, weights))
    elif isinstance(scoring, str) and scoring in DEVIANCES:
        score = deviance_score(scoring, y, predictions, weights)
    else:
        from featsift.dataset.metrics.foreign import score_through_scikit_learn

        score = score_through_scikit_learn(scoring, y, predictions, weights, classes)
    if not np.isfinite(score):
        raise undefined_score(scoring, len(y))
    return score


def undefined_score(scoring: Scoring, n_rows: int) -> InputError:
    return InputError(
        f"The score {scoring!r} is not defined on {n_rows:,} held-out rows, as happens when they hold "
        "one class only, or no event. Choose another score, or fewer folds."
    )
