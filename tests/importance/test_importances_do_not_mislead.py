import numpy as np
import pytest
from simulations import li_2019, random_walks, strobl_2007, strobl_2008, subjects, two_effects
from sklearn.metrics import roc_auc_score

from featsift import gini_importance, mda_importance
from featsift.importance.forest import scores as forest_scores

BOTH = pytest.mark.parametrize("importance", [gini_importance, mda_importance])


@pytest.mark.parametrize("form", [{}, {"regression": True}, {"gaps": True}, {"levels": (2, 50)}])
def test_many_values_earn_no_favour(form):
    values = np.array(
        [gini_importance(*strobl_2007(seed, **form), n_estimators=40).values for seed in range(80)]
    )
    assert (np.abs(values.mean(0)) < 3 * values.std(0) / np.sqrt(80)).all()


def test_plain_gini_shows_the_bias_and_sums_to_one():
    plain = gini_importance(*strobl_2007(0), corrected=False)
    assert plain.values[0] > 3 * plain.values[1]
    assert plain.values.sum() == pytest.approx(1)
    assert plain.interval == "trees"


def test_few_valued_signals_beat_many_valued_noise():
    tables = [li_2019(seed) for seed in range(20)]
    assert (
        np.mean(
            [roc_auc_score(matter, gini_importance(X, y, n_estimators=100).values) for X, y, matter in tables]
        )
        > 0.72
    )


@BOTH
def test_near_copies_neither_hide_nor_inflate_a_column(importance):
    X, y = two_effects(0)
    alone = importance(X, y)
    copies = X[:, :1] + 0.05 * np.random.default_rng(1).standard_normal((300, 5))
    crowded = importance(np.c_[X, copies], y)
    assert crowded.values[[0, *range(12, 17)]].max() == pytest.approx(alone.values[0], rel=0.15)
    assert crowded.values[[0, *range(12, 17)]].min() > crowded.values[1]
    assert len(crowded.clusters[0].members) == 6


@BOTH
def test_a_feature_group_is_scored_as_one(importance):
    rng = np.random.default_rng(0)
    level, other = rng.integers(0, 6, 600), rng.standard_normal(600)
    X, y = np.c_[other, np.eye(6)[level]], level / 1.7 + 0.7 * other + 0.3 * rng.standard_normal(600)
    grouped = importance(X, y, feature_groups={"level": range(1, 7)})
    assert importance(X, y).values.argmax() == 0
    assert grouped.names == ["x0", "level"]
    assert grouped.values[1] > grouped.values[0]


def test_conditional_importance_tells_a_cause_from_its_companion():
    values = np.mean(
        [mda_importance(*strobl_2008(seed), conditional=True, n_estimators=150).values for seed in range(4)],
        0,
    )
    assert values[3] < values[6] / 10
    assert values[2] > values[6] / 4


@BOTH
@pytest.mark.parametrize(("simulate", "option"), [(subjects, "groups"), (random_walks, "time")])
def test_related_rows_do_not_make_noise_important(importance, simulate, option):
    alarms = []
    for seed in range(6):
        X, y, related = simulate(seed)
        ways = {"groups": False, "time": False}, {}, {option: related}
        alarms.append([(importance(X, y, n_estimators=100, **way).low > 0).mean() for way in ways])
    declined, detected, told = np.mean(alarms, axis=0)
    assert declined > 0.8
    assert detected < 0.15
    assert told < 0.06


@BOTH
def test_a_real_link_between_wandering_series_is_found(importance):
    X, wander, time = random_walks(0, 2000)
    y = X[:, 3] + 0.3 * wander
    found = importance(X, y, time=time)
    assert found.values.argmax() == 3
    assert found.low[3] > 0


@BOTH
@pytest.mark.parametrize("n_classes", [2, 3])
def test_wandering_classes_do_not_make_noise_important(importance, n_classes):
    alarms = []
    for seed in range(8):
        X, y, time = random_walks(seed)
        classes = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
        alarms.append(importance(X, classes, time=time, n_estimators=100).low > 0)
    assert np.mean(alarms) < 0.06


@BOTH
def test_intervals_cover_zero_for_noise_and_not_for_a_modest_effect(importance):
    results = [importance(*two_effects(seed), n_estimators=200) for seed in range(25)]
    assert np.mean([(found.low[2:] <= 0) & (found.high[2:] >= 0) for found in results]) >= 0.92
    assert np.mean([found.low[1] > 0 for found in results]) >= 0.9


@BOTH
def test_intervals_do_not_vanish_with_more_trees(importance):
    few, many = (importance(*two_effects(0), n_estimators=count) for count in (500, 2000))
    assert np.median((many.high - many.low) / (few.high - few.low)) > 0.75


@BOTH
def test_a_seed_gives_one_result_for_any_jobs_or_scale(importance):
    X, y = two_effects(0)
    expected = importance(X, y, n_jobs=1, n_estimators=50).values
    np.testing.assert_array_equal(importance(X, y, n_jobs=3, n_estimators=50).values, expected)
    np.testing.assert_allclose(importance(X * 1e-300, y * 2.0**990, n_estimators=50).values, expected)


@BOTH
def test_sampling_rows_for_each_tree_keeps_a_rare_class_and_is_reported(importance, monkeypatch):
    monkeypatch.setattr(forest_scores, "MAX_TREE_ROWS", 500)
    X = np.random.default_rng(0).standard_normal((20_000, 5))
    found = importance(X, X[:, 2] > 3, n_estimators=64)
    assert found.values.argmax() == 2
    assert "500 of the 20,000 rows" in found.warnings[0].message


@BOTH
def test_rare_levels_that_act_alike_score_as_their_indicator_does(importance):
    rng = np.random.default_rng(0)
    other, has_note = rng.normal(size=1000), rng.random(1000) < 0.2
    y = other + 2 * has_note + rng.normal(size=1000)
    notes = [f"note {row}" if has_note[row] else None for row in range(1000)]
    as_text, as_flag = (importance({"note": note, "other": other}, y).values[0] for note in (notes, has_note))
    assert as_text == pytest.approx(as_flag, rel=0.35)


def test_noise_of_many_rare_levels_adds_nothing():
    rng = np.random.default_rng(0)
    cause, shops = rng.normal(size=3000), [f"shop {number}" for number in rng.zipf(1.3, 3000)]
    adds = mda_importance({"shop": shops, "cause": cause}, cause + rng.normal(size=3000), conditional=True)
    assert adds.low[0] < 0 < adds.low[1] and abs(adds.values[0]) < 0.015
