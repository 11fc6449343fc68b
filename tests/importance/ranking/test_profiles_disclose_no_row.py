import re

import numpy as np
import polars as pl
import pytest

import featsift as fs
from featsift.dataset import prepare
from featsift.importance.ranking.profiles import column_bins, leading_profiles, target_profile


def profile(values, y, **options):
    dataset = prepare(pl.DataFrame({"x": values}), y, **options)
    return target_profile(dataset, *column_bins(dataset, 0))


def test_the_one_chief_executive_is_in_neither_the_json_nor_the_page():
    rng = np.random.default_rng(0)
    roles = ["clerk"] * 40 + ["manager"] * 19 + ["chief executive"]
    salary = np.append(np.repeat([30_000, 60_000], [40, 19]) + rng.normal(0, 900, 59), 987_654)
    shares = np.append(rng.integers(0, 900, 59), 76_543)
    table = pl.DataFrame({"role": roles, "shares": shares})
    # The default leaves that row out and names it by position; the textbook form keeps it.
    default, ranking = (fs.rank(table, salary, method="gini", classic=classic) for classic in (False, True))
    for text in default.to_json(), default.to_html(), ranking.to_json(), ranking.to_html():
        assert not re.search(r"chief|\b987,?654\b|\b76,?543\b", text)
    found = ranking.columns[ranking.names.index("role")].profile
    assert found.labels == ["clerk", "manager, or other"] and found.counts == [40, 20]
    assert np.ravel(found.means) == pytest.approx([salary[:40].mean(), salary[40:].mean()])


@pytest.mark.parametrize(
    ("values", "labels", "counts"),
    [
        (["a"] * 9 + ["b"] * 6 + [None], ["a", "b, or missing"], [9, 7]),
        (["a"] * 9 + ["b", "b", "c", None, None], ["a", "other, or missing"], [9, 5]),
        (["a"] * 9 + list("bbccd"), ["a", "other"], [9, 5]),
        ([0] * 9 + [1] * 6 + [77], ["0", "1 and over"], [9, 7]),
        ([None] * 9 + [3.5, 4.5], ["missing, or other"], [11]),
        ([0.0] * 6 + [np.inf] * 6, ["0", "inf"], [6, 6]),
    ],
)
def test_small_bins_are_merged_so_that_subtraction_finds_nothing(values, labels, counts):
    y = np.random.default_rng(0).normal(size=len(values))
    found = profile(values, y)
    assert (found.labels, found.counts) == (labels, counts)
    assert np.ravel(found.means) @ counts == pytest.approx(y.sum())


def test_two_pictures_do_not_differ_by_one_row():
    # The chief joins the interns by role and the managers by grade, so their difference would be the chief.
    grade = np.repeat(np.arange(4), [6, 40, 13, 1])
    role = np.array(["intern", "clerk", "manager", "chief"])[grade]
    table = pl.DataFrame({"role": role, "grade": grade, "site": np.arange(60) % 3, "same": role})
    dataset = prepare(table, np.arange(60) / 7)
    assert list(leading_profiles(dataset, [0, 1, 2, 3], 0)) == [0, 2, 3]
    assert list(leading_profiles(dataset, [1, 0, 2, 3], 0)) == [1, 2]


def test_rows_count_and_a_mean_of_one_heavy_row_is_hidden():
    values, y = np.repeat(["heavy", "light", "plain"], 6), np.arange(18) + 0.5
    weights = np.repeat([1, 0.001, 1], 6) * np.append(1000, np.ones(17))
    found = profile(values, y, sample_weight=weights)
    assert found.labels == ["light", "plain"] and np.ravel(found.means) == pytest.approx([9, 15])


def test_a_rare_class_is_not_traced_through_the_bins():
    x = np.arange(41) % 2
    assert profile(x, ["a"] * 25 + ["b"] * 15 + ["rare"]).classes == ["a", "b, or other"]
    assert profile(x, ["a"] * 40 + ["rare"]).labels == []


@pytest.mark.parametrize("seed", range(40))
def test_edges_are_true_and_no_rare_value(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([12, 30, 60, 400]))
    is_date = seed % 5 == 4
    x = [
        rng.lognormal(10, 2, n),
        rng.normal(size=n).round(1),
        rng.permutation(n) * 10.0,
        rng.geometric(0.3, n) * 1.0,
        rng.integers(0, 300, n).astype("datetime64[D]"),
    ][seed % 5]
    y = rng.normal(size=n)
    found = profile(x, y)
    assert min(found.counts) >= 5 and sum(found.counts) == n
    for label, count, [mean] in zip(found.labels, found.counts, found.means, strict=True):
        texts = re.findall(r"\d{4}-\d\d-\d\d(?: [\d:]+)?" if is_date else r"-?[\d.,]+", label)
        edges = [np.datetime64(text) if is_date else float(text.replace(",", "")) for text in texts]
        assert all(np.sum(x == edge) not in (1, 2, 3, 4) for edge in edges)
        if label == "any value":
            rows = np.ones(n, bool)
        elif label.startswith(("under", "before")):
            rows = x < edges[0]
        elif label.endswith(("over", "later")):
            rows = x >= edges[0]
        elif " to <" in label:
            rows = (x >= edges[0]) & (x < edges[1])
        else:
            rows = x == edges[0]
        assert count == rows.sum() and mean == pytest.approx(y[rows].mean())


def test_a_value_in_single_precision_is_no_edge():
    labels = profile((np.arange(100) / 10 + 0.1).astype(np.float32), np.arange(100) / 3).labels
    assert all(re.search(r"\.\d\d", label) for label in labels)
