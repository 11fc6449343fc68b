"""What the established strategies share."""

import numpy as np
from scipy.special import log_ndtr

from featsift.dataset import Dataset
from featsift.dataset.prewhitening import LONG_MEMORY, prewhiten
from featsift.results import Notice
from featsift.runtime.randomness import generator
from featsift.selection.relevance.evidence import Question
from featsift.selection.relevance.forced_columns import ForcedColumns

LEAST_Q = 1e-6


def working_table(
    dataset: Dataset, question: Question, most_rows: int, seed: int, filter_target: bool = True
) -> tuple[Dataset, list[Notice]]:
    """A bounded sample in which the other columns hold only what the forced ones do not say."""
    if filter_target:
        dataset = prewhiten(dataset, LONG_MEMORY)
    sample = dataset.sample(most_rows, generator(seed, "strategy's rows"), "The selection")
    notices = sample.notices[len(dataset.notices) :]
    if question.forced.any():
        sample = ForcedColumns.create(sample, question.forced).partialled_out(sample)
    return sample, notices


def unforced_feature_groups(question: Question) -> np.ndarray:
    """Marks the feature groups that are not forced."""
    return np.bincount(question.feature_group_of_column, question.forced) == 0


def benjamini_hochberg(z: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's q-values, from one-sided z-statistics."""
    weakest_first = np.argsort(z)
    p_values = np.exp(log_ndtr(-z[weakest_first]))
    false_shares = p_values * len(z) / np.arange(len(z), 0, -1)
    return monotone_q_values(false_shares, weakest_first)


def monotone_q_values(false_shares: np.ndarray, weakest_first: np.ndarray) -> np.ndarray:
    """A q-value is the least false share of any cut-off that admits its feature group.

    `false_shares` has one for a cut-off at each of `weakest_first`.
    """
    q_values = np.empty(len(false_shares))
    q_values[weakest_first] = np.minimum.accumulate(false_shares).clip(LEAST_Q, 1)
    return q_values
