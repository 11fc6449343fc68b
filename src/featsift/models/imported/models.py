"""Models that add up parts, trees or columns, and then pass the totals through a link."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.dataset.binning.codes import Codes
from featsift.models.trees.format import Trees
from featsift.models.trees.routing.walk import sum_leaves


class Unsupported(Exception):
    """This model has no fast path. The message says why."""


def identity(totals: np.ndarray) -> np.ndarray:
    return totals


def sigmoid(totals: np.ndarray, slope: float = 1.0) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-slope * totals))


def softmax(totals: np.ndarray) -> np.ndarray:
    return as_shares(np.exp(totals - totals.max(axis=-1, keepdims=True)))


def as_shares(parts: np.ndarray) -> np.ndarray:
    return parts / parts.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Link:
    """From totals (..., outputs) to predictions. With two classes, one output may stand for the second."""

    response: Callable[[np.ndarray], np.ndarray] = identity  # to predictions, or to probabilities
    labels_from_totals: bool = False  # rather than from the probabilities, which may have rounded to a tie
    zero_is_positive: bool = False

    def labels(self, totals: np.ndarray) -> np.ndarray:
        """Class numbers, with ties broken as the library does."""
        scores = totals if self.labels_from_totals else self.response(totals)
        if scores.shape[-1] > 1:
            return scores.argmax(axis=-1)
        second = scores[..., 0]
        first = 0 if self.labels_from_totals else 1 - second
        is_second = second >= first if self.zero_is_positive else second > first
        return is_second.astype(np.intp)


@dataclass(frozen=True, kw_only=True, eq=False)
class TreeModel:
    """Any library's trees, in our flat format."""

    trees: Trees
    node_weights: np.ndarray  # of the training rows that reached each node
    encode: Callable[[Any], Codes]  # from the model's input
    column_of_feature: np.ndarray  # the column of that input that each feature of the codes comes from
    start: np.ndarray  # the totals before any tree, in the precision in which the library adds
    link: Link
    first_output: np.ndarray  # int32: each tree adds its values to the outputs from this one on
    divisor: int = 1  # of the totals, before the link

    def nodes_of(self, tree: int) -> slice:
        roots = self.trees.roots
        end = roots[tree + 1] if tree + 1 < len(roots) else len(self.trees.nodes)
        return slice(int(roots[tree]), int(end))

    def totals(self, codes: Codes, rows: np.ndarray) -> np.ndarray:
        """Added in the library's order and precision, and so equal to the last bit."""
        totals = np.tile(self.start, (len(rows), 1))
        width = self.trees.values.shape[1]
        for output in range(0, len(self.start), width):
            part = np.ascontiguousarray(totals[:, output : output + width])
            roots = self.trees.roots[self.first_output == output]
            sum_leaves(self.trees._replace(roots=roots), codes, rows, part)
            totals[:, output : output + width] = part
        return totals


@dataclass(frozen=True, kw_only=True, eq=False)
class ImportedLinear:
    coef: np.ndarray  # (outputs, columns)
    intercept: np.ndarray
    link: Link

    def totals(self, X: Any) -> np.ndarray:
        return X @ self.coef.T + self.intercept
