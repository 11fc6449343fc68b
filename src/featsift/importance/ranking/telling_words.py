"""The words through which a column of sentences goes with the target."""

import numpy as np
from scipy.special import ndtri

from featsift.dataset import Dataset
from featsift.dataset.columns import TEXT_PARTS
from featsift.dataset.vectors import mid_ranks, normalised_rows
from featsift.results.disclosure import LEAST_ROWS
from featsift.runtime.randomness import generator

MOST_NAMED = 5


def telling_words(dataset: Dataset, column: int, seed: int) -> list[str]:
    """The strongest first. They describe the column, and play no part in its scores."""
    words = dataset.columns[column].words
    if not words:
        return []
    sample = dataset.sample_of_columns([column], 30_000, generator(seed, "telling words"))
    holds_word = sample.values.dense(len(TEXT_PARTS) + np.arange(len(words)))
    outputs = normalised_rows(mid_ranks(sample.target.contrasts(12)))
    z = np.abs(normalised_rows(holds_word) @ outputs.T).max(axis=1) * np.sqrt(sample.n_rows)
    z[holds_word.sum(axis=1) < LEAST_ROWS] = 0
    # Bonferroni's bound at 1%. In a long table faint words pass it too, so the strongest sets a bar as well.
    least_z = max(-ndtri(0.005 / (len(words) * len(outputs))), z.max() / 3)
    strongest = np.argsort(-z, kind="stable")[:MOST_NAMED]
    return [words[word] for word in strongest if z[word] >= least_z]
