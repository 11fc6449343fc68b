"""The user's model with its table: what it predicts, and each column's contribution to that."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.pipeline import Pipeline

from featsift.dataset import Dataset
from featsift.errors import InputError
from featsift.importance.permutation.model_input import ModelInput
from featsift.importance.shap.api import shap_values
from featsift.importance.shap.outputs import refused_by_model
from featsift.importance.shap.result import ShapValues
from featsift.models.imported.boosters import as_estimator
from featsift.models.imported.models import Unsupported
from featsift.results.explanation import Reasons
from featsift.runtime.progress import Progress
from featsift.tables.containers import as_table

# A column is taken out of the model by setting it to this many typical values in turn.
N_TYPICAL_VALUES = 5


class Contributions(NamedTuple):
    values: np.ndarray  # rows, columns, outputs; two classes have one output, which is of the second
    output: str  # "prediction", "probability", "log-odds" or "margin"


@dataclass(frozen=True, eq=False)
class ExplainedModel:
    given: Any
    estimator: Any  # the same, with scikit-learn's interface
    table: ModelInput
    classes: list[Any]  # empty unless it is a classifier
    n_jobs: int | None

    @classmethod
    def create(cls, model: Any, table: ModelInput, n_jobs: int | None) -> "ExplainedModel":
        estimator = as_estimator(model)
        classes = np.asarray(getattr(estimator, "classes_", []), object)
        explained = cls(model, estimator, table, classes.tolist(), n_jobs)
        n_outputs = explained.predict(table.take(np.arange(min(2, table.n_rows)))).shape[1]
        if classes.ndim > 1 or n_outputs != (len(classes) if len(classes) > 2 else 1):
            raise InputError("The model predicts several targets; explain a model of one at a time.")
        return explained

    @property
    def name(self) -> str:
        last = self.given
        while isinstance(last, Pipeline):
            last = last[-1]
        return type(last).__name__

    @property
    def has_probabilities(self) -> bool:
        return bool(self.classes) and hasattr(self.estimator, "predict_proba")

    def output_name(self, output: str, number: int | None = None) -> str:
        """Such as "log-odds of yes". Of three or more classes, `number` says which."""
        if not self.classes:
            return output
        if len(self.classes) > 2 and number is None:
            return f"{output} of a class"
        label = self.classes[number] if len(self.classes) > 2 and number is not None else self.classes[1]
        return f"{output} of class {label}"

    def predict(self, X: Any) -> np.ndarray:
        """Rows by outputs: numbers, or probabilities; 0 or 1 from a classifier that has none."""
        try:
            if self.has_probabilities:
                predicted = np.asarray(self.estimator.predict_proba(X), float)
            elif self.classes:
                predicted = self.estimator.predict(X)
            else:
                return np.asarray(self.estimator.predict(X), float).reshape(X.shape[0], -1)
        except MemoryError:
            raise
        except Exception as error:  # Each library has its own kinds.
            raise refused_by_model(error) from error
        if not self.has_probabilities:
            return self.outcomes(predicted)
        return predicted[:, 1:] if len(self.classes) == 2 else predicted

    def outcomes(self, y: Any) -> np.ndarray:
        """In the form that `predict` gives."""
        y = np.asarray(y).reshape(-1, 1)
        if not self.classes:
            return y.astype(float)
        shown = self.classes[1:] if len(self.classes) == 2 else self.classes
        return np.hstack([y == label for label in shown]).astype(float)

    def predict_without(self, column: int, rows: np.ndarray, dataset: Dataset) -> np.ndarray:
        """The mean prediction for those rows over the column's typical values. `dataset` holds those rows."""
        by_value = np.argsort(dataset.feature(dataset.first_feature[column]), kind="stable")
        quantiles = (np.arange(N_TYPICAL_VALUES) + 0.5) / N_TYPICAL_VALUES
        donors = rows[by_value[(quantiles * len(rows)).astype(int)]]
        is_replaced = (np.arange(self.table.n_columns) == column).astype(int)
        predictions = []
        for donor in donors:
            predictions.append(
                self.predict(self.table.mix(np.array([rows, np.full(len(rows), donor)]), is_replaced))
            )
        return np.mean(predictions, axis=0)

    def shap(self, rows: np.ndarray, progress: Progress) -> Contributions | None:
        """None for a model that has no exact SHAP values."""
        try:
            found = shap_values(self.given, self.table.take(rows), self.n_jobs, progress=progress)
        except InputError as error:
            if isinstance(error.__cause__, Unsupported):
                return None
            raise
        values, base_values = self._by_output(found)
        if found.output == "margin" and len(self.classes) == 2 and self.has_probabilities:
            probabilities = self.predict(self.table.take(rows[:50]))
            if np.allclose(expit(values[:50].sum(axis=1) + base_values), probabilities, atol=1e-4):
                return Contributions(values, "log-odds")
        return Contributions(values, found.output)

    def changes(self, rows: np.ndarray, dataset: Dataset) -> Contributions:
        """For any model: the prediction less that without the column. Unlike SHAP, they need not add up."""
        predicted = self.predict(self.table.take(rows))
        changes = [
            predicted - self.predict_without(column, rows, dataset) for column in range(self.table.n_columns)
        ]
        # What is left of adding up equal predictions is no effect.
        values = np.stack(changes, axis=1)
        values[np.abs(values) <= 1e-12 * np.abs(predicted).max()] = 0
        return Contributions(values, "probability" if self.has_probabilities else "prediction")

    def reasons(self, output: str, background: np.ndarray, row: int) -> Reasons:
        """`background` is the rows that the summary was made of."""
        n_rows = self.table.n_rows
        if isinstance(row, bool) or not isinstance(row, Integral) or not -n_rows <= row < n_rows:
            raise InputError(f"The row is {row!r}; give its position in X, from 0 to {n_rows - 1:,}.")
        X = self.table.take(np.array([row % n_rows]))
        try:
            found = shap_values(self.given, X, self.n_jobs)
        except InputError:
            # Only a linear model needs a background, and only such a model takes one.
            found = shap_values(self.given, X, self.n_jobs, background=self.table.take(background))
        values, base_values = self._by_output(found)
        number = int((values[0].sum(axis=0) + base_values).argmax())
        order = np.argsort(-np.abs(values[0, :, number]), kind="stable")
        cells, names = _cells(X), self.table.names
        return Reasons(
            row=int(row % n_rows),
            names=[names[column] for column in order],
            cells=[cells[column] for column in order],
            contributions=values[0, order, number].tolist(),
            base_value=float(base_values[number]),
            output=self.output_name(output, number),
            probability=float(self.predict(X)[0, number]) if self.has_probabilities else None,
            frame_library=self.table.library,
        )

    def _by_output(self, found: ShapValues) -> tuple[np.ndarray, np.ndarray]:
        values, base_values = np.atleast_3d(found.values), np.atleast_1d(found.base_values[0])
        if len(self.classes) == 2:
            return values[:, :, -1:], base_values[-1:]
        return values, base_values


def _cells(X: Any) -> list[str]:
    """Of a table of one row."""
    table = as_table(X)
    cells = []
    for position in range(len(table.names)):
        series = table.series(position)
        if series[0] is None or series[0] != series[0]:
            cells.append("missing")
        elif series.dtype.is_float():
            cells.append(np.format_float_positional(series[0], 6, fractional=abs(series[0]) >= 1e5, trim="-"))
        else:
            cells.append(str(series[0]))
    return cells
