"""Counts with exposure and censored times, against independent references and through every function."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import PoissonRegressor, Ridge

import featsift as fs
from featsift.dataset import prepare
from featsift.dataset.metrics.survival import concordance


def simulate(n_rows=500, seed=0):
    """`risk` drives both outcomes, and `habit` only the exposure and the censoring."""
    rng = np.random.default_rng(seed)
    risk, habit, noise = rng.normal(size=(3, n_rows))
    years = np.exp(habit)
    death, leaving = rng.exponential(np.exp(-0.8 * risk)), rng.exponential(years)
    columns = {"risk": risk, "habit": habit, "noise": noise}
    outcomes = {
        "claims": rng.poisson(years * np.exp(0.6 * risk)),
        "years": years,
        "days": np.ceil(20 * np.minimum(death, leaving)),
        "died": death < leaving,
    }
    return pl.DataFrame(columns | outcomes)


TABLE = simulate()
X = TABLE[:, :3].to_numpy()
WEIGHTS = np.random.default_rng(1).uniform(0.2, 2, len(X))
CLAIMS, YEARS, DAYS, DIED = (TABLE[name].to_numpy() for name in TABLE.columns[3:])
KINDS = {
    "count": (TABLE.drop("days", "died"), fs.Counts("claims", "years")),
    "survival": (TABLE.drop("claims", "years"), fs.Survival("days", "died")),
}
each_kind = pytest.mark.parametrize("task", KINDS)


def poisson_loss(coefs):
    scores = coefs[0] + X @ coefs[1:]
    return np.average(YEARS * np.exp(scores) - CLAIMS * scores, weights=WEIGHTS)


def cox_loss(coefs):
    scores = X @ coefs[1:]
    at_risk = (DAYS[:, None] <= DAYS) @ (WEIGHTS * np.exp(scores))
    return np.average(DIED * (np.log(at_risk) - scores), weights=WEIGHTS)


@pytest.mark.parametrize(("task", "loss"), [("count", poisson_loss), ("survival", cox_loss)])
def test_the_path_minimises_the_penalised_likelihood(task, loss):
    path = fs.lasso_path(*KINDS[task], [0.1, 0.01], cv=3, standardize=False, sample_weight=WEIGHTS, tol=1e-9)
    for alpha, intercept, coefs in zip(path.alphas, path.intercepts, path.coefs, strict=True):
        # Each coefficient is the difference of two that are not negative, which makes the penalty smooth.
        def objective(parts, alpha=alpha):
            return loss(np.r_[parts[0], parts[1:4] - parts[4:]]) + alpha * parts[1:].sum()

        best = minimize(objective, np.zeros(7), bounds=[(None, None)] + [(0, None)] * 6, tol=1e-13).x
        np.testing.assert_allclose([intercept, *coefs], [best[0], *(best[1:4] - best[4:])], atol=1e-4)
    assert not path.warnings and np.isfinite(path.cv_loss).all()


def test_concordance_counts_every_comparable_pair():
    risks = X[:, 0].round(1)
    outlasts = (DAYS[:, None] < DAYS) | ((DAYS[:, None] == DAYS) & ~DIED)
    pairs = DIED[:, None] * outlasts * np.outer(WEIGHTS, WEIGHTS)
    expected = (pairs * (np.sign(risks[:, None] - risks) + 1) / 2).sum() / pairs.sum()
    assert concordance(DAYS, DIED, risks, WEIGHTS) == pytest.approx(expected)


@each_kind
def test_only_the_true_column_is_relevant_and_the_proof_holds(task, tmp_path):
    found = fs.select(*KINDS[task], cv=3)
    assert found.task == task and found.relevant == found.kept == ["risk"]
    assert found.proof.kept > found.proof.guess + 0.15 and not found.settings["weighted"]
    assert found.proof.metric == {"count": "neg_mean_poisson_deviance", "survival": "concordance"}[task]
    assert found.carried == [KINDS[task][0].columns[-1]]
    means = {column.name: np.ravel(column.profile.means) for column in found.columns}
    assert means["risk"][-1] > 3 * means["risk"][0] and means["habit"].max() < 3 * means["habit"].min()
    assert found.profile_measure in found.to_html()
    (tmp_path / "result.json").write_text(found.to_json())
    assert fs.load_result(tmp_path / "result.json").to_dict() == found.to_dict()


@each_kind
@pytest.mark.parametrize("function", [fs.gini_importance, fs.mda_importance, fs.lasso_importance])
@pytest.mark.parametrize("rows", [{}, {"groups": np.arange(500) // 5, "sample_weight": WEIGHTS}])
def test_no_importance_credits_what_only_predicts_exposure_or_censoring(task, function, rows):
    found = function(*KINDS[task], **rows)
    assert found.task == task and found.target_description in " ".join(str(found).split())
    assert found.low[0] > 0 and abs(found.values[1]) < found.values[0] / 5


@each_kind
def test_a_test_table_brings_its_own_exposure_or_events(task):
    table, y = KINDS[task]
    test = simulate(300, seed=1).select(table.columns)
    by_name = fs.select(table, y, test=test, time=np.arange(500))
    as_pair = fs.select(table, y, test=(test[:, :3], type(y)(test[:, 3], test[:, 4])), time=np.arange(500))
    assert by_name.proof == as_pair.proof and by_name.proof.kept > by_name.proof.guess + 0.15
    with pytest.raises(fs.InputError, match="test table lacks the target's"):
        fs.select(table, y, test=test[:, :4])


@pytest.mark.parametrize(("task", "estimator"), [("count", PoissonRegressor()), ("survival", Ridge())])
def test_a_regressor_can_be_the_judge(task, estimator):
    assert fs.select(*KINDS[task], estimator=estimator, proof=False).kept == ["risk"]


def test_a_model_of_scikit_survival_can_be_the_judge():
    models = pytest.importorskip("sksurv.linear_model")
    found = fs.select(*KINDS["survival"], estimator=models.CoxPHSurvivalAnalysis(), cv=2)
    assert found.kept == ["risk"] and found.proof.kept > 0.65


def test_a_record_array_passes_through_the_selector():
    records = np.array(list(zip(DIED, DAYS, strict=True)), [("status", bool), ("days", float)])
    assert fs.FeatureSelector().fit(X, records).get_support().tolist() == [True, False, False]


@pytest.mark.parametrize(
    "labels", [(0, 1), (1, 2), (0.0, 1.0), ("Alive", "Dead"), ("no", "yes"), ("否", "是")]
)
def test_events_may_be_spelt_in_many_ways(labels):
    expected = fs.lasso_path(X, fs.Survival(DAYS, DIED), 3).coefs
    found = fs.lasso_path(X, fs.Survival(DAYS, np.array(labels)[DIED.astype(int)]), 3).coefs
    np.testing.assert_array_equal(found, expected)


def test_rows_without_exposure_or_event_are_left_out():
    years = np.where(CLAIMS == 0, np.r_[0, 0, np.nan, YEARS[3:]][np.cumsum(CLAIMS == 0) - 1], YEARS)
    assert fs.lasso_importance(X, fs.Counts(CLAIMS, years), alpha=0.1).n_rows == 497
    assert fs.lasso_importance(X, fs.Survival(DAYS, [None, *DIED[1:].tolist()]), alpha=0.1).n_rows == 499


@pytest.mark.parametrize(
    ("y", "task", "cause"),
    [
        (CLAIMS - 1, "count", "count 'y' is negative"),
        (fs.Counts(CLAIMS, -YEARS), None, "exposure is negative"),
        (fs.Counts(CLAIMS, YEARS * (CLAIMS != 1)), None, "exposure is zero"),
        (fs.Counts(CLAIMS, ["long"] * 500), None, "exposure does not hold numbers"),
        (fs.Counts(CLAIMS, YEARS[1:]), None, "exposure has 499"),
        (fs.Counts(CLAIMS), "classification", "given for count"),
        (fs.Survival(DAYS - 5, DIED), None, "time 'y' is negative"),
        (fs.Survival(DAYS, np.zeros(500)), None, "no events"),
        (fs.Survival(DAYS, np.arange(500) % 3), None, "3 values"),
        (fs.Survival(DAYS, np.where(DIED, "A", "B")), None, "not clear whether"),
        (DAYS, "survival", "--event"),
    ],
)
def test_bad_input_names_its_cause(y, task, cause):
    with pytest.raises(fs.InputError, match=cause):
        fs.rank(X, y, task=task)


def test_a_column_that_gives_the_event_away_is_a_suspect():
    table, y = KINDS["survival"]
    found = fs.select(table.with_columns(cause=pl.when("died").then(pl.col("noise"))), y, proof=False)
    assert {column.name: column.verdict for column in found.columns}["cause"] == "suspect"
    assert "habit" not in found.relevant


def test_follow_up_time_beside_a_yes_no_target_gets_a_pointer():
    def pointers(table):
        notices = fs.lasso_importance(table, "died", alpha=0.1).warnings
        return [notice.message for notice in notices if notice.code == "possible_survival"]

    assert "--target days --event died" in pointers(KINDS["survival"][0])[0]
    assert not pointers(KINDS["survival"][0].rename({"days": "days_since_last_visit"}))


def test_overdispersion_flattens_the_weights_of_the_relevance_test():
    rng = np.random.default_rng(0)
    years = rng.uniform(0.1, 10, 20_000)
    for frailty, variance in (1, 0), (rng.gamma(2, 0.5, len(years)), 0.5):
        target = prepare(years[:, None], fs.Counts(rng.poisson(years * frailty), years)).target
        weights = target.weighted_by_precision().own_weights
        np.testing.assert_allclose(weights, years / (1 + variance * years), rtol=0.1)
