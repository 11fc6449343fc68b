import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import (
    BaggingRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.inspection import permutation_importance as theirs
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer, r2_score, recall_score, roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.neighbors import KNeighborsRegressor

import featsift as fs
from featsift import InputError, permutation_importance

EACH_PATH = [RandomForestRegressor(10, random_state=0), Ridge(), KNeighborsRegressor()]


def first_donors(n_rows):
    """Of scikit-learn's first repeat with random_state=0."""
    return np.random.RandomState(np.random.RandomState(0).randint(2**31)).permutation(n_rows)


@pytest.mark.parametrize("model", EACH_PATH)
def test_a_group_is_shuffled_together_and_a_subset_changes_no_number(model, table):
    X, y, X_test, y_test = table()
    model = clone(model).fit(X, y)
    options = {"random_state": 0, "n_repeats": 1, "feature_groups": {"pair": [0, "x2"]}}
    every = permutation_importance(model, X_test, y_test, **options)
    shuffled = X_test.copy()
    shuffled[:, [0, 2]] = X_test[first_donors(len(y))][:, [0, 2]]
    assert every.names == ["pair", "x1", "x3", "x4"]
    assert every.values[0] == pytest.approx(model.score(X_test, y_test) - model.score(shuffled, y_test))
    some = permutation_importance(model, X_test, y_test, columns=[4, "pair"], **options)
    assert some.names == ["pair", "x4"]
    np.testing.assert_allclose(some.values, every.values[[0, 3]], atol=1e-14)


@pytest.mark.parametrize("model", EACH_PATH)
def test_a_near_copy_adds_little_given_the_other_columns(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 3))
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    y = X.sum(axis=1) + 0.3 * rng.normal(size=1200)
    model = clone(model).fit(X[:600], y[:600])
    plain, given = (
        permutation_importance(model, X[600:], y[600:], conditional=conditional, random_state=0).values
        for conditional in (False, True)
    )
    assert (given[:2] < 0.1 * plain[:2]).all()
    assert given[2] == pytest.approx(plain[2], rel=0.2)


def test_groups_trade_whole_series_and_time_is_shifted():
    frame = pd.DataFrame({"visit": np.tile(np.arange(6.0), 30), "day": np.arange(180.0)})
    seen = []
    model = LinearRegression().fit(frame, frame["visit"])
    swapped = permutation_importance(model, frame, frame["visit"], groups=np.arange(180) // 6, random_state=0)
    # Every group has the same visits in the same order, so a mere trade would change nothing.
    assert swapped.values[0] == pytest.approx(2, abs=0.3)

    def record(model, X, y):
        seen.append(X["day"].to_numpy().copy())
        return 0

    permutation_importance(
        model, frame, frame["visit"], time="day", columns=["day"], scoring=record, random_state=0
    )
    assert len(seen) == 6
    for days in seen[1:]:
        # Every day is used, in a few long runs, and hardly any stays in its place.
        assert sorted(days) == list(range(180))
        assert np.mean(np.diff(days) % 180 == 1) > 0.85 and np.mean(days == seen[0]) < 0.15


def test_cv_refits_and_scores_each_fold_on_its_unseen_rows(table):
    X, y, _, _ = table()
    model, weights = RandomForestRegressor(5, random_state=0), np.linspace(1, 2, len(y))
    result = permutation_importance(model, X, y, cv=KFold(3), sample_weight=weights, random_state=0)
    expected = [
        theirs(clone(model).fit(X[a], y[a], weights[a]), X[b], y[b], sample_weight=weights[b], random_state=0)
        for a, b in KFold(3).split(X)
    ]
    np.testing.assert_allclose(
        result.importances, np.hstack([fold.importances for fold in expected]), atol=1e-9
    )
    assert result.interval == "folds"
    assert not hasattr(model, "estimators_")


def test_cv_with_groups_gives_a_groups_fingerprint_no_credit():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(400), 10)
    X = rng.normal(size=(400, 1))[groups]
    y = rng.normal(size=400)[groups] + 0.1 * rng.normal(size=4000)
    model = RandomForestRegressor(5, random_state=0)
    leaky, honest = (
        permutation_importance(model, X, y, cv=3, groups=ids, random_state=0) for ids in (None, groups)
    )
    assert honest.low[0] < 0 < honest.high[0] < leaky.low[0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(4, random_state=0),
        RandomForestRegressor(30, max_samples=0.5, min_samples_leaf=3, random_state=0),
        BaggingRegressor(n_estimators=30, max_features=0.8, random_state=0),
    ],
)
def test_out_of_bag_uses_the_actual_bags(model, table):
    X, y, _, _ = table()
    model = clone(model).fit(X, y, sample_weight=np.arange(len(y)) % 4)
    unseen = np.array([~np.isin(np.arange(len(y)), bag) for bag in model.estimators_samples_])
    kept = unseen.any(axis=0)
    features = getattr(model, "estimators_features_", [slice(None)] * len(unseen))

    def score(rows):
        each = [tree.predict(rows[:, own]) for tree, own in zip(model.estimators_, features, strict=True)]
        return r2_score(y[kept], np.average(each, axis=0, weights=unseen[:, kept]))

    shuffled = X[kept]
    shuffled[:, 1] = shuffled[first_donors(kept.sum()), 1]
    result = permutation_importance(model, X, y, oob=True, random_state=0)
    assert result.importances[1, 0] == pytest.approx(score(X[kept]) - score(shuffled))


@pytest.mark.parametrize("kind", [RandomForestClassifier, fs.ForestClassifier])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_out_of_bag_baseline_is_the_forests_own(kind, n_classes, table):
    X, y, X_test, _ = table(n_classes)
    model = kind(40, oob_score=True, random_state=0).fit(X, y)
    assert permutation_importance(model, X, y, oob=True).baseline == pytest.approx(model.oob_score_)
    for other in X_test, X[::-1], X[:100]:
        with pytest.raises(InputError, match="training table"):
            permutation_importance(model, other, y[: len(other)], oob=True)


@pytest.mark.parametrize(
    ("scoring", "of_class"),
    [
        (None, lambda at: make_scorer(recall_score, labels=[at], average="macro")),
        ("f1_macro", lambda at: make_scorer(f1_score, labels=[at], average="macro")),
        ("roc_auc_ovr", lambda at: lambda model, X, y: roc_auc_score(y == at, model.predict_proba(X)[:, at])),
    ],
)
def test_importance_for_each_class(scoring, of_class, table):
    X, y, X_test, y_test = table(3)
    model = LogisticRegression().fit(X, y)
    result = permutation_importance(model, X_test, y_test, scoring=scoring, per_class=True, random_state=0)
    for at in result.classes:
        expected = theirs(model, X_test, y_test, scoring=of_class(at), random_state=0).importances_mean
        np.testing.assert_allclose(result.to_frame()[f"class_{at}"], expected, atol=1e-12)


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "roc_auc"])
def test_intervals_cover_zero_for_noise_and_not_for_signal(scoring):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1400, 201))
    y = 2 * X[:, 0] + rng.normal(size=1400) > 0
    model = LogisticRegression().fit(X[:700], y[:700])
    result = permutation_importance(model, X[700:], y[700:], scoring=scoring, random_state=0)
    assert result.low[0] > 0
    assert np.mean((result.low[1:] <= 0) & (result.high[1:] >= 0)) > 0.9


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc"])
def test_the_number_of_threads_changes_no_bit(scoring, table):
    X, y, X_test, y_test = table(2, n_rows=5000)
    model = RandomForestClassifier(5, min_samples_leaf=9).fit(X[:500], y[:500])
    one, three = (
        permutation_importance(model, X_test, y_test, scoring=scoring, random_state=1, n_jobs=count)
        for count in (1, 3)
    )
    assert np.array_equal(one.importances, three.importances)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
@pytest.mark.parametrize("model", [RandomForestClassifier(3, max_depth=7), LogisticRegression()])
@pytest.mark.slow
def test_memory_stays_within_twice_the_input(model, scoring):
    X = np.random.default_rng(0).normal(size=(20_000, 100))
    y = X[:, 0] > 0
    model.fit(X[:2000], np.roll(y[:2000], 1))
    permutation_importance(model, X[:50], y[:50], scoring=scoring)
    tracemalloc.start()
    permutation_importance(model, X, y, scoring=scoring, n_repeats=9, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes


def test_the_result_reads_like_scikit_learns_and_like_ours(table):
    X, y, _, _ = table()
    frame, steps = pd.DataFrame(X, columns=list("abcde")), []
    result = permutation_importance(
        Ridge().fit(frame, y), frame, y, progress=lambda *step: steps.append(step)
    )
    result = pickle.loads(pickle.dumps(result))
    assert set(dict(result)) == {"importances", "importances_mean", "importances_std"}
    assert result["importances"].shape == (5, 5)
    assert result.to_frame()["name"].tolist() == list("abcde")
    assert steps[0][1] == 0 and steps[-1][1] == steps[-1][2]


@pytest.mark.parametrize(("model", "path"), [(RandomForestRegressor(9), "trees"), (Ridge(), "linear")])
def test_a_target_of_1e9_plus_small_differences(model, path, table, same_as_scikit_learn):
    X, y, X_test, y_test = table()
    same_as_scikit_learn(model.fit(X, y + 1e9), X_test, y_test + 1e9, path)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_extreme_targets_score_as_ordinary_ones(scale, table):
    X, y, _, _ = table()
    model = LinearRegression().fit(X, y)
    expected = permutation_importance(model, X, y, random_state=0)
    model.coef_, model.intercept_ = model.coef_ * scale, model.intercept_ * scale
    found = permutation_importance(model, X, y * scale, random_state=0)
    np.testing.assert_allclose([found.values, found.low], [expected.values, expected.low], atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_repeats": 0}, "n_repeats"),
        ({"max_samples": 1.5}, "max_samples"),
        ({"scoring": "r3"}, "get_scorer_names"),
        ({"columns": ["x9"]}, "not in the table"),
        ({"sample_weight": [1, 2]}, "a value for each row"),
        ({"per_class": True}, "needs a classifier"),
        ({"oob": True}, "no out-of-bag rows"),
        ({"oob": True, "cv": 3}, "leave out cv"),
        ({"cv": LeaveOneOut()}, "one row at a time"),
    ],
)
def test_bad_options_are_refused(options, message, table):
    X, y, _, _ = table()
    with pytest.raises(InputError, match=message):
        permutation_importance(GradientBoostingRegressor(n_estimators=2).fit(X, y), X, y, **options)
