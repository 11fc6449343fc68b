"""Folds as arrays, for models that are fitted in all folds at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsift.dataset.resampling import Split


class CrossFit(NamedTuple):
    held_out: np.ndarray  # outputs by rows: each row's mean prediction by the folds that held it out
    importance: np.ndarray  # folds by inputs: the squared error that each accounts for in the training rows


@dataclass(frozen=True, eq=False)
class Folds:
    """A row may be held out by several folds, or by none."""

    training_weights: np.ndarray  # folds by rows; 0 outside a fold's training rows
    prediction_shares: np.ndarray  # folds by rows: each fold's share in the row's prediction
    scoring_weights: np.ndarray  # of each row in the held-out loss

    @classmethod
    def create(cls, splits: Sequence[Split], weights: np.ndarray, n_new_rows: int = 0) -> "Folds":
        """New rows follow those that have `weights`. Every fold predicts them, and none learns from them."""
        weights = np.pad(weights, (0, n_new_rows))
        training = np.zeros((len(splits), len(weights)), np.float32)
        is_held_out = np.zeros(training.shape, bool)
        for fold, (train, test) in enumerate(splits):
            training[fold, train] = np.maximum(weights[train] / weights[train].mean(), 1e-20)
            is_held_out[fold, test] = True
        scoring = np.where(is_held_out.any(axis=0), weights, 0)
        is_held_out[:, ~is_held_out.any(axis=0)] = True
        shares = is_held_out / is_held_out.sum(axis=0)
        return cls(training, shares.astype(np.float32), (scoring / scoring.sum()).astype(np.float32))

    def __len__(self) -> int:
        return len(self.training_weights)

    def centred(self, outputs: np.ndarray) -> np.ndarray:
        """Folds by outputs by rows: less each fold's training mean."""
        means = self.training_weights @ outputs.T / self.training_weights.sum(axis=1, keepdims=True)
        return np.ascontiguousarray(outputs - means[:, :, None], np.float32)

    def held_out(self, by_fold: np.ndarray) -> np.ndarray:
        """From folds by outputs by rows, to outputs by rows."""
        return np.einsum("for,fr->or", by_fold, self.prediction_shares)

    def loss(self, errors: np.ndarray) -> float:
        """The mean squared error of the held-out rows."""
        return float(np.square(errors).sum(axis=0) @ self.scoring_weights)
