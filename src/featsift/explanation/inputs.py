"""From what the user passed to the table that the model takes, and the same table for screening."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featsift.dataset import Dataset, prepare
from featsift.dataset.preparing import MIN_ROWS
from featsift.dataset.roles import is_given, row_values
from featsift.dataset.targets.base import TargetColumns
from featsift.errors import InputError, quoted
from featsift.explanation.model import ExplainedModel
from featsift.importance.permutation.inputs import PermutationInputs
from featsift.importance.permutation.model_input import as_model_input
from featsift.importance.shap.api import require_fitted
from featsift.models.imported.boosters import is_native_booster, library_of
from featsift.tables.containers import as_table
from featsift.tables.naming import column_name, names_a_column


@dataclass(frozen=True, eq=False)
class ExplainInputs:
    model: ExplainedModel
    dataset: Dataset  # the same rows and columns. Without `y`, its target is made up and plays no part
    y: Any
    groups: pl.Series | None
    time: pl.Series | None

    @classmethod
    def create(
        cls, model: Any, X: Any, y: Any, groups: Any, time: Any, n_jobs: int | None
    ) -> "ExplainInputs":
        require_fitted(model)
        if isinstance(y, TargetColumns) or (isinstance(y, np.ndarray) and y.dtype.names):
            raise InputError(
                "explain takes a target of classes or numbers. With exposure or censoring, leave out y, "
                "and give it to featsift.permutation_importance."
            )
        inputs = PermutationInputs(model, X, y, None)
        y, table = inputs.outcome.y, inputs.table
        related, unknown = {}, set()
        for role, given in {"group": groups, "time": time}.items():
            # Without its name, which would take the column away from the model.
            related[role] = (
                row_values(as_table(inputs.given.X), given, role).alias("") if is_given(given) else None
            )
            if is_given(given) and names_a_column(given):
                unknown.add(column_name(given, inputs.given_names, role))
        # A column that only says when or whose a row is goes to the model only if it was fitted on it.
        unknown -= set(getattr(model, "feature_names_in_", ()))
        if unknown and _n_inputs(model) != table.n_columns:
            table = as_model_input(
                table.select([position for position, name in enumerate(inputs.names) if name not in unknown])
            )
        explained = ExplainedModel.create(model, table, n_jobs)

        if table.n_rows < MIN_ROWS:
            raise InputError(
                f"A summary needs at least {MIN_ROWS} rows; give more and ask for .reasons(row), "
                "or use featsift.shap_values."
            )
        if y is None and related["time"] is not None:
            raise InputError("Whether an effect lasts is judged by the target; give y, or leave out time.")
        dataset = prepare(
            table.X,
            np.arange(table.n_rows) % 2 if y is None else y,
            task="classification" if explained.classes else "regression",
            groups=related["group"],
            time=related["time"],
            keep_codes=True,
        )
        if dataset.n_rows < table.n_rows:
            raise InputError(
                f"y is missing in {table.n_rows - dataset.n_rows:,} of the rows; leave those out."
            )
        if y is not None and explained.classes and not np.isin(np.asarray(y), explained.classes).any():
            classes = quoted([str(label) for label in explained.classes], most=5)
            raise InputError(
                f"y holds none of the model's classes, {classes}; give it as in the model's fit."
            )
        return cls(explained, dataset, y, related["group"], related["time"])


def _n_inputs(model: Any) -> int | None:
    if is_native_booster(model):
        return model.num_feature() if library_of(model) == "lightgbm" else model.num_features()
    return getattr(model, "n_features_in_", None)
