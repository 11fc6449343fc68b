"""Tables with known answers, on which the textbook importances go wrong. The tests use them too."""

import numpy as np


def strobl_2007(seed, regression=False, gaps=False, levels=(2, 4, 10, 20)):
    """Nothing matters; columns differ only in their number of values. Returns a dict of columns, and y."""
    rng = np.random.default_rng(seed)
    columns = {"normal": rng.standard_normal(120)}
    columns |= {
        f"levels_{k}": np.array([f"L{code}" for code in rng.integers(0, k, 120)], object) for k in levels
    }
    if gaps:
        for name, column in columns.items():
            column[rng.random(120) < 0.2] = np.nan if name == "normal" else None
    return columns, rng.standard_normal(120) if regression else rng.integers(0, 2, 120)


def li_2019(seed):
    """Five few-valued columns matter among fifty with ever more values. Returns X, y and which matter."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(0, j + 1, 1000) for j in range(1, 51)]).astype(float)
    chosen = rng.choice(10, 5, replace=False)
    logit = 0.4 * (X[:, chosen] / (chosen + 1)).sum(1) - 1
    return X, (rng.random(1000) < 1 / (1 + np.exp(-logit))).astype(int), np.isin(np.arange(50), chosen)


def strobl_2008(seed):
    """The first four of twelve columns are correlated; the fourth has no effect of its own."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((1000, 12))
    X[:, :4] = np.sqrt(0.9) * rng.standard_normal((1000, 1)) + np.sqrt(0.1) * X[:, :4]
    return X, X[:, :7] @ [5, 5, 2, 0, -5, -5, -2] + 0.5 * rng.standard_normal(1000)


def subjects(seed, n_columns=10):
    """Thirty subjects whose columns and target are unrelated constants plus a little noise."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(30), 20)
    table = rng.standard_normal((30, n_columns + 1))[subject] + 0.1 * rng.standard_normal(
        (600, n_columns + 1)
    )
    return table[:, 1:], table[:, 0], subject


def random_walks(seed, n_rows=600, n_columns=10):
    rng = np.random.default_rng(seed)
    table = rng.standard_normal((n_rows, n_columns + 1)).cumsum(0)
    return table[:, 1:], table[:, 0], np.arange(n_rows)


def two_effects(seed):
    """y = 2a + 0.7b + noise, with ten noise columns after a and b."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((300, 12))
    return X, 2 * X[:, 0] + 0.7 * X[:, 1] + rng.standard_normal(300)


def with_near_copies(table, name, seed):
    """A polars table with five more copies of a column: a little noise added, or 3% of the labels redrawn."""
    rng, column = np.random.default_rng(seed), table[name]
    for number in range(5):
        if column.dtype.is_numeric():
            copy = column + 0.1 * column.std() * rng.standard_normal(len(column))
        else:
            rows = np.arange(len(column))
            copy = column.gather(np.where(rng.random(len(column)) < 0.03, rng.permutation(rows), rows))
        table = table.with_columns(copy.alias(f"{name} copy {number}"))
    return table
