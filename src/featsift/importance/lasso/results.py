"""What `lasso_importance` and `lasso_path` return."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from featsift.dataset import Dataset
from featsift.importance.lasso.layout import Layout
from featsift.models.linear.design import QUANTITY, Terms
from featsift.models.linear.loss_codes import Loss
from featsift.models.linear.model import LinearModel
from featsift.results import Importance
from featsift.results.display import Displayable
from featsift.results.records import LassoCurve, Notice


@dataclass(kw_only=True, repr=False, eq=False)
class LassoImportance(Importance):
    """With three classes or more, `coef`, `term_coef` and `intercept` have a leading axis of `classes`."""

    coef: np.ndarray  # for each column, in its own units; unsigned for one with several terms
    intercept: float | np.ndarray
    term_names: list[str]  # the model in full: numbers, levels and parts of dates
    term_coef: np.ndarray
    sign: np.ndarray  # beside `values`; 0 where no single direction applies
    z: np.ndarray  # beside `values`; about standard normal for noise
    alpha: float
    gap: float  # the objective is at most this far above its minimum
    loss: Loss
    classes: list[str]
    skill: float | None  # these two are None where `alpha` was given
    curve: LassoCurve | None

    def _table(self) -> dict[str, Any]:
        return super()._table() | {"sign": self.sign}


@dataclass(kw_only=True, repr=False, eq=False)
class LassoPath(Displayable):
    """Each array's first axis runs over `alphas`; with three classes or more, `classes` comes next."""

    alphas: np.ndarray
    names: list[str]
    coefs: np.ndarray  # for each column, in its own units; unsigned for one with several terms
    intercepts: np.ndarray
    term_names: list[str]
    term_coefs: np.ndarray
    gaps: np.ndarray
    loss: Loss
    classes: list[str]
    # These three need `cv`: the mean squared error or log loss, its standard error, and the best alpha.
    cv_loss: np.ndarray | None = None
    cv_error: np.ndarray | None = None
    alpha: float | None = None
    warnings: list[Notice] = field(default_factory=list)
    frame_library: str = "polars"

    @property
    def effects(self) -> np.ndarray:
        """Alphas x columns: `coefs`, or with three classes or more their length over the classes."""
        return self.coefs if self.coefs.ndim == 2 else np.hypot.reduce(self.coefs, axis=1)

    def _table(self) -> dict[str, Any]:
        """One row for each penalty and column, since a column may itself be named "alpha"."""
        table = {
            "alpha": np.repeat(self.alphas, len(self.names)),
            "name": self.names * len(self.alphas),
            "coef": self.effects.ravel(),
        }
        return (
            table if self.cv_loss is None else table | {"cv_loss": np.repeat(self.cv_loss, len(self.names))}
        )


class Naming:
    """Puts a model's coefficients in the order, and under the names, of the user's columns."""

    def __init__(self, dataset: Dataset, terms: Terms) -> None:
        self.layout = Layout.create(dataset, terms)
        self.order = np.lexsort((terms.level, terms.feature))
        self.is_plain = not dataset.feature_levels.any() and len(terms) == len(dataset.columns)
        self.term_names = (
            dataset.names
            if self.is_plain
            else [_term_name(dataset, terms.feature[at], terms.level[at]) for at in self.order]
        )

    def coefficients(self, model: LinearModel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The intercepts, the columns' and the terms' coefficients, with no axis for a single output."""
        layout, (intercepts, natural) = self.layout, model.natural_coefs()
        by_column = by_term = natural if (np.diff(self.order) > 0).all() else natural[..., self.order]
        if not self.is_plain:
            spreads = np.sqrt(layout.total(np.square(layout.effects(model)) * layout.redundancy(model)))
            by_column = np.where(layout.n_terms == 1, natural[..., layout.a_term], spreads * model.unit)
        if model.loss == "multinomial":
            intercepts = intercepts - intercepts.mean(axis=-1, keepdims=True)
        if intercepts.shape[-1] == 1:
            return intercepts[..., 0], by_column[..., 0, :], by_term[..., 0, :]
        return intercepts, by_column, by_term


def _term_name(dataset: Dataset, feature: int, level: int) -> str:
    position = dataset.column_of_feature[feature]
    column = dataset.columns[position]
    part = column.parts[feature - dataset.first_feature[position]] if column.parts else ""
    name = f"{column.name}.{part}" if part else column.name
    if level == QUANTITY:
        return name
    if level == dataset.feature_levels[feature]:
        return f"{name} is missing"
    return f"{name}={level + (part != 'hour') if part else column.levels[level]}"
