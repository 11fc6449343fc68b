"""Checking that a shortcut predicts as the user's model does. Each check raises Unsupported if not."""

from math import ceil
from typing import Any

import numpy as np
from sklearn.ensemble._forest import ForestClassifier

from featsift.importance.permutation.engines.additive import AdditiveEngine
from featsift.importance.permutation.engines.base import MEGABYTE, Engine
from featsift.importance.permutation.model_input import ModelInput
from featsift.importance.permutation.predictions import (
    Predictions,
    Request,
    agree_within_rounding,
    ask_model,
)
from featsift.importance.permutation.scorers import Scorers
from featsift.importance.permutation.transformed import Transformed
from featsift.models.imported.models import Unsupported
from featsift.runtime.parallel import spans


def check_fast_engine(
    scorers: Scorers, table: ModelInput, transformed: Transformed, engine: AdditiveEngine
) -> None:
    """On every real row, and on some in which every column is shuffled."""
    labels = [request for request in scorers.requests if request.needs == "labels"]
    numbers = [request for request in scorers.requests if request.needs != "labels"]
    if not numbers:  # labels alone would be a weak check
        has_margin = hasattr(scorers.estimator, "decision_function") and engine.link.labels_from_totals
        numbers = [Request("decision_function" if has_margin else "predict_proba", "ranks")]
    if type(transformed.estimator).predict is ForestClassifier.predict:
        labels = []  # it only picks the largest probability, and a call can cost more than all our work

    probe, transformed_probe = _shuffled_probes(table, transformed)
    probe_totals = engine.totals_of(transformed_probe)
    # The model is given copies, since it may write to them. A large table is copied in blocks.
    block_bytes = 4 * MEGABYTE
    if isinstance(probe, np.ndarray) and table.n_bytes <= block_bytes:
        X = np.concatenate([table.X, probe])
        totals = np.concatenate([engine.baseline_totals, probe_totals])
        _check_totals(scorers, engine, X, totals, numbers + labels)
    else:
        _check_totals(scorers, engine, probe, probe_totals, numbers + labels)
        n_blocks = min(8, table.n_bytes // block_bytes + 1)
        for block in spans(table.n_rows, ceil(table.n_rows / n_blocks)):
            X = table.take(np.arange(block.start, block.stop))
            _check_totals(scorers, engine, X, engine.baseline_totals[block], numbers)

    if len(engine.used_feature_groups) and not engine.updates_are_right():
        raise Unsupported("the fast path did not reproduce its totals for shuffled rows")


def check_transformed(scorers: Scorers, table: ModelInput, transformed: Transformed, engine: Engine) -> None:
    """Shuffling the output of a pipeline's first steps must be the same as shuffling their input."""
    classes, requests = scorers.classes, scorers.requests
    _compare(engine.baseline(requests), ask_model(scorers.estimator, classes, table.copy(), requests))
    probe, transformed_probe = _shuffled_probes(table, transformed)
    found = ask_model(transformed.estimator, classes, transformed_probe, requests)
    _compare(found, ask_model(scorers.estimator, classes, probe, requests))


def _shuffled_probes(table: ModelInput, transformed: Transformed) -> tuple[Any, Any]:
    """Rows of the user's table with its columns shuffled apart, and the same shuffle of the transformed."""
    n_draws, n_rows = 8, 128
    rng = np.random.default_rng(0)
    rows = rng.integers(table.n_rows, size=(n_draws, n_rows))
    draw_of_column = rng.permutation(table.n_columns) % n_draws
    probe = table.mix(rows, draw_of_column)
    if not transformed.is_pipeline:
        return probe, probe
    return probe, transformed.table.mix(rows, draw_of_column[transformed.column_of_output])


def _check_totals(
    scorers: Scorers, engine: AdditiveEngine, X: Any, totals: np.ndarray, requests: list[Request]
) -> None:
    # Without bags, every row has the first row's divisor.
    first_row = slice(0, 1)
    found = {request: engine.from_totals(request, totals, first_row) for request in requests}
    is_near_tie = None
    if any(request.needs == "labels" for request in requests):
        # A model that predicts in several threads may add its trees in no fixed order.
        _, is_near_tie = engine.quick_labels(totals, first_row)
    _compare(found, ask_model(scorers.estimator, scorers.classes, X, requests), is_near_tie)


def _compare(found: Predictions, expected: Predictions, is_near_tie: np.ndarray | None = None) -> None:
    for request, ours in found.items():
        theirs = expected[request]
        if request.needs == "labels":
            is_same = ours == theirs
            if is_near_tie is not None:
                is_same |= is_near_tie
            agrees = is_same.all()
        elif request.method == "predict_proba" and ours.shape[1] == 1:
            agrees = agree_within_rounding(ours, theirs[:, 1:])  # we give only the second of two classes
        else:
            agrees = agree_within_rounding(ours, theirs)
        if not agrees:
            raise Unsupported(f"the fast path did not reproduce its {request.method}()")
