import numpy as np
import pytest

from featsift.dataset.resampling import Rows
from featsift.screening.periods import Periods, effect_over_time, unstable_effect_notices

TIME = np.arange(2400) // 10
PERIODS = Periods.create(Rows(len(TIME), time=TIME))


def followed(x, slopes, noise):
    """By a model that fits one slope to all periods."""
    y = slopes * x + noise
    return effect_over_time("x", PERIODS, y, x * (x @ y) / (x @ x), np.zeros(len(x)))


@pytest.mark.parametrize(("later", "course"), [(1, "stable"), (3, "stable"), (0, "fades"), (-1, "reverses")])
def test_the_course_and_its_start_are_found(later, course):
    x, noise = np.random.default_rng(0).normal(size=(2, len(TIME)))
    effect = followed(x, np.where(TIME < 180, 1, later), noise)
    assert (effect.course, effect.since) == (course, None if course == "stable" else 0.75)
    assert [notice.columns for notice in unstable_effect_notices([effect])] == [["x"]] * (course != "stable")


def test_a_periods_value_is_the_least_squares_slope():
    contribution, noise = np.random.default_rng(0).normal(size=(2, len(TIME)))
    y = 0.5 * contribution + noise
    first = effect_over_time("x", PERIODS, y, contribution, np.zeros(len(y))).periods[0]
    assert first.value == pytest.approx(np.polyfit(contribution[:200], y[:200], 1)[0])
    assert first.low < 0.5 < first.high and first.n_rows == 200


def test_stable_effects_seldom_raise_an_alarm_though_rows_err_together_and_spreads_change():
    rng = np.random.default_rng(0)
    n_alarms = 0
    for _ in range(60):
        x, noise = rng.normal(size=(2, 240))[:, TIME] + 0.5 * rng.normal(size=(2, len(TIME)))
        n_alarms += followed(x * np.where(TIME < 180, 1, 0.4), 0.4, noise).course != "stable"
    assert n_alarms <= 3


def test_too_few_times_give_no_periods():
    assert Periods.create(Rows(600, time=np.arange(600) // 300)) is None
    assert Periods.create(Rows(600)) is None
