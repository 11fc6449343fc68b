"""A model's coefficients in the order, and under the names, of the user's columns."""

from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset
from featsift.importance.lasso.term_grouping import TermGrouping
from featsift.models.linear.model import LinearModel
from featsift.models.linear.terms import QUANTITY


class NamedCoefs(NamedTuple):
    """With no axis for outputs, where there is only one."""

    intercepts: np.ndarray
    by_column: np.ndarray  # an unsigned size for a column with several terms
    by_term: np.ndarray
    term_names: list[str]


def named_coefs(dataset: Dataset, model: LinearModel) -> NamedCoefs:
    terms = model.terms
    intercepts, natural = model.natural_coefs()
    order = np.lexsort((terms.level, terms.feature))
    is_in_order = (np.diff(order) > 0).all()
    by_term = natural if is_in_order else natural[..., order]
    if len(terms) == len(dataset.columns) and not dataset.feature_levels.any():
        term_names = dataset.names
        by_column = by_term
    else:
        term_names = [_term_name(dataset, terms.feature[term], terms.level[term]) for term in order]
        grouping = TermGrouping.create(dataset, terms)
        sizes = np.sqrt(grouping.total(np.square(grouping.effects(model)) * grouping.term_freedom(model)))
        by_column = np.where(grouping.n_terms == 1, natural[..., grouping.last_term], sizes * model.unit)
    if model.loss.couples_outputs:
        # Adding one number to every class's score changes no prediction.
        intercepts = intercepts - intercepts.mean(axis=-1, keepdims=True)
    if intercepts.shape[-1] == 1:
        return NamedCoefs(intercepts[..., 0], by_column[..., 0, :], by_term[..., 0, :], term_names)
    return NamedCoefs(intercepts, by_column, by_term, term_names)


def _term_name(dataset: Dataset, feature: int, level: int) -> str:
    position = dataset.column_of_feature[feature]
    column = dataset.columns[position]
    offset = feature - dataset.first_feature[position]
    if column.words and offset >= len(column.parts):
        return f"{column.name} has {column.words[offset - len(column.parts)]}"
    part = column.parts[offset] if column.parts else ""
    name = f"{column.name}.{part}" if part else column.name
    if level == QUANTITY:
        return name
    if level == dataset.feature_levels[feature]:
        return f"{name} is missing"
    if column.levels:
        return f"{name}={column.levels[level]}"
    # Hours count from 0, and months and weekdays from 1.
    return f"{name}={level}" if part == "hour" else f"{name}={level + 1}"
