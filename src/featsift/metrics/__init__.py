"""Weighted scores under scikit-learn's scorer names; higher is always better.

The common ones are computed here, for many sets of predictions at once and without scikit-learn.
"""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from featsift.errors import InputError, quoted
from featsift.metrics import labels, probabilities, regression

Scoring = str | Callable[..., Any]
Needs = Literal["values", "labels", "probabilities", "ranks"]


class Metric(NamedTuple):
    needs: Needs
    compute: Callable[[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]  # (y, predicted, weights)
    two_classes_only: bool = False


METRICS = {
    "r2": Metric("values", regression.r2),
    "explained_variance": Metric("values", regression.explained_variance),
    "neg_mean_squared_error": Metric("values", regression.neg_squared_error),
    "neg_root_mean_squared_error": Metric("values", regression.neg_root_squared_error),
    "neg_mean_absolute_error": Metric("values", regression.neg_absolute_error),
    "neg_mean_absolute_percentage_error": Metric("values", regression.neg_percentage_error),
    "neg_median_absolute_error": Metric("values", regression.neg_median_error),
    "neg_max_error": Metric("values", regression.neg_max_error),
    "accuracy": Metric("labels", labels.accuracy),
    "balanced_accuracy": Metric("labels", labels.balanced_accuracy),
    "matthews_corrcoef": Metric("labels", labels.matthews),
    "neg_log_loss": Metric("probabilities", probabilities.neg_log_loss),
    "neg_brier_score": Metric("probabilities", probabilities.neg_brier),
    "roc_auc": Metric("ranks", probabilities.roc_auc),
    "roc_auc_ovr": Metric("ranks", probabilities.roc_auc),
    "roc_auc_ovr_weighted": Metric("ranks", partial(probabilities.roc_auc, average="weighted")),
    "average_precision": Metric("ranks", probabilities.average_precision),
} | {
    f"{kind}_{average}".rstrip("_"): Metric(
        "labels", partial(labels.overlap, kind=kind, average=average), two_classes_only=not average
    )
    for kind in ("precision", "recall", "f1", "jaccard")
    for average in ("", "macro", "micro", "weighted")
}


def check_scoring(scoring: Scoring, n_classes: int | None) -> None:
    """Refuse, before any work is done, a score that is unknown or does not suit the target."""
    if callable(scoring):
        return
    if not isinstance(scoring, str):
        raise InputError(f"The scoring is {scoring!r}; give one scorer's name, such as 'r2', or a function.")
    metric = METRICS.get(scoring)
    if metric is None:
        from sklearn.metrics import get_scorer_names

        if scoring not in (known := get_scorer_names()):
            nearest = get_close_matches(scoring, known, 3, 0.5) or ["accuracy", "roc_auc", "r2"]
            raise InputError(f"There is no scorer named {scoring!r}. Try {quoted(nearest, 'or')}.")
    elif metric.needs == "values" and n_classes:
        raise InputError(f"{scoring!r} scores numbers, but the target holds classes. Try 'accuracy'.")
    elif metric.needs != "values" and not n_classes:
        raise InputError(f"{scoring!r} scores classes, but the target holds numbers. Try 'r2'.")
    elif metric.two_classes_only and n_classes != 2:
        raise InputError(f"{scoring!r} needs two classes, and there are {n_classes}. Try '{scoring}_macro'.")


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
        elif classes is not None and len(classes) == 2:
            predictions = predictions[:, 1:]
        score = float(metric.compute(y, predictions, weights))
    else:
        score = _score_through_scikit_learn(scoring, y, predictions, weights, classes)
    if not np.isfinite(score):
        raise undefined_score(scoring, len(y))
    return score


def undefined_score(scoring: Scoring, n_rows: int) -> InputError:
    return InputError(
        f"The score {scoring!r} is not defined on {n_rows:,} held-out rows, as happens when they hold "
        "one class only. Choose another score, or fewer folds."
    )


def _score_through_scikit_learn(
    scoring: Scoring, y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None, classes: Any
) -> float:
    from sklearn.metrics import get_scorer

    from featsift.metrics.foreign import apply_scorer

    if callable(scoring):
        return apply_scorer(scoring, y, predictions, weights, None if classes is None else np.array(classes))
    try:
        # Named scorers take the class 1 as the positive one, whatever the user's labels are.
        numbers = None if classes is None else np.arange(len(classes))
        return apply_scorer(get_scorer(scoring), y, predictions, weights, numbers)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"The score {scoring!r} does not suit this target; try another. {error}") from error
