import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from featsift.dataset.vectors import normalised_rows
from featsift.models.linear.losses import LOSSES
from featsift.models.linear.unpenalised import fit_stepwise, fit_unpenalised


@pytest.mark.parametrize("name", ["squared", "logistic", "multinomial"])
def test_each_loss_gives_the_reference_predictions(name):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 3)), rng.uniform(0.2, 2, 300)
    y = X[:, 0] - X[:, 1] + 2 * rng.normal(size=300)
    if name == "squared":
        targets = y[None]
        expected = LinearRegression().fit(X, y, weights).predict(X)[:, None]
    else:
        y = np.digitize(y, [0] if name == "logistic" else [-1, 1])
        targets = 1.0 * y[None] if name == "logistic" else np.eye(3)[y].T
        expected = LogisticRegression(C=1e6).fit(X, y, weights).predict_proba(X)
    loss, terms = LOSSES[name], np.vstack([np.ones(300), X.T])
    coefs = fit_unpenalised(loss, terms, targets, weights)
    assert loss.as_target_outputs(loss.predict(coefs @ terms)) == pytest.approx(expected, abs=2e-3)


def test_forward_selection_finds_the_allowed_terms_and_their_leave_one_out_score():
    rng = np.random.default_rng(0)
    terms = normalised_rows(rng.normal(size=(20, 60)))
    y = normalised_rows(3 * terms[[4]] - 2 * terms[[9]] + 0.1 * rng.normal(size=60))
    options = {"p_to_enter": 1e-3, "effective_rows": 60}
    fit = fit_stepwise(terms, terms @ terms.T, y, is_allowed=np.ones(20, bool), **options)
    assert fit.terms.tolist() == [4, 9]
    X = terms[fit.terms].T
    assert fit.coefs[:, 0] == pytest.approx(LinearRegression().fit(X, y[0]).coef_)
    held_out = cross_val_predict(LinearRegression(), X, y[0], cv=LeaveOneOut())
    assert fit.r2 == pytest.approx(1 - np.square(held_out - y[0]).sum())
    others = ~np.isin(np.arange(20), [4, 9])
    assert fit_stepwise(terms, terms @ terms.T, y, is_allowed=others, **options) is None
