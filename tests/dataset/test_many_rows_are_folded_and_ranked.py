import numpy as np

from featsift.dataset.resampling import Rows
from featsift.dataset.resampling.folds import MANY_ROWS
from featsift.dataset.resampling.rows import dense_ranks


def test_folds_of_many_rows_are_stratified_and_cover_each_row_once():
    strata = np.zeros(MANY_ROWS + 3, np.int32)
    strata[-10:] = 1
    splits = Rows(len(strata), strata).folds(5, np.random.default_rng(0))
    assert [strata[test].sum() for _, test in splits] == [2] * 5
    assert (np.bincount(np.concatenate([test for _, test in splits])) == 1).all()
    for train, test in splits:
        assert (np.bincount(np.concatenate([train, test]), minlength=len(strata)) == 1).all()


def test_ranks_of_many_rows_match_sorting():
    values = np.random.default_rng(0).integers(0, 3 * MANY_ROWS, MANY_ROWS + 1)
    assert (dense_ranks(values) == np.unique(values, return_inverse=True)[1]).all()
