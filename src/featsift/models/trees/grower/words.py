"""Let each tree favour the telling ones among a column's many yes/no features, such as its words.

A node tries one feature of a pool, so it would all but never meet the one word in hundreds that matters.
Each tree therefore fills the pool's places anew, by how well each word parts the rows of its own bag. The
other rows have no say, so out-of-bag scores stay honest.
"""

import numpy as np
from numba import uint32

from featsift.models.trees.format import code_at
from featsift.models.trees.grower.workspace import TrainingTable, Workspace
from featsift.runtime.jit import REORDER_SUMS, inner_kernel, kernel
from featsift.runtime.randomness import draw_below


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def favour_telling_words(training: TrainingTable, work: Workspace, n_bagged: int, state: np.ndarray) -> None:
    """Three places in four go to words in proportion to their squared gain, and the fourth to any word."""
    words = work.words
    # The bag's second copy is free until the root is split.
    weights, residuals = work.bag.weights[1], work.bag.targets[1]
    one_class = work.bag.targets[0, draw_below(state, n_bagged)]
    total_weight = _weigh_rows(training, work.times_drawn, one_class, weights, residuals)

    for pool in range(len(words.starts) - 1):
        first, end = words.starts[pool], words.starts[pool + 1]
        total = 0.0
        for word in range(first, end):
            feature = words.features[word]
            weight = residual = 0.0
            for row in range(len(weights)):
                holds_word = code_at(training.codes, feature, uint32(row)) == 1
                weight += weights[row] * holds_word
                residual += residuals[row] * holds_word
            balance = weight * (total_weight - weight)
            if balance > 1e-9 * total_weight**2:
                total += (residual * residual / balance) ** 2
            words.running_chances[word] = total

        favoured = first
        for place in range(first, end):
            share = (place - first + 0.5) / (end - first)
            while favoured < end - 1 and words.running_chances[favoured] < share * total:
                favoured += 1
            chosen = favoured
            if total == 0 or draw_below(state, 4) == 0:
                chosen = first + draw_below(state, end - first)
            work.pools.features[words.places[place]] = words.features[chosen]


@inner_kernel(fastmath=REORDER_SUMS)
def _weigh_rows(
    training: TrainingTable,
    times_drawn: np.ndarray,
    one_class: float,
    weights: np.ndarray,
    residuals: np.ndarray,
) -> float:
    """Fill in each row's weight in the bag and its weighted, centred target. Returns the total weight.

    Of three or more classes, the target is whether the row is of `one_class`.
    """
    total_weight = total = 0.0
    for row in range(len(weights)):
        weights[row] = times_drawn[row] * training.weights[row]
        residuals[row] = training.targets[row]
        if training.n_outputs > 1:
            residuals[row] = training.targets[row] == one_class
        total_weight += weights[row]
        total += weights[row] * residuals[row]
    for row in range(len(weights)):
        residuals[row] = weights[row] * (residuals[row] - total / total_weight)
    return total_weight
