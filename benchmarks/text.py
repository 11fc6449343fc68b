"""A column of notes: how often one telling word is found, how often none is, and what the words cost."""

import time
from unittest import mock

import numpy as np
import polars as pl
from harness import QUICK, print_check, run_parts

import featsift as fs


def table_with_notes(n_rows, share, seed, chinese=False):
    """Eight numbers, one of which matters, and notes of 14 words from a Zipf vocabulary of 3,000.

    30% of the rows are positive, and `share` of those hold the telling word.
    """
    rng = np.random.default_rng(seed)
    letters = [chr(0x4E00 + code) for code in range(3000)] if chinese else list("abcdefghijklmnop")
    vocabulary = np.array(["".join(word) for word in rng.choice(letters, (3000, 2 if chinese else 6))])
    chances = 1 / np.arange(1, 3001)
    words = rng.choice(vocabulary, (n_rows, 14), p=chances / chances.sum())
    numbers = rng.normal(size=(n_rows, 8))
    risk = numbers[:, 0] + 1.5 * rng.normal(size=n_rows)
    is_positive = risk > np.quantile(risk, 0.7)
    words[is_positive & (rng.random(n_rows) < share), 7] = "取消" if chinese else "cancel"
    notes = [("" if chinese else " ").join(row) for row in words]
    return pl.DataFrame(numbers).with_columns(notes=pl.Series(notes), y=is_positive)


def found():
    n_seeds = 3 if QUICK else 20
    for share, chinese in (0.2, False), (0.2, True), (0, False):
        tables = [table_with_notes(1000, share, seed, chinese) for seed in range(n_seeds)]
        n_kept = sum("notes" in fs.select(table, "y", proof=False).kept for table in tables)
        is_met = n_kept >= 0.9 * n_seeds if share else n_kept <= 0.1 * n_seeds
        name = f"word in {share:.0%} of positives, {'Chinese' if chinese else 'English'}: kept"
        print_check(name, f"{n_kept} of {n_seeds}", ">= 90%" if share else "<= 10%", is_met)


def favoured_words():
    table = table_with_notes(2000, 0.8, 0)
    with_rule = fs.mda_importance(table, "y").values[-1]
    with mock.patch("featsift.models.trees.grower.workspace.LEAST_WORDS", 10**9):
        without = fs.mda_importance(table, "y").values[-1]
    print(
        f"MDA of the notes: {with_rule:.2f} when trees favour telling words, {without:.2f} when they do not"
    )


def cost():
    for n_rows in 2_000, 20_000:
        table = table_with_notes(n_rows, 0.2, 0)
        seconds = []
        for X in table, table.drop("notes"):
            start = time.process_time()
            fs.select(X, "y", n_jobs=1)
            seconds.append(time.process_time() - start)
        print(f"select on {n_rows:,} rows: {seconds[0]:.1f} CPU s with the notes, {seconds[1]:.1f} without")


if __name__ == "__main__":
    run_parts(found, favoured_words, cost)
