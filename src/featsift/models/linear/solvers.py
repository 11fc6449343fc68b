"""Which solver suits a table's shape and loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from featsift.dataset.resampling import Split
from featsift.models.linear.design import Design
from featsift.models.linear.fold import FoldPath, Penalties
from featsift.models.linear.gram_path import GramPath
from featsift.models.linear.moments import Moments, Parts
from featsift.models.linear.response import Response
from featsift.models.linear.store import Store
from featsift.models.linear.working_path import WorkingSetPath
from featsift.runtime.parallel import Runner

MOST_GRAM_CELLS = 1 << 26
MOST_STREAMED_VARIABLES = 1_000


@dataclass(frozen=True, eq=False)
class SeparatePaths:
    """Folds that are followed each on its own."""

    folds: list[FoldPath]
    runner: Runner
    # A search looks at the held-out loss each time the penalty has fallen to this share.
    search_fall: ClassVar[float] = 0.55

    @classmethod
    def create(
        cls,
        design: Design,
        response: Response,
        splits: Sequence[Split],
        stops_early: bool,
        precision: type,
        runner: Runner,
    ) -> "SeparatePaths":
        if response.loss == "squared" and (
            design.is_streamed or _suits_gram(design, response, len(splits), stops_early)
        ):
            parts = Parts.create(design.n_rows, splits)
            moments, gappy = parts.moments(design, response, runner), np.flatnonzero(design.has_gaps)
            return cls(list(runner.map(_start_gram_path, parts.splits, moments, gappy, precision)), runner)
        store = Store.create(design, precision, runner)
        trains, tests = zip((np.arange(design.n_rows), np.arange(0)), *splits, strict=True)
        weights = np.array([response.shares(train) for train in trains])
        tasks = list(zip(weights, tests, store.scalings(weights), strict=True))
        return cls(list(runner.map(_start_working_path, tasks, store, response)), runner)

    def advance(self, penalties: Penalties, stop: int, tolerances: Sequence[float]) -> None:
        list(self.runner.map(_advance, list(zip(self.folds, tolerances, strict=True)), penalties, stop))


def suits_stream(design: Design, response: Response, n_splits: int) -> bool:
    size = (1 + len(design.terms)) * response.n_outputs
    if response.loss == "squared" or size > MOST_STREAMED_VARIABLES or n_splits > 20:
        return False
    # Rare levels give each fold a curvature of its own, so they are streamed only to save a large copy.
    least_cells = 20_000_000 if design.sparse.nnz else 200_000
    is_dense = len(design.terms) <= 4 * design.terms.n_dense
    return is_dense and design.n_rows >= 50 * size and design.n_rows * design.terms.n_dense >= least_cells


def _suits_gram(design: Design, response: Response, n_splits: int, stops_early: bool) -> bool:
    n_rows, n_terms = design.n_rows, len(design.terms)
    width = 1 + n_terms + np.count_nonzero(design.has_gaps)
    if (n_splits + 1) * width * (width + response.n_outputs) > MOST_GRAM_CELLS or n_splits > 50:
        return False
    if width <= 128:
        return True
    if n_terms > 4 * design.terms.n_dense and n_rows * width * width > 2e9 * response.n_outputs:
        return False
    # A path that stops early seldom needs most of a wide table's products.
    return n_terms <= n_rows * (0.2 if stops_early and response.n_outputs == 1 else 1.5)


def _start_gram_path(split: Split, moments: list[Moments], gappy: np.ndarray, precision: type) -> FoldPath:
    return GramPath([moments[at] for at in split[0]], [moments[at] for at in split[1]], gappy, precision)


def _start_working_path(task: tuple, store: Store, response: Response) -> FoldPath:
    return WorkingSetPath(store, response, *task)


def _advance(task: tuple[FoldPath, float], penalties: Penalties, stop: int) -> None:
    fold, tolerance = task
    if len(fold.solutions) < stop:
        fold.advance(penalties, stop, tolerance)
