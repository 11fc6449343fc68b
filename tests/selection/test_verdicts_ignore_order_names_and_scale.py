import numpy as np
import pytest

import featsift as fs


@pytest.mark.parametrize("seed", range(3))
def test_reordering_renaming_and_rescaling_change_no_clear_verdict(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((600, 12))
    y = X[:, 0] + X[:, 1] + rng.standard_normal(600) / 2 > 0
    table = {f"列 {column}": X[:, column] * 10.0 ** rng.integers(-8, 8) for column in rng.permutation(12)}
    before = fs.select(X, y, proof=False).columns
    after = {column.name: column for column in fs.select(table, np.where(y, "a", "b"), proof=False).columns}
    clear = [column for column in before if not 0.001 < column.q_value < 0.5]
    assert {column.name for column in clear if column.verdict == "keep"} == {"x0", "x1"}
    assert len(clear) >= 8
    assert [after[f"列 {column.name[1:]}"].verdict for column in clear] == [
        column.verdict for column in clear
    ]
