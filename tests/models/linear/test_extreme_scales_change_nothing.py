"""Numbers near the ends of float64 give the rescaled table's answer, or are refused."""

import numpy as np
import pytest

import featsift as fs
from featsift.models.linear.grid import MOST_WARM_STARTS, with_warm_starts

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (100, 3))
Y = (2 * X[:, 0] + X[:, 1] + rng.uniform(-1, 1, 100)) / 4
WEIGHTS = rng.integers(1, 5, 100) / 4


@pytest.mark.parametrize(
    ("columns", "target", "weights"),
    [
        (1, 1e-307, 1),
        (1, 1e303, 1),
        (1e308, 1e300, 1),
        (1e-310, 1e-300, 1),
        (1, 1, 2.0**-1063),
        (1, 1, 1e308),
    ],
)
def test_the_lasso_gives_the_rescaled_answer(columns, target, weights):
    expected = fs.lasso_importance(X, Y, sample_weight=WEIGHTS)
    found = fs.lasso_importance(X * columns, Y * target, sample_weight=WEIGHTS * weights)
    np.testing.assert_allclose(found.values / target, expected.values, rtol=1e-6)
    np.testing.assert_allclose(found.coef * (columns / target), expected.coef, rtol=1e-6)
    assert found.alpha / target == pytest.approx(expected.alpha)


@pytest.mark.parametrize("function", [fs.rank, fs.select, fs.lasso_path, fs.ForestRegressor(5).fit])
@pytest.mark.parametrize("scale", [1e-320, 1e-310, 1e306])
def test_a_target_past_the_limits_is_refused(function, scale):
    with pytest.raises(fs.InputError, match=r"target.*power of ten"):
        function(X, Y * scale)


@pytest.mark.parametrize(("columns", "target"), [(1e-320, 1), (1e-300, 1e300)])
def test_a_coefficient_that_has_no_float_is_refused(columns, target):
    with pytest.raises(fs.InputError, match="coefficient is beyond"):
        fs.lasso_importance(X * columns, Y * target)


@pytest.mark.parametrize("scale", [1e-320, 1e-200, 1e-90, 1e90, 1e200])
def test_unstandardised_columns_give_the_rescaled_answer_or_are_refused(scale):
    if 1e-100 < scale < 1e100:
        expected = fs.lasso_importance(X, Y, 0.02, standardize=False)
        found = fs.lasso_importance(X * scale, Y, 0.02 * scale, standardize=False)
        np.testing.assert_allclose(found.coef * scale, expected.coef, rtol=1e-6)
    else:
        with pytest.raises(fs.InputError, match="standardize=False"):
            fs.lasso_importance(X * scale, Y, standardize=False)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_extreme_alphas_give_least_squares_or_nothing(l1_ratio):
    least_squares = np.linalg.lstsq(np.c_[X, np.ones(len(X))], Y)[0][:3]
    path = fs.lasso_path(X, Y, [5e-324, 1e-320, 1e308], l1_ratio=l1_ratio)
    np.testing.assert_allclose(path.coefs, [least_squares, least_squares, np.zeros(3)], atol=1e-6)


@pytest.mark.parametrize("top", [1e-323, 1e-320, 1.0, 1e308])
def test_warm_starts_are_few(top):
    assert len(with_warm_starts(np.array([0.0]), top)) <= MOST_WARM_STARTS + 1
