"""`featsift compile`, for images."""

import numba
import numpy as np
import pytest
from scipy import sparse

import featsift as fs
from featsift.runtime.jit import on_first_compile


@pytest.mark.slow
def test_other_tables_then_compile_nothing(run):
    assert "The compiled code is in" in run("compile").stderr
    X = np.random.default_rng(1).normal(size=(150, 5)).astype(np.float32)
    with on_first_compile(lambda: pytest.fail("compiled"), only_ours=True):
        fs.rank(X, X[:, 0], sample_weight=np.abs(X[:, 1]))
        for table in X, sparse.random_array((150, 40_000), density=0.02, rng=1):
            fs.ForestClassifier(3).fit(table, X[:, 0] > 0).predict(table)


def test_a_folder_that_cannot_be_written_is_refused(run, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert "NUMBA_CACHE_DIR" in run("compile", status=2).stderr
