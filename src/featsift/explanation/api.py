"""One call that explains a fitted model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from featsift.dataset import Dataset, FeatureGroups, FeatureGroupsLike
from featsift.docstrings import shared_parameters
from featsift.errors import InputError
from featsift.explanation.effects import DIRECTIONS, column_effect
from featsift.explanation.inputs import ExplainInputs
from featsift.explanation.model import Contributions, ExplainedModel
from featsift.explanation.over_time import OverTime, follow_over_time
from featsift.importance.estimate import Estimate
from featsift.importance.joint_scores import with_clusters
from featsift.importance.permutation.api import permutation_importance
from featsift.importance.permutation.result import PermutationImportance
from featsift.keywords import corrects_keywords
from featsift.results import Cluster, ColumnResult, Notice
from featsift.results.disclosure import LEAST_ROWS
from featsift.results.explanation import Effect, Explanation
from featsift.runtime.forking import survives_fork
from featsift.runtime.parallel import Runner
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState, as_seed, generator
from featsift.study import Study

# Contributions are held for every column of the rows that are drawn.
MOST_ROWS = 5_000
MOST_CELLS = 2**24
MOST_EFFECTS = 200


@survives_fork
@corrects_keywords
@shared_parameters()
def explain(
    model: Any,
    X: Any,
    y: Any = None,
    time: Any = None,
    *,
    groups: Any = None,
    scoring: str | Callable[..., float] | None = None,
    feature_groups: FeatureGroupsLike | None = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Explanation:
    """What a fitted model relies on, which way each column moves it, and whether that can be trusted.

    Parameters
    ----------
    model : estimator or Booster
        A fitted classifier, regressor or pipeline, or a `Booster` of LightGBM or XGBoost.
    X : table, array or sparse matrix
        Rows that the model has not seen, as it takes them.
    y : array-like, str or int, optional
        The target, or the name or position of a column of `X`. Without it there is no permutation
        importance, and no check for leaks.
    time : array-like or str, optional
        The time of each row, or the name of a column. The leading columns are then scored period by period.
    groups : array-like or str, optional
        The subject of each row, or the name of a column. Intervals then allow for related rows.
    scoring : str or callable, optional
        One of scikit-learn's scorers.
        By default ROC AUC for two classes, log loss for more, and otherwise R2.
    $feature_groups
    $random_state
    $n_jobs
    $progress

    Returns
    -------
    Explanation
        It prints as a table, and has `to_frame()`, `plot()`, `reasons(row)` and `to_html()`.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> explanation = fs.explain(Ridge(alpha=0.1).fit(X[:300], y[:300]), X[300:], y[300:])
    >>> sorted(explanation.names[:2])
    ['bmi', 's5']
    >>> explanation.effects["s3"].shape
    'falls'
    """
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise InputError(f"The scoring is {scoring!r}; give one scorer's name, such as 'r2', or a function.")
    inputs = ExplainInputs.create(model, X, y, groups, time, n_jobs)
    explained, dataset, seed = inputs.model, inputs.dataset, as_seed(random_state)
    study = Study(
        dataset, dataset.feature_groups(feature_groups), seed, Runner.create(n_jobs, progress=progress)
    )
    joint = with_clusters(study.feature_groups, study.clusters, dataset.names)
    related = [members for members in joint.members() if len(members) > 1]
    alone: dict[str, Estimate] = {}
    together: dict[str, Estimate] = {}
    notices: list[Notice] = []

    metric = score = None
    if inputs.y is not None:
        scoring = scoring or _default_scoring(inputs)
        shuffle = partial(_shuffle, inputs, scoring, seed, progress)
        importance = shuffle()
        metric, score = scoring if isinstance(scoring, str) else "your score", importance.baseline
        alone["permutation"] = Estimate(importance.values, importance.low, importance.high)
        if related:
            found = shuffle(related)
            together["permutation"] = Estimate(found.values, found.low, found.high)
        notices += map(_with_remedy_for_a_model, study.leaks)

    rows = _drawn_rows(explained, seed)
    sample = dataset.take(rows)
    shap = explained.shap(rows, progress)
    contributions = shap or explained.changes(rows, sample)
    key = "shap" if shap else "effect"
    alone[key] = _mean_sizes(contributions.values, sample)
    if related:
        sums = [contributions.values[:, members].sum(axis=1) for members in related]
        together[key] = _mean_sizes(np.stack(sums, axis=1), sample)
    notices += _contribution_notices(explained, len(rows), has_shap=shap is not None)

    # By the first score, and where that ties, by the second.
    order = np.lexsort([-estimate.values for estimate in reversed(alone.values())]).tolist()
    effects = _effects(inputs, sample, contributions, order[:MOST_EFFECTS])
    over_time = OverTime([], [], [])
    if inputs.time is not None:
        # A column whose effect has reversed may have no importance left, so the model's reliance decides.
        relied_on = [
            column
            for column in np.argsort(-alone[key].values, kind="stable")
            if alone[key].values[column] > 0
        ]
        over_time = follow_over_time(
            explained, replace(dataset, notices=[]), inputs.y, inputs.time, relied_on, seed
        )
    return Explanation(
        model=explained.name,
        columns=_columns(dataset, order, alone, effects, related),
        effects=effects,
        output=explained.output_name(contributions.output),
        metric=metric,
        score=score,
        clusters=_clusters(study.feature_groups, dataset.names, order, related, together),
        effects_over_time=over_time.effects,
        period_labels=over_time.period_labels,
        warnings=notices + over_time.notices,
        task=dataset.target.task,
        positive_class=str(explained.classes[1]) if len(explained.classes) == 2 else None,
        n_rows=dataset.n_rows,
        frame_library=explained.table.library,
        _find_reasons=partial(explained.reasons, shap.output, rows) if shap else None,
    )


def _default_scoring(inputs: ExplainInputs) -> str:
    """For classes, one that moves with every probability. Accuracy misses small effects and rare classes."""
    model = inputs.model
    if not model.classes:
        return "r2"
    if set(np.unique(np.asarray(inputs.y)).tolist()) != set(model.classes):
        return "accuracy"
    if len(model.classes) == 2 and (model.has_probabilities or hasattr(model.estimator, "decision_function")):
        return "roc_auc"
    return "neg_log_loss" if model.has_probabilities else "balanced_accuracy"


def _shuffle(
    inputs: ExplainInputs,
    scoring: Any,
    seed: int,
    progress: Progress,
    related: list[np.ndarray] | None = None,
) -> PermutationImportance:
    """Of each column, or of each list of `related` ones."""
    model = inputs.model
    return permutation_importance(
        model.estimator,
        model.table.X,
        inputs.y,
        scoring=scoring,
        # With few rows, chance in the shuffles is much of the interval, and more of them cost little.
        n_repeats=10 if model.table.n_rows <= MOST_ROWS else 5,
        feature_groups=None if related is None else [members.tolist() for members in related],
        columns=None if related is None else [model.table.names[members[0]] for members in related],
        groups=inputs.groups,
        time=inputs.time,
        random_state=seed,
        n_jobs=model.n_jobs,
        progress=progress,
    )


def _with_remedy_for_a_model(leak: Notice) -> Notice:
    finding, _, _ = leak.message.rpartition(" If not, add --drop")
    pronoun = "it" if len(leak.columns) == 1 else "them"
    return replace(leak, message=f"{finding} If not, the score is too good: fit the model without {pronoun}.")


def _drawn_rows(model: ExplainedModel, seed: int) -> np.ndarray:
    table = model.table
    most = int(np.clip(MOST_CELLS // (table.n_columns * max(1, len(model.classes))), 200, MOST_ROWS))
    return np.sort(
        generator(seed, "contributions").choice(table.n_rows, min(most, table.n_rows), replace=False)
    )


def _mean_sizes(contributions: np.ndarray, sample: Dataset) -> Estimate:
    """Of each column's contributions, over rows and outputs."""
    shares = np.abs(contributions).mean(axis=2) / sample.n_rows
    buckets = sample.rows.buckets(64)
    sums = np.zeros((buckets.count, shares.shape[1]))
    np.add.at(sums, buckets.of_row, shares)
    return Estimate.around(sums.sum(axis=0), buckets.half_width(sums))


def _contribution_notices(model: ExplainedModel, n_drawn: int, has_shap: bool) -> list[Notice]:
    notices = []
    if not has_shap:
        message = (
            f"There are no exact SHAP values for this {model.name}, and so no reasons for single rows. "
            "Each effect is the change in its output when the column is set to typical values."
        )
        notices.append(Notice("no_shap_values", message))
    if n_drawn < model.table.n_rows:
        purpose = "SHAP values" if has_shap else "Effects"
        notices.append(
            Notice("rows_sampled", f"{purpose} used {n_drawn:,} of the {model.table.n_rows:,} rows.")
        )
    return notices


def _effects(
    inputs: ExplainInputs, sample: Dataset, contributions: Contributions, columns: list[int]
) -> dict[str, Effect]:
    classes = inputs.model.classes
    may_be_named = np.ones(contributions.values.shape[2])
    if len(classes) > 2 and inputs.y is not None:
        may_be_named = inputs.model.outcomes(inputs.y).sum(axis=0) >= LEAST_ROWS
    effects = {}
    for column in columns:
        values = contributions.values[:, column]
        output = int((np.abs(values).mean(axis=0) * may_be_named).argmax())
        towards = str(classes[output]) if len(classes) > 2 and values.any() else None
        effects[sample.names[column]] = column_effect(sample, column, values[:, output], towards)
    return effects


def _columns(
    dataset: Dataset,
    order: list[int],
    scores: dict[str, Estimate],
    effects: dict[str, Effect],
    related: list[np.ndarray],
) -> list[ColumnResult]:
    cluster_of = {column: number for number, members in enumerate(related) for column in members.tolist()}
    missing_shares = dataset.missing_shares()
    columns = []
    for column in order:
        name = dataset.names[column]
        columns.append(
            ColumnResult(
                name,
                dataset.columns[column].kind,
                {key: estimate.score(column) for key, estimate in scores.items()},
                missing_share=float(missing_shares[column]),
                cluster=cluster_of.get(column),
                direction=DIRECTIONS.get(effects[name].shape, 0) if name in effects else 0,
            )
        )
    return columns


def _clusters(
    feature_groups: FeatureGroups,
    names: list[str],
    order: list[int],
    related: list[np.ndarray],
    scores: dict[str, Estimate],
) -> list[Cluster]:
    places = np.argsort(order)
    clusters = []
    for number, members in enumerate(related):
        best_first = [names[column] for column in members[np.argsort(places[members])]]
        is_users = feature_groups.is_grouped[members[0]]
        clusters.append(
            Cluster(
                members=best_first,
                representative=best_first[0],
                scores={key: estimate.score(number) for key, estimate in scores.items()},
                name=feature_groups.names[feature_groups.of_column[members[0]]] if is_users else None,
            )
        )
    return clusters
