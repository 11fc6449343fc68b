"""Counts, ratings, scales and skewed amounts are taken for what they are, and the result says how."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine, make_classification
from sklearn.linear_model import Lasso, PoissonRegressor, Ridge
from sklearn.metrics import f1_score, get_scorer, make_scorer

import featsift as fs
from featsift.dataset.metrics import score_predictions
from featsift.dataset.metrics.deviances import DEVIANCES
from featsift.dataset.targets.scales import scale_order
from featsift.study import SharedOptions, Study

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 4))
LIKING = X[:, 0] + 0.5 * X[:, 1] + rng.normal(size=600)
COUNTS = rng.poisson(np.exp(0.5 + 0.4 * X[:, 0]))
SPEND = (rng.random(600) < 0.8) * np.exp(3 + X[:, 0] + 0.5 * X[:, 1] + 1.5 * rng.normal(size=600))


def target_of(X, y, **options):
    return Study.load(X, y, SharedOptions(**options), for_trees=False).dataset.target


@pytest.mark.parametrize(
    "y",
    [
        COUNTS,
        COUNTS[::-1],  # no column helps, so the histogram decides
        np.where(X[:, 2] > 0.5, 0, rng.poisson(4, 600)),
        1 + np.digitize(LIKING, [-2, -1, 0, 1.5]),
        1 + np.digitize(LIKING, [-1, -0.7, -0.4, 0.2]),  # heaped at both ends, as reviews are
        1 + pd.qcut(LIKING, 10, labels=False),
        25 * np.digitize(LIKING, [-2, -1, 0, 1.5]),
    ],
)
def test_counts_and_ratings_are_numbers(y):
    target = target_of(X, y)
    assert target.task == "regression" and "count or a rating" in target.description
    assert set(target.values) <= set(y)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits])
@pytest.mark.parametrize("first_code", [0, 1])
def test_well_known_classes_stay_classes(load, first_code):
    X, y = load(return_X_y=True)
    assert target_of(X, y + first_code).task == "classification"


@pytest.mark.parametrize("codes", [[0, 1, 2, 3, 4, 5], [3, 17, 20, 41, 42, 90]])
def test_codes_of_falling_frequency_stay_classes_beside_a_row_number(codes):
    shares = [0.4, 0.25, 0.15, 0.1, 0.06, 0.04]
    X, y = make_classification(1000, 8, n_informative=6, n_classes=6, weights=shares, random_state=0)
    order = np.argsort(y)
    X = np.column_stack([np.arange(1000), X[order]])
    assert target_of(X, np.array(codes)[y[order]]).task == "classification"


def test_a_chosen_score_or_task_settles_the_kind():
    for scoring in "accuracy", "roc_auc_ovo", make_scorer(f1_score, average="macro"):
        assert target_of(X, COUNTS, scoring=scoring).task == "classification"
    assert target_of(X, COUNTS, task="classification").task == "classification"
    assert target_of(*load_iris(return_X_y=True), scoring="r2").task == "regression"


@pytest.mark.parametrize(
    "labels",
    [
        "Strongly disagree,Disagree,Neither agree nor disagree,Agree,Strongly agree",
        "very_dissatisfied,somewhat_dissatisfied,neutral,somewhat_satisfied,very_satisfied",
        "low,mid,high",
        "Low risk,Medium risk,High risk",
        "low,high",
        "Poor,Fair,Good,Very good,Excellent",
        "Never,Rarely,Sometimes,Often,Always",
        "Stage I,Stage II,Stage IV",
        "under 5,5-9,10-19,over 20",
        "非常不满意,不太满意,一般,比较满意,非常满意",
        "差,中,良,优",
        "低风险,中风险,高风险",
    ],
)
def test_common_scales_are_put_in_order(labels):
    assert scale_order(sorted(labels.split(","))) == labels.split(",")


def test_a_scale_keeps_its_direction_in_training_and_in_the_test_table():
    labels = np.array(["low", "mid", "high"])[np.digitize(LIKING, [-0.5, 0.5])]
    table = pl.DataFrame({"quality": X[:, 0], "noise": X[:, 3], "y": labels})
    found = fs.select(table[:400], "y", task="regression", test=table[400:])
    assert found.columns[0].lasso_sign == 1 and found.proof.kept > 0.2
    assert "low < mid < high" in found.to_dict()["target_description"]
    assert "low &lt; mid &lt; high" in found.to_html()


def test_labels_of_no_known_order_are_refused_unless_they_bring_one():
    labels = np.array(["tin", "silver", "gold"])[np.digitize(LIKING, [-0.5, 0.5])]
    with pytest.raises(fs.InputError, match=r"order is not known.*ordered pandas category"):
        fs.rank(X, labels, task="regression")
    ordered = pd.Categorical(labels, ["tin", "silver", "gold"], ordered=True)
    assert fs.lasso_importance(X, ordered, task="regression").sign[0] == 1


def test_a_skewed_amount_is_judged_by_its_logarithm_and_pictured_as_it_is():
    found = fs.select(X[:400], SPEND[:400], test=(X[400:], SPEND[400:]))
    assert {"x0", "x1"} <= set(found.kept) and found.proof.kept > 0.1
    assert "log(y + " in found.target_description
    profile = found.columns[0].profile
    assert np.average(np.ravel(profile.means), weights=profile.counts) > 20


def test_ordinary_amounts_and_chosen_scores_keep_their_units():
    for y in rng.exponential(size=600), np.exp(0.4 * LIKING), rng.standard_t(2, size=600):
        assert target_of(X, y).log_shift is None
    assert target_of(X, SPEND, scoring="neg_mean_absolute_error").log_shift is None


def test_the_coefficients_of_a_skewed_amount_are_scikit_learns():
    expected = Lasso(alpha=2.0, tol=1e-10).fit(X, SPEND).coef_
    given = fs.lasso_importance(X, SPEND, alpha=2.0, standardize=False, tol=1e-10)
    path = fs.lasso_path(X, SPEND, [2.0], standardize=False, task="regression", tol=1e-10)
    np.testing.assert_allclose([given.coef, path.coefs[0]], [expected, expected], rtol=1e-5)


@pytest.mark.parametrize("scoring", DEVIANCES)
def test_deviances_are_scikit_learns(scoring):
    y, weights = np.exp(LIKING), np.exp(X[:, 3])
    model = PoissonRegressor().fit(X, y)
    expected = get_scorer(scoring)(model, X, y, sample_weight=weights)
    assert score_predictions(scoring, y, model.predict(X), weights) == pytest.approx(expected)


@pytest.mark.parametrize("estimator", [None, Ridge()])
def test_a_deviance_survives_negative_predictions(estimator):
    y = np.exp(X[:200, 0] + 0.2 * LIKING[::3])
    found = fs.select(X[:200], y, scoring="neg_mean_gamma_deviance", estimator=estimator, proof=False)
    assert "x0" in found.kept
    with pytest.raises(fs.InputError, match=r"above 0.*poisson"):
        fs.select(X, SPEND, scoring="neg_mean_gamma_deviance", estimator=estimator)
