"""Subjects and time: how often noise raises an alarm, and how often real effects are found.

python benchmarks/related_rows.py [noise] [independent] [signal] [periods] [--quick]
"""

import numpy as np
from harness import QUICK, print_check, run_parts
from scipy.signal import lfilter

import featsift as fs
from featsift.dataset import prepare
from featsift.screening.subjects_and_times import find_hints

N_TABLES = 10 if QUICK else 40
ANIMAL = np.repeat(np.arange(30), 10)


def named(matrix):
    return {f"x{position}": column for position, column in enumerate(matrix.T)}


def dates(count):
    return np.datetime64("2020-01-01") + np.arange(count)


def series(rng, shape, memory):
    return lfilter([1], [1, -memory], rng.normal(size=shape), axis=0)


def replicates(rng, blur):
    X = rng.normal(size=(30, 8))[ANIMAL] + blur * rng.normal(size=(300, 8))
    return X, rng.integers(0, 2, 30)[ANIMAL]


def subjects_in_a_column(rng):
    X, _ = replicates(rng, blur=1)
    return named(X) | {"patient": ANIMAL}, rng.normal(size=30)[ANIMAL] + rng.normal(size=300), {}


def subjects_in_a_prefix(rng):
    X, y = replicates(rng, blur=0.2)
    return named(X) | {"code": [f"{100 + animal}_{row % 10}" for row, animal in enumerate(ANIMAL)]}, y, {}


def nearly_equal_rows(rng):
    X, y = replicates(rng, blur=0.2)
    order = rng.permutation(300)
    return named(X[order]), y[order], {}


def subjects_that_drift_on_a_schedule(rng):
    """Each subject has a slope and random walks of its own, and the slopes average zero."""
    walks = rng.normal(size=(30, 10, 7)).cumsum(axis=1).reshape(300, 7)
    visit = np.tile(np.arange(10), 30)
    y = walks[:, 0] + 0.3 * rng.normal(size=30)[ANIMAL] * visit
    return named(walks[:, 1:]) | {"visit": visit}, y, {"groups": ANIMAL}


def random_walks_with_a_date(rng):
    walks = series(rng, (400, 9), memory=1)
    return named(walks[:, 1:]) | {"date": dates(400)}, walks[:, 0], {}


def random_walks_in_row_order(rng):
    walks = series(rng, (400, 9), memory=1)
    return named(walks[:, 1:]), walks[:, 0], {}


def a_class_that_wanders(rng):
    walks = series(rng, (400, 9), memory=0.95)
    return named(walks[:, 1:]) | {"date": dates(400)}, walks[:, 0] > np.median(walks[:, 0]), {}


def a_noisy_random_walk(rng):
    walks = series(rng, (400, 9), memory=1)
    return named(walks[:, 1:]) | {"date": dates(400)}, walks[:, 0] + 4 * rng.normal(size=400), {}


def random_walks_beside_a_cycle(rng):
    """The hour is real, and is not counted."""
    walks, hour = series(rng, (720, 7), memory=0.99), np.arange(720) % 24
    y = walks[:, 0] + 15 * np.sin(hour * np.pi / 12)
    return named(walks[:, 1:]) | {"real": hour}, y, {"time": np.arange(720)}


def a_wandering_level_beside_real_effects(rng, last_day=1_000):
    """The weekday and the first three columns are real, and are not counted."""
    X, walks = rng.normal(size=(1_000, 3)), series(rng, (1_000, 4), memory=1)
    is_weekend = np.arange(1_000) % 7 >= 5
    effects = X[:, 0] + X[:, 1] + X[:, 2] * (np.arange(1_000) < last_day)
    y = 0.2 * walks[:, 0] + 1.3 * effects + 2.5 * is_weekend + rng.normal(size=1_000)
    real = {"real": X[:, 0], "real_2": X[:, 1], "real_3": X[:, 2], "real_date": dates(1_000)}
    drifting = walks[:, 1:] + np.outer(np.arange(1_000), [0, 0, 0.2])
    return named(drifting) | real, y, {"time": "real_date"}


def a_wandering_level_beside_an_effect_that_ends(rng):
    return a_wandering_level_beside_real_effects(rng, last_day=750)


def share_of_tables(make, is_hit):
    hits = []
    for seed in range(N_TABLES):
        X, y, options = make(np.random.default_rng(seed))
        hits.append(is_hit(fs.select(X, y, proof=False, n_jobs=1, **options)))
    return float(np.mean(hits))


def title(make):
    return make.__name__.replace("_", " ")


def has_false_alarm(found):
    return any(not name.startswith("real") for name in found.relevant)


def noise():
    for make in (
        subjects_in_a_column,
        subjects_in_a_prefix,
        nearly_equal_rows,
        subjects_that_drift_on_a_schedule,
        random_walks_with_a_date,
        random_walks_in_row_order,
        a_class_that_wanders,
        a_noisy_random_walk,
        random_walks_beside_a_cycle,
        a_wandering_level_beside_real_effects,
        a_wandering_level_beside_an_effect_that_ends,
    ):
        share = share_of_tables(make, has_false_alarm)
        print_check(f"Noise is relevant: {title(make)}", f"{share:.0%}", "15%", share <= 0.15)


def independent():
    """Rows with a date and a category that both matter, sorted in each way."""
    acted = []
    for seed in range(5 * N_TABLES):
        rng = np.random.default_rng(seed)
        day, kind, X = rng.integers(0, 700, 500), rng.integers(0, 25, 500), rng.normal(size=(500, 6))
        y = X[:, 0] + day / 350 + np.sin(day / 58) / 2 + rng.normal(size=25)[kind] + rng.normal(size=500)
        order = np.argsort((y, day, kind, X[:, 0], X[:, 5])[seed % 5], kind="stable")
        table = named(X[order]) | {"date": dates(700)[day[order]], "kind": kind[order].astype(str)}
        acted.append(any(find_hints(prepare(table, y[order]), 0).clear()))
    print_check(
        "Independent rows are taken for related", f"{np.mean(acted):.0%}", "1%", np.mean(acted) <= 0.01
    )


def a_shared_schedule(rng):
    dose = np.tile([0, 1, 2, 4, 8], 60) / 8
    y = dose + 3 * rng.normal(size=30)[ANIMAL] + rng.normal(size=300)
    return named(rng.normal(size=(300, 5))) | {"real": dose}, y, {"groups": ANIMAL}


def weather_beside_a_cycle(rng):
    weather, hour = series(rng, (1_200, 6), memory=0.8), np.arange(1_200) % 24
    y = 6 * np.sin(hour * np.pi / 12) + 0.4 * weather[:, 0] + series(rng, 1_200, memory=0.7)
    return named(weather[:, 1:]) | {"hour": hour, "real": weather[:, 0]}, y, {"time": np.arange(1_200)}


def a_random_walk_with_an_effect(rng, effect=lambda walk: walk):
    walks = series(rng, (600, 5), memory=1)
    y = effect(walks[:, 0] - walks[:, 0].mean()) + 0.3 * walks[:, 1] + rng.normal(size=600)
    return named(walks[:, 2:]) | {"real": walks[:, 0]}, y, {"time": np.arange(600)}


def a_random_walk_with_a_curved_effect(rng):
    return a_random_walk_with_an_effect(rng, lambda walk: walk**2 / (2 * walk.std()))


def signal():
    for make in (
        a_shared_schedule,
        weather_beside_a_cycle,
        a_wandering_level_beside_real_effects,
        a_random_walk_with_an_effect,
        a_random_walk_with_a_curved_effect,
    ):
        share = share_of_tables(make, lambda found: "real" in found.relevant)
        print_check(f"A real effect is found: {title(make)}", f"{share:.0%}", "90%", share >= 0.9)


def by_month(rng, later_effect):
    month, X = np.sort(rng.integers(0, 24, 2_000)), rng.normal(size=(2_000, 6))
    logit = X[:, 0] * np.where(month < 18, 1, later_effect) + X[:, 1] + X[:, 2] / 2 - 1
    return named(X), rng.random(2_000) < 1 / (1 + np.exp(-logit)), {"time": month}


def stable_effects(rng):
    return by_month(rng, 1)


def stable_effects_of_wandering_columns(rng):
    X = series(rng, (600, 5), memory=0.95)
    return named(X), X[:, :3].sum(axis=1) + 2 * series(rng, 600, memory=0.5), {"time": np.arange(600)}


def an_effect_that_dies(rng):
    return by_month(rng, 0)


def an_effect_that_reverses(rng):
    return by_month(rng, -1)


def periods():
    def is_unstable(found):
        return any(notice.code == "unstable_effect" for notice in found.warnings)

    for make in stable_effects, stable_effects_of_wandering_columns:
        share = share_of_tables(make, is_unstable)
        print_check(f"unstable_effect: {title(make)}", f"{share:.0%}", "5%", share <= 0.05)
    for make in an_effect_that_dies, an_effect_that_reverses:
        share = share_of_tables(make, is_unstable)
        print_check(f"unstable_effect: {title(make)}", f"{share:.0%}", "80%", share >= 0.8)


def main():
    run_parts(noise, independent, signal, periods)


if __name__ == "__main__":
    main()
