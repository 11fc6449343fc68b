"""The default judge: boosted trees and ridge regression, blended as far as each helps on unseen rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from featsift.dataset import Dataset, Target
from featsift.dataset.resampling import Rows, Split
from featsift.dataset.values import as_values
from featsift.models.cross_fitting import CrossFit, Folds
from featsift.models.linear.ridge import as_probabilities, fit_ridge
from featsift.models.linear.term_matrix import TermMatrix
from featsift.models.trees.boosting import BoostingCodes, boost
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.selection.judges.judge import HeldOut, inner_splits

DEPTHS = (2, 4, 6)
# Ridge regression costs a fit for each output; with more than this, the trees judge alone.
MOST_LINEAR_OUTPUTS = 30
# The shares of the trees and of ridge that are tried. What is left of 1 goes to guessing.
BLENDS = np.array([(trees, ridge) for trees in range(21) for ridge in range(21 - trees)]) / 20


class DefaultJudge:
    def can_learn(self, target: Target) -> bool:
        return True

    def notices(self, dataset: Dataset) -> list[Notice]:
        return []

    def cross_validation(
        self, dataset: Dataset, splits: Sequence[Split], typical: np.ndarray, seed: int, runner: Runner
    ) -> "Blend":
        blend = Blend(dataset, dataset, splits, seed, runner)
        if typical.any():
            blend.tune_depth(typical)
        return blend

    def fit_predict(
        self, train: Dataset, test: Dataset, column_sets: Sequence[np.ndarray], seed: int, runner: Runner
    ) -> list[np.ndarray]:
        """By the mean of the inner folds' models, whose held-out rows set the depth, penalty and blend."""
        splits = inner_splits(train.rows, seed)
        blend = Blend(train, _stacked(train, test), splits, seed, runner)
        predictions = []
        for columns in column_sets:
            blend.tune_depth(columns)
            held_out = blend.held_out(np.tile(columns, (len(splits), 1)), with_importance=False)
            predictions.append(held_out.predictions[train.n_rows :])
        return predictions


def _stacked(train: Dataset, test: Dataset) -> Dataset:
    """The columns of both, one under the other. Its target is still that of the training rows alone."""
    parts = [train.values.matrix, test.values.matrix]
    matrix = sparse.vstack(parts, "csc") if train.is_sparse else np.vstack(parts)
    return replace(train.with_values(as_values(matrix)), rows=Rows(matrix.shape[0]))


class Blend:
    """Both models on one table. `table` holds the rows of `train`, and then any that are only predicted."""

    def __init__(
        self, train: Dataset, table: Dataset, splits: Sequence[Split], seed: int, runner: Runner
    ) -> None:
        n_new_rows = table.n_rows - train.n_rows
        target, self.scale = train.target.standardised()
        self.seed = seed
        self.depth = DEPTHS[0]
        self._tuned_trees: dict[bytes, CrossFit] = {}
        self.folds = Folds.create(splits, train.row_weights, n_new_rows)
        self.binned = table.binned(runner)
        self.terms = TermMatrix.create(table)
        self.column_of_feature = train.column_of_feature

        outputs = target.outputs().T
        self.are_probabilities = target.linear_loss in ("logistic", "multinomial")
        self.guess = target.guess(train.weights)[:, None]
        self.outputs = np.pad(outputs, [(0, 0), (0, n_new_rows)]).astype(np.float32)
        # Of two probabilities, one says it all.
        self.learnt = self.outputs[1:] if target.linear_loss == "logistic" else self.outputs

        # One wild value in a column must not decide a score, so predictions stay near the target's range.
        low, high = outputs.min(axis=1, keepdims=True), outputs.max(axis=1, keepdims=True)
        self.floor = low - (high - low) / 2
        self.ceiling = high + (high - low) / 2
        # What is never negative is predicted above 0, as log loss and deviances need.
        is_never_negative = self.scale.restore(low.T).T >= 0
        self.floor = np.where(is_never_negative, low + (self.guess - low) / 100, self.floor)

    def held_out(self, columns: np.ndarray, with_importance: bool) -> HeldOut:
        trees = self._tuned_trees.get(columns.tobytes()) or self.trees(columns, self.depth)
        return self.combine(trees, self.ridge(columns))

    def tune_depth(self, columns: np.ndarray) -> None:
        """Go deeper while that clearly lowers the held-out loss with the marked columns."""
        by_fold = np.tile(columns, (len(self.folds), 1))
        n_rows = np.count_nonzero(self.folds.scoring_weights)
        # Long tables nearly always gain from interactions, and leaves need rows.
        depths = [depth for depth in DEPTHS if n_rows / 1_000 < 2**depth < n_rows / 10] or [DEPTHS[0]]
        self.depth = depths[0]
        best = self.trees(by_fold, self.depth)
        for depth in depths[1:]:
            deeper = self.trees(by_fold, depth)
            if self._loss(deeper) > 0.98 * self._loss(best):
                break
            self.depth, best = depth, deeper
        self._tuned_trees = {by_fold.tobytes(): best}

    def trees(self, columns: np.ndarray, depth: int) -> CrossFit:
        features = np.flatnonzero(columns[:, self.column_of_feature].any(axis=0))
        codes = BoostingCodes.create(self.binned, features)
        owners = self.column_of_feature[codes.features]
        fit = boost(codes, self.learnt, self.folds, columns[:, owners], depth, self.seed)
        predictions = self._in_range(self._all_outputs(fit.held_out))
        if self.are_probabilities and len(self.learnt) > 1:
            predictions = self._sharpened(predictions)
        return CrossFit(predictions, _sum_by_column(fit.importance, owners, columns.shape[1]))

    def ridge(self, columns: np.ndarray) -> CrossFit:
        if len(self.learnt) > MOST_LINEAR_OUTPUTS:
            return CrossFit(np.broadcast_to(self.guess, self.outputs.shape), np.zeros(columns.shape))
        terms = self.terms.keep(columns.max(axis=0)[self.terms.column])
        fit = fit_ridge(terms, self.learnt, self.folds, columns[:, terms.column])
        predictions = self._all_outputs(fit.held_out)
        if self.are_probabilities:
            predictions = as_probabilities(predictions, self.outputs, self.folds.scoring_weights)
        importance = _sum_by_column(fit.importance, terms.column, columns.shape[1])
        return CrossFit(self._in_range(predictions), importance)

    def combine(self, trees: CrossFit, ridge: CrossFit) -> HeldOut:
        """By the shares with the least held-out squared error."""
        steps = np.array([trees.held_out - self.guess, ridge.held_out - self.guess])
        weighted = (steps * self.folds.scoring_weights).reshape(2, -1)
        gram = weighted @ steps.reshape(2, -1).T
        products = weighted @ (self.outputs - self.guess).ravel()
        shares = BLENDS[np.argmin(((BLENDS @ gram - 2 * products) * BLENDS).sum(axis=1))]
        predictions = self.guess + shares[0] * steps[0] + shares[1] * steps[1]
        # The trees keep a say even where ridge predicts better, since trees are what most users deploy.
        importance = (shares[0] + 0.5) * trees.importance + (shares[1] + 0.01) * ridge.importance
        return HeldOut(self.scale.restore(predictions.T), importance)

    def _sharpened(self, probabilities: np.ndarray) -> np.ndarray:
        """Raised to the power with the least held-out loss: least squares spreads them over many classes."""
        powers = [
            self._in_range(probabilities**power / (probabilities**power).sum(axis=0))
            for power in (1, 1.4, 2, 3)
        ]
        return min(powers, key=lambda found: self.folds.loss(found - self.outputs))

    def _all_outputs(self, learnt: np.ndarray) -> np.ndarray:
        return learnt if len(learnt) == len(self.outputs) else np.vstack([1 - learnt, learnt])

    def _in_range(self, predictions: np.ndarray) -> np.ndarray:
        predictions = predictions.clip(self.floor, self.ceiling)
        return predictions / predictions.sum(axis=0) if self.are_probabilities else predictions

    def _loss(self, fit: CrossFit) -> float:
        return self.folds.loss(fit.held_out - self.outputs)


def _sum_by_column(importance: np.ndarray, owners: np.ndarray, n_columns: int) -> np.ndarray:
    return np.array([np.bincount(owners, of_fold, n_columns) for of_fold in importance], np.float64)
