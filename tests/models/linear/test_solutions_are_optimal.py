"""Every solver, on every loss, against the optimality conditions and against scikit-learn."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNet, Lasso, LassoCV, LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import featsift as fs
from featsift.models.linear import path
from featsift.models.linear.solvers import choice, working_set

CASES = [
    ("gram", 0),
    *((solver, n_classes) for solver in ("newton", "descent") for n_classes in (0, 2, 3)),
    ("tall", 2),
    ("tall", 3),
]


def force(monkeypatch, solver):
    monkeypatch.setattr(choice, "suits_gram", lambda *_: solver == "gram")
    monkeypatch.setattr(path, "suits_tall", lambda *_: solver == "tall")
    monkeypatch.setattr(working_set, "FEW_VARIABLES", 0)
    monkeypatch.setattr(working_set, "suits_newton", lambda *_: solver == "newton")
    if solver == "tall":
        monkeypatch.setattr(path, "SeparateFolds", None)


def make_table(n_classes, n_rows=600, n_columns=12, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + 0.7 * rng.normal(size=(n_rows, 1))
    X[:, 1::3] *= rng.random(X[:, 1::3].shape) < 0.15
    y = X[:, :4] @ [1, -2, 0.5, -0.5] + rng.normal(size=n_rows)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1]))
    return X * rng.uniform(0.3, 5, n_columns), y, rng


def worst_violation(X, y, weights, found, l1_ratio=1.0, standardize=True):
    """Of the optimality conditions along a path, in units of the standardised slope."""
    weights = weights / weights.sum()
    spreads = np.sqrt(weights @ (X - weights @ X) ** 2)
    units, worst = spreads if standardize else 1, 0
    for alpha, coef, intercept in zip(found.alphas, found.coefs, found.intercepts, strict=True):
        scores = X @ np.atleast_2d(coef).T + intercept
        if found.loss == "multinomial":
            residuals = np.eye(len(coef))[y] - softmax(scores, axis=1)
        else:
            residuals = y[:, None] - (expit(scores) if found.loss == "logistic" else scores)
        slopes = (weights * residuals.T) @ (X - weights @ X) - alpha * (1 - l1_ratio) * coef * units**2
        bound = alpha * l1_ratio * units
        misses = np.where(coef == 0, np.abs(slopes) - bound, np.abs(slopes - bound * np.sign(coef)))
        worst = max(worst, (misses / spreads).max(), np.abs(weights @ residuals).max())
    return worst


@pytest.mark.parametrize(("solver", "n_classes"), CASES)
@pytest.mark.parametrize(("l1_ratio", "standardize", "is_sparse"), [(1, True, False), (0.5, False, True)])
def test_paths_meet_the_optimality_conditions(
    monkeypatch, solver, n_classes, l1_ratio, standardize, is_sparse
):
    force(monkeypatch, solver)
    X, y, rng = make_table(n_classes)
    weights = rng.uniform(0.2, 3, len(y))
    options = {"l1_ratio": l1_ratio, "standardize": standardize}
    found = fs.lasso_path(sparse.csr_array(X) if is_sparse else X, y, 25, sample_weight=weights, **options)
    assert not found.coefs[0].any() and found.coefs[1].any()
    assert found.gaps.max() < 1e-5 and not found.warnings
    assert worst_violation(X, y, weights, found, **options) < 1e-4


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_wide_tables_with_exact_copies_are_solved(n_classes, seed):
    X, y, _ = make_table(n_classes, 50, 900, seed)
    X = X[:, X.std(axis=0) > 0]
    X[:, -5:] = X[:, :5]
    found = fs.lasso_path(X, y, np.geomspace(1, 1e-4, 30))
    assert worst_violation(X, y, np.ones(len(y)), found) < 1e-4


def test_a_model_with_most_of_many_columns_is_solved():
    X, y, _ = make_table(0, 700, 650)
    found = fs.lasso_path(X, y, np.geomspace(1, 1e-4, 30))
    assert np.count_nonzero(found.coefs[-1]) > 550
    assert worst_violation(X, y, np.ones(len(y)), found) < 1e-6


@pytest.mark.parametrize(("solver", "n_classes"), CASES)
@pytest.mark.parametrize("cv", [KFold(3), ShuffleSplit(2, random_state=0)], ids=["folds", "shuffles"])
def test_scaling_and_gaps_are_learnt_inside_each_fold(monkeypatch, solver, n_classes, cv):
    force(monkeypatch, solver)
    X, y, rng = make_table(n_classes, n_columns=6)
    X[:, 0] += np.linspace(0, 3, len(y))
    X[:, :2][rng.random((len(y), 2)) < 0.05] = np.nan
    alpha, losses = 0.02, []
    for train, test in cv.split(X):
        model = Lasso(alpha, tol=1e-10)
        if n_classes:
            model = LogisticRegression(C=1 / (alpha * len(train)), l1_ratio=1, solver="saga", tol=1e-8)
        model = make_pipeline(SimpleImputer(), StandardScaler(), model.set_params(max_iter=5000))
        model.fit(X[train], y[train])
        if n_classes:
            losses.append(log_loss(y[test], model.predict_proba(X[test])))
        else:
            losses.append(mean_squared_error(y[test], model.predict(X[test])))
    found = fs.lasso_path(sparse.csc_array(X), y, [alpha], cv, tol=1e-10)
    assert found.cv_loss[0] == pytest.approx(np.mean(losses), rel=2e-5)


@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
@pytest.mark.filterwarnings("ignore")
def test_coefficients_are_those_of_scikit_learn(l1_ratio):
    X, y, rng = make_table(0)
    X, y, weights = X + 100, 50 * y + 7, rng.uniform(0.5, 2, len(y))
    theirs = ElasticNet(3, l1_ratio=l1_ratio, tol=1e-13, max_iter=5000).fit(X, y, sample_weight=weights)
    ours = fs.lasso_importance(X, y, 3, standardize=False, l1_ratio=l1_ratio, sample_weight=weights)
    np.testing.assert_allclose(ours.coef, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.values, np.abs(theirs.coef_), atol=1e-5)
    assert ours.intercept == pytest.approx(theirs.intercept_, rel=1e-5)


def test_no_penalty_is_least_squares():
    X, y, _ = make_table(0)
    expected = np.linalg.lstsq(np.c_[X, np.ones(len(y))], y)[0]
    np.testing.assert_allclose(fs.lasso_importance(X, y, 0).coef, expected[:-1], atol=1e-8)


@pytest.mark.parametrize("cv", [KFold(5), TimeSeriesSplit(4)])
def test_the_chosen_penalty_is_that_of_lasso_cv(cv):
    X, y, _ = make_table(0, 150, 30)
    theirs = LassoCV(cv=cv, tol=1e-10, max_iter=10_000).fit(X, y)
    ours = fs.lasso_path(X, y, cv=cv, standardize=False)
    np.testing.assert_allclose(ours.alphas, theirs.alphas_)
    np.testing.assert_allclose(ours.cv_loss, theirs.mse_path_.mean(axis=1), rtol=1e-3)
    assert ours.alpha == pytest.approx(theirs.alpha_)
    assert fs.lasso_importance(X, y, cv=cv, standardize=False).alpha == pytest.approx(theirs.alpha_)


@pytest.mark.parametrize("solver", ["newton", "descent", "tall"])
def test_the_gap_bounds_the_distance_from_the_minimum(monkeypatch, solver):
    force(monkeypatch, solver)
    X, y, _ = make_table(2)

    def solved(tol):
        found = fs.lasso_path(X, y, 20, standardize=False, tol=tol)
        scores = found.coefs @ X.T + found.intercepts[:, None]
        losses = (np.logaddexp(0, scores) - y * scores).mean(axis=1)
        return losses + found.alphas * np.abs(found.coefs).sum(axis=1), found.gaps

    (loose, gaps), (tight, _) = solved(0.05), solved(1e-10)
    assert (loose - tight).max() > 1e-6
    assert (loose - tight <= gaps + 1e-7).all()


def test_every_penalty_is_returned_in_the_order_given():
    X, y, _ = make_table(0)
    alphas = [0.1, 1e6, 0.001, 0.1, 0]
    found = fs.lasso_path(X, y, alphas, cv=3)
    assert found.alphas.tolist() == alphas and len(found.cv_loss) == 5
    for alpha, coef in zip(alphas, found.coefs, strict=True):
        np.testing.assert_allclose(coef, fs.lasso_importance(X, y, alpha).coef, atol=1e-7)


def test_a_fold_that_defeats_the_shared_hessian_is_solved_another_way(monkeypatch):
    monkeypatch.setattr(path, "suits_tall", lambda *_: True)
    X, y, _ = make_table(2)
    X[0, 0] = 1e5
    tall = fs.lasso_path(X, y, 10, KFold(3))
    force(monkeypatch, "newton")
    np.testing.assert_allclose(tall.cv_loss, fs.lasso_path(X, y, 10, KFold(3)).cv_loss, rtol=1e-2)
