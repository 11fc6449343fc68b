import numpy as np
import polars as pl
import pytest
from sklearn.isotonic import isotonic_regression

import featsift as fs
from featsift.importance.ranking.direction import _isotonic, monotone_direction

rng = np.random.default_rng(0)
up, down, bend, error = rng.normal(size=(4, 600))
smoker, zone = rng.choice(["no", "yes"], 600), rng.choice(["a", "b", "c"], 600)
X = {"id": np.arange(600), "up": up, "down": down, "bend": bend, "smoker": smoker, "zone": zone}
Y = up - down + (bend - 0.3) ** 2 - 2 * (smoker == "yes") + (zone == "c") + error


@pytest.fixture(scope="module")
def ranking():
    return fs.rank(X, Y, method="lasso")


def test_each_shape_gets_its_direction(ranking):
    table = ranking.to_frame()
    directions = dict(zip(table["name"], table["direction"], strict=True))
    assert directions == {"up": 1, "down": -1, "bend": 0, "smoker": -1, "zone": 0}
    assert (ranking["smoker"].direction_level, ranking["smoker"].lasso_sign) == ("yes", -1)
    assert ranking["up"].direction_level is None


def test_it_is_towards_the_positive_class_and_absent_for_three():
    assert fs.rank(X, np.where(Y > 0, "good", "bad"), method="lasso")["down"].direction == -1
    three = fs.rank(X, np.array(["x", "z", "y"])[np.digitize(Y, [-1, 1])], method="lasso")
    assert {column.direction for column in three.columns} == {0}


def test_it_follows_the_profile_where_the_lasso_turns_the_sign():
    column = fs.rank({"up": up, "twin": up + 2 * down}, up - 0.3 * down + 0.1 * error, method="lasso")["twin"]
    assert (column.lasso_sign, column.direction) == (-1, 1)
    assert column.profile.means[-1] > column.profile.means[0]


def test_columns_without_a_profile_have_one_too():
    columns = rng.normal(size=(2000, 15))
    ranking = fs.rank(columns, -columns.sum(axis=1), method="lasso")
    assert [column.direction for column in ranking.columns] == [-1] * 15


def test_noise_seldom_has_one():
    bins = np.arange(200) % 10
    found = [monotone_direction(bins, rng.normal(size=200), np.ones(200)) for _ in range(300)]
    assert np.mean(np.abs(found)) < 0.09


def test_a_rise_with_a_dip_has_one():
    """Males are heavier in each of two species, and one species is heavier than the other."""
    is_male, is_large = np.arange(600) % 2, np.arange(600) % 3 == 0
    mass = 2.2 * is_male + 4.5 * is_large + error
    column = fs.rank({"mass": mass}, is_male, method="lasso")["mass"]
    assert np.diff(np.ravel(column.profile.means)).min() < -0.2
    assert column.direction == 1


def test_waves_and_u_shapes_have_none():
    x = np.linspace(0, 1, 1000)
    shapes = [np.square(x - centre) for centre in (0.4, 0.5, 0.6)]
    shapes += [np.sin(2 * np.pi * periods * x) for periods in (1, 1.25, 1.5, 2, 3)]
    shapes += [np.cos(2 * np.pi * periods * x) for periods in (1, 1.5, 2.5)]
    found = [monotone_direction(np.arange(1000) // 100, shape, np.ones(1000)) for shape in shapes]
    assert found == [0] * len(shapes)


def test_a_column_without_evidence_has_none():
    columns = np.random.default_rng(2).normal(size=(200, 100))
    selection = fs.select(columns, columns[:, 0] + error[:200], proof=False)
    assert selection["x0"].direction == 1
    assert {column.direction for column in selection.columns if column.verdict == "no_evidence"} == {0}


def test_the_rising_curve_is_scikit_learns():
    for _ in range(20):
        means, shares = rng.normal(size=9), rng.random(9)
        np.testing.assert_allclose(_isotonic(means, shares), isotonic_regression(means, sample_weight=shares))


def test_a_lookup_says_why_it_failed(ranking):
    assert "up" in ranking and "id" not in ranking
    with pytest.raises(KeyError, match="not scored: a row number"):
        ranking["id"]
    with pytest.raises(fs.InputError, match="Did you mean 'smoker'"):
        ranking["smokes"]


@pytest.mark.parametrize(
    ("levels", "is_declared"),
    [(["low", "medium", "high"], False), (["Jan", "Feb", "Mar"], False), (["tin", "gold", "iron"], True)],
)
def test_ordered_levels_stand_in_order(levels, is_declared):
    steps = np.digitize(up, [-1, 0.5])
    cells = pl.Series(np.array(levels)[steps], dtype=pl.Enum(levels) if is_declared else pl.String)
    column = fs.rank(pl.DataFrame({"grade": cells}), error - steps, method="lasso")["grade"]
    assert (column.profile.labels, column.profile.is_scale, column.direction) == (levels, True, -1)


def test_for_survival_it_is_that_of_the_hazard():
    times = np.random.default_rng(1).exponential(np.exp(-0.7 * up - 0.5 * (smoker == "yes")))
    ranking = fs.rank(X, fs.Survival(np.minimum(times, 2), times < 2), method="lasso")
    assert (ranking["up"].direction, ranking["smoker"].direction) == (1, 1)


def test_several_targets_share_one_only_where_they_agree():
    targets = pl.DataFrame({"a": up + down + error, "b": up - down + bend})
    selection = fs.select({"up": up, "down": down}, targets, proof=False)
    assert (selection["up"].direction, selection["down"].direction) == (1, 0)
    assert selection.by_target["b"]["down"].direction == -1
