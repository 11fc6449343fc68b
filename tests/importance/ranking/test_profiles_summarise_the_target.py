import numpy as np
import polars as pl
import pytest

from featsift.dataset import prepare
from featsift.importance.ranking.profiles import column_bins, target_profile


def profile(values, y, **options):
    dataset = prepare(pl.DataFrame({"x": values}), y, **options)
    return target_profile(dataset, *column_bins(dataset, 0))


def test_quantile_bins_hold_weighted_means():
    x, weights = np.append(np.arange(100.0), [np.nan] * 5), 1.0 + np.arange(105) % 2
    y = np.arange(105) / 2
    found = profile(x, y, sample_weight=weights)
    assert found.labels[:2] == ["under 9.5", "9.5 to <19.5"] and found.labels[-1] == "missing"
    assert found.counts == [10] * 10 + [5]
    expected = [np.average(y[at : at + 10], weights=weights[at : at + 10]) for at in range(0, 105, 10)]
    assert np.ravel(found.means) == pytest.approx(expected)


def test_a_common_value_leaves_bins_for_the_rest():
    found = profile(np.append(np.zeros(910), np.arange(1, 91)), np.arange(1000) >= 910)
    assert found.labels[:2] == ["0", "0.5 to <10.5"] and np.ravel(found.means) == pytest.approx([0] + [1] * 9)


def test_rare_levels_and_classes_are_merged():
    codes = np.repeat(np.arange(20), np.arange(20, 0, -1))
    found = profile([f"k{code}" for code in codes], [f"class {code % 8}" for code in codes])
    assert found.labels == [*(f"k{code}" for code in range(9)), "other"] and sum(found.counts) == len(codes)
    assert found.classes == [*(f"class {code}" for code in range(5)), "other"]
    assert found.means[1] == pytest.approx([0, 1, 0, 0, 0, 0]) and np.sum(found.means, 1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("values", "first"),
    [
        (np.arange(100).astype("datetime64[D]"), "before 1970-01-10 12:00"),
        ((60_000 * np.arange(100)).astype("datetime64[ms]"), "before 1970-01-01 00:09:30"),
        (1900 + np.arange(100), "under 1909.5"),
        (1e298 * np.arange(1, 101), "under 1.05e+299"),
        (1 + np.arange(100) / 1e4, "under 1.00095"),
        (np.full(100, np.nan), "missing"),
    ],
)
def test_labels_are_short_and_distinct(values, first):
    labels = profile(values, np.arange(100) % 2).labels
    assert labels[0] == first and len(set(labels)) == len(labels)
