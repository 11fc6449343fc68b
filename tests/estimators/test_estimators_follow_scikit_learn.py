import pickle

import numpy as np
import pandas as pd
import pytest
from simulations import subjects
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from featsift import ForestClassifier, ForestRegressor, InputError

WEIGHT_EQUIVALENCE = {
    f"check_sample_weight_equivalence_on_{kind}_data": "a bootstrap draws a repeated row's copies separately"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [ForestClassifier(10), ForestRegressor(10)], expected_failed_checks=lambda _: WEIGHT_EQUIVALENCE
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("ours", "theirs", "table"),
    [
        (
            ForestClassifier,
            RandomForestClassifier,
            make_classification(3000, 20, n_informative=6, random_state=0),
        ),
        (ForestClassifier, RandomForestClassifier, load_digits(return_X_y=True)),
        (ForestRegressor, RandomForestRegressor, make_friedman1(2000, noise=1, random_state=0)),
    ],
)
def test_out_of_bag_score_and_importances_match_scikit_learn(ours, theirs, table):
    a, b = (forest(100, oob_score=True, random_state=0).fit(*table) for forest in (ours, theirs))
    assert a.oob_score_ == pytest.approx(b.oob_score_, abs=0.012)
    np.testing.assert_allclose(a.feature_importances_, b.feature_importances_, atol=0.025)


def test_a_seed_gives_one_forest_for_any_number_of_jobs():
    X, y = make_friedman1(1500, random_state=0)
    one, three = (ForestRegressor(30, n_jobs=jobs, random_state=1).fit(X, y) for jobs in (1, 3))
    np.testing.assert_array_equal(one.predict(X), three.predict(X))
    np.testing.assert_array_equal(one.feature_importances_, three.feature_importances_)


def test_weights_do_not_decide_bags_and_their_scale_does_not_matter():
    X, y = make_friedman1(300, random_state=0)
    weights = np.random.default_rng(0).lognormal(size=300)
    plain, small, large = (
        ForestRegressor(5, oob_score=True, random_state=0).fit(X, y, given)
        for given in (None, weights * 1e-200, weights * 37e100)
    )
    np.testing.assert_array_equal(np.isnan(plain.oob_prediction_), np.isnan(small.oob_prediction_))
    np.testing.assert_array_equal(small.predict(X), large.predict(X))
    assert not np.allclose(plain.predict(X), small.predict(X))


def test_a_row_of_weight_zero_has_no_effect():
    X, y = make_friedman1(200, random_state=0)
    weights = (np.arange(200) % 4 > 0).astype(float)
    weighted = ForestRegressor(10, oob_score=True, random_state=0).fit(X, np.where(weights, y, 1e6), weights)
    without = ForestRegressor(10, oob_score=True, random_state=0).fit(X[weights > 0], y[weights > 0])
    np.testing.assert_array_equal(weighted.predict(X), without.predict(X))
    assert weighted.oob_score_ == pytest.approx(without.oob_score_)


def test_balanced_class_weights_find_more_of_a_rare_class():
    X, y = make_classification(4000, weights=[0.95], class_sep=0.7, random_state=0)
    recalls = [
        ForestClassifier(min_samples_leaf=10, class_weight=weights, random_state=0)
        .fit(X[:2000], y[:2000])
        .predict(X[2000:])[y[2000:] == 1]
        .mean()
        for weights in (None, "balanced")
    ]
    assert recalls[1] > recalls[0] + 0.15


def test_a_raw_frame_is_learnt_pickled_and_applied_to_unseen_levels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "town": rng.choice(list("abcdef"), 800),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, 800), "D"),
            "size": np.where(rng.random(800) < 0.2, np.nan, rng.random(800)),
        }
    )
    y = frame.town.isin(["b", "e"]) * 1.0 + 2 * (frame.when.dt.day_of_week >= 5) + 4 * frame["size"].isna()
    forest = pickle.loads(pickle.dumps(ForestRegressor(random_state=0).fit(frame[:600], y[:600])))
    assert forest.score(frame[600:], y[600:]) > 0.98
    assert np.isfinite(forest.predict(frame.assign(town="new"))).all()
    assert list(forest.feature_names_in_) == ["town", "when", "size"]


def test_groups_make_the_out_of_bag_score_honest():
    X, y, subject = subjects(0)
    assert ForestRegressor(oob_score=True, random_state=0).fit(X, y).oob_score_ > 0.9
    assert ForestRegressor(oob_score=True, random_state=0).fit(X, y, groups=subject).oob_score_ < 0.3


@pytest.mark.parametrize(
    "options",
    [
        {"n_estimators": 0},
        {"max_features": "half"},
        {"min_samples_leaf": 0},
        {"max_depth": -1},
        {"class_weight": "x"},
    ],
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        ForestClassifier(**options).fit(*make_classification(random_state=0))


@pytest.mark.parametrize("levels", [(False, True), ("FALSE", "TRUE"), ("00", "01")])
def test_a_category_is_recognised_when_it_comes_back_as_numbers(levels):
    y = np.arange(40) % 2
    forest = ForestRegressor(10, random_state=0).fit(pd.DataFrame({"flag": np.array(levels)[y]}), y)
    for flag in (y, y.astype(float), y.astype(bool)):
        assert forest.predict(pd.DataFrame({"flag": flag})) == pytest.approx(y)


def test_numbers_in_place_of_words_are_refused():
    y = np.arange(40) % 2
    forest = ForestRegressor(10).fit(pd.DataFrame({"flag": np.array(["no", "yes"])[y]}), y)
    with pytest.raises(InputError, match="was text in training"):
        forest.predict(pd.DataFrame({"flag": y}))


def test_a_new_note_is_not_taken_for_a_gap():
    has_note = np.random.default_rng(0).random(600) < 0.3
    frame = pd.DataFrame({"note": [f"note {row}" if has_note[row] else None for row in range(600)]})
    forest = ForestClassifier(10, random_state=0).fit(frame[:300], has_note[:300])
    assert forest.score(frame[300:], has_note[300:]) == 1


@pytest.mark.parametrize("scale", [1e300, 1e-300])
def test_the_out_of_bag_score_ignores_the_targets_scale(scale):
    X, y = make_friedman1(200, random_state=0)
    plain, scaled = (
        ForestRegressor(30, oob_score=True, random_state=0).fit(X, target).oob_score_
        for target in (y, y * scale)
    )
    assert scaled == pytest.approx(plain, abs=0.02)
