import numpy as np

import featsift as fs


def test_a_serial_number_is_no_wandering_measurement():
    rng = np.random.default_rng(0)
    n_rows = 600
    is_ill = rng.random(n_rows) < np.linspace(0.6, 0.15, n_rows)
    X = {f"grade{number}": rng.integers(1, 4, n_rows) + 2 * is_ill for number in range(4)}
    X["ID"] = 1000 + np.cumsum(rng.normal(0, 30, n_rows)).astype(int)
    assert "time_assumed" not in [notice.code for notice in fs.rank(X, is_ill, method="gini").warnings]


def test_a_percentage_that_is_named_like_an_id_has_no_subject_in_its_whole_part():
    rng = np.random.default_rng(0)
    n_right = rng.integers(0, 13, 200)
    X = {"CorrectID": (100 * n_right / 12).round(1), "score": n_right + rng.normal(0, 3, 200)}
    ranking = fs.rank(X, n_right + rng.normal(0, 3, 200), method="gini")
    assert "CorrectID" in ranking.names


def test_batches_that_are_each_sorted_by_size_are_no_series():
    rng = np.random.default_rng(0)
    size = np.sort(rng.normal(size=(4, 50))).ravel()
    X = {
        "length": size,
        "width": size + 0.1 * rng.normal(size=200),
        "claw": size + 0.2 * rng.normal(size=200),
    }
    ranking = fs.rank(X, size + 0.2 * rng.normal(size=200), method="lasso")
    assert "time_assumed" not in [notice.code for notice in ranking.warnings]
