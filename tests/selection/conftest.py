import numpy as np
import polars as pl
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def table(rng):
    """`a`, `b` and `colour` make the target; `near_a` echoes `a`, and the rest is noise."""
    a, b, *noise = rng.standard_normal((8, 400))
    colour = rng.choice(["red", "green", "blue"], 400)
    y = 2 * a + b + 1.5 * (colour == "red") + 0.7 * rng.standard_normal(400)
    columns = {"a": a, "b": b, "colour": colour, "near_a": a + 0.2 * rng.standard_normal(400)}
    return pl.DataFrame(columns | {f"noise{at}": values for at, values in enumerate(noise)} | {"y": y})


@pytest.fixture
def verdicts():
    return lambda selection: {column.name: column.verdict for column in selection.columns}
