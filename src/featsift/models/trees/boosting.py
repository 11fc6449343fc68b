"""Gradient boosting of the squared error, in every fold at once, until the held-out loss stops falling."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from featsift.dataset.binning.bins import Binned
from featsift.dataset.binning.codes import MISSING
from featsift.models.cross_fitting import CrossFit, Folds
from featsift.models.trees.boost_kernels import add_trees, marginal_gains
from featsift.runtime.randomness import generator, kernel_states

LEARNING_RATE = 0.2
TREES_PER_ROUND = 5
MOST_ROUNDS = 30
# Trees look at no more features than this, from a shortlist that serves for so many rounds.
SHORTLIST_FEATURES = 100
SHORTLIST_ROUNDS = 3
# Of a sparse table, only so many cells are made dense: those of the features with the most values.
MOST_SPARSE_CELLS = 1 << 24


@dataclass(frozen=True, eq=False)
class BoostingCodes:
    """Some features' codes in the form that the kernels take. A quantity's gaps are code 0."""

    features: np.ndarray  # their positions in the table
    codes: np.ndarray  # uint16, features by rows
    n_codes: np.ndarray
    is_category: np.ndarray

    @classmethod
    def create(cls, binned: Binned, features: np.ndarray) -> "BoostingCodes":
        if isinstance(binned.codes, np.ndarray):
            low_bytes = binned.codes[features]
        else:
            n_values = np.diff(binned.codes.starts)[features]
            fullest = np.argsort(-n_values, kind="stable")[: MOST_SPARSE_CELLS // binned.n_rows]
            features = features[np.sort(fullest)]
            low_bytes = np.array([binned.feature_codes(feature) for feature in features])
        bins = binned.bins
        is_category = bins.n_levels[features] > 0
        codes = low_bytes.astype(np.uint16)
        codes[~is_category] = (codes[~is_category] + 1) & MISSING
        for position in np.flatnonzero(bins.high_byte[features] >= 0):
            high_bytes = binned.feature_codes(bins.high_byte[features[position]])
            codes[position] += high_bytes.astype(np.uint16) << 8
        n_codes = np.where(is_category, bins.n_levels[features], bins.n_bins[features] + 1)
        return cls(features, codes, n_codes.astype(np.int64), is_category)

    def gains_alone(
        self, positions: np.ndarray, weights: np.ndarray, residuals: np.ndarray, state: np.ndarray
    ) -> np.ndarray:
        """The squared error that each of the features at `positions` removes by itself."""
        return marginal_gains(
            self.codes, self.n_codes, self.is_category, positions, weights, residuals, state
        )

    def shortlist(
        self,
        positions: np.ndarray,
        weights: np.ndarray,
        residuals: np.ndarray,
        gains: np.ndarray,
        state: np.ndarray,
    ) -> np.ndarray:
        """Of many features, the most promising. One that has served stays: others may interact with it."""
        if len(positions) <= SHORTLIST_FEATURES:
            return positions
        promise = gains[positions].clip(0)
        # Each call sees another mix of the outputs.
        for _ in range(min(len(residuals), 4)):
            promise += self.gains_alone(positions, weights, residuals, state)
        return positions[np.argsort(-promise, kind="stable")[:SHORTLIST_FEATURES]]

    def add_round(
        self,
        positions: np.ndarray,
        weights: np.ndarray,
        residuals: np.ndarray,
        gains: np.ndarray,
        depth: int,
        state: np.ndarray,
    ) -> None:
        """Grow a few trees on the features at `positions`, and update `residuals` and `gains`."""
        if len(positions) == 0:
            return
        table = self.codes, self.n_codes, self.is_category
        # A tree follows one mix of the outputs, so more outputs need more trees.
        n_trees = round(TREES_PER_ROUND * min(sqrt(len(residuals)), 2))
        n_bins = 32 if len(weights) < 2_000 else 64
        add_trees(*table, positions, weights, residuals, gains, n_trees, depth, n_bins, LEARNING_RATE, state)

    def quick_gains(self, outputs: np.ndarray, weights: np.ndarray, seed: int) -> np.ndarray:
        """How much each feature serves one round of trees. Both arrays are float32 and end in rows."""
        gains = np.zeros(len(self.features))
        state = kernel_states(generator(seed, "quick boosting"), 1)[0]
        positions = self.shortlist(np.arange(len(gains)), weights, outputs, gains, state)
        self.add_round(positions, weights, outputs.copy(), gains, 3, state)
        return gains


def boost(
    table: BoostingCodes,
    outputs: np.ndarray,
    folds: Folds,
    allowed: np.ndarray,
    depth: int,
    seed: int,
) -> CrossFit:
    """`outputs` is outputs by rows, of a size near 1. `allowed` marks the features that each fold may use."""
    residuals = folds.centred(outputs)
    states = kernel_states(generator(seed, "boosting"), len(folds))
    gains = np.zeros(allowed.shape)
    offered = [np.flatnonzero(marks) for marks in allowed]

    errors = folds.held_out(residuals)
    guess_loss = least_loss = folds.loss(errors)
    best_errors, best_gains = errors, None
    n_idle_rounds = 0
    shortlists = list(offered)
    for round_number in range(MOST_ROUNDS):
        for fold, positions in enumerate(offered):
            weights = folds.training_weights[fold]
            if round_number % SHORTLIST_ROUNDS == 0:
                shortlists[fold] = table.shortlist(
                    positions, weights, residuals[fold], gains[fold], states[fold]
                )
            table.add_round(shortlists[fold], weights, residuals[fold], gains[fold], depth, states[fold])
        errors = folds.held_out(residuals)
        loss = folds.loss(errors)
        # Progress is weighed against what is left or, where the signal is faint, against what was gained.
        least_progress = max(min(0.003 * least_loss, 0.02 * (guess_loss - least_loss)), 2e-4 * guess_loss)
        n_idle_rounds = n_idle_rounds + 1 if least_loss - loss <= least_progress else 0
        if loss < least_loss or best_gains is None:
            least_loss, best_errors, best_gains = loss, errors, gains.copy()
        if n_idle_rounds == 2:
            break
    # A step of this share of a leaf's mean removes this share of its gain; half of the rows measured it.
    removed = 2 * LEARNING_RATE * (2 - LEARNING_RATE) / folds.training_weights.sum(axis=1, keepdims=True)
    return CrossFit(outputs - best_errors, removed * best_gains)
