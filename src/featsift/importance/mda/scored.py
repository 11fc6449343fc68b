"""Mean Decrease Accuracy of a whole forest by a chosen score, out of bag or over folds."""

from numbers import Integral
from typing import Any

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.metrics import Scoring, check_scoring, undefined_score
from featsift.dataset.prewhitening import LONG_MEMORY, prewhiten
from featsift.importance.forest.scores import MAX_TREE_ROWS, Estimate
from featsift.importance.forest.shared_scores import as_importance
from featsift.importance.permutation.measuring import counting
from featsift.importance.permutation.own_forest import score_forest_shuffles
from featsift.importance.permutation.summary import shufflable, summarise
from featsift.models.trees.forest import fit_forest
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
            fold = score_forest_shuffles(
                forest,
                train,
                held_out[0] if held_out else None,
                scoring=scoring,
                feature_groups=units,
                n_repeats=n_repeats,
                conditional=conditional,
                rng=rng,
                runner=runner,
            )
            if fold is not None:
                folds.append(fold)
            advance()
    if not folds:
        raise undefined_score(scoring, parts[-1].n_rows)
    if len(folds) < len(splits):
        message = f"{scoring!r} is defined on only {len(folds)} of the {len(splits)} folds; those were used."
        notices.append(Notice("folds_left_out", message))
    if max(part.n_rows for part in parts) > MAX_TREE_ROWS:
        message = (
            f"Each forest was fitted and scored on at most {MAX_TREE_ROWS:,} of the {dataset.n_rows:,} rows."
        )
        notices.append(Notice("rows_sampled", message))
    if or_absolute and min(fold.baseline for fold in folds) <= 0:
        relative = False
    summary = summarise(folds, relative)
    name = scoring if isinstance(scoring, str) else "the score"
    return as_importance(
        dataset,
        units,
        Estimate(summary.estimate.values, summary.estimate.half_widths),
        "Conditional Mean Decrease Accuracy" if conditional else "Mean Decrease Accuracy",
        f"share of {name} lost when shuffled" if relative else f"fall in {name} when shuffled",
        interval=summary.interval,
        warnings=notices,
    )
