import numpy as np
import pytest

from featsift.dataset.resampling import Rows
from featsift.dataset.resampling.bags import draw_bag
from featsift.dataset.resampling.rows import dense_ranks
from featsift.runtime.randomness import kernel_states


def related(seed, groups, time):
    rng = np.random.default_rng(seed)
    ids = [
        dense_ranks(rng.integers(0, size, 500)) if wanted else None
        for wanted, size in ((groups, 25), (time, 90))
    ]
    return Rows(500, rng.integers(0, 3, 500), *ids), rng


WAYS = pytest.mark.parametrize(("groups", "time"), [(True, False), (False, True), (True, True)])


@WAYS
@pytest.mark.parametrize("seed", range(5))
def test_no_group_or_time_is_both_trained_on_and_held_out(seed, groups, time):
    rows, rng = related(seed, groups, time)
    drawn = np.empty(500, np.int32)
    draw_bag(rows.bag_plan, 1.0, kernel_states(rng, 1)[0], drawn)
    folds = rows.folds(5, rng)
    for train, test in [(drawn > 0, drawn == 0), *folds]:
        for ids in rows.groups, rows.time:
            assert ids is None or not set(ids[train]) & set(ids[test])
    assert not time or all(rows.time[train].max() < rows.time[test].min() for train, test in folds)


def test_plain_folds_hold_out_each_row_once_and_share_out_each_class():
    rows, rng = related(0, False, False)
    tests = [test for _, test in rows.folds(5, rng)]
    assert sorted(np.concatenate(tests)) == list(range(500))
    assert np.ptp([np.bincount(rows.strata[test]) for test in tests], axis=0).max() <= 1


def test_a_shuffle_gives_each_group_the_rows_of_one_other():
    rows, rng = related(0, True, False)
    donors = rows.groups[rows.shuffle(rng)]
    assert len(set(zip(rows.groups, donors, strict=True))) == 25
    assert (donors != rows.groups).mean() > 0.6


def test_a_sample_keeps_a_rare_class_and_weights_undo_that():
    strata = (np.arange(100_000) < 12).astype(int)
    taken, weights = Rows(100_000, strata).sample(1000, np.random.default_rng(0))
    assert strata[taken].sum() == 12
    assert np.average(strata[taken], weights=weights) == pytest.approx(strata.mean())


def test_the_error_from_buckets_is_that_of_a_mean():
    values = np.random.default_rng(0).standard_normal(20_000)
    buckets = Rows(20_000).buckets()
    error = buckets.standard_error(np.bincount(buckets.of_row, values)[:, None] / 20_000)
    assert error[0] == pytest.approx(20_000**-0.5, rel=0.15)


def test_a_shuffle_breaks_a_shared_schedule_unless_the_order_is_kept():
    rows, visit = Rows(400, groups=np.arange(400) // 8), np.arange(400) % 8
    rng = np.random.default_rng(0)
    assert np.mean(visit[rows.shuffle(rng)] == visit) < 0.3
    assert np.mean(visit[rows.shuffle(rng, keep_order=True)] == visit) > 0.8


def test_a_shuffle_in_time_scrambles_a_cycle_but_keeps_neighbours_together():
    donors = Rows(2400, time=np.arange(2400)).shuffle(np.random.default_rng(0))
    assert sorted(donors) == list(range(2400))
    assert np.mean(np.diff(donors) == 1) > 0.9
    assert np.bincount((donors - np.arange(2400)) % 24).max() < 600


def test_a_standard_error_scales_with_sums_of_any_size():
    buckets = Rows(40).buckets(8)
    sums = np.random.default_rng(0).normal(size=(8, 2))
    np.testing.assert_allclose(buckets.standard_error(sums * 1e300), buckets.standard_error(sums) * 1e300)
