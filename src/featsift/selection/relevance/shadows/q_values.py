"""From the scores of many rounds to an estimate of the false share among the strongest units."""

from typing import NamedTuple

import numpy as np

# Each score's claim on the false discoveries: forest, own effect, pairs, own effect within groups.
# Pairs get less, as an interaction that can be found at all usually stands far out.
CLAIMS = np.array([1.0, 1.0, 0.4, 1.0])
# The estimate is raised by this much: it is noisy, above all where noise columns correlate and fail together.
MARGIN = 1.5
# A real unit must do this well in this share of the rounds; a shadow needs one lucky round.
STEADY_SHARE = 0.6


class FalseShares(NamedTuple):
    q_values: np.ndarray
    doubt: np.ndarray  # the standard error that comes from having only so many rounds
    strength: np.ndarray


def tally(scores: np.ndarray) -> FalseShares:
    """From rounds by scores by (real, shadow) by units."""
    n_rounds, n_scores, _, n_feature_groups = scores.shape
    places = np.full((n_rounds, 2, n_feature_groups), np.inf)
    for score in range(n_scores):
        np.minimum(places, _places(scores[:, score]) / CLAIMS[score], out=places)
    real = np.quantile(places[:, 0], STEADY_SHARE, axis=0)
    order = np.argsort(real, kind="stable")
    # By round and cut-off: the shadows that would pass.
    passing = np.array([np.searchsorted(np.sort(own), real[order], "right") for own in places[:, 1]])
    # One more shadow for each score stands for those that more rounds would have shown.
    unseen = np.minimum(1, np.multiply.outer(real[order], CLAIMS[:n_scores])).sum(1)
    factors = MARGIN / np.searchsorted(real[order], real[order], "right")
    shares = (passing.mean(0) + unseen / n_rounds) * factors
    q_values, doubt = np.empty((2, n_feature_groups))
    q_values[order] = np.minimum.accumulate(shares[::-1])[::-1].clip(1e-6, 1)
    doubt[order] = (passing.std(0) / np.sqrt(n_rounds) + unseen / n_rounds) * factors
    return FalseShares(q_values, doubt, -np.log(real))


def _places(scores: np.ndarray) -> np.ndarray:
    """One more than the number of other shadows, in all rounds, that score at least as high.

    Beyond the best shadow it goes on falling, with the square of the score: slower than noise thins out.
    """
    shadows = np.sort(scores[:, 1], axis=None)
    places = (len(shadows) - np.searchsorted(shadows, scores)).astype(np.float64)
    beyond = places == 0
    places[:, 0] += 1
    if shadows[-1] > 0:
        places[beyond] = np.square(shadows[-1] / scores[beyond].astype(np.float64))
    return places
