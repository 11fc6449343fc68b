import numpy as np
import polars as pl
import pytest

import featsift as fs
from featsift.dataset import prepare
from featsift.screening.screen import screen

ANIMAL = np.repeat(np.arange(30), 10)
DAYS = np.arange(300).astype("datetime64[D]")


def screened(columns, y, include=(), **options):
    return screen(prepare(pl.DataFrame(columns), y, keep_date=True, **options), include, 0)


def named(matrix):
    return {f"p{position}": column for position, column in enumerate(matrix.T)}


def replicates(blur=0.2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 8))[ANIMAL] + blur * rng.normal(size=(300, 8))
    return named(X), rng.choice(["ill", "well"], 30)[ANIMAL]


def walks():
    steps = np.random.default_rng(0).normal(size=(300, 5)).cumsum(axis=0)
    return named(steps[:, 1:]), steps[:, 0]


def codes(result):
    return [notice.code for notice in getattr(result, "notices", None) or getattr(result, "warnings", [])]


def is_same_partition(labels, others):
    return len(set(zip(labels, others, strict=True))) == len(set(labels)) == len(set(others))


@pytest.mark.parametrize("pattern", ["{}_{}", "M{}-rep{}", "S{}R{}", "{}_{}_a"])
def test_a_prefix_is_the_subject(pattern):
    X, y = replicates(blur=1.0)
    dataset = screened({"code": [pattern.format(100 + a, row % 10) for row, a in enumerate(ANIMAL)]} | X, y)
    assert is_same_partition(dataset.rows.groups, ANIMAL)
    assert codes(dataset) == ["groups_assumed", "possible_group"]


def test_nearly_equal_rows_are_one_subject_in_any_order():
    X, y = replicates(blur=0.15)
    order = np.random.default_rng(0).permutation(300)
    dataset = screened({name: column[order] for name, column in X.items()}, y[order])
    # Two animals that are nearly equal themselves may be merged, but none is parted.
    assert len(set(zip(dataset.rows.groups, ANIMAL[order], strict=True))) == 30
    assert dataset.rows.groups.max() + 1 >= 28


def test_a_subjects_column_is_left_out_unless_it_is_included_or_declined():
    X, y = replicates()
    X["patient"] = ANIMAL
    assert screened(X, y).carried == ["patient"]
    assert "patient" in screened(X, y, include=["patient"]).names
    declined = screened(X, y, groups=False, time=False)
    assert declined.rows.independent and "patient" in declined.names and not declined.notices


def test_a_series_is_found_by_its_date_or_by_its_order():
    X, y = walks()
    assert (screened(X, y).rows.time == np.arange(300)).all()
    order = np.random.default_rng(0).permutation(300)
    shuffled = {name: column[order] for name, column in (X | {"when": DAYS}).items()}
    assert (screened(shuffled, y[order]).rows.time == order).all()
    assert screened(shuffled, y[order], time=False).rows.independent


@pytest.mark.parametrize("sorted_by", ["y", "x", "kind", "date"])
def test_independent_rows_stay_so_however_they_are_sorted(sorted_by):
    rng = np.random.default_rng(0)
    day, kind = rng.integers(0, 700, 600), rng.integers(0, 20, 600)
    x, blur, noise, error = rng.normal(size=(4, 600))
    table = pl.DataFrame(
        {
            "date": day.astype("datetime64[D]"),
            "kind": [f"k{level}" for level in kind],
            "x": x,
            "echo": x + 0.3 * blur,
            "grows": day / 200 + noise,
            "y": 2 * x + day / 200 + rng.normal(size=20)[kind] + 0.5 * error,
        }
    ).sort(sorted_by, "y")
    dataset = screened(table, "y")
    assert dataset.rows.independent and dataset.columns[0].parts[0] == "trend"


def test_a_time_keeps_only_the_cycles_that_come_round():
    X, y = walks()
    dataset = screened(X | {"when": DAYS}, y, time="when")
    assert dataset.columns[-1].parts == ("weekday",) and dataset.carried == ["when"]
    assert (dataset.feature(4) == (np.arange(300) + 3) % 7).all()
    weekly = screened(X | {"when": DAYS[0] + 7 * np.arange(300) // 4 // 7 * 7}, y, time="when")
    assert [(column.name, column.reason) for column in weekly.excluded] == [("when", "the time column")]


@pytest.mark.parametrize("function", [fs.mda_importance, fs.gini_importance, fs.lasso_importance])
def test_importances_act_on_subjects_and_keep_every_column(function):
    X, y = replicates()
    found = function(X | {"patient": ANIMAL}, y)
    assert "groups_assumed" in codes(found) and len(found.names) == 9
    assert "groups_assumed" not in codes(function(X, y, groups=False, time=False))


def test_noise_in_replicates_is_not_relevant_and_the_first_line_says_why():
    selection = fs.select(*replicates(), proof=False)
    assert selection.relevant == []
    assert "one subject" in " ".join(repr(selection).partition("Keep")[0].split())
