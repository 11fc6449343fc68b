"""Choosing the fastest path that reproduces the model's own predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.ensemble._forest import ForestClassifier

from featsift.importance.permutation.additive_engine import MEGABYTE, AdditiveEngine
from featsift.importance.permutation.general_engine import GeneralEngine, agree
from featsift.importance.permutation.linear_engine import LinearEngine
from featsift.importance.permutation.measuring import Engine
from featsift.importance.permutation.scorers import Outcome, Scorers, ask_model, ask_scorer
from featsift.importance.permutation.tables import ModelInput, as_model_input
from featsift.importance.permutation.tallies import Request
from featsift.importance.permutation.tree_engine import TreeEngine
from featsift.models.imported.encoding import as_numbers
from featsift.models.imported.models import ImportedLinear, TreeModel, Unsupported
from featsift.models.imported.pipelines import split_pipeline
from featsift.models.imported.readers import read_model
from featsift.runtime.parallel import Runner, spans

# Besides all real rows, a path is checked on this many in which every column is shuffled.
PROBE_ROWS = 128
PROBE_WAYS = 8
# The model is given copies, since it may write to them; a larger table is copied in parts.
CHECKED_BYTES = 4 * MEGABYTE


class EngineChoice(NamedTuple):
    engine: Engine
    name: str
    reason: str = ""  # why no faster path ran
    gives_scores: bool = False  # rather than predictions


@dataclass(frozen=True, eq=False)
class Transformed:
    """A table after the steps that work column by column, and the model that takes it."""

    table: ModelInput
    column_of_output: np.ndarray  # in the user's table
    estimator: Any
    is_pipeline: bool

    def path_name(self, engine: Engine) -> str:
        return f"pipeline + {engine.path}" if self.is_pipeline else engine.path


def choose_path(
    scorers: Scorers,
    table: ModelInput,
    outcome: Outcome,
    feature_group_of_column: np.ndarray,
    n_jobs: int | None,
    runner: Runner,
) -> EngineChoice:
    n_feature_groups = int(feature_group_of_column.max()) + 1
    general = partial(
        GeneralEngine, n_feature_groups=n_feature_groups, requests=scorers.requests, n_jobs=n_jobs
    )
    reason, given = "its score is not known to depend on its predictions alone", None
    if scorers.parts is not None:
        # Whatever fails here, from a library's new format to a model that refuses a shuffled row, costs
        # only speed. A fault in the user's own input is raised again by the general path.
        try:
            given = transform_once(scorers.estimator, table)
            engine = fast_engine(scorers, table, given, feature_group_of_column, runner)
            return EngineChoice(engine, given.path_name(engine))
        except Exception as error:
            reason = str(error) if isinstance(error, Unsupported) else f"it could not be read ({error!r})"
    if scorers.are_ours:
        for stage in ([given] if given and given.is_pipeline else []) + [
            _untransformed(scorers.estimator, table)
        ]:
            ask = partial(ask_model, stage.estimator, scorers.classes)
            # Among neighbours at equal distance, which are chosen depends on the number of rows asked for.
            may_stack = "Neighbors" not in type(_last_step(stage.estimator)).__name__
            try:
                slow = general(
                    ask, stage.table, feature_group_of_column[stage.column_of_output], may_stack=may_stack
                )
                if stage.is_pipeline:
                    _check_transformed(scorers, table, stage, slow)
                return EngineChoice(slow, stage.path_name(slow), reason)
            except Exception as error:
                if not (stage.is_pipeline or isinstance(error, Unsupported)):
                    raise
    slow = general(partial(ask_scorer, scorers, outcome), table, feature_group_of_column, may_stack=False)
    return EngineChoice(slow, "general", reason, gives_scores=True)


def transform_once(estimator: Any, table: ModelInput) -> Transformed:
    steps, columns, rest = split_pipeline(estimator, table.take(np.arange(1)))
    if not steps:
        return _untransformed(rest, table)
    output = table.copy()  # a step may work in place
    for step in steps:
        output = step.transform(output)
    if output.shape != (table.n_rows, len(columns)):
        raise Unsupported("its steps gave other columns than expected")
    return Transformed(as_model_input(output), columns, rest, True)


def fast_engine(
    scorers: Scorers,
    table: ModelInput,
    given: Transformed,
    feature_group_of_column: np.ndarray,
    runner: Runner,
) -> AdditiveEngine:
    """Raises Unsupported unless it predicts as the model does, on every real row and on shuffled ones."""
    model = read_model(given.estimator)
    units, n_feature_groups = (
        feature_group_of_column[given.column_of_output],
        int(feature_group_of_column.max()) + 1,
    )
    engine: AdditiveEngine
    if isinstance(model, TreeModel):
        engine = TreeEngine(
            model, model.encode(given.table.X), table.n_rows, units, n_feature_groups, table.n_bytes, runner
        )
    else:
        engine = LinearEngine(model, _floats(given.table.X), units, n_feature_groups, table.n_bytes)

    _check_predictions(scorers, table, given, model, engine)
    if len(engine.active) and not engine.updates_hold():
        raise Unsupported("the fast path did not reproduce its totals for shuffled rows")
    return engine


def _check_predictions(
    scorers: Scorers,
    table: ModelInput,
    given: Transformed,
    model: TreeModel | ImportedLinear,
    engine: AdditiveEngine,
) -> None:
    labels = [request for request in scorers.requests if request.needs == "labels"]
    figures = [request for request in scorers.requests if request.needs != "labels"]
    if not figures:  # labels alone would be a weak check
        has_margin = hasattr(scorers.estimator, "decision_function") and model.link.labels_from_totals
        figures = [Request("decision_function" if has_margin else "predict_proba", "ranks")]
    if type(given.estimator).predict is ForestClassifier.predict:
        labels = []  # it only picks the largest probability, and a call can cost more than all our work

    def check(X: Any, totals: np.ndarray, requests: list[Request]) -> None:
        found = {request: engine.respond(request, totals, [0]) for request in requests}
        # A model that predicts in several threads may add its trees in no fixed order.
        is_near_tie = engine.quick_labels(totals, [0])[1] if len(requests) > len(figures) else False
        _compare(found, ask_model(scorers.estimator, scorers.classes, X, requests), is_near_tie)

    probe, transformed = _probes(table, given)
    totals, requests = _totals(model, transformed), figures + labels
    if isinstance(probe, np.ndarray) and table.n_bytes <= CHECKED_BYTES:
        check(np.concatenate([table.X, probe]), np.concatenate([engine.exact, totals]), requests)
        return
    check(probe, totals, requests)
    n_blocks = min(8, table.n_bytes // CHECKED_BYTES + 1)
    for block in spans(table.n_rows, -(-table.n_rows // n_blocks)):
        check(table.take(np.arange(block.start, block.stop)), engine.exact[block], figures)


def _untransformed(estimator: Any, table: ModelInput) -> Transformed:
    return Transformed(table, np.arange(table.n_columns), estimator, False)


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator


def _check_transformed(scorers: Scorers, table: ModelInput, given: Transformed, engine: Engine) -> None:
    ask = partial(ask_model, scorers.estimator, scorers.classes, requests=scorers.requests)
    _compare(engine.baseline(scorers.requests), ask(table.copy()))
    probe, transformed = _probes(table, given)
    _compare(ask_model(given.estimator, scorers.classes, transformed, scorers.requests), ask(probe))


def _probes(table: ModelInput, given: Transformed) -> tuple[Any, Any]:
    """Rows of the user's table with its columns shuffled apart, and the same shuffle of the transformed."""
    rng = np.random.default_rng(0)
    rows = rng.integers(table.n_rows, size=(PROBE_WAYS, PROBE_ROWS))
    ways = rng.permutation(table.n_columns) % PROBE_WAYS
    probe = table.mix(rows, ways)
    return probe, given.table.mix(rows, ways[given.column_of_output]) if given.is_pipeline else probe


def _totals(model: TreeModel | ImportedLinear, X: Any) -> np.ndarray:
    if isinstance(model, ImportedLinear):
        return model.totals(_floats(X))
    return model.totals(model.encode(X), np.arange(X.shape[0], dtype=np.uint32))


def _floats(X: Any) -> Any:
    kinds: Sequence[Any] = (
        [X.dtype] if isinstance(X, np.ndarray) or sparse.issparse(X) else getattr(X, "dtypes", [None])
    )
    return as_numbers(
        X, np.float32 if all(str(kind).lower() == "float32" for kind in set(kinds)) else np.float64
    )


def _compare(found: Any, expected: Any, is_near_tie: Any = False) -> None:
    for request, values in found.items():
        theirs = expected[request]
        if request.needs == "labels":
            same = ((values == theirs) | is_near_tie).all()
        else:
            only_second = request.method == "predict_proba" and values.shape[1] == 1
            same = agree(values, theirs[:, 1:] if only_second else theirs)
        if not same:
            raise Unsupported(f"the fast path did not reproduce its {request.method}()")
