"""Several targets: the false share of the whole relevant set, F1, and the time against separate runs.

Name parts to run only those (`python several_targets.py truth`). `--quick` uses 5 seeds and `--full` 50.
"""

import sys
import time

import numpy as np
from harness import QUICK, print_check, run_parts

import featsift as fs

FDR = 0.1
N_SEEDS = 5 if QUICK else 50 if "--full" in sys.argv else 20
N_ROWS, N_COLUMNS = 600, 40


def columns_and_noise(rng, n_targets):
    return rng.normal(size=(N_ROWS, N_COLUMNS)), rng.normal(size=(n_targets, N_ROWS))


def mixed(rng):
    """Scales twelve powers of ten apart, classes, counts, and a target with gaps that one column serves."""
    X, noise = columns_and_noise(rng, 3)
    years = rng.uniform(0.5, 2, N_ROWS)
    y = {
        "money": 1e6 * (X[:, 0] + X[:, 1] + X[:, 2] * X[:, 3] + noise[0]),
        "class": np.digitize(X[:, 0] + X[:, 4] - X[:, 5] + noise[1], [-1, 1]).astype(str),
        "count": fs.Counts(rng.poisson(years * np.exp(0.4 * (X[:, 1] + X[:, 6]))), years),
        "lone": np.where(rng.random(N_ROWS) < 0.4, np.nan, 1e-6 * (0.5 * X[:, 7] + noise[2])),
    }
    return X, y, range(8)


def same_columns(rng):
    """The worst case for a union of lists: the targets share their true columns, and not their false ones."""
    X, noise = columns_and_noise(rng, 6)
    y = X[:, :6] @ rng.uniform(0.3, 0.6, (6, 6)) + noise.T
    return X, y * 10.0 ** np.arange(-5, 7, 2), range(6)


def one_in_six(rng):
    """Five targets are noise."""
    X, noise = columns_and_noise(rng, 6)
    noise[0] += 0.4 * X[:, :4].sum(axis=1)
    return X, noise.T, range(4)


def only_noise(rng):
    X, noise = columns_and_noise(rng, 4)
    return X, noise.T, range(0)


def separately(X, y):
    targets = y.values() if isinstance(y, dict) else y.T
    return [fs.select(X, target, fdr=FDR, proof=False, n_jobs=1) for target in targets]


def false_share_and_f1(found, true):
    n_right = len(found & true)
    return (len(found) - n_right) / max(len(found), 1), 2 * n_right / max(len(found) + len(true), 1)


def over_seeds(scenario, find):
    """The means of the false share and of F1."""
    scores = []
    for seed in range(3000, 3000 + N_SEEDS):
        X, y, true = scenario(np.random.default_rng(seed))
        scores.append(false_share_and_f1(set(find(X, y)), {f"x{column}" for column in true}))
    return np.mean(scores, axis=0)


def truth():
    for scenario in mixed, same_columns, one_in_six, only_noise:
        share, f1 = over_seeds(
            scenario, lambda X, y: fs.select(X, y, fdr=FDR, proof=False, n_jobs=1).relevant
        )
        print_check(f"{scenario.__name__}: false share", f"{share:.3f}", f"{FDR} or less", share <= FDR)
        if scenario is not only_noise:
            print_check(f"{scenario.__name__}: F1", f"{f1:.3f}", "0.9 or more", f1 >= 0.9)


def plain_union():
    """Why the q-values are pooled."""
    for scenario in same_columns, only_noise:
        share, _ = over_seeds(
            scenario, lambda X, y: [name for own in separately(X, y) for name in own.relevant]
        )
        print(f"{scenario.__name__}: the union of separate runs has a false share of {share:.3f}", flush=True)


def cost():
    X, y, _ = mixed(np.random.default_rng(0))
    separately(X, y)
    start = time.process_time()
    fs.select(X, y, fdr=FDR, proof=False, n_jobs=1)
    middle = time.process_time()
    separately(X, y)
    print(f"mixed: {middle - start:.2f} CPU s together, {time.process_time() - middle:.2f} separately")


def main():
    run_parts(truth, plain_union, cost)


if __name__ == "__main__":
    main()
