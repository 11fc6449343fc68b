import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

import featsift as fs
from featsift.dataset import prepare
from featsift.runtime.parallel import Runner
from featsift.screening.leaks.finding import find_leaks
from featsift.screening.screen import screen


def leaks(X, y, **options):
    dataset = prepare(pl.DataFrame(X) if isinstance(X, dict) else X, y, **options)
    return sorted(sorted(notice.columns) for notice in find_leaks(dataset, Runner(), 0))


def labels(codes):
    return [f"level {code}" for code in codes]


def bystanders(rng, n, count=20):
    return {f"n{at}": rng.normal(size=n) for at in range(count)}


@pytest.mark.parametrize("n", [300, 30_000])
def test_one_column_leaks_a_number_through_any_relation(n):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, n)
    y = x**2
    columns = {
        "root": x,
        "copy": 1e-300 * (y + 0.05 * rng.normal(size=n)),
        "grown": np.exp(10 * y),
        "band": labels((6 * y).astype(int)),
        "strong": y + 0.3 * rng.normal(size=n),
    }
    assert leaks(columns | bystanders(rng, n), 1e9 + y) == [["band"], ["copy"], ["grown"], ["root"]]


@pytest.mark.parametrize("n_classes", [2, 5, 300])
def test_one_column_leaks_a_class(n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(0, n_classes, 6000)
    columns = {
        "finer": labels(3 * y + rng.integers(0, 3 if n_classes < 100 else 1, 6000)),
        "coded": rng.permutation(n_classes)[y] + 0.05 * rng.normal(size=6000),
        "mostly": labels(np.where(rng.random(6000) < 0.2, rng.permutation(y), y)),
    }
    assert leaks(columns | bystanders(rng, 6000, 3), labels(y)) == [["coded"], ["finer"]]


@pytest.mark.parametrize(("wrong", "expected"), [(0.03, [["boat"]]), (0.15, [])])
def test_gaps_leak_from_a_lower_skill(wrong, expected):
    rng = np.random.default_rng(0)
    y = rng.random(800) < 0.4
    boat = np.where(y ^ (rng.random(800) < wrong), rng.normal(size=800), np.nan)
    assert leaks({"boat": boat} | bystanders(rng, 800), y) == expected


@pytest.mark.parametrize("count", [5, 150, 1500])
def test_separate_sums_are_each_reported_with_their_copies(count):
    rng = np.random.default_rng(0)
    a, b, c, d = rng.normal(size=(4, 500))
    y = a + b + c
    columns = {"a": a, "b": b, "c": c, "twin": 2 * a, "d": d, "rest": y - d}
    assert leaks(columns | bystanders(rng, 500, count), y) == [["a", "b", "c", "twin"], ["d", "rest"]]


def test_a_small_difference_of_large_columns_is_found():
    rng = np.random.default_rng(0)
    y, cost, tax = rng.normal(size=(3, 600)) * [[1], [1000], [1000]]
    others = {f"s{at}": y + rng.normal(size=600) for at in range(80)}
    assert leaks(others | {"cost": cost, "revenue": cost + y}, y) == [["cost", "revenue"]]
    assert leaks(others | {"cost": cost, "tax": tax, "revenue": cost + tax + y}, y) == [
        ["cost", "revenue", "tax"]
    ]


def test_a_category_can_be_part_of_a_sum():
    rng = np.random.default_rng(0)
    plan, price = rng.integers(0, 6, 400), rng.normal(size=400)
    y = price + rng.normal(size=6)[plan]
    assert leaks({"plan": labels(plan), "price": price} | bystanders(rng, 400), y) == [["plan", "price"]]


@pytest.mark.parametrize("cuts", [[0], [2], [-1, 1]])
def test_classes_cut_from_a_sum(cuts):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 3000))
    assert leaks({"a": a, "b": b} | bystanders(rng, 3000), np.digitize(a + b, cuts)) == [["a", "b"]]


@pytest.mark.parametrize("noise", [0.1, 0.15, 0.2, 0.3])
def test_the_threshold_is_that_of_cross_validation(noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 8))
    y = X[:, :3].sum(1) + noise * rng.normal(size=2000)
    skill = cross_val_score(LinearRegression(), X[:, :3], y).mean()
    assert leaks(X, y) == ([["x0", "x1", "x2"]] if skill >= 0.99 else [])


def test_a_column_that_is_nearly_enough_accuses_no_crowd():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=300)
        found = leaks({"near": y + 0.1 * rng.normal(size=300)} | bystanders(rng, 300), y)
        assert found in ([], [["near"]])


@pytest.mark.parametrize("n", [6, 10, 16, 30, 60])
def test_chance_raises_no_notice(n):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, 1500))
        X[:, :300][rng.random((n, 300)) < 0.5] = np.nan
        assert leaks(X, rng.normal(size=n)) == leaks(X, np.arange(n) % 2) == leaks(X, np.arange(n) < 2) == []


def test_related_rows_raise_no_notice():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(80), 8)
    X, y = rng.normal(size=(80, 5))[subjects], rng.normal(size=80)[subjects]
    assert leaks(X, y) == leaks(np.column_stack([X, subjects]), y, groups=subjects) == []


def test_a_sparse_leak_is_found():
    X = sparse.random_array((3000, 5000), density=0.01, format="csc", rng=0)
    assert leaks(X, X[:, [7, 4000]].sum(1)) == [["x4000", "x7"]]


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_strong_columns_are_no_leak(load):
    assert leaks(*load(return_X_y=True)) == []


@pytest.mark.parametrize(
    ("file", "target", "expected", "words"),
    [
        ("bike_hour.csv", "cnt", [["casual", "registered"]], ["R2 1.00", "--drop casual --drop registered"]),
        (
            "titanic3.xls",
            "survived",
            [["boat"], ["body"]],
            ["skill 0.90", "--drop boat", "known at the time"],
        ),
        ("parkinsons_updrs.data", "total_UPDRS", [], []),
        ("alon_colon.parquet", "target", [], []),
        ("khan_srbct.parquet", "target", [], []),
        ("riboflavin.parquet", "target", [], []),
    ],
)
def test_real_tables(real, file, target, expected, words):
    notices = find_leaks(screen(real(file, target), (), 0), Runner(), 0)
    assert [notice.columns for notice in notices] == expected
    assert all(word in notices[0].message for word in words)


@pytest.mark.parametrize("seed", range(5))
def test_in_time_a_transformed_target_leaks_and_a_shared_trend_does_not(seed):
    days = np.arange(500)
    y, walk = np.random.default_rng(seed).normal(size=(2, 500)).cumsum(1)
    assert leaks({"walk": walk, "age": days + 30, "grown": np.exp(y / 5)}, y, time=days) == [["grown"]]


def test_a_curve_may_be_noisy_or_steep():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 400)
    assert leaks({"x": x}, x**2 + 0.1 * rng.normal(size=400)) == [["x"]]
    assert leaks({"x": x}, np.sin(16 * x)) == [["x"]]


def test_a_code_with_few_rows_for_each_level_leaks():
    rng = np.random.default_rng(0)
    codes = np.arange(3000) % 750
    assert leaks({"code": labels(codes)}, rng.normal(size=750)[codes]) == [["code"]]


def test_a_column_that_is_useless_alone_is_found_in_a_wide_table():
    rng = np.random.default_rng(0)
    cost, y = rng.normal(size=(2, 400))
    cost -= np.polyval(np.polyfit(y, cost, 1), y)
    columns = {"cost": 3 * cost, "revenue": 3 * cost + y}
    assert leaks(columns | bystanders(rng, 400, 900), y) == [["cost", "revenue"]]


def test_a_pair_that_is_nearly_enough_accuses_no_crowd():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 3000))
    faint = {f"faint{count}": noise + 2 * rng.normal(size=3000) for count in range(5)}
    (found,) = leaks({"a": a, "b": b} | faint, a + b + 0.15 * noise)
    assert len(found) == 3


def test_a_sum_is_found_among_more_proxies_than_rows():
    X = np.random.default_rng(0).normal(size=(60, 300))
    y = X[:, :3].sum(1)
    X[:, 3:] = y[:, None] + 3 * X[:, 3:]
    assert leaks(X, y) == [["x0", "x1", "x2"]]


def churn_table(rng, n=2500):
    columns = bystanders(rng, n, 6)
    return columns, columns["n0"] + rng.normal(size=n) > 0.9


@pytest.mark.parametrize(("wrong", "is_leak"), [(0.005, True), (0.04, True), (0.12, False)])
def test_a_status_that_is_wrong_in_a_few_rows_leaks(wrong, is_leak):
    rng = np.random.default_rng(0)
    columns, y = churn_table(rng)
    status = labels(y ^ (rng.random(len(y)) < wrong))
    assert leaks(columns | {"status": status}, y) == ([["status"]] if is_leak else [])


@pytest.mark.parametrize("otherwise", [np.nan, 0, -1])
def test_a_column_that_is_filled_in_for_one_class_leaks(otherwise):
    rng = np.random.default_rng(0)
    columns, y = churn_table(rng)
    fee, draws = rng.lognormal(size=len(y)), rng.random(len(y))
    columns["fee"] = np.where(y & (draws < 0.25), fee, otherwise)
    columns["rare signal"] = np.where(y & (np.cumsum(y) <= 12), fee, otherwise)
    columns["leaning"] = np.where(draws < np.where(y, 0.4, 0.05), fee, otherwise)
    assert leaks(columns, y) == [["fee"]]


def test_a_count_that_is_zero_with_the_amount_leaks():
    rng = np.random.default_rng(0)
    columns, has_claim = churn_table(rng)
    amount = has_claim * rng.lognormal(size=2500)
    assert leaks(columns | {"claims": has_claim * rng.integers(1, 4, 2500)}, amount) == [["claims"]]


def test_many_flags_that_rule_a_class_out_are_no_leak():
    rng = np.random.default_rng(0)
    _, y = churn_table(rng)
    assert leaks(y[:, None] & (rng.random((len(y), 6)) < 0.3), y) == []


@pytest.mark.parametrize("n_bands", [2, 5, 50])
def test_bands_of_a_skewed_target_leak(n_bands):
    rng = np.random.default_rng(0)
    y = rng.lognormal(size=1500)
    band = labels(y.argsort().argsort() * n_bands // 1500)
    assert leaks({"band": band} | bystanders(rng, 1500, 3), y) == [["band"]]


def test_a_large_effect_is_no_band():
    rng = np.random.default_rng(0)
    flag = rng.random(1000) < 0.5
    assert leaks({"flag": flag}, 9 * flag + rng.normal(size=1000)) == []


def test_a_noisy_copy_leaks_and_a_cause_of_the_same_skill_does_not():
    first, noise = np.random.default_rng(0).normal(size=(2, 2000))
    assert leaks({"x": first + 0.18 * noise}, first) == [["x"]]
    assert leaks({"x": first}, first + 0.18 * noise) == []


def test_a_number_that_equals_the_target_in_most_rows_leaks():
    y, other = np.random.default_rng(0).normal(size=(2, 1000))
    assert leaks({"x": np.where(np.arange(1000) % 12, y, other)}, y) == [["x"]]


def test_a_ratio_leaks():
    y, size, other = np.random.default_rng(0).lognormal(size=(3, 400))
    assert leaks({"size": size, "other": other, "per_size": y / size}, y) == [["per_size", "size"]]


@pytest.mark.parametrize(("n_rows", "effect"), [(38, 3), (70, 2.2), (70, 3.5), (120, 2.5)])
def test_strong_genes_are_no_leak_but_a_copy_among_them_is(n_rows, effect):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) < 0.35 * n_rows
    X = rng.normal(size=(n_rows, 2000))
    X[:, :60] += effect * y[:, None]
    assert leaks(X, y) == []
    X[:, 99] = y
    assert leaks(X, y) == [["x99"]]


def test_the_answer_without_a_suspect_stands_beside_the_headline():
    columns, y = churn_table(np.random.default_rng(0), 300)
    table = pl.DataFrame(columns | {"fee": y * np.exp(columns["n5"])})
    with pytest.warns(UserWarning, match="'fee'.*known at the time"):
        selection = fs.FeatureSelector(proof=False).fit(table, y).selection_
    assert selection.summary.endswith("'fee' may give the answer away. Without it, keep 'n0'.")
    assert "or 1 without the possible leak" in str(selection)
    assert "or 1 without the possible leak" in selection.to_html()


def test_copied_rows_hide_no_leak():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 40)), rng.normal(size=200)
    X[:190, 39] = y[:190]
    rows = np.arange(260) % 200
    assert leaks(X[rows], y[rows], groups=rows) == [["x39"]]
