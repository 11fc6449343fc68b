"""Shuffling one table for one fitted model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.random import sample_without_replacement

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.columns import encode_columns, learn_columns
from featsift.dataset.metrics import undefined_score
from featsift.dataset.resampling import Rows
from featsift.dataset.targets import Numbers
from featsift.dataset.values import as_values
from featsift.errors import InputError
from featsift.importance.permutation.measuring import measure
from featsift.importance.permutation.paths import (
    EngineChoice,
    Transformed,
    choose_path,
    fast_engine,
    transform_once,
)
from featsift.importance.permutation.scorers import Outcome, Scorers, ask_scorer, read_scorers, ready_scores
from featsift.importance.permutation.shuffles import (
    Shuffles,
    conditional_shuffles,
    related_shuffles,
    scikit_learn_shuffles,
)
from featsift.importance.permutation.summary import Fold
from featsift.importance.permutation.tables import ModelInput, as_model_input
from featsift.importance.permutation.tallies import no_class_scores
from featsift.importance.permutation.tree_engine import TreeEngine
from featsift.models.imported.bags import no_bags, read_bags, rows_out_of_bag
from featsift.models.imported.models import Unsupported
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.tables.containers import as_table


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    scoring: Any
    n_repeats: int
    max_samples: int | float
    units: FeatureGroups
    wanted: np.ndarray  # the units to score
    conditional: bool
    oob: bool
    per_class: bool
    seed: int
    n_jobs: int | None
    runner: Runner

    @property
    def position_of_column(self) -> np.ndarray:
        """Among the wanted units, or -1."""
        positions = np.full(len(self.units.names), -1, np.int32)
        positions[self.wanted] = np.arange(len(self.wanted))
        return positions[self.units.of_column]


class Measured(NamedTuple):
    folds: dict[str, Fold]  # by scorer
    titles: dict[str, str]
    path: str
    path_reason: str
    classes: np.ndarray | None
    y: Any  # of the rows that were scored


def measure_fitted(
    estimator: Any,
    table: ModelInput,
    outcome: Outcome,
    rows: Rows,
    options: Options,
    n_training_rows: int = 0,
) -> Measured:
    scorers = read_scorers(estimator, options.scoring, outcome.y)
    if options.per_class and scorers.classes is None:
        raise InputError("per_class=True needs a classifier and one label for each row; leave it out.")
    state, baselines = np.random.RandomState(options.seed), {}
    size = options.max_samples
    size = size if isinstance(size, int) else int(size * table.n_rows)
    if not 1 <= size <= table.n_rows:
        raise InputError(
            f"max_samples must be <= n_samples and leave a row; it gives {size:,} of {table.n_rows:,}."
        )

    chosen = None
    if options.oob:
        path, chosen = _out_of_bag_path(scorers, table, options)
    elif size < table.n_rows:
        # As in scikit-learn, falls are measured from the score of the whole table.
        baselines = {
            request.method: score[0] for request, score in ask_scorer(scorers, outcome, table.copy()).items()
        }
        chosen = sample_without_replacement(table.n_rows, size, random_state=state)
    if chosen is not None:
        table, outcome, rows = as_model_input(table.take(chosen)), outcome.take(chosen), rows.take(chosen)
    if not options.oob:
        path = choose_path(
            scorers, table, outcome, options.position_of_column, options.n_jobs, options.runner
        )

    baseline = path.engine.baseline(scorers.requests)
    if path.gives_scores and options.per_class:
        raise no_class_scores(str(options.scoring or "score"))
    tallies = (
        ready_scores(baseline) if path.gives_scores else scorers.tallies(baseline, outcome, options.per_class)
    )
    found = measure(path.engine, tallies, _shuffles(table, rows, state, options), options.runner)
    titles = {key: scorers.parts[key].title if scorers.parts else key or "score" for key in found}
    for key, scores in found.items():
        if scorers.parts and np.isnan(scores.after).any():
            raise undefined_score(titles[key], table.n_rows)
    folds = {key: Fold(scores, rows, n_training_rows, baselines.get(key)) for key, scores in found.items()}
    return Measured(folds, titles, path.name, path.reason, scorers.classes, outcome.y)


def bagged_trees(
    scorers: Scorers, table: ModelInput, feature_group_of_column: np.ndarray, runner: Runner
) -> tuple[TreeEngine, Transformed]:
    """The checked fast path, for work that has no other."""
    try:
        given = transform_once(scorers.estimator, table)
        engine = fast_engine(scorers, table, given, feature_group_of_column, runner)
    except Unsupported as error:
        raise no_bags(scorers.estimator, str(error)) from error
    if not isinstance(engine, TreeEngine):
        raise no_bags(given.estimator)
    return engine, given


def _out_of_bag_path(
    scorers: Scorers, table: ModelInput, options: Options
) -> tuple[EngineChoice, np.ndarray | None]:
    """Also the rows that are out of some bag, unless all are."""
    if scorers.parts is None:
        raise InputError(
            "With oob=True no single model predicts every row, so the scorer cannot be given one; "
            "pass y, and a scorer's name or one from make_scorer."
        )
    engine, given = bagged_trees(scorers, table, options.position_of_column, options.runner)
    rows, bags = rows_out_of_bag(
        read_bags(given.estimator, engine.model, engine.codes, table.n_rows), table.n_rows
    )
    codes = engine.codes if len(rows) == table.n_rows else engine.model.encode(given.table.take(rows))
    units = options.position_of_column[given.column_of_output]
    engine = TreeEngine(
        engine.model, codes, len(rows), units, engine.n_feature_groups, table.n_bytes, options.runner, bags
    )
    return EngineChoice(engine, given.path_name(engine)), rows if len(rows) < table.n_rows else None


def _shuffles(table: ModelInput, rows: Rows, state: np.random.RandomState, options: Options) -> Shuffles:
    if options.conditional:
        encoded = as_table(table.X)
        columns = learn_columns(encoded, range(table.n_columns))
        dataset = bare_dataset(rows, np.zeros(rows.count))
        dataset.columns = columns
        dataset.values = as_values(encode_columns(encoded, range(table.n_columns), columns))
        return conditional_shuffles(
            dataset, options.units, options.wanted, options.n_repeats, options.seed, options.runner
        )
    if rows.independent:
        return scikit_learn_shuffles(state, table.n_rows, options.n_repeats)
    return related_shuffles(rows, options.n_repeats, generator(options.seed, "shuffles"))


def bare_dataset(rows: Rows, y: np.ndarray) -> Dataset:
    """One with no columns. The model, not we, decides what the table and the target mean."""
    return Dataset(
        columns=[],
        values=as_values(np.empty((rows.count, 0))),
        target=Numbers("y", y),
        weights=None,
        rows=rows,
    )
