"""Running a pipeline's column-by-column steps once, rather than again for every shuffle."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.importance.permutation.model_input import ModelInput, as_model_input
from featsift.models.imported.models import Unsupported
from featsift.models.imported.pipelines import split_pipeline


@dataclass(frozen=True, eq=False)
class Transformed:
    """A table after the steps that work column by column, and the model that takes it."""

    table: ModelInput
    column_of_output: np.ndarray  # in the user's table
    estimator: Any
    is_pipeline: bool

    def path_name(self, engine_path: str) -> str:
        return f"pipeline + {engine_path}" if self.is_pipeline else engine_path


def untransformed(estimator: Any, table: ModelInput) -> Transformed:
    return Transformed(table, np.arange(table.n_columns), estimator, is_pipeline=False)


def transform_once(estimator: Any, table: ModelInput) -> Transformed:
    steps, column_of_output, rest = split_pipeline(estimator, table.take(np.arange(1)))
    if not steps:
        return untransformed(rest, table)
    output = table.copy()  # a step may work in place
    for step in steps:
        output = step.transform(output)
    if output.shape != (table.n_rows, len(column_of_output)):
        raise Unsupported("its steps gave other columns than expected")
    return Transformed(as_model_input(output), column_of_output, rest, is_pipeline=True)
