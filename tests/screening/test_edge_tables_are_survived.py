import numpy as np
import polars as pl
import pytest
from scipy import sparse

from featsift.dataset import prepare
from featsift.importance.ranking.profiles import column_bins, target_profile
from featsift.runtime.parallel import Runner
from featsift.screening.leaks.finding import find_leaks
from featsift.screening.related.clusters import find_clusters
from featsift.screening.related.conditional import conditional_donors, fit_conditioning
from featsift.screening.related.covering import cover_columns
from featsift.screening.screen import screen


def odd_table(rng, n):
    x = rng.normal(size=n)
    numbers = [
        x,
        1e300 * x,
        1e-300 * x,
        1.7e308 * np.sign(x),
        np.where(x > 1, np.inf, np.where(x < -1, -np.inf, x)),
        np.where(x > 0, np.inf, np.nan),
        np.where(np.arange(n) == 0, 1.0, np.nan),
        np.where(x > 0, x, np.nan),
        np.full(n, np.nan),
        np.zeros(n),
        np.arange(n) == 1,
        np.arange(n),
        1.7e18 + 1024 * rng.integers(0, 9, n),
    ]
    others = [
        [f"k{code}" for code in rng.integers(0, 5, n)],
        [f"k{at}" for at in range(n)],
        [f"k{at}" if at < 3 else None for at in range(n)],
        ["same"] * n,
        (1_700_000_000 * 10**9 + rng.integers(0, 10 ** rng.integers(1, 18), n)).astype("datetime64[ns]"),
    ]
    layout = rng.integers(4)
    offered = numbers if layout < 2 else numbers + others
    columns = [offered[at] for at in rng.integers(0, len(offered), rng.choice([1, 2, 8]))]
    if layout == 0:
        return sparse.csc_array(np.column_stack(columns).astype(float)), x
    names = rng.permutation(["time", "id", "subject", "a b", "day", "u", "v", "w"])
    return pl.DataFrame(dict(zip(names, columns, strict=False))), x


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(120))
def test_every_step_gives_finite_answers(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([5, 7, 12, 60, 300])
    X, x = odd_table(rng, n)
    y = [1e300 * x, 1e-300 * x, 1e9 + x, x > np.median(x), np.arange(n) == 0, np.arange(n) // 3][
        rng.integers(6)
    ]
    weights = 1e-12 + rng.random(n) ** 8
    roles = {"groups": np.arange(n) % 3, "time": np.arange(n) // 2, "sample_weight": weights}
    dataset = prepare(X, y, **{role: values for role, values in roles.items() if rng.random() < 0.3})
    dataset = screen(dataset, dataset.names, 0)
    columns = range(len(dataset.columns))
    assert all("nan" not in notice.message for notice in find_leaks(dataset, Runner(), 0))
    assert find_clusters(dataset, Runner(), 0)[0] == 0
    conditioning = fit_conditioning(dataset, None, Runner(), 0)
    assert all(0 <= cover.r2 <= 1 for cover in cover_columns(dataset, columns, columns))
    for column in columns:
        assert set(conditional_donors(conditioning, column, rng)) <= set(range(n))
        profile = target_profile(dataset, *column_bins(dataset, column))
        assert min(profile.counts, default=5) >= 5 and np.isfinite(profile.means).all()
        if dataset.weights is None and not dataset.target.classes:
            assert sum(profile.counts) == n
