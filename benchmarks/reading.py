"""Reading a clean CSV against polars.read_csv, and reading wide and untidy files."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from harness import QUICK, print_check, timed

from featsift.tables.reading import read_table

TARGET = 1.3


def mixed_block(rng, rows):
    """Measurements, counts and categories, as a database exports them."""
    columns = {f"measure{position}": rng.normal(50, 20, rows).round(4) for position in range(12)}
    columns |= {f"count{position}": rng.integers(0, 10 ** (position + 1), rows) for position in range(5)}
    columns |= {
        f"kind{position}": rng.choice(["north", "south", "east", "west"], rows) for position in range(3)
    }
    return pl.DataFrame(columns)


def save_repeated(block, path, size):
    body = block.write_csv(include_header=False).encode()
    with path.open("wb") as file:
        file.write(block.clear().write_csv().encode())
        for _ in range(max(1, round(size / len(body)))):
            file.write(body)


def compare(work, path, target=None, **polars_options):
    theirs, shape = timed(lambda: pl.read_csv(path, **polars_options).shape, budget=10)
    ours, our_shape = timed(lambda: read_table(path).shape, budget=10)
    assert our_shape == shape
    work = f"{work}, {path.stat().st_size / 1e6:,.0f} MB"
    figure = f"{ours:.2f} s, {ours / theirs:.2f}x the time of polars.read_csv"
    if target:
        print_check(work, figure, f"{target}x", ours <= target * theirs)
    else:
        print(f"{work:60} | {figure}", flush=True)


def main():
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    size = 1e8 if QUICK else 1e9
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        save_repeated(pl.DataFrame(rng.normal(size=(50_000, 30))), path, size)
        compare("clean CSV of floats", path, TARGET)
        mixed = mixed_block(rng, 100_000)
        save_repeated(mixed, path, size)
        compare("clean CSV of floats, integers and text", path, TARGET)

        mixed.write_csv(path, separator=";", decimal_comma=True)
        compare("semicolons and decimal commas", path, separator=";", decimal_comma=True)
        pl.DataFrame(rng.normal(size=(200, 20_000)).round(4)).write_csv(path)
        compare("20,000 columns of floats", path)
        pl.DataFrame(rng.choice(["AA", "AG", "GG", "NA"], (200, 20_000))).write_csv(path)
        compare("20,000 columns of text", path)


if __name__ == "__main__":
    main()
