import numpy as np
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import LinearSVC

import featsift as fs


def select(X, y, **options):
    return fs.select(X, y, **{"proof": False, "fdr": 0.01} | options)


def test_causes_are_kept_echoes_are_redundant_and_noise_has_no_evidence(table, verdicts):
    selection = select(table, "y")
    assert selection.relevant == ["a", "b", "colour", "near_a"]
    assert selection.kept == ["a", "b", "colour"]
    assert {verdicts(selection)[f"noise{at}"] for at in range(6)} == {"no_evidence"}
    echo = next(column for column in selection.columns if column.name == "near_a")
    assert (echo.verdict, echo.covered_by) == ("redundant", ["a"])
    assert all(0 < column.q_value <= 1 and column.reason for column in selection.columns)
    assert {column.name for column in selection.columns if column.q_value <= 0.01} == set(selection.relevant)


def test_the_tolerance_decides_whether_a_small_effect_is_weak(rng, verdicts):
    X = rng.standard_normal((4000, 5))
    y = X[:, 0] + 0.07 * X[:, 1] + 0.3 * rng.standard_normal(4000)
    assert verdicts(select(X, y, tolerance=0.01))["x1"] == "weak"
    assert select(X, y, tolerance=0.001).kept == ["x0", "x1"]


def test_straight_effects_are_kept_beside_an_interaction(rng):
    X = rng.standard_normal((3000, 8))
    y = X[:, :3] @ [1, 0.5, 0.35] + X[:, 3] * X[:, 4] + rng.standard_normal(3000)
    assert select(X, y).kept == ["x0", "x1", "x2", "x3", "x4"]


def test_an_empty_answer_is_explained(rng):
    selection = select(rng.standard_normal((200, 20)), rng.standard_normal(200))
    assert selection.relevant == selection.kept == []
    assert "no signal" in selection.summary


def test_of_exact_twins_the_first_survives(table):
    twins = table.with_columns(twin=pl.col("b"), scaled=pl.col("b") * 1.8 + 32)
    for seed in range(2):
        selection = select(twins, "y", random_state=seed)
        assert selection.kept == ["a", "b", "colour"]
        covers = {column.name: column.covered_by for column in selection.columns}
        assert covers["twin"] == covers["scaled"] == ["b"]


def test_thin_signal_is_kept_without_evidence(rng):
    X = rng.standard_normal((2000, 200))
    y = X.sum(1) + 14 * rng.standard_normal(2000)
    selection = select(X[:1000], y[:1000])
    assert len(selection.kept) > 2 * len(selection.relevant)
    kept = X[:, [int(name[1:]) for name in selection.kept]]
    scores = [LinearRegression().fit(Z[:1000], y[:1000]).score(Z[1000:], y[1000:]) for Z in (X, kept)]
    assert scores[1] > scores[0] - 0.03


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_genes_that_only_reflect_a_kept_batch_are_not_relevant(rng, classes):
    batch = rng.integers(0, 4, 500)
    genes = rng.standard_normal((500, 30)) + 2 * rng.standard_normal((4, 30))[batch]
    own = rng.standard_normal(500)
    y = 2 * batch + 1.5 * own + rng.standard_normal(500)
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    X = pl.DataFrame(genes).with_columns(own=own, batch=pl.Series(np.array(list("wxyz"))[batch]))
    assert len(select(X, y).relevant) > 20
    selection = select(X, y, keep=["batch"])
    assert selection.relevant == selection.kept == ["own", "batch"]


def test_columns_that_follow_a_kept_quantity_along_a_curve_are_not_relevant(rng):
    age, own = rng.uniform(-2, 2, (2, 1500))
    X = np.c_[age, own, np.sin(2 * age)[:, None] + 0.3 * rng.standard_normal((1500, 10))]
    y = 2 * np.sin(2 * age) + 0.3 * own + rng.standard_normal(1500)
    assert select(X, y, keep="x0").relevant == ["x0", "x1"]


def test_a_forced_column_is_kept_though_it_is_noise(table, verdicts):
    selection = select(table, "y", keep="noise0")
    assert selection.kept == ["a", "b", "colour", "noise0"]
    assert "noise0" not in selection.relevant and verdicts(selection)["noise0"] == "keep"


def test_the_cap_keeps_the_strongest_and_says_so(table):
    selection = select(table, "y", max_columns=2)
    assert selection.kept == ["a", "b"]
    assert "capped" in [notice.code for notice in selection.warnings]


def test_feature_groups_stay_or_go_whole(table):
    groups = [["b", "noise1"], ["noise2", "noise3"]]
    assert select(table, "y", feature_groups=groups).kept == ["a", "b", "colour", "noise1"]
    assert select(table, "y", feature_groups=[["a", "near_a", "noise1"]], max_columns=2).kept == [
        "b",
        "colour",
    ]


def test_a_leak_does_not_push_real_predictors_out(table, rng, verdicts):
    leaky = table.with_columns(leak=pl.col("y") + 0.01 * rng.standard_normal(400))
    selection = select(leaky, "y", proof=True, cv=2)
    assert selection.kept == ["a", "b", "colour", "leak"]
    assert verdicts(selection)["leak"] == "suspect"
    assert selection.proof.kept > 0.99 and 0.85 < selection.proof_without_suspects.kept < 0.95


def test_the_users_estimator_decides_what_is_needed(rng):
    X = rng.standard_normal((500, 6))
    y = X[:, 0] + np.abs(X[:, 1]) * 2 + 0.5 * rng.standard_normal(500)
    assert select(X, y, estimator=LinearRegression()).kept == ["x0"]
    assert select(X, y, estimator=KNeighborsRegressor()).kept == ["x0", "x1"]


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC()])
def test_the_users_classifier_gets_categories_and_gaps(table, estimator):
    gappy = table.with_columns(pl.col("y") > 0, b=pl.when(pl.col("noise0") < 1.5).then("b"))
    selection = select(gappy, "y", estimator=estimator, proof=True, cv=2)
    assert "b" in selection.kept and selection.proof.kept > 0.8


def test_weights_decide_which_rows_count(rng):
    X, first_half = rng.standard_normal((800, 6)), np.arange(800) < 400
    y = np.where(first_half, X[:, 0], X[:, 1]) + 0.5 * rng.standard_normal(800)
    assert select(X, y, sample_weight=np.where(first_half, 1, 1e-4)).kept == ["x0"]


def test_sparse_input_stays_sparse(rng, monkeypatch):
    monkeypatch.setattr("featsift.dataset.binning.bins.DENSE_CELLS", 0)
    X = sparse.random_array((1500, 300), density=0.03, rng=rng, format="csr")
    y = 4 * X[:, :3].sum(1) + 0.3 * rng.standard_normal(1500)
    selection = select(X, y, proof=True, cv=2)
    assert selection.kept == ["x0", "x1", "x2"] and selection.proof.kept > 0.7


def test_the_result_ignores_the_number_of_threads_and_loads_back(table, tmp_path):
    one, two = (fs.select(table, "y", n_jobs=n_jobs, cv=2) for n_jobs in (1, 2))
    assert one.to_json() == two.to_json()
    (tmp_path / "result.json").write_text(one.to_json())
    assert fs.load_result(tmp_path / "result.json").to_dict() == one.to_dict()


def test_a_near_identifier_does_not_push_out_the_column_that_it_reflects():
    rng = np.random.default_rng(0)
    family = rng.integers(0, 200, 1600)
    wealth, luck = rng.standard_normal((2, 200))[:, family]
    table = {"ticket": [f"T{number}" for number in family], "wealth": wealth, "noise": rng.random(1600)}
    y = wealth / 2 + luck + rng.standard_normal(1600) / 10
    assert fs.select(table, y, proof=False, groups=False).kept == ["ticket", "wealth"]


def test_a_marker_that_adds_to_a_kept_column_is_found_beside_stronger_ones():
    """The weak marker says little once the strong ones are known, but they are not what was kept."""
    for seed in range(4):
        rng = np.random.default_rng(seed)
        is_ill = np.arange(200) % 2
        levels = rng.normal(size=(200, 100))
        levels[:, :4] += np.outer(is_ill, [1.0, 1.3, 1.0, -0.75])
        patient = np.repeat(np.arange(200), 2)
        X = levels[patient] + 0.3 * rng.normal(size=(400, 100))
        means = X.reshape(200, 2, -1).mean(axis=1)
        added = means[:, 3] - LinearRegression().fit(means[:, :1], means[:, 3]).predict(means[:, :1])
        is_clear = stats.pearsonr(added, is_ill).pvalue < 0.1 / 100
        assert ("x3" in select(X, is_ill[patient], groups=patient, keep="x0", fdr=0.1).relevant) == is_clear
