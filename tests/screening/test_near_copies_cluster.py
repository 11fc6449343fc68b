import numpy as np
import polars as pl
import pytest
from scipy import sparse

from featsift.dataset import prepare
from featsift.runtime.parallel import Runner
from featsift.screening.related.clusters import find_clusters


def clusters(X, n_jobs=1):
    return find_clusters(prepare(X, np.arange(X.shape[0]) % 2), Runner(n_jobs), 0)


def labels(codes):
    return [f"level {code}" for code in codes]


def changed(codes, rng, share=0.05):
    return np.where(rng.random(len(codes)) < share, rng.permutation(codes), codes)


@pytest.mark.parametrize("seed", range(3))
def test_every_kind_of_copy_joins_its_original_and_nothing_else(seed):
    rng = np.random.default_rng(seed)
    n = 900

    def noisy(x):
        return x + 0.1 * np.nanstd(x) * rng.normal(size=n)

    normal, few, rare = rng.normal(size=n), rng.integers(0, 4, n), 1.0 * (rng.random(n) < 0.05)
    gappy = np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n))
    six, many, two = rng.integers(0, 6, n), rng.integers(0, 100, n), rng.integers(0, 2, n)
    days = rng.integers(0, 3000, n)
    families = [
        [normal, noisy(normal), np.exp(4 * normal), -1e300 * normal],
        [few, noisy(few)],
        [rare, noisy(rare)],
        [gappy, noisy(gappy)],
        [labels(six), labels(changed(six, rng)), labels(5 - six), noisy(rng.permutation(6)[six])],
        [labels(many), labels(changed(many, rng)), rng.permutation(100)[many]],
        [labels(two), noisy(two), labels(changed(two, rng))],
        [days.astype("datetime64[D]"), noisy(days)],
        [rng.normal(size=n)],
        [np.zeros(n)],
        [np.zeros(n)],
    ]
    columns = [column for family in families for column in family]
    found = clusters(pl.DataFrame({f"c{at}": column for at, column in enumerate(columns)}))
    assert found.tolist() == [at for at, family in enumerate(families) for _ in family]


@pytest.mark.parametrize("n_rows", [8, 20, 60, 300])
def test_chance_makes_no_cluster(n_rows):
    rng = np.random.default_rng(n_rows)
    shape = (n_rows, 400)
    X = np.hstack([rng.normal(size=shape), rng.standard_cauchy(shape), rng.random(shape) < 2 / n_rows])
    table = pl.DataFrame(X).with_columns(
        pl.Series(f"c{at}", labels(rng.integers(0, 3 + at * n_rows // 20, n_rows))) for at in range(60)
    )
    assert clusters(table).max() == table.width - 1


def test_a_chain_is_cut_into_tight_clusters_whatever_the_column_order():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 60))
    for at in range(1, 60):
        X[:, at] = 0.93 * X[:, at - 1] + 0.37 * X[:, at]
    found, correlations = clusters(X), np.corrcoef(X.T)
    assert 8 < found.max() < 30
    for cluster in range(found.max() + 1):
        assert correlations[np.ix_(found == cluster, found == cluster)].min(1).max() > 0.72
    order = rng.permutation(60)
    again = clusters(X[:, order])
    assert ((again[:, None] == again) == (found[order, None] == found[order])).all()


def test_wide_tables_keep_their_twins_and_crowds_for_any_thread_count():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 6000))
    X[:, 3000:3500] = X[:, :500] + 0.2 * X[:, 3000:3500]
    X[:, 5800:] = X[:, [600]] + 0.1 * X[:, 5800:]
    found = clusters(X)
    assert (found[3000:3500] == found[:500]).all() and (found[5800:] == found[600]).all()
    assert found.max() + 1 == 6000 - 700
    assert (clusters(X, 2) == found).all()


def test_many_categories_find_their_twins():
    rng = np.random.default_rng(0)
    codes = [rng.integers(0, 3 + at % 20, 400) for at in range(700)]
    codes += [changed(50 - column, rng, 0.03) for column in codes[:50]]
    found = clusters(pl.DataFrame({f"c{at}": labels(column) for at, column in enumerate(codes)}))
    assert found.tolist() == [*range(700), *range(50)]


def test_sparse_copies_join():
    X = sparse.random_array((20_000, 3000), density=0.002, format="csc", rng=0)
    found = clusters(sparse.hstack([X, X[:, :40] * 3, X[:, :5].power(6)], format="csc"))
    assert found.tolist() == [*range(3000), *range(40), *range(5)]


def test_looser_links_and_not_the_column_order_choose_the_leader():
    a, b, c = np.random.default_rng(0).normal(size=(3, 3000))
    second = 0.95 * a + 0.31 * b
    X = np.column_stack([a, second, 0.82 * second + 0.57 * c])
    assert clusters(X).tolist() == clusters(X[:, ::-1]).tolist() == [0, 0, 0]


def mixed(column, other, correlation):
    return correlation * column + np.sqrt(1 - correlation**2) * other


def uncorrelated_columns(count):
    X = np.random.default_rng(0).normal(size=(500, count))
    return np.linalg.qr(X - X.mean(0))[0].T


def test_near_copies_are_not_parted_between_two_leaders():
    first, *others = uncorrelated_columns(10)
    second = mixed(first, others[0], 0.4)
    columns = [first, *(mixed(first, other, 0.85) for other in others[1:5])]
    columns += [second, *(mixed(second, other, 0.85) for other in others[5:])]
    found = clusters(np.column_stack([*columns, 1.05 * first + second, first + 1.05 * second]))
    assert found[-1] == found[-2]


def test_clusters_do_not_join_if_their_members_would_be_far_from_the_leader():
    first, *others = uncorrelated_columns(6)
    second = mixed(first, others[0], 0.81)
    columns = [first, *(mixed(first, other, 0.91) for other in others[1:3])]
    columns += [second, *(mixed(second, other, 0.91) for other in others[3:])]
    assert clusters(np.column_stack(columns)).tolist() == [0, 0, 0, 1, 1, 1]
