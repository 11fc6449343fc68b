import numpy as np
import pytest
from scipy.signal import lfilter

import featsift as fs
from featsift.dataset import prepare
from featsift.dataset.prewhitening import prewhiten
from featsift.dataset.time_filter import fit_time_filter

DAYS = np.arange(800)


@pytest.mark.parametrize("last_day", [800, 600])
def test_unrelated_walks_seldom_pass_beside_a_wandering_level_and_real_effects(last_day):
    n_alarms = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        price, rain, leaflets, error = rng.normal(size=(4, 800))
        level, walk, rising = rng.normal(size=(3, 800)).cumsum(axis=1)
        y = 0.2 * level + 1.5 * (price + rain + leaflets * (last_day > DAYS)) + error
        X = {"price": price, "rain": rain, "leaflets": leaflets, "walk": walk, "rising": rising + 0.2 * DAYS}
        relevant = set(fs.select(X, y, time=DAYS, proof=False).relevant)
        assert {"price", "rain", "leaflets"} <= relevant
        n_alarms += bool({"walk", "rising"} & relevant)
    assert n_alarms <= 1


def test_a_curved_effect_of_a_walk_is_found():
    rng = np.random.default_rng(0)
    walk, other = rng.normal(size=(2, 800)).cumsum(axis=1)
    y = (walk - walk.mean()) ** 2 / walk.std() + rng.normal(size=800)
    assert fs.select({"walk": walk, "other": other}, y, time=DAYS, proof=False).relevant == ["walk"]


def test_the_filter_is_the_best_predictor_of_a_noisy_walk_and_of_an_autoregression():
    steps, error = np.random.default_rng(0).normal(size=(2, 5000))
    # The steady Kalman gain of this series is 0.095.
    assert fit_time_filter(0.1 * steps.cumsum() + error).span == pytest.approx(1 / 0.095, rel=0.3)
    around_mean = fit_time_filter(lfilter([1], [1, -0.7], steps))
    assert around_mean.span == 0 and around_mean.coefficients == pytest.approx([0.7], abs=0.03)


def test_a_column_that_starts_late_does_not_start_from_zero():
    steps, error, column = np.random.default_rng(0).normal(size=(3, 800))
    column = np.where(DAYS < 100, np.nan, 1000 + column)
    filtered = prewhiten(prepare(column[:, None], 0.2 * steps.cumsum() + error, time=DAYS))
    assert np.nanmax(np.abs(filtered.values.matrix[:, 1])) < 10


@pytest.mark.parametrize("delay", [1, 7])
def test_a_rolling_mean_of_the_target_is_kept_for_the_level(delay):
    steps, error, price = np.random.default_rng(0).normal(size=(3, 800))
    y = 0.2 * steps.cumsum() + 2 * price + error
    recent = lfilter(np.append(np.zeros(delay), np.ones(14) / 14), [1], y)
    selection = fs.select({"price": price, "recent": recent}, y, time=DAYS, proof=False)
    assert set(selection.kept) == {"price", "recent"}
