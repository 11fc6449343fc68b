import numpy as np
import pytest

from featsift.dataset import prepare
from featsift.models.linear.scaled_lasso import fit_scaled_lasso
from featsift.models.linear.term_matrix import TermMatrix


@pytest.mark.parametrize("n_rows", [100, 2000])
def test_clear_effects_and_the_noise_are_near_those_of_least_squares(n_rows):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 150))
    y = 0.7 * X[:, 3] - 0.6 * X[:, 80] + 0.3 * rng.standard_normal(n_rows)
    terms = TermMatrix.create(prepare(X, y))
    fit = fit_scaled_lasso(terms, y[None], np.full(n_rows, 1 / n_rows))
    expected, squared_error, *_ = np.linalg.lstsq(terms.dense[[3, 80]].T, y - y.mean())
    coefs = np.zeros(150)
    coefs[fit.active] = fit.coefs[0]
    np.testing.assert_allclose(coefs[[3, 80]], expected, atol=0.03)
    assert np.abs(np.delete(coefs, [3, 80])).max() < 0.05
    assert fit.noise.item() == pytest.approx(np.sqrt(squared_error.item() / n_rows), rel=0.1)
    np.testing.assert_allclose(fit.covariances, fit.residuals @ terms.dense.T / n_rows, atol=1e-5)
