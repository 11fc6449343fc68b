"""What the established strategies share."""

import numpy as np
from scipy.special import log_ndtr

from featsift.dataset import Dataset
from featsift.dataset.prewhitening import LONG_MEMORY, prewhiten
from featsift.results import Notice
from featsift.runtime.randomness import generator
from featsift.selection.relevance.evidence import Question
from featsift.selection.relevance.forced_columns import Given

LEAST_Q = 1e-6


def working_table(
    dataset: Dataset, question: Question, most_rows: int, seed: int, filter_target: bool = True
) -> tuple[Dataset, list[Notice]]:
    """A bounded sample in which the other columns hold only what the forced ones do not say."""
    steady = prewhiten(dataset, LONG_MEMORY) if filter_target else dataset
    sample = steady.sample(most_rows, generator(seed, "strategy's rows"))
    message = f"The selection used {sample.n_rows:,} of the {dataset.n_rows:,} rows."
    notices = [] if sample is steady else [Notice("rows_sampled", message)]
    if question.forced.any():
        sample = Given.create(sample, question.forced).adjusted(sample)
    return sample, notices


def free_units(question: Question) -> np.ndarray:
    """Marks the units that are not forced."""
    return np.bincount(question.feature_group_of_column, question.forced) == 0


def q_values_of(z: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's, from one-sided z-statistics."""
    order = np.argsort(z)
    shares = np.exp(log_ndtr(-z[order])) * len(z) / np.arange(len(z), 0, -1)
    q_values = np.empty(len(z))
    q_values[order] = np.minimum.accumulate(shares).clip(LEAST_Q, 1)
    return q_values
