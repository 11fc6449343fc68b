import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import make_scorer

import featsift as fs


def shops(rng, n_shops=20, size=40):
    """The first column's effect differs between shops, and the second has none."""
    groups = np.repeat(np.arange(n_shops), size)
    X = rng.normal(size=(len(groups), 2))
    slopes = 2 + 1.5 * rng.normal(size=n_shops)
    return X, slopes[groups] * X[:, 0] + rng.logistic(size=len(groups)), groups


def test_intervals_cover_the_mean_over_tables_of_other_shops():
    rng = np.random.default_rng(0)
    X, y, _ = shops(rng)
    model = LogisticRegression().fit(X, y > 0)
    results = []
    for seed in range(60):
        X, y, groups = shops(rng)
        results.append(
            fs.permutation_importance(model, X, y > 0, scoring="roc_auc", groups=groups, random_state=seed)
        )
    values, lows, highs = np.transpose([(one.values, one.low, one.high) for one in results], (1, 0, 2))
    truth = values.mean(axis=0)
    assert (((lows <= truth) & (truth <= highs)).mean(axis=0) > 0.9).all()
    assert (lows[:, 0] > 0).all()


def mean_error(y, predicted):
    return -np.mean((y - predicted) ** 2)


def total_error(y, predicted):
    return -np.sum((y - predicted) ** 2)


@pytest.mark.parametrize(
    "scoring, scale",
    [
        (make_scorer(mean_error), 1),
        (make_scorer(total_error), 2000),
        (lambda model, X, y: mean_error(y, model.predict(X)), 1),
    ],
)
def test_a_users_scorer_gets_about_the_interval_of_the_same_named_score(scoring, scale):
    X, y, _ = shops(np.random.default_rng(0), n_shops=2000, size=1)
    model = LinearRegression().fit(X, y)
    named, own = (
        fs.permutation_importance(model, X, y, scoring=score, n_repeats=10, random_state=0)
        for score in ("neg_mean_squared_error", scoring)
    )
    assert own.interval == "rows"
    assert 0.7 < (own.high - own.low)[0] / scale / (named.high - named.low)[0] < 2.2


def test_a_scorer_that_is_bound_to_the_whole_table_keeps_the_spread_between_shuffles():
    X, y, _ = shops(np.random.default_rng(0))
    model = LinearRegression().fit(X, y)
    result = fs.permutation_importance(
        model, X, y, scoring=lambda model, X, _: mean_error(y, model.predict(X)), random_state=0
    )
    assert result.interval == "repeats" and result.low[0] > 0
