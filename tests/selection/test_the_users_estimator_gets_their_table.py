import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import featsift as fs
from featsift.dataset import prepare
from featsift.selection.judges.estimator_inputs import InputForm


@pytest.fixture
def few(table):
    return table["a", "b", "colour", "noise0", "y"]


def test_a_pipeline_picks_columns_by_name_as_others_are_removed(few):
    picks = make_column_transformer((OneHotEncoder(), ["colour"]), ("passthrough", ["a", "noise0"]))
    selection = fs.select(few, "y", estimator=make_pipeline(picks, LinearRegression()), proof=False)
    # The pipeline never looks at `b`.
    assert selection.kept == ["a", "colour"]


@pytest.mark.filterwarnings("ignore:Converting data")
def test_monotone_constraints_stay_with_their_columns(few):
    lightgbm = pytest.importorskip("lightgbm")
    # The constant is left out of the analysis, but holds its place. `b` may only lower the target: in vain.
    frame = few.select(pl.lit(1.0).alias("constant"), pl.all())
    model = lightgbm.LGBMRegressor(
        n_estimators=15,
        learning_rate=0.3,
        num_leaves=4,
        monotone_constraints=[0, 1, -1, 0, 0],
        verbose=-1,
        n_jobs=1,
    )
    assert fs.select(frame, "y", estimator=model, proof=False).kept == ["a", "colour"]
    with pytest.raises(fs.InputError, match="5 entries for 4 columns"):
        fs.select(few, "y", estimator=model)
    X = sparse.csr_array(frame.drop("y").with_columns(colour=pl.col("colour") == "red").to_numpy())
    assert fs.select(X, frame["y"], estimator=model, proof=False).kept == ["x1", "x3"]


def test_an_estimator_that_needs_an_array_gets_one(few):
    model = make_pipeline(FunctionTransformer(lambda X: X[:, ::-1]), LinearRegression())
    assert fs.select(few, "y", estimator=model, proof=False).kept == ["a", "b", "colour"]


def test_an_estimator_that_always_fails_is_quoted(few):
    with pytest.raises(fs.InputError, match=r"It said: .*fit_intercept"):
        fs.select(few, "y", estimator=LinearRegression(fit_intercept="perhaps"))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_table_has_the_users_names_levels_and_gaps(library):
    X = pl.DataFrame({"size": [1.5, None, 3.0], "colour": ["red", None, "blue"], "new": [True, False, True]})
    X = pl.concat([X, X])
    dataset = prepare(X, np.arange(6.0))
    given = InputForm(library, keeps_gaps=True).learn(dataset).of(dataset.values.matrix)
    given = pl.from_pandas(given) if isinstance(given, pd.DataFrame) else given.fill_nan(None)
    assert given.to_dict(as_series=False) == X.to_dict(as_series=False)
