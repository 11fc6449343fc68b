"""Clusters, conditional shuffles and screening: how right they are, and what they cost on huge tables."""

import time

import numpy as np
from harness import QUICK, THREADS, print_check
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor

from featsift.dataset import prepare
from featsift.runtime.parallel import Runner
from featsift.screening.leaks.finding import find_leaks
from featsift.screening.related.clusters import find_clusters
from featsift.screening.related.conditional import conditional_donors, fit_conditioning
from featsift.screening.related.covering import cover_columns
from featsift.screening.screen import screen

RUNNER = Runner(THREADS)


def strobl_table(rng):
    X = rng.normal(size=(1000, 12))
    X[:, :4] = np.sqrt(0.9) * rng.normal(size=(1000, 1)) + np.sqrt(0.1) * X[:, :4]
    return X, X[:, :7] @ [5, 5, 2, 0, -5, -5, -2] + 0.5 * rng.normal(size=1000)


def conditional_shuffles():
    rises = np.zeros(12)
    for seed in range(4 if QUICK else 20):
        rng = np.random.default_rng(seed)
        (X, y), (unseen, truth) = strobl_table(rng), strobl_table(rng)
        forest = RandomForestRegressor(100, max_features=4, n_jobs=THREADS, random_state=seed).fit(X, y)
        conditioning = fit_conditioning(prepare(unseen, truth), None, RUNNER, seed)
        loss = np.mean((forest.predict(unseen) - truth) ** 2)
        for column in (2, 3, 6):
            shuffled = unseen.copy()
            shuffled[:, column] = unseen[conditional_donors(conditioning, column, rng), column]
            rises[column] += np.mean((forest.predict(shuffled) - truth) ** 2) - loss
    third, fourth = rises[2:4] / rises[6]
    print_check(
        "Strobl 2008, scikit-learn's forest: fourth over seventh", f"{fourth:.3f}", "< 0.1", fourth < 0.1
    )
    print_check(
        "Strobl 2008, scikit-learn's forest: third over seventh", f"{third:.3f}", "> 0.25", third > 0.25
    )


def false_alarms():
    count, leaks, clusters = 20 if QUICK else 100, 0, 0
    for seed in range(count):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rng.choice([10, 20, 40, 80]), 2000))
        dataset = prepare(X, np.arange(len(X)) % 2 if seed % 2 else rng.normal(size=len(X)))
        leaks += len(find_leaks(dataset, RUNNER, seed)) > 0
        clusters += find_clusters(dataset, RUNNER, seed).max() < 1999
    for name, found in (("a leak notice", leaks), ("a cluster", clusters)):
        print_check(f"Wide tables of noise with {name}", f"{found} of {count}", "<= 2%", found <= count / 50)


def huge_tables():
    rng = np.random.default_rng(0)

    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    def with_twins(X):
        count = X.shape[1] // 20
        X[:, -count:] = X[:, :count] + 0.2 * X[:, -count:]
        return X

    yield "1,000 x 20,000", with_twins(normal(1000, 20_000))
    yield "1,000 x 20,000, all related", normal(1000, 1) + 0.3 * normal(1000, 20_000)
    if not QUICK:
        yield "1,000,000 x 100", with_twins(normal(1_000_000, 100))
        yield "500 x 100,000", with_twins(normal(500, 100_000))
        X = sparse.csc_array(
            (rng.random(6_000_000), tuple(rng.integers(0, (100_000, 190_000), (6_000_000, 2)).T))
        )
        yield "sparse 100,000 x 200,000", sparse.hstack([X, X[:, :10_000]], format="csc")


def costs(name, X):
    rng, count = np.random.default_rng(1), X.shape[1]
    dataset = prepare(X, rng.normal(size=X.shape[0]))
    steps = {
        "clusters": lambda: find_clusters(dataset, RUNNER, 0),
        "screen": lambda: screen(dataset, (), 0),
        "leaks": lambda: find_leaks(dataset, RUNNER, 0),
        "donors for one column": lambda: conditional_donors(
            fit_conditioning(dataset, None, RUNNER, 0), 0, rng
        ),
        "covers of 90 columns": lambda: cover_columns(dataset, range(count - 90, count), range(10)),
    }
    seconds, results = {}, {}
    for step, work in steps.items():
        start = time.perf_counter()
        results[step] = work()
        seconds[step] = time.perf_counter() - start
    print(f"{name:30}", *(f"| {step} {spent:.2f} s" for step, spent in seconds.items()), flush=True)
    clusters, twins = results["clusters"], count // 20
    joined = np.mean(clusters[:twins] == clusters[-twins:])
    print_check(f"{name}: twins joined", f"{joined:.1%}", ">= 99%", joined >= 0.99)
    if count == 20_000:
        print_check(f"{name}: clustering", f"{seconds['clusters']:.1f} s", "< 10 s", seconds["clusters"] < 10)


def main():
    conditional_shuffles()
    false_alarms()
    for name, X in huge_tables():
        costs(name, X)


if __name__ == "__main__":
    main()
