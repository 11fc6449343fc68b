"""Mean Decrease Accuracy of a whole forest by a chosen score, out of bag or over folds."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.metrics import METRICS, Scoring, check_scoring, score_predictions, undefined_score
from featsift.dataset.metrics.kinds import Metric, OfAllRows
from featsift.dataset.prewhitening import LONG_MEMORY, prewhiten
from featsift.importance.forest.scores import MAX_TREE_ROWS, Estimate
from featsift.importance.forest.shared_scores import as_importance
from featsift.importance.permutation.measuring import counting, measure
from featsift.importance.permutation.shuffles import conditional_shuffles, related_shuffles
from featsift.importance.permutation.summary import Fold, shufflable, summarise
from featsift.importance.permutation.tallies import Request, Truth, make_tally
from featsift.importance.permutation.tree_engine import TreeEngine
from featsift.models.imported.bags import forest_bags, rows_out_of_bag
from featsift.models.imported.own_forest import forest_model
from featsift.models.trees.forest import Forest, fit_forest
from featsift.models.trees.settings import ForestSettings
from featsift.results import Importance, Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import as_seed, generator
from featsift.screening.duplicates import tie_duplicates

FORWARD_FOLDS = 5


def scored_mda(
    dataset: Dataset,
    settings: ForestSettings,
    *,
    cv: Any,
    scoring: Scoring | None,
    relative: bool,
    n_repeats: int,
    units: FeatureGroups,
    conditional: bool,
    seed: int,
    runner: Runner,
    or_absolute: bool = False,
) -> Importance:
    """With no `cv`, each row is predicted by the trees that did not see it.

    `or_absolute` gives the plain fall where a score at or below zero leaves no relative one.
    """
    if cv is None or isinstance(cv, Integral):
        dataset = tie_duplicates(dataset)
    if cv is None and prewhiten(dataset, LONG_MEMORY) is not dataset:
        # A chosen score needs the target as it is, and trees that saw both past and future fill in any walk.
        cv = FORWARD_FOLDS
    n_classes = len(dataset.target.classes)
    scoring = scoring or ("r2" if not n_classes else "accuracy" if relative else "neg_brier_score")
    check_scoring(scoring, n_classes)
    dataset.binned(runner)
    splits = [None] if cv is None else shufflable(dataset.splits(cv, seed))
    folds, notices = [], list(dataset.notices)
    with counting(runner, "Folds", len(splits)) as advance:
        for number, split in enumerate(splits):
            rng = generator(seed, "scored folds", number)
            parts = [dataset] if split is None else [dataset.take(rows) for rows in split]
            train, *held_out = (part.sample(MAX_TREE_ROWS, rng) for part in parts)
            forest = fit_forest(train, settings, as_seed(rng), runner)
            test, bags = (held_out[0], None) if held_out else _out_of_bag(forest, train)
            if conditional:
                shuffles = conditional_shuffles(
                    test, units, np.arange(len(units.names)), n_repeats, as_seed(rng), runner
                )
            else:
                shuffles = related_shuffles(test.rows, n_repeats, rng)
            model, codes = forest_model(forest, dataset.columns), test.binned().codes
            n_bytes = 8 * round(test.n_rows * test.values.stored_per_row)
            engine = TreeEngine(
                model, codes, test.n_rows, units.of_column, len(units.names), n_bytes, runner, bags
            )
            metric, request = _metric(scoring, test)
            truth = Truth(test.target.values, test.weights, n_classes)
            tally = make_tally(str(scoring), metric, request, truth, engine.baseline([request])[request])
            scores = measure(engine, {"": tally}, shuffles, runner)[""]
            if np.isfinite(scores.after).all():
                folds.append(Fold(scores, test.rows, train.n_rows))
            advance()
    if not folds:
        raise undefined_score(scoring, test.n_rows)
    if len(folds) < len(splits):
        message = f"{scoring!r} is defined on only {len(folds)} of the {len(splits)} folds; those were used."
        notices.append(Notice("folds_left_out", message))
    if max(part.n_rows for part in parts) > MAX_TREE_ROWS:
        message = (
            f"Each forest was fitted and scored on at most {MAX_TREE_ROWS:,} of the {dataset.n_rows:,} rows."
        )
        notices.append(Notice("rows_sampled", message))
    if or_absolute and min(fold.scores.before[0] for fold in folds) <= 0:
        relative = False
    falls = summarise(folds, relative)
    name = scoring if isinstance(scoring, str) else "the score"
    return as_importance(
        dataset,
        units,
        Estimate(falls.each.mean(axis=1), falls.half_widths),
        "Conditional Mean Decrease Accuracy" if conditional else "Mean Decrease Accuracy",
        f"share of {name} lost when shuffled" if relative else f"fall in {name} when shuffled",
        interval=falls.interval,
        warnings=notices,
    )


def _out_of_bag(forest: Forest, train: Dataset) -> tuple[Dataset, np.ndarray]:
    """The rows that are out of some bag, and their bits."""
    rows, bags = rows_out_of_bag(forest_bags(forest, train.n_rows), train.n_rows)
    return train if len(rows) == train.n_rows else train.take(rows), bags


def _metric(scoring: Scoring, test: Dataset) -> tuple[Metric, Request]:
    classes = test.target.classes
    if isinstance(scoring, str) and scoring in METRICS:
        metric = METRICS[scoring]
    else:
        metric = OfAllRows(
            "probabilities" if classes else "values", partial(_score_each, scoring, classes or None)
        )
    return metric, Request(
        "predict" if metric.needs in ("values", "labels") else "predict_proba", metric.needs
    )


def _score_each(
    scoring: Scoring, classes: Any, y: np.ndarray, predicted: np.ndarray, weights: Any
) -> np.ndarray:
    if classes and predicted.shape[-1] == 1:
        predicted = np.concatenate([1 - predicted, predicted], axis=-1)
    return np.array([score_predictions(scoring, y, one, weights, classes) for one in predicted])
