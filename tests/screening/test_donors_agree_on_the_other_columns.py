import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestRegressor

from featsift.dataset import prepare
from featsift.runtime.parallel import Runner
from featsift.screening.related.conditional import conditional_donors, fit_conditioning
from featsift.screening.related.covering import cover_columns


def predictabilities(X, **options):
    dataset = dataset_of(X, **options)
    columns = range(len(dataset.columns))
    return np.array([cover.r2 for cover in cover_columns(dataset, columns, columns)])


def dataset_of(X, **options):
    X = pl.DataFrame(X) if isinstance(X, dict) else X
    return prepare(X, np.arange(X.shape[0]) % 2, **options)


def conditioned(X, **options):
    return fit_conditioning(dataset_of(X, **options), None, Runner(), 0)


def labels(codes):
    return [f"level {code}" for code in codes]


def strobl_table(rng, n_rows=1000):
    X = rng.normal(size=(n_rows, 12))
    X[:, :4] = np.sqrt(0.9) * rng.normal(size=(n_rows, 1)) + np.sqrt(0.1) * X[:, :4]
    return X, X[:, :7] @ [5, 5, 2, 0, -5, -5, -2] + 0.5 * rng.normal(size=n_rows)


@pytest.mark.parametrize("n_rows", [1000, 20_000])
def test_donors_have_the_normal_conditional_distribution(n_rows):
    rng = np.random.default_rng(0)
    X, _ = strobl_table(rng, n_rows)
    conditioning = conditioned(X)
    unexplained = 1 / np.diag(np.linalg.inv(np.corrcoef(X.T)))
    assert predictabilities(X) == pytest.approx(1 - unexplained, abs=0.03)
    for column in (0, 3, 8):
        donors = conditional_donors(conditioning, column, rng)
        assert (np.sort(donors) == np.arange(n_rows)).all()
        moved = np.var(X[donors, column] - X[:, column]) / np.var(X[:, column])
        assert moved == pytest.approx(2 * unexplained[column], rel=0.15)


def test_a_correlated_bystander_adds_nothing_to_a_forest():
    rng = np.random.default_rng(0)
    (X, y), (unseen, truth) = strobl_table(rng), strobl_table(rng, 3000)
    forest = RandomForestRegressor(30, max_features=4, random_state=0).fit(X, y)
    conditioning = fit_conditioning(prepare(unseen, truth), None, Runner(), 0)

    def rise(column):
        shuffled = unseen.copy()
        shuffled[:, column] = unseen[conditional_donors(conditioning, column, rng), column]
        return np.mean((forest.predict(shuffled) - truth) ** 2 - (forest.predict(unseen) - truth) ** 2)

    assert rise(3) < rise(6) / 10 and rise(2) > rise(6) / 4


@pytest.mark.parametrize("n_levels", [2, 6, 20, 150])
def test_a_category_with_a_twin_keeps_its_values(n_levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, n_levels, 1500)
    for twin in (labels(rng.permutation(n_levels)[codes]), rng.permutation(n_levels)[codes]):
        X = {"a": labels(codes), "twin": twin, "noise": rng.normal(size=1500)}
        conditioning, r2 = conditioned(X), predictabilities(X)
        assert r2[0] > 0.95 and r2[2] == 0
        assert (codes[conditional_donors(conditioning, 0, rng)] == codes).mean() > 0.98


@pytest.mark.parametrize("n_rows, n_columns", [(800, 6), (4000, 60)])
@pytest.mark.parametrize(
    "made_of",
    [
        lambda a, b, c: a * b,
        lambda a, b, c: a / b,
        lambda a, b, c: a * b * c,
        lambda a, b, c: np.abs(a - b),
        lambda a, b, c: np.where(a > 0, b, -b),
    ],
)
def test_an_interaction_of_others_keeps_its_values(made_of, n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 0] = made_of(*X[:, -3:].T)
    conditioning = conditioned(X)
    assert spearmanr(X[:, 0], X[conditional_donors(conditioning, 0, rng), 0]).statistic > 0.9
    assert abs(spearmanr(X[:, 1], X[conditional_donors(conditioning, 1, rng), 1]).statistic) < 0.15


def test_a_product_adds_only_its_own_noise():
    rng = np.random.default_rng(0)
    a, b, own = rng.normal(size=(3, 2000))
    product = a * b + 0.5 * own
    donors = conditional_donors(conditioned({"product": product, "a": a, "b": b}), 0, rng)
    assert np.var(product[donors] - product) == pytest.approx(2 * 0.5**2, rel=0.15)


def test_gaps_travel_with_the_gaps_that_predict_them():
    rng = np.random.default_rng(0)
    has_garage = rng.random(800) < 0.6
    area = np.where(has_garage, rng.normal(size=800), np.nan)
    donors = conditional_donors(conditioned({"area": area, "has": labels(has_garage)}), 0, rng)
    assert (has_garage[donors] == has_garage).all()
    assert abs(np.corrcoef(area[has_garage], area[donors][has_garage])[0, 1]) < 0.15


@pytest.mark.parametrize("shape", [(5, 3), (30, 300), (60, 2000)])
def test_many_unrelated_columns_predict_nothing(shape):
    conditioning = conditioned(np.random.default_rng(0).normal(size=shape))
    assert np.mean([conditioning.strata(column) is not None for column in range(min(shape[1], 400))]) < 0.07


def test_constants_of_few_subjects_do_not_predict_each_other():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(30), 40)
    X = rng.normal(size=(30, 20))[subjects] + 0.05 * rng.normal(size=(1200, 20))
    X[:, 1] = 2 * X[:, 0]
    X[:, 2] = rng.permutation(100)[subjects]
    predictability = predictabilities(X, groups=subjects)
    assert predictability[0] > 0.99 and np.median(predictability) == 0


def test_a_feature_group_is_predicted_only_from_outside():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.eye(3)[rng.integers(0, 3, 500)], rng.normal(size=500)])
    assert predictabilities(X)[0] > 0.99
    dataset = dataset_of(X)
    conditioning = fit_conditioning(dataset, dataset.feature_groups([[0, 1, 2]]), Runner(), 0)
    assert conditioning.strata(0) is None and conditioning.strata(1) is None


def test_wide_and_sparse_tables_find_the_twin():
    dense = np.random.default_rng(0).normal(size=(100, 900))
    for X in (dense, sparse.random_array((5000, 2000), density=0.01, format="csc", rng=0)):
        dataset = dataset_of(X[:, [*range(X.shape[1]), 7]])
        donors = conditional_donors(fit_conditioning(dataset, None, Runner(), 0), 7, np.random.default_rng(0))
        assert np.corrcoef(dataset.feature(7), dataset.feature(7)[donors])[0, 1] > 0.9
        (cover,) = cover_columns(dataset, [X.shape[1]], range(X.shape[1]))
        assert cover.r2 > 0.99 and cover.columns == [7]


def test_covers_name_the_columns_that_matter():
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.normal(size=(4, 600))
    others = {"sum": a + b, "square": c**2, "huge": np.exp(5 * a), "band": labels(np.digitize(b, [-1, 0, 1]))}
    dataset = dataset_of({"a": a, "b": b, "c": c, **others, "noise": noise, "flat": 0 * a})
    covers = cover_columns(dataset, range(3, 9), [0, 1, 2])
    assert [sorted(cover.columns) for cover in covers] == [[0, 1], [2], [0], [1], [], []]
    assert [cover.r2 > 0.9 for cover in covers] == [True] * 4 + [False] * 2
    assert cover_columns(dataset, [0], [0, 1]) == cover_columns(dataset, [0], []) == [(0, [])]
