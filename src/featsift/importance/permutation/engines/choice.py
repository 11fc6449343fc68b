"""Choosing the fastest engine that reproduces the model's own predictions."""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from featsift.errors import InputError
from featsift.importance.permutation.engines.additive import AdditiveEngine
from featsift.importance.permutation.engines.base import Engine
from featsift.importance.permutation.engines.checks import check_fast_engine, check_transformed
from featsift.importance.permutation.engines.general import GeneralEngine
from featsift.importance.permutation.engines.linear import LinearEngine
from featsift.importance.permutation.engines.trees import TreeEngine
from featsift.importance.permutation.model_input import ModelInput
from featsift.importance.permutation.predictions import ask_model
from featsift.importance.permutation.scorers import Outcome, Scorers, ask_scorer
from featsift.importance.permutation.transformed import Transformed, transform_once, untransformed
from featsift.models.imported.bags import no_bags, read_bags, rows_out_of_bag
from featsift.models.imported.models import TreeModel, Unsupported
from featsift.models.imported.readers import read_model
from featsift.runtime.parallel import Runner


class EngineChoice(NamedTuple):
    engine: Engine
    path: str
    reason: str = ""  # why no faster engine ran
    gives_scores: bool = False  # rather than predictions


def choose_engine(
    scorers: Scorers,
    table: ModelInput,
    outcome: Outcome,
    feature_group_of_column: np.ndarray,
    n_jobs: int | None,
    runner: Runner,
) -> EngineChoice:
    """Try the engines from the fastest to the most general. A column of feature group -1 is not shuffled."""
    reason = "its score is not known to depend on its predictions alone"
    transformed = None
    if scorers.need_only_predictions:
        # Whatever fails here, from a library's new format to a model that refuses a shuffled row, costs
        # only speed. A fault in the user's own input is raised again by the general engine.
        try:
            transformed = transform_once(scorers.estimator, table)
            fast = _fast_engine(scorers, table, transformed, feature_group_of_column, runner)
            return EngineChoice(fast, transformed.path_name(fast.path))
        except Unsupported as error:
            reason = str(error)
        except Exception as error:
            reason = f"it could not be read ({error!r})"

    if scorers.are_our_metrics:
        if transformed is not None and transformed.is_pipeline:
            with suppress(Exception):
                engine = _model_asking_engine(scorers, transformed, feature_group_of_column, n_jobs)
                check_transformed(scorers, table, transformed, engine)
                return EngineChoice(engine, transformed.path_name(engine.path), reason)
        with suppress(Unsupported):
            whole = untransformed(scorers.estimator, table)
            engine = _model_asking_engine(scorers, whole, feature_group_of_column, n_jobs)
            return EngineChoice(engine, engine.path, reason)

    engine = GeneralEngine(
        partial(ask_scorer, scorers, outcome),
        table,
        feature_group_of_column=feature_group_of_column,
        n_feature_groups=int(feature_group_of_column.max()) + 1,
        requests=scorers.requests,
        n_jobs=n_jobs,
        may_stack=False,
    )
    return EngineChoice(engine, engine.path, reason, gives_scores=True)


def _fast_engine(
    scorers: Scorers,
    table: ModelInput,
    transformed: Transformed,
    feature_group_of_column: np.ndarray,
    runner: Runner,
) -> AdditiveEngine:
    """Raises Unsupported unless it predicts as the model does, on every real row and on shuffled ones."""
    model = read_model(transformed.estimator)
    feature_group_of_output = feature_group_of_column[transformed.column_of_output]
    n_feature_groups = int(feature_group_of_column.max()) + 1
    X = transformed.table.X
    engine: AdditiveEngine
    if isinstance(model, TreeModel):
        codes = model.encode(X)
        engine = TreeEngine(
            model, codes, table.n_rows, feature_group_of_output, n_feature_groups, table.n_bytes, runner
        )
    else:
        engine = LinearEngine(model, X, feature_group_of_output, n_feature_groups, table.n_bytes)
    check_fast_engine(scorers, table, transformed, engine)
    return engine


def _model_asking_engine(
    scorers: Scorers, transformed: Transformed, feature_group_of_column: np.ndarray, n_jobs: int | None
) -> GeneralEngine:
    return GeneralEngine(
        partial(ask_model, transformed.estimator, scorers.classes),
        transformed.table,
        feature_group_of_column=feature_group_of_column[transformed.column_of_output],
        n_feature_groups=int(feature_group_of_column.max()) + 1,
        requests=scorers.requests,
        n_jobs=n_jobs,
        # Among neighbours at equal distance, which are chosen depends on the number of rows asked for.
        may_stack="Neighbors" not in type(_last_step(transformed.estimator)).__name__,
    )


def _last_step(estimator: Any) -> Any:
    while hasattr(estimator, "steps"):
        _, estimator = estimator.steps[-1]
    return estimator


def checked_trees(
    scorers: Scorers, table: ModelInput, feature_group_of_column: np.ndarray, runner: Runner
) -> tuple[TreeEngine, Transformed]:
    """For out-of-bag work, which has no slower engine to fall back on."""
    try:
        transformed = transform_once(scorers.estimator, table)
        engine = _fast_engine(scorers, table, transformed, feature_group_of_column, runner)
    except Unsupported as error:
        raise no_bags(scorers.estimator, str(error)) from error
    if not isinstance(engine, TreeEngine):
        raise no_bags(transformed.estimator)
    return engine, transformed


def out_of_bag_engine(
    scorers: Scorers, table: ModelInput, feature_group_of_column: np.ndarray, runner: Runner
) -> tuple[EngineChoice, np.ndarray]:
    """Also the rows that it predicts, which are those that some tree has not seen."""
    if not scorers.need_only_predictions:
        raise InputError(
            "With oob=True no single model predicts every row, so the scorer cannot be given one; "
            "pass y, and a scorer's name or one from make_scorer."
        )
    whole, transformed = checked_trees(scorers, table, feature_group_of_column, runner)
    bags = read_bags(transformed.estimator, whole.model, whole.codes, table.n_rows)
    rows, bags = rows_out_of_bag(bags, table.n_rows)
    engine = TreeEngine(
        whole.model,
        whole.codes if len(rows) == table.n_rows else whole.model.encode(transformed.table.take(rows)),
        n_rows=len(rows),
        feature_group_of_column=feature_group_of_column[transformed.column_of_output],
        n_feature_groups=whole.n_feature_groups,
        n_bytes=table.n_bytes,
        runner=runner,
        in_bag=bags,
    )
    return EngineChoice(engine, transformed.path_name(engine.path)), rows
