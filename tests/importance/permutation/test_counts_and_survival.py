import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.tree import DecisionTreeRegressor

import featsift as fs

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(150, 2)), columns=["risk", "noise"])
years = rng.uniform(0.2, 2, 150)
claims = rng.poisson(years * np.exp(X.risk))
times = rng.exponential(np.exp(-X.risk))
events = rng.random(150) < 0.7


def test_counts_are_scored_as_rates_weighted_by_exposure():
    model = PoissonRegressor(alpha=0).fit(X, claims / years, sample_weight=years)
    expected = permutation_importance(
        model, X, claims / years, sample_weight=years, scoring="neg_mean_poisson_deviance", random_state=0
    )
    table = X.assign(claims=claims, years=years)
    found = fs.permutation_importance(model, table, fs.Counts("claims", "years"), random_state=0)
    assert found.names == ["risk", "noise"]
    np.testing.assert_allclose(found.importances, expected.importances, atol=1e-9)


def test_a_model_of_counts_may_predict_zero():
    found = fs.permutation_importance(
        DecisionTreeRegressor(random_state=0), X, fs.Counts(claims, years), cv=2, random_state=0
    )
    assert np.isfinite(found.values).all()


def test_risks_are_scored_by_concordance():
    model = LinearRegression().fit(X, -np.log(times))
    risks = model.predict(X)
    is_earlier = (times[:, None] < times) & events[:, None]
    found = fs.permutation_importance(model, X, fs.Survival(times, events), random_state=0)
    assert found.baseline == pytest.approx((risks[:, None] > risks)[is_earlier].mean())
    assert found.values[0] > 0.1 > abs(found.values[1])


def test_what_cannot_be_scored_is_refused_by_name():
    model = LinearRegression().fit(X, claims)
    with pytest.raises(fs.InputError, match="incomplete"):
        fs.permutation_importance(model, X, fs.Counts(claims, np.where(events, years, np.nan)))
    with pytest.raises(fs.InputError, match="permutation_importance"):
        fs.explain(model, X, fs.Counts(claims, years))
