import inspect

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from simulations import two_effects
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from featsift import FeatureSelector, InputError, select

WEIGHT_EQUIVALENCE = {
    f"check_sample_weight_equivalence_on_{kind}_data": "a bootstrap draws a repeated row's copies separately"
    for kind in ("dense", "sparse")
}
X, Y = two_effects(0)
COLUMNS = {
    "id": np.arange(300),
    "code": np.where(X[:, 0] > 0, "A07", "B70"),
    "size": X[:, 1].astype("f4"),
    "noise": X[:, 2],
}


# The checks' tables are made so that one column settles the class.
@pytest.mark.filterwarnings("ignore:.*known at the time of prediction")
@parametrize_with_checks([FeatureSelector()], expected_failed_checks=lambda _: WEIGHT_EQUIVALENCE)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_users_own_columns_come_back_untouched(make):
    selector = FeatureSelector()
    assert selector.fit_transform(make(COLUMNS), Y).equals(
        make({name: COLUMNS[name] for name in ("code", "size")})
    )
    assert selector.get_feature_names_out().tolist() == ["code", "size"]


def test_a_pandas_index_and_integer_names_survive():
    frame = pd.DataFrame(X, index=np.arange(300)[::-1])
    pd.testing.assert_frame_equal(FeatureSelector().fit_transform(frame, Y), frame[[0, 1]])


def test_sparse_stays_sparse():
    kept = FeatureSelector().fit_transform(sparse.csr_array(X), Y)
    np.testing.assert_array_equal(kept.toarray(), X[:, :2])


def test_in_a_grid_search_with_set_output():
    pipeline = make_pipeline(FeatureSelector(), Ridge()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"featureselector__max_columns": [1, 3]}, cv=2).fit(X, Y)
    assert search.best_estimator_[-1].feature_names_in_.tolist() == ["x0", "x1"]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_only_the_kept_columns_are_needed_in_any_order(make):
    selector = FeatureSelector().fit(make(COLUMNS), Y)
    later = make({"new": X[:, 3], "size": COLUMNS["size"], "code": COLUMNS["code"]})
    assert selector.transform(later).equals(selector.transform(make(COLUMNS)))
    with pytest.raises(InputError, match="lacks 'code'"):
        selector.transform(make({"size": COLUMNS["size"]}))


def test_ranking_is_one_for_the_kept_and_last_for_the_unscored():
    assert FeatureSelector().fit(pd.DataFrame(COLUMNS), Y).ranking_.tolist() == [3, 1, 1, 2]
    assert FeatureSelector(n_columns=3).fit(pd.DataFrame(COLUMNS), Y).ranking_.tolist() == [2, 1, 1, 1]


def test_every_option_of_select_is_offered_with_its_default():
    def defaults(function):
        return {name: each.default for name, each in inspect.signature(function).parameters.items()}

    offered = defaults(FeatureSelector) | defaults(FeatureSelector().fit)
    assert offered == defaults(select) | {"proof": False}
