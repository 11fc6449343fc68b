from math import ceil

import numpy as np
import polars as pl
import pytest

# So low that a few thousand rows make a long table of many parts.
LOW_LIMITS = {
    "featsift.tables.source.LEAST_HELD_ROWS": 1_000,
    "featsift.dataset.values.streamed.FEW_ROWS": 1_000,
    "featsift.tables.source.MOST_HELD_ROWS": 3_000,
    "featsift.tables.source.MOST_PART_ROWS": 1_700,
    "featsift.dataset.values.stored_rows.WINDOW_BYTES": 9_000,
    "featsift.importance.forest.scores.MAX_TREE_ROWS": 1_000,
    "featsift.importance.mda.conditional.MAX_ROWS": 800,
    "featsift.selection.relevance.shadows.rounds.ROUND_ROWS": (1_500, 1_500),
    "featsift.selection.judges.judge.TRAINING_ROWS": (1_500, 1_500),
    "featsift.tables.streaming.text_chunks.CHUNK_BYTES": 60_000,
    "featsift.tables.streaming.text_chunks._LONGEST_FIELD": 2_000,
    "featsift.tables.streaming.text_chunks._HEAD_BYTES": 20_000,
}


@pytest.fixture(scope="session")
def low_limits():
    return LOW_LIMITS


@pytest.fixture
def miniature(monkeypatch):
    for name, value in LOW_LIMITS.items():
        monkeypatch.setattr(name, value)


@pytest.fixture
def make_table():
    """`y` depends on `a`, `b` and `shop`; `amount` is the same signal as a number."""

    def make(n_rows=8_000, seed=0):
        rng = np.random.default_rng(seed)
        a, b, noise, gappy = rng.standard_normal((4, n_rows)).round(4)
        shop = rng.integers(0, 5, n_rows)
        amount = (a - b + 1.5 * (shop == 4) + rng.standard_normal(n_rows) / 2).round(4)
        return pl.DataFrame(
            {
                "id": np.arange(n_rows),
                "a": a,
                "b": b,
                "noise": noise,
                "gappy": pl.Series(np.where(gappy > 1, np.nan, gappy), nan_to_null=True),
                "shop": np.array(["north", "south", "east", "west", "online"])[shop],
                "amount": amount,
                "y": np.where(amount > 0, "yes", "no"),
            }
        )

    return make


@pytest.fixture
def as_folder(tmp_path):
    def write(frame, form="parquet", n_files=3, name="table", **options):
        folder = tmp_path / name
        folder.mkdir()
        for number, part in enumerate(frame.iter_slices(ceil(frame.height / n_files))):
            getattr(part, f"write_{form}")(folder / f"part-{number}.{form}", **options)
        return folder

    return write
