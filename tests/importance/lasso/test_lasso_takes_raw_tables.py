import tracemalloc

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso

import featsift as fs
from featsift.dataset import prepare
from featsift.importance.lasso.scores import score_by_lasso
from featsift.models.linear.standard import StandardDesign
from featsift.models.linear.tuning import quick_path
from featsift.runtime.parallel import Runner

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def numbers(n_rows=200, n_columns=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    return X, 2 * X[:, 0] - X[:, 1] + rng.normal(size=n_rows)


def mixed(n_rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    size, town, is_member = rng.normal(size=n_rows), rng.integers(30, size=n_rows), rng.random(n_rows) < 0.4
    day = np.datetime64("2020-01-01") + rng.integers(900, size=n_rows)
    y = size + town % 3 - is_member + 2 * ~np.is_busday(day) + 0.3 * rng.normal(size=n_rows)
    size[rng.random(n_rows) < 0.02] = np.nan
    columns = {
        "size": size,
        "town": [f"town {at}" for at in town],
        "member": np.where(is_member, "member", "guest"),
        "day": day,
        "code": [f"code {at}" for at in rng.integers(200, size=n_rows)],
    }
    return pl.DataFrame(columns), y


def assert_finite(result):
    for values in result.values, result.low, result.high, result.z, result.coef, result.gap:
        assert np.isfinite(values).all()
    assert (result.low <= result.values).all() and (result.values <= result.high).all()


def test_the_textbook_iris_example(data):
    table = pl.read_csv(data / "iris.data", has_header=False).drop_nulls()
    X, y = table[:, [2, 3, 0, 1]], np.unique(table[:, 4], return_inverse=True)[1]
    found = fs.lasso_importance(X, y, alpha=0.02, standardize=False, task="regression")
    np.testing.assert_allclose(found.values, [0.28758, 0.35204, 0, 0], atol=1e-4)


def test_categories_and_dates_get_one_score_each():
    X, y = mixed()
    found = fs.lasso_importance(X, y)
    assert found.names == X.columns
    np.testing.assert_allclose(found.values, [1, 0.82, 0.49, 0.9, 0], atol=0.08)
    assert found.sign.tolist() == [1, 0, -1, 0, 0]
    terms = dict(zip(found.term_names, found.term_coef, strict=True))
    assert terms["member=member"] == found.coef[2] == pytest.approx(-1, abs=0.1)
    assert terms["day.weekday=7"] - terms["day.weekday=1"] == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("n_columns", [5, 400])
@pytest.mark.parametrize("n_classes", [0, 2])
def test_every_container_and_number_of_jobs_gives_the_same_scores(monkeypatch, n_columns, n_classes):
    monkeypatch.setattr("featsift.models.linear.path.THREADED_CELLS", 0)
    X, y = numbers(n_columns=n_columns)
    X[np.abs(X) < 1.3] = 0
    y = y > 0 if n_classes else y
    expected = fs.lasso_importance(X, y, n_jobs=1)
    np.testing.assert_array_equal(fs.lasso_importance(X, y, n_jobs=3).values, expected.values)
    for table in np.asfortranarray(X), X.astype(np.float32), pl.DataFrame(X), sparse.csr_array(X):
        found = fs.lasso_importance(table, y)
        np.testing.assert_allclose(found.values, expected.values, atol=1e-4)
        np.testing.assert_allclose(found.high, expected.high, atol=1e-3)


@pytest.mark.parametrize("n_columns", [5, 400])
@pytest.mark.parametrize("factor", [1e300, 1e-300])
def test_extreme_magnitudes_change_no_score(n_columns, factor):
    X, y = numbers(n_columns=n_columns)
    expected = fs.lasso_importance(X, y)
    found = fs.lasso_importance(X * factor, y)
    np.testing.assert_allclose(found.values, expected.values, atol=1e-5)
    np.testing.assert_allclose(found.coef * factor, expected.coef, atol=1e-5)
    found = fs.lasso_importance(X, y * factor)
    assert_finite(found)
    np.testing.assert_allclose(found.values / factor, expected.values, atol=1e-5)
    np.testing.assert_allclose(fs.lasso_importance(X + 1e9, y + 1e9).values, expected.values, atol=1e-5)


@pytest.mark.parametrize("n_columns", [1, 4, 300])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("content", [0.0, 7.0, np.nan, np.inf])
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_columns_that_say_nothing_score_zero(n_columns, n_classes, content, container):
    y = np.arange(30) % n_classes if n_classes else np.linspace(0, 1, 30)
    found = fs.lasso_importance(container(np.full((30, n_columns), content)), y)
    assert_finite(found)
    assert not found.values.any()


@pytest.mark.parametrize("n_columns", [5, 400])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_tiny_column_penalised_in_its_own_units_drops_out(n_columns, l1_ratio):
    X, y = numbers(n_columns=n_columns)
    expected = fs.lasso_importance(X[:, 1:], y, 0.1, False, l1_ratio)
    X[:, 0] *= 1e-200
    found = fs.lasso_importance(X, y, 0.1, False, l1_ratio)
    np.testing.assert_allclose(found.coef, [0, *expected.coef], atol=1e-4)


def test_infinities_count_as_the_extremes_and_the_table_is_untouched():
    X, y = numbers()
    wild = X.copy()
    X[:2, 0], wild[:2, 0] = (X[2:, 0].max(), X[2:, 0].min()), (np.inf, -np.inf)
    for table in wild, sparse.csc_array(wild):
        np.testing.assert_allclose(fs.lasso_importance(table, y).values, fs.lasso_importance(X, y).values)
    assert np.isinf(wild[:2, 0]).all()


def test_separable_classes_and_a_class_with_one_row():
    X, _ = numbers()
    for y in (X[:, 0] > 0).astype(int), np.r_[2, X[1:, 0] > 0], np.arange(len(X)) == X[:, 0].argmax():
        found = fs.lasso_importance(X, y)
        assert_finite(found)
        assert found.values[0] == found.values.max()


def test_a_thousand_classes():
    X, _ = numbers(5000)
    y = X[:, 3].argsort().argsort() // 5
    found = score_by_lasso(prepare(X, y, task="classification"), 0, Runner())
    assert found.z[3] > 20 and np.abs(np.delete(found.z, 3)).max() < 4


def test_whole_weights_are_repeated_rows():
    X, y = numbers()
    weights = np.arange(len(y)) % 4
    repeated = fs.lasso_importance(X.repeat(weights, axis=0), y.repeat(weights), 0.05)
    np.testing.assert_allclose(fs.lasso_importance(X, y, 0.05, sample_weight=weights).coef, repeated.coef)


@pytest.fixture(scope="module")
def tall_table():
    return np.random.default_rng(0).standard_normal((150_000, 100), np.float32)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_tall_table_is_not_copied(monkeypatch, tall_table, n_classes):
    monkeypatch.setattr("featsift.models.linear.solvers.tall_sums.MOST_KEPT_CELLS", 0)
    X = tall_table
    y = X[:, 0] + X[::-1, 1] > 0 if n_classes else X[:, 0] + X[::-1, 1]
    fs.lasso_importance(X[:10_000], y[:10_000], 0.05)
    tracemalloc.start()
    found = fs.lasso_importance(X, y, 0.05, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * X.nbytes and found.values.argmax() == 0


def test_a_sparse_table_stays_sparse():
    rng = np.random.default_rng(0)
    X = sparse.random_array((10_000, 50_000), density=2e-4, format="csc", rng=rng)
    X = sparse.hstack([sparse.random_array((10_000, 5), density=0.05, rng=rng), X], format="csc")
    y = X[:, :5].sum(axis=1) + 0.1 * rng.normal(size=10_000)
    fs.lasso_importance(X[:300, :2_000], y[:300])
    tracemalloc.start()
    found = fs.lasso_importance(X, y, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # A dense copy would take 2 GB even in single precision.
    assert peak < 300e6
    assert set(np.argsort(-found.values)[:5]) == set(range(5))


@pytest.mark.parametrize(
    "options", [{"alpha": -1}, {"alpha": np.nan}, {"alpha": [1, 2]}, {"l1_ratio": 2}, {"cv": 1}, {"tol": -1}]
)
def test_bad_options_are_named(options):
    with pytest.raises(fs.InputError, match=next(iter(options))):
        fs.lasso_importance(*numbers(), **options)


@pytest.mark.parametrize("alphas", [0, [], [-1], [np.inf], "many", [[1]], 10**9])
def test_bad_alphas_are_refused(alphas):
    with pytest.raises(fs.InputError, match="alphas"):
        fs.lasso_path(*numbers(), alphas)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_fitted_model_predicts_other_rows(n_classes):
    X, y = mixed(3000)
    y = np.digitize(y, [0.5, 2][: n_classes - 1]) if n_classes else y
    dataset = prepare(X, y)
    path = quick_path(dataset.take(np.arange(2000)), 0, Runner())
    predicted = path.model(path.best()).predict(dataset)[2000:]
    if n_classes:
        np.testing.assert_allclose(predicted.sum(axis=1), 1)
        assert np.mean(predicted.argmax(axis=1) == y[2000:]) > 0.8
    else:
        assert np.std(predicted[:, 0] - y[2000:]) < 0.4


def test_a_standard_design_fits_several_targets_at_one_penalty():
    X, y = mixed(400)
    design = StandardDesign.create(prepare(X, y))
    terms = np.vstack([design.dense, design.block.sparse_part().toarray()]).T.astype(float)
    np.testing.assert_allclose(terms.std(axis=0), 1, atol=1e-6)
    targets = np.array([y, y > 1])
    fit = design.fit(targets, 0.05, start=design.fit(targets, 0.1).coefs, tolerance=1e-8)
    all_residuals = targets - fit.coefs @ terms.T - fit.intercepts[:, None]
    for target, residuals in zip(targets, all_residuals, strict=True):
        expected = target - Lasso(0.05, tol=1e-10, max_iter=10_000).fit(terms, target).predict(terms)
        np.testing.assert_allclose(residuals, expected, atol=1e-3)
    neg_gradient = (all_residuals @ terms / len(y))[fit.coefs != 0]
    np.testing.assert_allclose(neg_gradient, 0.05 * np.sign(fit.coefs[fit.coefs != 0]), atol=1e-5)
