"""A code such as -999 gives the answers that a gap would, and ordinary numbers are left alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import featsift as fs
from featsift.dataset import prepare
from featsift.runtime.parallel import Runner
from featsift.selection.proof.held_out_table import encode_test
from featsift.tables.cells.missing_codes import Codes, find_codes
from featsift.tables.containers import as_table
from featsift.tables.source import MemorySource

RNG = np.random.default_rng(0)
AGES = RNG.integers(18, 91, 300)
RATINGS = RNG.integers(1, 6, 300)
NOISE = RNG.normal(size=300)


@pytest.mark.parametrize(
    ("measurements", "codes"),
    [
        (AGES, [999]),
        (AGES, [-9]),
        (AGES, [-999, 999]),
        (RATINGS, [98, 99]),
        (RATINGS, [-9, -8]),
        (10 * AGES, [-200]),
        (12 * NOISE, [-99]),
        (NOISE, [np.float32(-999.9)]),
        (NOISE, [-500]),
    ],
)
def test_codes_are_found(measurements, codes):
    found = find_codes(np.concatenate([measurements, np.repeat(codes, 6)]))
    assert (sorted(found.certain), found.n_rows) == (codes, 6 * len(codes))


@pytest.mark.parametrize(
    ("measurements", "others"),
    [
        (AGES, [99] * 6),
        (AGES, [-1] * 30),
        (10 * AGES - 180, [-9] * 6),
        (NOISE, [-9] * 6),
        (10 * RATINGS - 1, [999] * 6),
        (RATINGS + 90, [99] * 6),
        (RATINGS - 95, [-99] * 6),
        (np.zeros(300), [999] * 6),
    ],
)
def test_ordinary_numbers_raise_nothing(measurements, others):
    assert find_codes(np.concatenate([measurements, others])) == Codes()


@pytest.mark.parametrize(("measurements", "value"), [(600 * (AGES - 18), 99_999), (3 * AGES, -100)])
def test_a_cap_or_a_total_loss_is_kept(measurements, value):
    assert find_codes(np.append(measurements, [value] * 9)) == Codes(doubtful=(value,), n_rows=9)


def outage(gap):
    matrix = np.random.default_rng(1).normal(10, 2, (200, 3)).round(2)
    matrix[::7, 1:] = gap
    matrix[::9, 0] = gap
    return matrix


def frame(gap):
    return pl.DataFrame(outage(gap), ["x0", "x1", "x2"])


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_a_code_is_a_gap_in_columns_and_target(container):
    matrix = outage(-200)
    found, expected = prepare(container(matrix), 2), prepare(outage(np.nan), 2)
    np.testing.assert_array_equal(found.values.dense([0, 1]), expected.values.dense([0, 1]))
    np.testing.assert_array_equal(found.target.values, expected.target.values)
    assert [notice.code for notice in found.notices].count("missing_code") == 2
    np.testing.assert_array_equal(matrix, outage(-200))


def test_a_streamed_table_has_the_same_gaps(monkeypatch):
    monkeypatch.setattr("featsift.dataset.preparing.held_rows", lambda _: 100)
    monkeypatch.setattr("featsift.dataset.preparing.is_small", lambda *_: False)
    found = prepare(MemorySource(as_table(outage(-200))), 2, runner=Runner())
    assert found.is_streamed
    np.testing.assert_array_equal(found.values.matrix, prepare(outage(np.nan), 2).values.matrix)


def test_an_option_keeps_the_codes():
    result = fs.lasso_importance(outage(-200), 2, keep_codes=True)
    assert result.n_rows == 200 and "missing_code" not in [notice.code for notice in result.warnings]


def test_a_test_table_follows_the_training_table():
    test = pl.DataFrame({"x0": [-200.0, 1, 2], "x1": [1.0, 2, 3], "x2": [1.0, 2, -200]})
    encoded = encode_test(test, prepare(frame(-200), "x2"), Runner())
    np.testing.assert_array_equal(encoded.values.matrix, [[np.nan, 1], [1, 2]])


def test_a_forest_reads_later_rows_alike():
    coded, gaps = outage(-200), outage(np.nan)
    with pytest.warns(UserWarning, match="-200"):
        forest = fs.ForestRegressor(5, random_state=0).fit(coded[:, :2], coded[:, 2])
    np.testing.assert_array_equal(forest.predict(coded[:, :2]), forest.predict(gaps[:, :2]))
    assert forest.predict(coded[:, :2]).min() > 0


def test_what_read_table_decided_reaches_the_result(tmp_path):
    frame(-200).write_csv(tmp_path / "outage.csv")
    with pytest.warns(UserWarning, match="-200"):
        table = fs.read_table(tmp_path / "outage.csv")
    assert table.equals(frame(np.nan).fill_nan(None))
    for X in table, table.drop("x1"), pd.DataFrame(table.to_dict(as_series=False)):
        dataset = prepare(X, "x2")
        assert "missing_code" in [notice.code for notice in dataset.notices]
        assert dataset.columns[0].missing_codes == dataset.target_codes == (-200,)
    kept = fs.read_table(tmp_path / "outage.csv", keep_codes=True)
    assert prepare(kept, "x2").n_rows == 200


@pytest.mark.parametrize(
    ("values", "n_rows"), [([3, 7, 12, 99], 80), ([100, 200, 300, 999], 80), ([1, 2, 3, 99], 60)]
)
def test_nines_among_arbitrary_labels_are_one_more_label(values, n_rows):
    X = np.random.default_rng(0).normal(size=(80, 2))
    assert fs.rank(X, np.tile(values, 20), method="gini").n_rows == n_rows
