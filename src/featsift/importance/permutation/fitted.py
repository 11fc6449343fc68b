"""Shuffling one table for one fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.random import sample_without_replacement

from featsift.dataset import FeatureGroups
from featsift.dataset.columns import encode_columns, learn_columns
from featsift.dataset.metrics import undefined_score
from featsift.dataset.resampling import Rows
from featsift.dataset.values import as_values
from featsift.errors import InputError
from featsift.importance.permutation.accumulators import Accumulator, no_class_scores
from featsift.importance.permutation.engines.choice import EngineChoice, choose_engine, out_of_bag_engine
from featsift.importance.permutation.engines.general import GeneralEngine
from featsift.importance.permutation.measuring import ShuffleScores, measure
from featsift.importance.permutation.model_input import ModelInput, as_model_input
from featsift.importance.permutation.predictions import Predictions, Request
from featsift.importance.permutation.scorer_reading import read_scorers
from featsift.importance.permutation.scorers import (
    Outcome,
    Scorers,
    ready_score_accumulators,
)
from featsift.importance.permutation.shuffles import (
    Shuffles,
    conditional_shuffles,
    related_shuffles,
    scikit_learn_shuffles,
)
from featsift.importance.permutation.subsamples import (
    N_SUBSAMPLES,
    N_SUBSAMPLES_IF_SLOW,
    Subsamples,
    measure_predictions,
    with_half_widths_over_rows,
)
from featsift.importance.permutation.summary import Fold
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.tables.containers import as_table


@dataclass(frozen=True, kw_only=True, eq=False)
class PermutationOptions:
    scoring: Any
    n_repeats: int
    max_samples: int | float
    feature_groups: FeatureGroups
    wanted: np.ndarray  # the feature groups to score
    conditional: bool
    oob: bool
    per_class: bool
    seed: int
    n_jobs: int | None
    runner: Runner

    @property
    def wanted_of_column(self) -> np.ndarray:
        """The position in `wanted` of each column's feature group, or -1."""
        positions = np.full(len(self.feature_groups.names), -1, np.int32)
        positions[self.wanted] = np.arange(len(self.wanted))
        return positions[self.feature_groups.of_column]


class ScoredTable(NamedTuple):
    """What a model is scored on."""

    table: ModelInput
    outcome: Outcome
    rows: Rows

    def take(self, rows: np.ndarray) -> "ScoredTable":
        table = as_model_input(self.table.take(rows))
        return ScoredTable(table, self.outcome.take(rows), self.rows.take(rows))


class MeasuredModel(NamedTuple):
    """The shuffles of one fitted model."""

    folds: dict[str, Fold]  # by scorer
    titles: dict[str, str]
    path: str
    path_reason: str
    classes: np.ndarray | None
    y: Any  # of the rows that were scored


def measure_fitted(
    estimator: Any, data: ScoredTable, options: PermutationOptions, n_training_rows: int = 0, n_folds: int = 1
) -> MeasuredModel:
    scorers = read_scorers(estimator, options.scoring, data.outcome.y)
    if options.per_class and scorers.classes is None:
        raise InputError("per_class=True needs a classifier and one label for each row; leave it out.")
    # As in scikit-learn, one stream draws the sample and then the shuffles.
    state = np.random.RandomState(options.seed)
    n_rows = data.rows.count
    whole_table_scores = {}

    if options.oob:
        choice, unseen = out_of_bag_engine(scorers, data.table, options.wanted_of_column, options.runner)
        if len(unseen) < n_rows:
            data = data.take(unseen)
    else:
        n_sampled = _sample_size(options.max_samples, n_rows)
        if n_sampled < n_rows:
            # As in scikit-learn, falls are measured from the score of the whole table.
            whole_table_scores = scorers.score_table(data.outcome, data.table.copy())
            data = data.take(sample_without_replacement(n_rows, n_sampled, random_state=state))
        choice = choose_engine(
            scorers, data.table, data.outcome, options.wanted_of_column, options.n_jobs, options.runner
        )

    folds = {}
    for key, scores in _score_shuffles(choice, scorers, data, state, options, n_folds).items():
        if scorers.need_only_predictions and np.isnan(scores.after).any():
            raise undefined_score(scorers.title(key), data.rows.count)
        folds[key] = Fold(scores, data.rows, n_training_rows, whole_table_scores.get(key))
    titles = {key: scorers.title(key) for key in folds}
    return MeasuredModel(folds, titles, choice.path, choice.reason, scorers.classes, data.outcome.y)


def _sample_size(max_samples: int | float, n_rows: int) -> int:
    size = max_samples if isinstance(max_samples, int) else int(max_samples * n_rows)
    if not 1 <= size <= n_rows:
        raise InputError(
            f"max_samples must be <= n_samples and leave a row; it gives {size:,} of {n_rows:,}."
        )
    return size


def _score_shuffles(
    choice: EngineChoice,
    scorers: Scorers,
    data: ScoredTable,
    state: np.random.RandomState,
    options: PermutationOptions,
    n_folds: int,
) -> dict[str, ShuffleScores]:
    baseline = choice.engine.baseline(scorers.requests)
    if not choice.gives_scores:
        accumulators = scorers.accumulators(baseline, data.outcome, options.per_class)
    elif options.per_class:
        raise no_class_scores(str(options.scoring or "score"))
    else:
        accumulators = ready_score_accumulators(baseline)
    shuffles = _shuffles(data, state, options)
    scores = measure(choice.engine, accumulators, shuffles, options.runner)
    if n_folds > 1:
        return scores
    if choice.gives_scores:
        measure_subsamples = partial(_measure_scorer, scorers, data, accumulators, shuffles, options)
    else:
        measure_subsamples = partial(
            measure_predictions, choice.engine, accumulators, shuffles, options.runner
        )
    count = N_SUBSAMPLES if scorers.are_our_metrics and not choice.gives_scores else N_SUBSAMPLES_IF_SLOW
    draw = partial(_draw_subsamples, scorers, data, count, options.seed)
    return with_half_widths_over_rows(scores, data.rows, draw, measure_subsamples)


def _draw_subsamples(scorers: Scorers, data: ScoredTable, count: int, seed: int) -> Subsamples:
    classes = None
    if scorers.classes is not None and np.size(data.outcome.y) == data.rows.count:
        classes = np.asarray(data.outcome.y)
    return Subsamples.draw(data.rows, classes, count, generator(seed, "subsamples"))


def _measure_scorer(
    scorers: Scorers,
    data: ScoredTable,
    accumulators: Mapping[str, Accumulator],
    shuffles: Shuffles,
    options: PermutationOptions,
    subsamples: Subsamples,
    feature_groups: np.ndarray,
) -> dict[str, ShuffleScores]:
    """As `measure_predictions`, for a scorer that must be given the model."""
    engine = GeneralEngine(
        partial(_ask_scorer_of_subsamples, scorers, data.outcome, subsamples),
        data.table,
        feature_group_of_column=options.wanted_of_column,
        n_feature_groups=len(options.wanted),
        requests=[accumulator.request for accumulator in accumulators.values()],
        n_jobs=options.n_jobs,
        may_stack=False,
    )
    return measure(engine, accumulators, shuffles._replace(n_repeats=1), options.runner, feature_groups)


def _ask_scorer_of_subsamples(
    scorers: Scorers, outcome: Outcome, subsamples: Subsamples, X: Any, requests: Sequence[Request]
) -> Predictions:
    """As `ask_scorer`, with a score for each subsample."""
    table = as_model_input(X)

    def score_rows(rows: np.ndarray) -> np.ndarray:
        scores = scorers.score_table(outcome.take(rows), table.take(rows))
        return np.array([scores[request.method] for request in requests])

    scores = subsamples.scores(score_rows, len(requests))
    return {request: scores[[number]] for number, request in enumerate(requests)}


def _shuffles(data: ScoredTable, state: np.random.RandomState, options: PermutationOptions) -> Shuffles:
    if options.conditional:
        table = as_table(data.table.X)
        positions = range(data.table.n_columns)
        columns = learn_columns(table, positions)
        return conditional_shuffles(
            columns,
            as_values(encode_columns(table, positions, columns)),
            data.rows,
            feature_group_of_column=options.feature_groups.of_column,
            wanted=options.wanted,
            n_repeats=options.n_repeats,
            seed=options.seed,
            runner=options.runner,
        )
    if data.rows.independent:
        return scikit_learn_shuffles(state, data.rows.count, options.n_repeats)
    return related_shuffles(data.rows, options.n_repeats, generator(options.seed, "shuffles"))
