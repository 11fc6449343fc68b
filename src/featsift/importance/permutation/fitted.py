"""Shuffling one table for one fitted model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.random import sample_without_replacement

from featsift.dataset import FeatureGroups
from featsift.dataset.columns import encode_columns, learn_columns
from featsift.dataset.metrics import undefined_score
from featsift.dataset.resampling import Rows
from featsift.dataset.values import as_values
from featsift.errors import InputError
from featsift.importance.permutation.accumulators import no_class_scores
from featsift.importance.permutation.engines.choice import EngineChoice, choose_engine, out_of_bag_engine
from featsift.importance.permutation.measuring import ShuffleScores, measure
from featsift.importance.permutation.model_input import ModelInput, as_model_input
from featsift.importance.permutation.scorer_reading import read_scorers
from featsift.importance.permutation.scorers import Outcome, Scorers, ready_score_accumulators
from featsift.importance.permutation.shuffles import (
    Shuffles,
    conditional_shuffles,
    related_shuffles,
    scikit_learn_shuffles,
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
    estimator: Any, data: ScoredTable, options: PermutationOptions, n_training_rows: int = 0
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
    for key, scores in _score_shuffles(choice, scorers, data, state, options).items():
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
) -> dict[str, ShuffleScores]:
    baseline = choice.engine.baseline(scorers.requests)
    if not choice.gives_scores:
        accumulators = scorers.accumulators(baseline, data.outcome, options.per_class)
    elif options.per_class:
        raise no_class_scores(str(options.scoring or "score"))
    else:
        accumulators = ready_score_accumulators(baseline)
    return measure(choice.engine, accumulators, _shuffles(data, state, options), options.runner)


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
