"""From the scores of many rounds to an estimate of the false share among the strongest feature groups."""

from typing import NamedTuple

import numpy as np

from featsift.selection.relevance.common import monotone_q_values

# Each score's part of the false discoveries: forest, linear, pairs; then, where they apply, alone beside the
# forced columns and linear within groups.
# Pairs get less, as an interaction that can be found at all usually stands far out.
SCORE_WEIGHTS = np.array([1.0, 1.0, 0.4, 1.0, 1.0])
# The estimate is raised by this much: it is noisy, above all where noise columns correlate and fail together.
MARGIN = 1.5
PAIR_SCORE = 2
REAL, SHADOW = 0, 1


class FalseShares(NamedTuple):
    q_values: np.ndarray
    errors: np.ndarray  # the standard errors that come from having only so many rounds
    strength: np.ndarray


def estimate_false_shares(scores: np.ndarray) -> FalseShares:
    """From rounds by scores by (real, shadow) by feature groups."""
    n_rounds, n_scores = scores.shape[:2]
    weights = SCORE_WEIGHTS[:n_scores]
    # Rounds by (real, shadow) by feature groups: the best weighted rank that any score gives.
    ranks = np.min(
        [_ranks_among_shadows(scores[:, kind]) / weights[kind] for kind in range(n_scores)], axis=0
    )
    real_ranks = np.median(ranks[:, REAL], axis=0)

    # Each real feature group's rank is tried as the cut-off.
    order = np.argsort(real_ranks, kind="stable")
    cutoffs = real_ranks[order]
    n_real = np.searchsorted(cutoffs, cutoffs, "right")
    n_shadows = np.array(
        [np.searchsorted(np.sort(of_round), cutoffs, "right") for of_round in ranks[:, SHADOW]]
    )
    n_unseen = unseen_shadows(cutoffs, weights) / n_rounds
    shares, share_errors = _mean_and_error(round_false_shares(n_shadows, n_real), n_unseen / n_real)
    floor, floor_error = chance_of_any_discovery(n_shadows[:, 0], n_unseen[0])

    q_values = monotone_q_values(MARGIN * np.maximum(shares, floor)[::-1], order[::-1])
    errors = np.empty(len(order))
    errors[order] = MARGIN * np.where(shares < floor, np.maximum(share_errors, floor_error), share_errors)
    return FalseShares(q_values, errors, -np.log(real_ranks))


def round_false_shares(n_shadows: np.ndarray, n_real: np.ndarray) -> np.ndarray:
    """Rounds by cut-offs: the false share if the shadows that pass had joined the other discoveries.

    That is Yekutieli and Benjamini's estimate. It is at most 1, so a round in which hundreds of correlated
    shadows pass together cannot outweigh all the others.
    """
    return n_shadows / np.maximum(n_real - 1 + n_shadows, 1)


def chance_of_any_discovery(n_shadows: np.ndarray, n_unseen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How often some shadow of a round matches the best real feature group, and the error of that.

    No q-value is lower. Correlated noise columns pass together, and would otherwise vouch for each other.
    """
    return _mean_and_error(n_shadows > 0, n_unseen)


def _mean_and_error(by_round: np.ndarray, unseen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return by_round.mean(axis=0) + unseen, by_round.std(axis=0) / np.sqrt(len(by_round)) + unseen


def unseen_shadows(cutoffs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As in a permutation p-value, one more shadow for each score stands for those of rounds not played."""
    return np.minimum(1, np.outer(cutoffs, weights)).sum(axis=1)


def _ranks_among_shadows(scores: np.ndarray) -> np.ndarray:
    """One more than the number of other shadows, in all rounds, that score at least as high.

    Beyond the best shadow it goes on falling, with the square of the score: slower than noise thins out.
    """
    shadows = np.sort(scores[:, SHADOW], axis=None)
    ranks = (len(shadows) - np.searchsorted(shadows, scores)).astype(np.float64)
    beats_all = ranks == 0
    # A shadow has already counted itself.
    ranks[:, REAL] += 1
    if shadows[-1] > 0:
        ranks[beats_all] = np.square(shadows[-1] / scores[beats_all].astype(np.float64))
    return ranks
