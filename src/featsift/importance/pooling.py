"""One result from those of several targets, in which each target has equal say."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import pi, sqrt

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.prewhitening import LONG_MEMORY, prewhiten
from featsift.results import Cluster, Importance, Notice, Score
from featsift.results.records import SEVERAL_TARGETS
from featsift.studies import Studies
from featsift.study import Study


def pooled_importance(studies: Studies, results: Sequence[Importance]) -> Importance:
    """Of a forest. With one target, its own result."""
    if len(results) == 1:
        return results[0]
    pairs = zip(studies.each, results, strict=True)
    return mean_importance(studies, results, [forest_scale(study, result.unit) for study, result in pairs])


def mean_importance(studies: Studies, results: Sequence[Importance], scales: Sequence[float]) -> Importance:
    """Each target's scores are divided by its scale.

    The mean of the intervals' ends holds however the targets' errors are correlated.
    """
    by_target = dict(zip(studies.names, results, strict=True))
    first = results[0]
    scaled = [np.array([own.values, own.low, own.high]) / by for own, by in zip(results, scales, strict=True)]
    values, low, high = np.mean(scaled, axis=0)
    scale_of_key = [dict.fromkeys(("gini_corrected", "mda"), scale) for scale in scales]
    return Importance(
        names=first.names,
        values=values,
        low=low,
        high=high,
        method=first.method,
        unit=pooled_unit([result.unit for result in results], scales),
        interval=first.interval,
        task=SEVERAL_TARGETS,
        target_description=" ".join(result.target_description for result in results),
        n_rows=studies.n_rows,
        clusters=pooled_clusters([result.clusters for result in results], scale_of_key),
        warnings=pooled_notices({name: result.warnings for name, result in by_target.items()}),
        frame_library=first.frame_library,
        by_target=by_target,
    )


def forest_scale(study: Study, unit: str) -> float:
    """A forest's own scores are shares already. A fall in the user's score is set against its range."""
    if not unit.startswith("fall in"):
        return 1.0
    target, weights = study.dataset.target, study.dataset.weights
    guesses = np.tile(target.guess(weights), (study.dataset.n_rows, 1))
    scoring = study.scoring or target.default_metric(weights)
    return score_range(str(scoring), target.score(scoring, guesses, weights))


def score_range(metric: str, guess_score: float) -> float:
    """From guessing to a perfect score, which is 0 for a negated loss and otherwise 1."""
    if metric.startswith("neg_") or guess_score < -1e-6:
        return abs(guess_score) or 1.0
    return max(1 - guess_score, 1e-6)


def effect_scale(dataset: Dataset, effects: Sequence[float] = (), of_changes: bool = True) -> float:
    """The target's spread on the scale of its linear model, whose `effects` are per standard deviation."""
    if of_changes:
        dataset = prewhiten(dataset, LONG_MEMORY)
    target = dataset.target
    if target.linear_loss == "squared":
        return target_spread(dataset)
    if target.linear_loss == "poisson":
        # An effect on the logarithm is a share of the mean.
        return target_spread(dataset) / float(target.guess(dataset.weights)[0])
    # Classes and hazards follow a latent number: the model's score, plus logistic or extreme-value noise.
    noise = pi**2 / 3 if target.n_classes else pi**2 / 6
    return sqrt(noise + np.square(effects).sum())


def target_spread(dataset: Dataset) -> float:
    standard, scale = dataset.target.standardised()
    return scale.scale * sqrt(standard.impurity(dataset.weights)) or 1.0


def pooled_unit(units: Sequence[str], scales: Sequence[float]) -> str:
    if len(set(units)) == 1 and set(scales) == {1.0}:
        return f"{units[0]}; the mean over the targets"
    if units[0].startswith(("fall in", "share of")):
        return "share of each target's score that is lost when shuffled; the mean over the targets"
    return "size of its effect against each target's own spread; the mean over the targets"


def mean_score(scores: Sequence[Score | None], scales: Sequence[float]) -> Score:
    """A column that a target could not score counts as nothing for it."""
    value = low = high = 0.0
    for score, scale in zip(scores, scales, strict=True):
        if score is not None:
            value += score.value / scale
            low += score.low / scale
            high += score.high / scale
    return Score(value / len(scores), low / len(scores), high / len(scores))


def pooled_clusters(
    clusters: Sequence[list[Cluster]], scales: Sequence[Mapping[str, float]]
) -> list[Cluster]:
    """Targets with different rows can disagree. Then the first to list a column decides, and has no score."""
    by_members = [{frozenset(cluster.members): cluster for cluster in own} for own in clusters]
    pooled, placed = [], set[str]()
    for own in by_members:
        for members, cluster in own.items():
            if not placed.isdisjoint(members):
                continue
            placed |= members
            alike = [other[members] for other in by_members if members in other]
            scores = {}
            if len(alike) == len(clusters):
                for key in cluster.scores:
                    own_scales = [scale.get(key, 1.0) for scale in scales]
                    scores[key] = mean_score([each.scores.get(key) for each in alike], own_scales)
            pooled.append(Cluster(cluster.members, cluster.representative, scores, cluster.name))
    return pooled


def pooled_notices(by_target: Mapping[str, Sequence[Notice]]) -> list[Notice]:
    """What holds for all targets is said once, and the rest names its target."""
    n_targets_with = Counter(
        message for notices in by_target.values() for message in {notice.message for notice in notices}
    )
    pooled = {}
    for name, notices in by_target.items():
        for notice in notices:
            if n_targets_with[notice.message] < len(by_target):
                notice = _about(name, notice)
            pooled[notice.message] = notice
    return list(pooled.values())


def _about(target: str, notice: Notice) -> Notice:
    if notice.code == "no_better_than_guessing":
        # That code would condemn the whole result.
        message = f"No model clearly beats guessing for {target!r}, so its scores are unreliable."
        return Notice("target_not_predicted", message, [target])
    if repr(target) in notice.message:
        return notice
    return Notice(notice.code, f"For {target!r}: {notice.message}", notice.columns)
