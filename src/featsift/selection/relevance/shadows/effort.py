"""How hard a round looks. The first searches widely, and the others start from what it found."""

from dataclasses import dataclass

import numpy as np

from featsift.selection.relevance.shadows.q_values import FOREST, PAIRS, REAL, SHADOW

# Batches of trees in the first round and in the others.
FIRST_BATCHES = 4
LATER_BATCHES = 2
LATER_PARTNERS = 16
# A score is a clear lead at this many times the best shadow's, which noise seldom reaches.
CLEAR_IMPORTANCE = 1.5
CLEAR_PAIR = 1.3


@dataclass(frozen=True, eq=False)
class Effort:
    """The arrays have an entry for each feature group, and then the same for its shadow."""

    n_batches: int  # of trees
    most_partners: float  # in the search for pairs, beside the members of known pairs
    known_importance: np.ndarray  # 0 where none is known
    is_in_known_pair: np.ndarray


def first_effort(n_feature_groups: int) -> Effort:
    n_owners = 2 * n_feature_groups
    return Effort(FIRST_BATCHES, np.inf, np.zeros(n_owners), np.zeros(n_owners, bool))


def later_effort(first_scores: np.ndarray) -> Effort:
    """From the first round's scores. A column's shadow gets the same head start, to keep the test fair."""
    importance = first_scores[FOREST]
    is_important = importance[REAL] > CLEAR_IMPORTANCE * importance[SHADOW].max(initial=0)
    known_importance = np.where(is_important, importance[REAL], 0)
    pairs = first_scores[PAIRS]
    is_in_pair = pairs[REAL] > CLEAR_PAIR * pairs[SHADOW].max()
    return Effort(LATER_BATCHES, LATER_PARTNERS, np.tile(known_importance, 2), np.tile(is_in_pair, 2))
