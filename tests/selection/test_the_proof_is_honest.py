from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict

import featsift as fs
from featsift.dataset import prepare
from featsift.models.cross_fitting import Folds
from featsift.models.linear.ridge import fit_ridge
from featsift.models.linear.term_matrix import TermMatrix
from featsift.results import Proof
from featsift.selection.judges.scoring import HeldOutRows
from featsift.selection.proof.conclusions import conclude


def test_wide_noise_is_no_better_than_guessing(rng):
    selection = fs.select(rng.standard_normal((100, 2000)), np.arange(100) % 2, cv=3)
    assert selection.proof.conclusion == "no better than guessing"
    assert selection.proof.guess == 0.5 and selection.proof.kept < 0.65


def test_the_scores_are_those_of_the_users_estimator_on_the_users_folds(table):
    X, y, folds = table.drop("y", "colour"), table["y"], KFold(3)
    selection = fs.select(X, y, estimator=LinearRegression(), cv=folds, fdr=0.01)
    shares = {column.name: column.chosen_share for column in selection.columns}
    assert {name: share for name, share in shares.items() if share} == {"a": 1, "b": 1}
    for score, names in (selection.proof.all, X.columns), (selection.proof.kept, ["a", "b"]):
        assert score == pytest.approx(
            r2_score(y, cross_val_predict(LinearRegression(), X[names], y, cv=folds))
        )
    assert selection.proof.low < selection.proof.kept - selection.proof.all < selection.proof.high
    assert selection.proof.n_rows == 400


def test_a_cap_that_costs_accuracy_is_called_worse(table):
    assert fs.select(table, "y", max_columns=1, cv=2).proof.conclusion == "worse"


def test_with_time_it_trains_on_the_past(rng):
    X = rng.standard_normal((600, 4))
    y = np.where(np.arange(600) < 450, 1, -1) * X[:, 0] + 0.3 * rng.standard_normal(600)
    proof = fs.select(X, y, time=np.arange(600), cv=2).proof
    assert proof.n_rows == 300 and proof.kept < 0 and "past" in proof.method


def test_a_test_table_is_matched_by_name_and_drift_is_noticed(table):
    train, test = table[:300], table[300:]
    plain = fs.select(train, "y", test=test[::, ::-1])
    assert plain.proof.n_rows == 100 and plain.proof.kept > 0.85
    assert "drift" not in [notice.code for notice in plain.warnings]
    assert fs.select(train, "y", test=(test.drop("y"), test["y"].to_numpy())).proof == plain.proof
    moved = fs.select(train, "y", test=test.with_columns(pl.col("b", "noise0") + 2))
    assert [notice.columns for notice in moved.warnings if notice.code == "drift"] == [["b"]]


def test_test_rows_of_an_unknown_class_are_left_out(table):
    labelled = table.with_columns(y=pl.when(pl.col("y") > 0.5).then(pl.lit("yes")).otherwise(pl.lit("no")))
    test = labelled[300:].with_columns(labelled["y"][300:].scatter([0, 1], "maybe"))
    selection = fs.select(labelled[:300], "y", test=test)
    assert selection.proof.n_rows == 98 and selection.proof.kept > 0.75
    assert "test_rows_left_out" in [notice.code for notice in selection.warnings]


@pytest.mark.parametrize(
    ("sizes", "metric"),
    [([50, 40], "accuracy"), ([90, 10], "roc_auc"), ([60, 30, 6], "roc_auc_ovr_weighted")],
)
def test_the_metric_suits_the_class_balance(rng, sizes, metric):
    y = np.repeat(np.arange(len(sizes)), sizes)
    assert prepare(rng.random((len(y), 1)), y).target.default_metric() == metric


def test_the_tolerance_of_a_loss_ignores_the_targets_unit(table):
    for unit in 1e-4, 1e4:
        scaled = table.with_columns(pl.col("y") * unit)
        selection = fs.select(scaled, "y", scoring="neg_mean_squared_error", proof=False, fdr=0.05)
        assert selection.kept == ["a", "b", "colour"]


def test_the_error_of_a_difference_is_the_paired_one(rng):
    y = rng.integers(0, 2, 6000)
    dataset = prepare(rng.random((6000, 1)), y)
    rows = HeldOutRows("accuracy", dataset.target, None, dataset.rows.buckets(256))
    hits = rng.random((2, 6000)) < 0.8
    first, second = (rows.score(np.eye(2)[np.where(own, y, 1 - y)]) for own in hits)
    paired = np.diff(hits.astype(float), axis=0).std() / np.sqrt(6000)
    assert rows.standard_error(first - second) == pytest.approx(paired, rel=0.15)


@pytest.mark.parametrize("n_columns", [10, 400])
def test_ridge_predicts_as_well_as_scikit_learns(rng, n_columns):
    X = rng.standard_normal((300, n_columns)) + rng.standard_normal((300, 1))
    y = X @ rng.standard_normal(n_columns) / np.sqrt(n_columns) + 0.5 * rng.standard_normal(300)
    splits = list(KFold(5).split(X))
    folds, allowed = Folds.create(splits, np.ones(300)), np.ones((5, n_columns), bool)
    fit = fit_ridge(TermMatrix.create(prepare(X, y)), y[None], folds, allowed)
    theirs = cross_val_predict(RidgeCV(np.logspace(-2, 4, 20)), X, y, cv=splits)
    assert -0.01 < r2_score(y, fit.held_out[0]) - r2_score(y, theirs) < 0.03


@pytest.mark.parametrize(
    ("low", "high", "conclusion"),
    [
        (0.01, 0.05, "better"),
        (0.001, 0.005, "as good"),
        (-0.008, -0.002, "as good"),
        (-0.05, -0.02, "worse"),
        (-0.05, 0.02, "inconclusive"),
    ],
)
def test_the_conclusion_follows_the_interval(low, high, conclusion):
    proof = Proof("r2", 0.8, 0.8 + (low + high) / 2, low, high, 0, "", "", "", 100)
    assert conclude(proof, 0.01, True).conclusion == conclusion


def test_an_inconclusive_proof_says_how_many_rows_would_settle_it():
    # With no difference, an interval of 0.03 each way must narrow to the tolerance of 0.01: 9 times the rows.
    proof = Proof("r2", 0.8, 0.8, -0.03, 0.03, 0, "", "", "", 200)
    assert "about 1,800 held-out rows" in conclude(proof, 0.01, True).summary


@pytest.mark.parametrize("time", ["day", None])
def test_the_time_itself_is_not_said_to_drift(time):
    rng = np.random.default_rng(0)
    days = [date(2022, 1, 1) + timedelta(days=number) for number in range(300)]
    frame = pl.DataFrame({"day": days, "rising": np.arange(300) / 50 + rng.normal(size=300)})
    frame = frame.with_columns(other=rng.normal(size=300))
    level = rng.normal(size=300).cumsum() + np.arange(300) / 5
    selection = fs.select(frame, level, time=time, keep=["day", "rising"], cv=2)
    assert [notice.columns for notice in selection.warnings if notice.code == "drift"] == [["rising"]]
