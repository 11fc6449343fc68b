"""One Ranking from those of several targets."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from featsift.importance.pooling import (
    effect_scale,
    forest_scale,
    mean_score,
    pooled_clusters,
    pooled_notices,
    pooled_unit,
    target_spread,
)
from featsift.results import Analysis, ColumnResult, Ranking
from featsift.results.records import SEVERAL_TARGETS
from featsift.studies import Studies
from featsift.study import Study

Scales = dict[str, float]  # what one target's scores are divided by, for each method's key


def pooled_ranking(studies: Studies, rankings: Sequence[Ranking]) -> Ranking:
    """With one target, its own ranking."""
    if len(rankings) == 1:
        return rankings[0]
    first = rankings[0]
    scales = [_scales(study, ranking) for study, ranking in zip(studies.each, rankings, strict=True)]
    by_name = [{column.name: column for column in ranking.columns} for ranking in rankings]
    columns, strengths = [], []
    for name in studies.each[0].dataset.names:
        of_targets = [own[name] for own in by_name]
        columns.append(_pooled_column(of_targets, scales))
        strengths.append(_strength(of_targets, scales))
    columns = [columns[position] for position in np.argsort(-np.array(strengths), kind="stable")]

    place_of = {column.name: place for place, column in enumerate(columns)}
    clusters = pooled_clusters([ranking.clusters for ranking in rankings], scales)
    clusters.sort(key=lambda cluster: min(place_of[name] for name in cluster.members))
    cluster_of = {name: number for number, cluster in enumerate(clusters) for name in cluster.members}
    excluded = {found.name: found for own in rankings for found in own.excluded if found.name not in place_of}
    return Ranking(
        task=SEVERAL_TARGETS,
        target=f"{', '.join(studies.names[:-1])} and {studies.names[-1]}",
        target_description=" ".join(ranking.target_description for ranking in rankings),
        n_rows=studies.n_rows,
        columns=[replace(column, cluster=cluster_of.get(column.name)) for column in columns],
        excluded=list(excluded.values()),
        warnings=pooled_notices({ranking.target: ranking.warnings for ranking in rankings}),
        units={
            key: pooled_unit([own.units[key] for own in rankings], [own[key] for own in scales])
            for key in first.units
        },
        order="By the share of each target's variation that the column accounts for, on average.",
        clusters=clusters,
        carried=_distinct(ranking.carried for ranking in rankings),
        column_labels=first.column_labels,
        seed=first.seed,
        settings=pooled_settings(rankings),
        frame_library=first.frame_library,
        by_target={ranking.target: ranking for ranking in rankings},
    )


def pooled_settings(results: Sequence[Analysis]) -> dict[str, Any]:
    """One that differs among the targets is given for each."""
    settings = dict(results[0].settings)
    for key, value in settings.items():
        if any(result.settings[key] != value for result in results):
            settings[key] = {result.target: result.settings[key] for result in results}
    return settings


def _scales(study: Study, ranking: Ranking) -> Scales:
    scales = {key: forest_scale(study, unit) for key, unit in ranking.units.items()}
    if "lasso" in scales and ranking.settings.get("classic"):
        # The textbook Lasso fits even classes by least squares.
        target = study.dataset.target
        scales["lasso"] = float(target.values.std()) if target.n_classes else target_spread(study.dataset)
    elif "lasso" in scales:
        effects = [column.scores["lasso"].value for column in ranking.columns if "lasso" in column.scores]
        scales["lasso"] = effect_scale(study.dataset, effects)
    if "shap" in scales:
        scales["shap"] = target_spread(study.prewhitened)
    return scales


def _pooled_column(of_targets: list[ColumnResult], scales: list[Scales]) -> ColumnResult:
    scores = {}
    for key in scales[0]:
        own_scores = [column.scores.get(key) for column in of_targets]
        if any(own_scores):
            scores[key] = mean_score(own_scores, [own[key] for own in scales])
    return ColumnResult(
        name=of_targets[0].name,
        kind=of_targets[0].kind,
        scores=scores,
        missing_share=sum(column.missing_share for column in of_targets) / len(of_targets),
        telling_words=_distinct(column.telling_words[:3] for column in of_targets),
        direction_level=of_targets[0].direction_level,
    )


def _strength(of_targets: list[ColumnResult], scales: list[Scales]) -> float:
    """Forest scores are shares of a target's variation, and so is the square of a standardised effect."""
    total = 0.0
    for column, scale in zip(of_targets, scales, strict=True):
        shares = {key: score.value / scale[key] for key, score in column.scores.items()}
        if "lasso" in shares:
            shares["lasso"] **= 2
        unbiased = [shares[key] for key in ("gini_corrected", "mda", "lasso") if key in shares]
        total += sum(unbiased or shares.values())
    return total


def _distinct(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))
