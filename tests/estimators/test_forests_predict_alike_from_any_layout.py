import numpy as np
import polars as pl
import pytest
from scipy import sparse

import featsift as fs
from featsift.dataset.binning import bins
from featsift.models.trees import forest as forest_module


@pytest.mark.parametrize("block_cells", [1, 130 * 60, 1 << 24], ids=["no blocks", "several", "one"])
def test_sparse_rows_get_the_predictions_of_dense_ones(monkeypatch, block_cells):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 60)) * (rng.random((400, 60)) < 0.08)
    forest = fs.ForestRegressor(5, random_state=0).fit(X, X[:, :10].sum(axis=1))
    X[::7, 3] = np.nan
    expected = forest.predict(X)
    monkeypatch.setattr(bins, "DENSE_CELLS", 0)
    monkeypatch.setattr(forest_module, "BLOCK_CELLS", block_cells)
    np.testing.assert_array_equal(forest.predict(sparse.csr_array(X)), expected)


@pytest.mark.parametrize("n_copies", [1, 400])
def test_untidy_text_gets_the_predictions_of_tidy_text(n_copies):
    shops = pl.DataFrame({"shop": ["north", "café", "south", None] * 20})
    forest = fs.ForestRegressor(5, random_state=0).fit(shops, [1.0, 2.0, 3.0, 4.0] * 20)
    for cells in ["north", "café", "south", None], [" north", "cafe\u0301", "south", "n/a"]:
        predictions = forest.predict(pl.DataFrame({"shop": cells * n_copies}))
        np.testing.assert_allclose(predictions, [1, 2, 3, 4] * n_copies)
