"""From the scores of the methods to the result that users get."""

from math import isnan

import numpy as np

from featsift.importance.joint_scores import describe_clusters
from featsift.importance.method_scores import MethodScores
from featsift.importance.methods import unit_of
from featsift.importance.order import Order
from featsift.importance.ranking.direction import leading_directions, signed_level
from featsift.importance.ranking.profiles import leading_profiles
from featsift.importance.ranking.telling_words import telling_words
from featsift.results import Cluster, ColumnResult, Notice, Ranking, Score
from featsift.results.records import without_repeats
from featsift.study import Study


def assemble_ranking(study: Study, scores: dict[str, MethodScores], order: Order) -> Ranking:
    dataset = study.dataset
    best_first = np.argsort(-order.strength, kind="stable").tolist()
    clusters = _clusters(study, scores, best_first)
    models = [found.model for found in scores.values() if found.model is not None]
    paths = [found.lasso_path for found in scores.values() if found.lasso_path is not None]

    # The notices that change how the rest is read come first.
    notices = [*study.leaks, *dataset.notices]
    if models and not any(model.beats_guessing for model in models):
        message = "No model clearly beats guessing on unseen rows, so this ranking is unreliable."
        notices.insert(0, Notice("no_better_than_guessing", message))
    for found in scores.values():
        notices += found.notices

    return Ranking(
        task=dataset.target.task,
        target=dataset.target.name,
        target_description=dataset.target.description,
        profile_measure=dataset.target.for_pictures()[1],
        n_rows=dataset.n_rows,
        classes=list(dataset.target.classes),
        positive_class=dataset.target.positive_class,
        columns=_column_results(study, scores, clusters, best_first),
        excluded=dataset.excluded,
        warnings=without_repeats(notices),
        units={key: found.unit or unit_of(key) for key, found in scores.items()},
        order=order.sentence,
        model=max((model.score for model in models), key=lambda model: model.score, default=None),
        clusters=clusters,
        lasso_path=paths[0] if paths else None,
        carried=dataset.carried,
        column_labels=dataset.column_labels,
        seed=study.seed,
        frame_library=dataset.frame_library,
    )


def _clusters(study: Study, scores: dict[str, MethodScores], best_first: list[int]) -> list[Cluster]:
    """In the order of their best member. The first method that shares scores orders the members."""
    sharings = [found.sharing for found in scores.values() if found.sharing is not None]
    if not sharings:
        return []
    names = study.dataset.names
    joint = {key: found.joint for key, found in scores.items() if found.joint is not None}
    clusters = describe_clusters(sharings[0], study.feature_groups, names, joint)
    place_of = {names[column]: place for place, column in enumerate(best_first)}
    return sorted(clusters, key=lambda cluster: min(place_of[name] for name in cluster.members))


def _column_results(
    study: Study, scores: dict[str, MethodScores], clusters: list[Cluster], best_first: list[int]
) -> list[ColumnResult]:
    dataset = study.dataset
    cluster_of = {name: number for number, cluster in enumerate(clusters) for name in cluster.members}
    # A selection draws the columns that it keeps, once it knows them.
    drawn = [] if study.is_brief else best_first
    profiles = leading_profiles(dataset, drawn, study.seed)
    directions = leading_directions(dataset, drawn, study.seed)
    all_signs = [found.signs for found in scores.values() if found.signs is not None]
    # Plain lists, since a wide table has very many columns.
    signs = all_signs[0].tolist() if all_signs else [0] * len(best_first)
    intervals = {key: np.column_stack(found.by_column).tolist() for key, found in scores.items()}
    missing_shares = dataset.missing_shares().tolist()
    return [
        ColumnResult(
            name=dataset.names[column],
            kind=dataset.columns[column].kind,
            scores={
                key: Score(*rows[column]) for key, rows in intervals.items() if not isnan(rows[column][0])
            },
            missing_share=missing_shares[column],
            lasso_sign=int(signs[column]),
            cluster=cluster_of.get(dataset.names[column]),
            profile=profiles.get(column),
            direction=directions.get(column, 0),
            direction_level=signed_level(dataset.columns[column]),
            telling_words=telling_words(dataset, column, study.seed),
        )
        for column in best_first
    ]
