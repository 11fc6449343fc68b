"""From a raw table to a Ranking."""

from collections.abc import Sequence
from math import isnan
from typing import Any

import numpy as np

from featsift.dataset import Dataset, FeatureGroupsLike
from featsift.errors import InputError, quoted
from featsift.importance.ranking.default import default_findings
from featsift.importance.ranking.findings import METHODS, Findings
from featsift.importance.ranking.profiles import leading_profiles
from featsift.results import ColumnResult, Ranking, Score
from featsift.results.records import Task
from featsift.runtime.forking import survives_fork
from featsift.runtime.memory import Memory
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState
from featsift.study import SharedOptions, Study

# Notices that stand above the results, in this order.
URGENT = ("no_better_than_guessing", "possible_leak")


@survives_fork
def rank(
    X: Any,
    y: Any,
    *,
    method: str | Sequence[str] | None = None,
    classic: bool = False,
    task: Task | None = None,
    drop: Sequence[Any] = (),
    include: Sequence[Any] = (),
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    feature_groups: FeatureGroupsLike | None = None,
    scoring: Any = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    client: Any = None,
    memory: Memory = None,
    progress: Progress = None,
) -> Ranking:
    """Score every column by Gini importance, Mean Decrease Accuracy and the Lasso, best first.

    `y`, `sample_weight`, `groups` and `time` hold a value for each row, or name a column of `X`.
    Identifiers and constant columns are left out unless named in `include`. `method` picks among "gini",
    "mda" and "lasso"; `scoring` is the scorer for MDA; `classic` gives the textbook forms.
    """
    options = SharedOptions.from_arguments(locals())
    methods = [method] if isinstance(method, str) else list(method or METHODS)
    if unknown := [name for name in methods if name not in METHODS]:
        raise InputError(f"There is no method {quoted(unknown)}; give {quoted(METHODS, 'or')}.")
    study = Study.load(X, y, options).screened(include)
    study.methods = tuple(methods)
    ranking = rank_study(study, classic=classic)
    ranking.settings = {
        "method": methods,
        "classic": classic,
        "scoring": getattr(scoring, "__name__", scoring and str(scoring)),
        "weighted": study.dataset.weights is not None,
        "grouped": groups is not None,
        "timed": time is not None,
    }
    return ranking


def rank_for_selection(study: Study, lasso_only: bool) -> Ranking:
    """The scores that stand beside the verdicts: all but the slow conditional one, and by no chosen score."""
    study.methods, study.scoring = ("lasso",) if lasso_only else METHODS, None
    return rank_study(study, light=True)


def rank_study(study: Study, *, classic: bool = False, light: bool = False) -> Ranking:
    """Of a screened table, by `study.methods`. `light` leaves out conditional importance."""
    dataset, seed, leaks = study.dataset, study.seed, study.leaks
    if classic:
        from featsift.importance.ranking.classic import classic_findings

        findings = classic_findings(
            dataset, study.methods, study.feature_groups, study.scoring, seed, study.runner
        )
    else:
        findings = default_findings(
            dataset, study.methods, study.feature_groups, study.scoring, light, seed, study.runner
        )
    notices = dataset.notices + leaks + findings.notices
    notices.sort(key=lambda notice: (*URGENT, notice.code).index(notice.code))
    columns = _column_results(dataset, findings, seed)
    return Ranking(
        task=dataset.target.task,
        target=dataset.target.name,
        n_rows=dataset.n_rows,
        classes=list(dataset.target.classes),
        positive_class=dataset.target.positive_class,
        columns=columns,
        excluded=dataset.excluded,
        warnings=notices,
        units=findings.units,
        order=findings.order,
        model=findings.model,
        clusters=findings.clusters,
        lasso_path=findings.lasso_path,
        carried=dataset.carried,
        seed=seed,
        frame_library=dataset.frame_library,
    )


def _column_results(dataset: Dataset, findings: Findings, seed: int) -> list[ColumnResult]:
    """In rank order. The clusters are put in the order of their best member."""
    names, order = dataset.names, np.argsort(-findings.strength, kind="stable").tolist()
    place = {names[column]: at for at, column in enumerate(order)}
    findings.clusters.sort(key=lambda cluster: min(place[name] for name in cluster.members))
    cluster_of = {name: at for at, cluster in enumerate(findings.clusters) for name in cluster.members}
    profiles = leading_profiles(dataset, order, seed)
    scores = {method: table.tolist() for method, table in findings.scores.items()}
    missing_shares = dataset.missing_shares().tolist()
    return [
        ColumnResult(
            name=names[column],
            kind=dataset.columns[column].kind,
            scores={
                method: Score(*rows[column]) for method, rows in scores.items() if not isnan(rows[column][0])
            },
            missing_share=missing_shares[column],
            lasso_sign=0 if findings.lasso_signs is None else int(findings.lasso_signs[column]),
            cluster=cluster_of.get(names[column]),
            profile=profiles.get(column),
        )
        for column in order
    ]
