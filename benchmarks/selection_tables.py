"""Simulated tables for `select`. A scenario returns X, y and the positions of the relevant columns."""

import numpy as np
import polars as pl


def coin(rng, logit):
    return (rng.random(len(logit)) < 1 / (1 + np.exp(-logit))).astype(int)


def heavy_tails(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, (400, 80))
    X[:, ::3] = np.exp(X[:, ::3].clip(-8, 8))
    y = np.log(X[:, 0]) + X[:, 1].clip(-3, 3) + 0.6 * X[:, 2] + np.sign(X[:, 4]) + 1.5 * np.tanh(X[:, 5])
    return X, y + rng.standard_t(1.5, 400), {0, 1, 2, 4, 5}


def many_classes(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((600, 80)), rng.integers(0, 15, 600)
    X[:, :8] += 0.35 * rng.standard_normal((15, 8))[y]
    return X, y, set(range(8))


def genotypes(seed):
    """Six additive loci and an exclusive-or of two more."""
    rng = np.random.default_rng(seed)
    frequencies = np.r_[rng.uniform(0.15, 0.5, 8), rng.uniform(0.03, 0.5, 592)]
    X = rng.binomial(2, frequencies, (800, 600)).astype(float)
    logit = 0.8 * (X - 2 * frequencies)[:, :6].sum(1) + 1.6 * ((X[:, 6] > 0) ^ (X[:, 7] > 0)) - 0.8
    return X, coin(rng, logit), set(range(8))


def correlated_noise(seed):
    """The noise comes in blocks of ten that correlate at 0.8."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((300, 206))
    X[:, 6:] = 0.45 * X[:, 6:] + 0.9 * np.repeat(rng.standard_normal((300, 20)), 10, axis=1)
    return X, 0.4 * X[:, :5].sum(1) + 0.8 * np.abs(X[:, 5]) + rng.standard_normal(300), set(range(6))


def categories(seed):
    """Thirty columns of 3 to 150 levels, of which four matter."""
    rng = np.random.default_rng(seed)
    levels = np.resize([3, 6, 12, 40, 150], 30)
    codes = rng.integers(0, levels, (800, 30))
    effects = [rng.permutation(np.linspace(-0.8, 0.8, count)) for count in levels[:4]]
    y = sum(effect[codes[:, at]] for at, effect in enumerate(effects)) + 1.5 * rng.standard_normal(800)
    return (
        pl.DataFrame({f"x{at}": [f"level {code}" for code in codes[:, at]] for at in range(30)}),
        y,
        {0, 1, 2, 3},
    )


def gaps(seed):
    """Up to half of each column is missing, and one matters only by where its gaps are."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((700, 50))
    missing = rng.random(X.shape) < np.r_[np.full(5, 0.3), rng.uniform(0, 0.5, 45)]
    y = coin(rng, 0.7 * X[:, :4].sum(1) + 1.3 * (missing[:, 4] - 0.3))
    return np.where(missing, np.nan, X), y, set(range(5))


def hidden_pairs(seed):
    """Two pairs that matter only together, among 150 columns."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((800, 150))
    y = 0.3 * (X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3] + X[:, 4]) + rng.standard_normal(800)
    return X, y, set(range(5))


def faint_curves(seed):
    """Many rows, one strong effect, and six faint ones of which only one is linear."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((5000, 30))
    y = X[:, 0] + 0.06 * X[:, 1] + 0.25 * np.sin(4 * X[:, 2]) + 0.25 * (np.abs(X[:, 3] - 0.5) < 0.3)
    y += 0.3 * np.sign(X[:, 4] * X[:, 5]) * (X[:, 0] > 0) + 0.2 * np.sin(5 * X[:, 6])
    return X, y + rng.standard_normal(5000), set(range(7))


def noise_in_blocks(seed):
    """Nothing matters, and the columns come in four blocks that correlate at 0.8."""
    rng = np.random.default_rng(seed)
    X = 0.5 * rng.standard_normal((80, 200)) + np.repeat(rng.standard_normal((80, 4)), 50, axis=1)
    return X, rng.standard_normal(80), set()


OWN_SCENARIOS = {
    make.__name__: make
    for make in (
        heavy_tails,
        many_classes,
        genotypes,
        correlated_noise,
        categories,
        gaps,
        hidden_pairs,
        faint_curves,
        noise_in_blocks,
    )
}


def inside_groups(seed):
    """Three effects inside eight groups that differ widely; X, y, the relevant columns and the groups."""
    rng = np.random.default_rng(seed)
    ids = np.repeat(np.arange(8), 40)
    X = rng.standard_normal((320, 20)) + rng.standard_normal((8, 20))[ids]
    y = 3 * rng.standard_normal(8)[ids] + 0.4 * X[:, :3].sum(1) + rng.standard_normal(320)
    return X, y, {0, 1, 2}, ids


def subjects(seed, planted):
    """Thirty subjects whose columns and target are constants plus a little noise; X, y and the subjects."""
    rng = np.random.default_rng(seed)
    ids = np.repeat(np.arange(30), rng.integers(5, 40, 30) if seed % 2 else 20)
    table = rng.standard_normal((30, 21))[ids] + 0.3 * rng.standard_normal((len(ids), 21))
    return table[:, :20], table[:, 20] + planted * 1.5 * table[:, 0], ids


def random_walks(seed, planted):
    """Twenty independent walks and a target that is another; X, y and the times."""
    walks = np.random.default_rng(seed).standard_normal((400, 21)).cumsum(0)
    return walks[:, :20], walks[:, 20] + planted * 0.6 * walks[:, 0], np.arange(400)
