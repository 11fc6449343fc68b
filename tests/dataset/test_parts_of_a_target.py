import numpy as np
import pytest

import featsift as fs
from featsift.dataset import prepare

rng = np.random.default_rng(0)
X = {"x": rng.normal(size=100), "days": rng.integers(1, 60, 100)}
events = np.arange(100) < 70


def test_a_time_of_nines_that_marks_the_censored_rows_keeps_them():
    dataset = prepare(X, fs.Survival(np.where(events, X["days"], 999), events))
    assert dataset.n_rows == 100
    assert dataset.notices == []


def test_a_time_of_nines_among_events_is_a_gap():
    times = np.where(np.arange(100) % 10 == 0, 999, X["days"])
    assert prepare(X, fs.Survival(times, events)).n_rows == 90


@pytest.mark.parametrize("kind", [fs.Counts, fs.Survival])
def test_one_column_cannot_be_two_parts(kind):
    with pytest.raises(fs.InputError, match="both the target and the"):
        prepare(X, kind("days", "days"))


def test_a_test_table_whose_one_means_censored_is_refused():
    training = {**X, "died": events.astype(int)}
    with pytest.raises(fs.InputError, match="must be 1 where the event happened"):
        fs.select(training, fs.Survival("days", "died"), test={**X, "died": events + 1})
