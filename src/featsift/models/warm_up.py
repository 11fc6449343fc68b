"""Compiling the kernels that a first run will soon need, while that run itself compiles the tree grower.

The tables are made up, since only the types of a kernel's arguments matter.
"""

from typing import Any

import numba
import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.loading import load
from featsift.models.linear.standard import StandardDesign
from featsift.models.linear.tuning import quick_path
from featsift.models.trees.boosting import BoostingCodes
from featsift.models.trees.format import Trees
from featsift.models.trees.gini import add_corrected_gini
from featsift.models.trees.routing.walk import find_leaves, find_moves
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator, kernel_states


def warm_up() -> None:
    """In the order in which a run needs them."""
    compile_out_of_bag_scores()
    rng = generator(0, "warm-up")
    X = rng.normal(size=(60, 3))
    y = X[:, 0] + rng.normal(size=len(X))
    quick_path(_dataset(X, y > 0), 0, Runner())

    numbers = _dataset(X, y)
    residuals, weights = y[None].astype(np.float32), np.ones(len(y), np.float32)
    table = BoostingCodes.create(numbers.binned(Runner()), np.arange(3))
    table.quick_gains(residuals, weights, 0)
    table.gains_alone(np.arange(3), weights, residuals, kernel_states(rng, 1)[0])

    quick_path(numbers, 0, Runner())
    StandardDesign.create(numbers).fit(y, 0.1)


def compile_out_of_bag_scores() -> None:
    """The large kernels that `score_trees` calls once a tree is grown."""
    indices, rows, numbers = np.empty(0, np.int32), np.empty(0, np.uint32), np.empty(0)
    codes, sums = np.empty((0, 0), np.uint8), np.empty((0, 0))
    tree = Trees(np.empty((0, 4), np.int32), np.empty(0, np.uint64), sums, indices, 0)
    # Last first, so that the two processes meet rather than do the same work.
    _compile_for_kernels(add_corrected_gini, tree, 0, rows, indices, numbers, numbers, indices, indices, sums)
    _compile_for_kernels(find_leaves, tree, 0, codes, rows, indices)
    _compile_for_kernels(find_moves, tree, 0, codes, codes, rows, rows, indices, indices, 0)


def _compile_for_kernels(kernel: Any, *arguments: Any) -> None:
    kernel.inner.compile(tuple(numba.typeof(argument) for argument in arguments))


def _dataset(X: np.ndarray, y: np.ndarray) -> Dataset:
    return load(X, y, Runner(), for_trees=False)
