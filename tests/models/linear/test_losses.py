"""Each loss against scikit-learn and finite differences, in NumPy and in kernels."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error

from featsift.models.linear.losses import LOSSES, RowDerivatives, evaluate_in_kernel, loss_number

pytestmark = pytest.mark.parametrize("key", [key for key in LOSSES if not LOSSES[key].couples_rows])


def example(key):
    rng = np.random.default_rng(0)
    n_outputs = 3 if key in ("multinomial", "squared on indicators") else 1
    targets = np.eye(3)[:n_outputs, rng.integers(3, size=40)].copy()
    return LOSSES[key], 2 * rng.normal(size=targets.shape), targets, rng.dirichlet(np.ones(40))


def test_losses_are_those_of_scikit_learn(key):
    loss, scores, targets, _ = example(key)
    if loss.name == "squared":
        expected = len(targets) * mean_squared_error(targets.T, scores.T)
    elif loss.name == "poisson":
        expected = mean_poisson_deviance(targets[0], loss.predict(scores)[0])
    else:
        expected = log_loss(targets.T, loss.as_target_outputs(loss.predict(scores)))
    assert loss.title_factor * loss.row_losses(scores, targets).mean() == pytest.approx(expected)


def test_derivatives_match_finite_differences(key):
    loss, scores, targets, _ = example(key)
    step = np.zeros(scores.shape)
    step[0] = 1e-4
    below, middle, above = loss.row_losses(np.array([scores - step, scores, scores + step]), targets)
    gradient, hessian = loss.gradient_hessian(scores, targets)
    np.testing.assert_allclose(gradient[0], (above - below) / 2e-4, atol=1e-7)
    np.testing.assert_allclose(hessian[0], (above - 2 * middle + below) / 1e-8, atol=1e-5)


def test_the_intercepts_alone_predict_the_means(key):
    loss, _, targets, weights = example(key)
    intercepts = loss.fit_intercept_only(targets @ weights)
    np.testing.assert_allclose(loss.predict(intercepts[:, None])[:, 0], targets @ weights)


def test_kernels_see_the_same_loss(key):
    loss, scores, targets, weights = example(key)
    out = RowDerivatives.zeros(loss, *targets.shape)
    totals = evaluate_in_kernel(loss_number(loss), scores, targets, weights, out)
    expected = loss.evaluate(scores, targets)
    gradient, hessian = loss.gradient_hessian(scores, targets)
    np.testing.assert_allclose(totals, [expected.losses @ weights, expected.chi_squares @ weights])
    np.testing.assert_allclose(expected.residuals, -gradient)
    np.testing.assert_allclose(out.residuals, -gradient * weights)
    np.testing.assert_allclose(out.hessians, hessian)
