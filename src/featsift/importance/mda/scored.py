"""Mean Decrease Accuracy of a whole forest by a chosen score, out of bag or over folds."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.metrics import Scoring, undefined_score
from featsift.dataset.prewhitening import LONG_MEMORY, prewhiten
from featsift.dataset.resampling import Split
from featsift.importance.estimate import Estimate, as_importance
from featsift.importance.forest.clustered import grow_clustered_forest
from featsift.importance.forest.settings import MAX_TREE_ROWS, default_forest_settings
from featsift.importance.joint_scores import describe_clusters, with_clusters
from featsift.importance.permutation.measuring import counting
from featsift.importance.permutation.own_forest import score_forest_shuffles
from featsift.importance.permutation.summary import shufflable, summarise
from featsift.models.trees.forest import fit_forest
from featsift.models.trees.settings import ForestSettings, MaxFeatures
from featsift.results import Importance, Notice
from featsift.runtime.randomness import as_seed, generator
from featsift.screening.duplicates import tie_duplicates
from featsift.study import Study


@dataclass(frozen=True, kw_only=True)
class Shuffling:
    cv: Any = None  # with None, each row is predicted by the trees that did not see it
    relative: bool = False
    or_absolute: bool = False  # give the plain fall where a score at or below zero leaves no relative one
    conditional: bool = False
    n_repeats: int = 5


class ScoredMda(NamedTuple):
    estimate: Estimate
    unit: str
    interval: str  # what it is over
    notices: list[Notice]


def scored_forest_settings(
    study: Study,
    n_estimators: int | None = None,
    max_features: MaxFeatures = "auto",
    min_samples_leaf: int | float | None = None,
    max_depth: int | None = None,
) -> ForestSettings:
    """A forest that is scored as a whole is kept whole, so it has fewer trees."""
    study.dataset.binned(study.runner)
    return default_forest_settings(
        study.dataset, n_estimators or 100, max_features, min_samples_leaf or 1, max_depth
    )


def scored_importance(study: Study, settings: ForestSettings, shuffling: Shuffling, title: str) -> Importance:
    """Near-copies are shuffled together, and share the fall as they share the default score."""
    feature_groups, names = study.feature_groups, study.dataset.names
    # The textbook form shuffles each column alone, and the conditional one asks what a copy adds.
    if shuffling.relative or shuffling.conditional:
        joint = feature_groups
    else:
        joint = with_clusters(feature_groups, study.clusters, names)
    if len(joint.names) == len(feature_groups.names):
        found = scored_mda(study, settings, feature_groups, shuffling)
        estimate, clusters = found.estimate, []
    else:
        found = scored_mda(study, settings, joint, shuffling)
        sharing = grow_clustered_forest(study, default_forest_settings(study.prewhitened)).sharing
        estimate = sharing.by_feature_group(found.estimate, feature_groups)
        joint_scores = {"mda": sharing.joint_by_column(found.estimate)}
        clusters = describe_clusters(sharing, feature_groups, names, joint_scores)
    return as_importance(
        study, estimate, title, found.unit, interval=found.interval, clusters=clusters, warnings=found.notices
    )


def scored_mda(
    study: Study, settings: ForestSettings, feature_groups: FeatureGroups, shuffling: Shuffling
) -> ScoredMda:
    scoring = study.mda_scoring or _default_scoring(study.dataset, shuffling.relative)
    dataset, splits = _held_out_rows(study, shuffling.cv)
    folds, notices = [], dataset.notices
    with counting(study.runner, "Folds", len(splits)) as advance:
        for number, split in enumerate(splits):
            rng = generator(study.seed, "scored folds", number)
            train = dataset if split is None else dataset.take(split[0])
            train = train.sample(MAX_TREE_ROWS, rng, "Each forest")
            test = None if split is None else dataset.take(split[1]).sample(MAX_TREE_ROWS, rng)
            fold = score_forest_shuffles(
                fit_forest(train, settings, as_seed(rng), study.runner),
                train,
                test,
                scoring=scoring,
                feature_groups=feature_groups,
                n_repeats=shuffling.n_repeats,
                conditional=shuffling.conditional,
                is_only_fold=len(splits) == 1,
                rng=rng,
                runner=study.runner,
            )
            if fold is not None:
                folds.append(fold)
            notices = train.notices
            advance()
    if not folds:
        raise undefined_score(scoring, (test or train).n_rows)
    if len(folds) < len(splits):
        message = f"{scoring!r} is defined on only {len(folds)} of the {len(splits)} folds; those were used."
        notices = [*notices, Notice("folds_left_out", message)]

    is_relative = shuffling.relative
    if shuffling.or_absolute and min(fold.baseline for fold in folds) <= 0:
        is_relative = False
    summary = summarise(folds, is_relative)
    name = scoring if isinstance(scoring, str) else "the score"
    unit = f"share of {name} lost when shuffled" if is_relative else f"fall in {name} when shuffled"
    return ScoredMda(summary.estimate, unit, summary.interval, notices)


def _default_scoring(dataset: Dataset, is_relative: bool) -> Scoring:
    if not dataset.target.n_classes:
        return dataset.target.default_metric(dataset.weights)
    return "accuracy" if is_relative else "neg_brier_score"


def _held_out_rows(study: Study, cv: Any) -> tuple[Dataset, list[Split] | list[None]]:
    """The splits, where None stands for out-of-bag rows, and the dataset that they divide."""
    dataset = study.dataset
    if cv is None or isinstance(cv, Integral):
        dataset = tie_duplicates(dataset)
    dataset.binned(study.runner)
    # A chosen score needs the target as it is, and trees that saw both past and future fill in any walk.
    # So a wandering target is scored on folds that train on the past.
    if cv is None and prewhiten(dataset, LONG_MEMORY) is dataset:
        return dataset, [None]
    return dataset, shufflable(dataset.splits(cv, study.seed))
