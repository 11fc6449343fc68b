"""The losses of a linear model, each defined once for NumPy code and for kernels alike.

A score is the linear predictor, before the inverse link. Targets are (outputs, rows), with one output, or one
for each class of a multinomial; scores are the same, and may have leading axes for several models.

To add a loss, write a subclass of `PointwiseLoss` and list it in `LOSSES`. The solvers rely on two things:
the link is canonical, so that the gradient is prediction - target, and a perfect prediction has no loss.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numba.extending import register_jitable

from featsift.dataset.metrics.survival import cumulative_hazards, signed_ranks
from featsift.runtime.jit import INNER_OPTIONS, REORDER_SUMS, kernel

# Larger odds could overflow when they are summed in single precision.
MAX_LOG_ODDS = 40.0
# A class that no training row has would need an intercept of minus infinity.
RAREST_SHARE = 1e-12

# Such a function stays plain Python for arrays, and is compiled into any kernel that calls it on numbers.
formula = register_jitable(**INNER_OPTIONS | {"fastmath": REORDER_SUMS})


class Evaluation(NamedTuple):
    """A loss at some scores, not yet weighted."""

    losses: np.ndarray  # (..., rows)
    residuals: np.ndarray  # (..., outputs, rows): target - prediction, which is minus the gradient
    chi_squares: np.ndarray  # (..., rows): Pearson's, from which `duality_gap` bounds the error of a fit


class Loss(ABC):
    name: ClassVar[str]  # as results give it
    title: ClassVar[str]  # of the held-out loss that results show
    title_factor: ClassVar[float] = 1.0  # leads from this loss to the one that `title` names
    score_unit: ClassVar[str]
    has_constant_hessian: ClassVar[bool] = False
    # Whether a row's Hessian also holds `-prediction[j] * prediction[k]` off its diagonal.
    couples_outputs: ClassVar[bool] = False
    # Whether it compares rows with each other. It then has no loss for each row, and no intercept.
    couples_rows: ClassVar[bool] = False
    skill_metric: ClassVar[str] = "log-loss skill"

    @abstractmethod
    def evaluate(self, scores: np.ndarray, targets: np.ndarray) -> Evaluation: ...

    @abstractmethod
    def for_kernels(self) -> Callable[..., tuple[float, float]]:
        """This loss's part of `evaluate_in_kernel`."""

    @staticmethod
    @abstractmethod
    def hessian(prediction: Any) -> Any:
        """A `formula` for the second derivative of the loss by the score."""

    @abstractmethod
    def predict(self, scores: np.ndarray) -> np.ndarray:
        """The inverse link."""

    @abstractmethod
    def fit_intercept_only(self, means: np.ndarray) -> np.ndarray:
        """The intercepts of the model with no columns, from the weighted mean of each output."""

    def as_target_outputs(self, predictions: np.ndarray) -> np.ndarray:
        """From (outputs, rows) to the shape of `Target.outputs()`."""
        return predictions.T

    def mean_losses(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each model. The weights sum to 1."""
        return self.row_losses(scores, targets) @ weights

    def expectations(
        self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What was observed in each row, and what one model expects of it."""
        return targets, self.predict(scores)

    def targets_among(self, values: np.ndarray) -> np.ndarray:
        """The one output's targets, in a fit on only the rows that these values belong to."""
        return values

    def skill(self, loss: float, loss_of_guessing: float) -> float:
        return 1 - loss / loss_of_guessing if loss_of_guessing > 0 else 0.0

    def row_losses(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.evaluate(scores, targets).losses

    def gradient_hessian(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each row's loss by its scores. Of the Hessian this is the diagonal; see `couples_outputs`."""
        predictions = self.predict(scores)
        return predictions - targets, np.broadcast_to(self.hessian(predictions), predictions.shape)


class RowDerivatives(NamedTuple):
    """What `evaluate_in_kernel` fills in. Each is (outputs, rows)."""

    residuals: np.ndarray  # times the row's weight
    hessians: np.ndarray  # the diagonal, not weighted
    coupling: np.ndarray  # the predictions if the loss couples outputs; otherwise it has no outputs
    scratch: np.ndarray  # two numbers for each row if the loss couples rows; otherwise none

    @classmethod
    def zeros(cls, loss: Loss, n_outputs: int, n_rows: int) -> "RowDerivatives":
        n_coupled = n_outputs if loss.couples_outputs else 0
        shape = n_outputs, n_rows
        scratch = np.zeros((2 if loss.couples_rows else 0, n_rows))
        return cls(np.zeros(shape), np.zeros(shape), np.zeros((n_coupled, n_rows)), scratch)


class PointwiseLoss(Loss):
    """A loss in which each output stands alone, so that one formula serves arrays and kernels."""

    @staticmethod
    @abstractmethod
    def pointwise(score: Any, target: Any) -> tuple[Any, Any, Any]:
        """A `formula` for the loss, the residual and the chi-square."""

    def evaluate(self, scores: np.ndarray, targets: np.ndarray) -> Evaluation:
        losses, residuals, chi_squares = self.pointwise(scores, targets)
        if len(targets) == 1:
            return Evaluation(losses[..., 0, :], residuals, chi_squares[..., 0, :])
        return Evaluation(losses.sum(axis=-2), residuals, chi_squares.sum(axis=-2))

    def for_kernels(self) -> Callable[..., tuple[float, float]]:
        pointwise, hessian = self.pointwise, self.hessian

        @formula
        def evaluate(scores: Any, targets: Any, weights: Any, out: RowDerivatives) -> tuple[float, float]:
            total_loss = total_chi_square = 0.0
            for output in range(len(scores)):
                for row in range(len(weights)):
                    weight = weights[row]
                    target = targets[output, row]
                    loss, residual, chi_square = pointwise(scores[output, row], target)
                    out.residuals[output, row] = weight * residual
                    total_loss += weight * loss
                    total_chi_square += weight * chi_square
                    out.hessians[output, row] = target - residual
                # The predictions become Hessians in a loop of their own, which can be vectorised.
                for row in range(len(weights)):
                    out.hessians[output, row] = hessian(out.hessians[output, row])
            return total_loss, total_chi_square

        return evaluate


class SquaredLoss(PointwiseLoss):
    """Half the squared error."""

    name = "squared"
    title = "mean squared error"
    title_factor = 2.0
    score_unit = "target units"
    skill_metric = "r2"
    has_constant_hessian = True

    @staticmethod
    @formula
    def pointwise(score: Any, target: Any) -> tuple[Any, Any, Any]:
        residual = target - score
        loss = 0.5 * residual * residual
        # For a parabola, half of Pearson's chi-square is already an exact bound.
        return loss, residual, loss

    @staticmethod
    @formula
    def hessian(prediction: Any) -> Any:
        return 1.0

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def fit_intercept_only(self, means: np.ndarray) -> np.ndarray:
        return means


class SquaredIndicatorLoss(SquaredLoss):
    """Least squares on each class's indicator, for more classes than a multinomial has time for."""

    score_unit = "probability"

    def as_target_outputs(self, predictions: np.ndarray) -> np.ndarray:
        # Least squares can leave the range of probabilities.
        predictions = np.maximum(predictions, 0.01 / len(predictions))
        return (predictions / predictions.sum(axis=0)).T


class LogisticLoss(PointwiseLoss):
    """The log loss of one output, whose targets are 0 or 1."""

    name = "logistic"
    title = "log loss"
    score_unit = "log odds"

    @staticmethod
    @formula
    def pointwise(score: Any, target: Any) -> tuple[Any, Any, Any]:
        sign = 2 * target - 1
        log_odds_against = -sign * score
        capped = np.minimum(log_odds_against, MAX_LOG_ODDS)
        odds_against = np.exp(capped)
        inverse_probability = 1 + odds_against
        # In place, since on arrays each temporary costs as much as its arithmetic.
        log_odds_against -= capped
        loss = np.log(inverse_probability)
        loss += log_odds_against
        residual = odds_against / inverse_probability
        residual *= sign
        return loss, residual, odds_against

    @staticmethod
    @formula
    def hessian(prediction: Any) -> Any:
        return prediction * (1 - prediction)

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(np.minimum(-scores, 700)))

    def fit_intercept_only(self, means: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(means, RAREST_SHARE)) - np.log(np.maximum(1 - means, RAREST_SHARE))

    def as_target_outputs(self, predictions: np.ndarray) -> np.ndarray:
        return np.column_stack([1 - predictions[0], predictions[0]])


class PoissonLoss(PointwiseLoss):
    """Half the Poisson deviance, with a log link."""

    name = "poisson"
    title = "Poisson deviance"
    title_factor = 2.0
    score_unit = "log rate"
    skill_metric = "Poisson deviance explained"

    @staticmethod
    @formula
    def pointwise(score: Any, target: Any) -> tuple[Any, Any, Any]:
        capped = np.minimum(score, MAX_LOG_ODDS)
        prediction = np.exp(np.maximum(capped, -MAX_LOG_ODDS))
        residual = target - prediction
        # In place, since on arrays each temporary costs as much as its arithmetic.
        loss = np.log(np.maximum(target, 1e-30)) - capped
        loss *= target
        loss -= residual
        chi_square = residual / prediction
        chi_square *= residual
        return loss, residual, chi_square

    @staticmethod
    @formula
    def hessian(prediction: Any) -> Any:
        return prediction

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(scores, MAX_LOG_ODDS))

    def fit_intercept_only(self, means: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(means, RAREST_SHARE))


class CoxLoss(Loss):
    """Minus Cox's log partial likelihood, with Breslow's rule for ties. Its targets are `signed_ranks`.

    It is the Poisson loss of the events, with each row's cumulative baseline hazard as its exposure and the
    best baseline for the scores at hand. The solvers take that Poisson Hessian, which bounds the true one.
    """

    name = "cox"
    title = "partial likelihood deviance"
    title_factor = 2.0
    score_unit = "log hazard"
    skill_metric = "Cox-Snell R2"
    couples_rows = True
    hessian = staticmethod(PoissonLoss.hessian)

    def evaluate(self, scores: np.ndarray, targets: np.ndarray) -> Evaluation:
        raise NotImplementedError("A partial likelihood has no loss for each row.")

    def mean_losses(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if len(weights) == 0:
            return np.zeros(scores.shape[:-2])
        out = RowDerivatives.zeros(self, *targets.shape)
        models = np.array(scores, np.float64, order="C").reshape(-1, *targets.shape)
        losses = [evaluate_in_kernel(loss_number(self), model, targets, weights, out)[0] for model in models]
        return np.reshape(losses, scores.shape[:-2])

    def expectations(
        self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        risks = np.exp(np.maximum(scores - scores.max(), -5 * MAX_LOG_ODDS), dtype=np.float64)
        return (targets > 0).astype(np.float64), risks * cumulative_hazards(targets[0], risks[0], weights)

    def targets_among(self, values: np.ndarray) -> np.ndarray:
        return signed_ranks(np.abs(values), values > 0)

    def skill(self, loss: float, loss_of_guessing: float) -> float:
        # The loss of guessing grows with the logarithm of the rows, so a share of it would mean little.
        return 1 - float(np.exp(min(2 * (loss - loss_of_guessing), MAX_LOG_ODDS)))

    def for_kernels(self) -> Callable[..., tuple[float, float]]:
        @formula
        def evaluate(scores: Any, targets: Any, weights: Any, out: RowDerivatives) -> tuple[float, float]:
            # Both are by the rank of a time.
            at_risk = out.scratch[0]
            hazards = out.scratch[1]
            n_rows = len(weights)
            top_score = scores[0, 0]
            for row in range(n_rows):
                top_score = max(top_score, scores[0, row])
                at_risk[row] = hazards[row] = 0.0
            total_loss = 0.0
            for row in range(n_rows):
                rank = int(abs(targets[0, row])) - 1
                score = max(scores[0, row] - top_score, -15 * MAX_LOG_ODDS)
                out.hessians[0, row] = np.exp(score)
                at_risk[rank] += weights[row] * out.hessians[0, row]
                event_weight = weights[row] if targets[0, row] > 0 else 0.0
                hazards[rank] += event_weight
                total_loss -= event_weight * score
            for rank in range(n_rows - 1, 0, -1):
                at_risk[rank - 1] += at_risk[rank]
            cumulative = 0.0
            for rank in range(n_rows):
                if hazards[rank] > 0:
                    hazard = hazards[rank] / at_risk[rank]
                    total_loss -= hazards[rank] * np.log(hazard)
                    cumulative += hazard
                hazards[rank] = cumulative
            for row in range(n_rows):
                out.hessians[0, row] *= hazards[int(abs(targets[0, row])) - 1]
                event = 1.0 if targets[0, row] > 0 else 0.0
                out.residuals[0, row] = weights[row] * (event - out.hessians[0, row])
            # No chi-square bounds this loss's gap more tightly than the loss itself does.
            return total_loss, 1e100

        return evaluate

    def predict(self, scores: np.ndarray) -> np.ndarray:
        """The log of the relative hazard, as the target's own values are."""
        return scores

    def fit_intercept_only(self, means: np.ndarray) -> np.ndarray:
        return np.zeros(1)


class MultinomialLoss(Loss):
    """The log loss of a softmax over the outputs, whose targets are the classes' indicators."""

    name = "multinomial"
    title = "log loss"
    score_unit = "log odds"
    couples_outputs = True
    hessian = staticmethod(LogisticLoss.hessian)

    def evaluate(self, scores: np.ndarray, targets: np.ndarray) -> Evaluation:
        shifted = scores - scores.max(axis=-2, keepdims=True)
        true_scores = np.einsum("...or,or->...r", shifted, targets)
        odds = np.exp(shifted, out=shifted)
        total_odds = odds.sum(axis=-2)
        losses, chi_squares = _softmax_loss(total_odds, true_scores)
        predictions = np.divide(odds, total_odds[..., None, :], out=odds)
        return Evaluation(losses, np.subtract(targets, predictions, out=predictions), chi_squares)

    def for_kernels(self) -> Callable[..., tuple[float, float]]:
        hessian = self.hessian

        @formula
        def evaluate(scores: Any, targets: Any, weights: Any, out: RowDerivatives) -> tuple[float, float]:
            predictions = out.coupling
            total_loss = total_chi_square = 0.0
            for row in range(len(weights)):
                top_score = scores[0, row]
                true_score = total_odds = 0.0
                for output in range(len(scores)):
                    top_score = max(top_score, scores[output, row])
                    true_score += targets[output, row] * scores[output, row]
                for output in range(len(scores)):
                    predictions[output, row] = np.exp(scores[output, row] - top_score)
                    total_odds += predictions[output, row]
                for output in range(len(scores)):
                    prediction = predictions[output, row] / total_odds
                    predictions[output, row] = prediction
                    out.residuals[output, row] = weights[row] * (targets[output, row] - prediction)
                    out.hessians[output, row] = hessian(prediction)
                loss, chi_square = _softmax_loss(total_odds, true_score - top_score)
                total_loss += weights[row] * loss
                total_chi_square += weights[row] * chi_square
            return total_loss, total_chi_square

        return evaluate

    def predict(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(scores - scores.max(axis=-2, keepdims=True))
        return odds / odds.sum(axis=-2, keepdims=True)

    def fit_intercept_only(self, means: np.ndarray) -> np.ndarray:
        logs = np.log(np.maximum(means, RAREST_SHARE))
        return logs - logs.mean()


@formula
def _softmax_loss(total_odds: Any, true_score: Any) -> tuple[Any, Any]:
    """The loss and the chi-square, from the sum of exp(score) and the score of the true class."""
    loss = np.log(total_odds) - true_score
    return loss, np.exp(np.minimum(loss, MAX_LOG_ODDS)) - 1


# By `Target.linear_loss`.
LOSSES: dict[str, Loss] = {
    "squared": SquaredLoss(),
    "squared on indicators": SquaredIndicatorLoss(),
    "logistic": LogisticLoss(),
    "multinomial": MultinomialLoss(),
    "poisson": PoissonLoss(),
    "cox": CoxLoss(),
}


def loss_number(loss: Loss) -> int:
    """A kernel cannot take an object, so it knows a loss by its position in `LOSSES`."""
    return [type(listed) for listed in LOSSES.values()].index(type(loss))


def _branches_from(position: int) -> Callable[..., tuple[float, float]]:
    """An if/else chain over `LOSSES`, so that a solver is compiled once rather than for each loss."""
    losses = list(LOSSES.values())
    this_loss = losses[position].for_kernels()
    if position == len(losses) - 1:
        return formula(lambda _, scores, targets, weights, out: this_loss(scores, targets, weights, out))
    later_losses = _branches_from(position + 1)

    @formula
    def branch(number: int, scores: Any, targets: Any, weights: Any, out: Any) -> tuple[float, float]:
        if number == position:
            return this_loss(scores, targets, weights, out)
        return later_losses(number, scores, targets, weights, out)

    return branch


_evaluate_by_number = _branches_from(0)


@kernel(_nrt=False, fastmath=REORDER_SUMS)
def evaluate_in_kernel(
    number: int, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, out: RowDerivatives
) -> tuple[float, float]:
    """Fill in `out` for the loss with this `loss_number`. Returns the weighted loss and chi-square."""
    return _evaluate_by_number(number, scores, targets, weights, out)
