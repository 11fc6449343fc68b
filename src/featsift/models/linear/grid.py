"""Which penalties a path visits, and when a search along it may stop."""

from dataclasses import dataclass

import numpy as np

# Extra penalties fall by a fifth each, so this many reach a millionth of the first.
MOST_WARM_STARTS = 61


@dataclass(frozen=True)
class Grid:
    """Penalties that fall evenly, on a log scale, from the least that leaves every column out."""

    count: int
    lowest_share: float
    stops_early: bool = False  # once the held-out loss has turned or levelled off
    hurried_from: float = np.inf  # with more coefficients than this, a short level stretch is enough

    def alphas(self, top: float) -> np.ndarray:
        return top * np.geomspace(1, self.lowest_share, self.count)

    def has_passed_best(self, alphas: np.ndarray, losses: np.ndarray, n_coefs: int) -> bool:
        """From the held-out losses so far, and the size of the latest model."""
        if len(alphas) < 3:
            return False
        best = np.argmin(losses)
        has_turned = alphas[best] > 1.4 * alphas[-1] and losses[-1] > 1.03 * losses[best]
        if has_turned:
            return True
        # A level stretch must be long to be the end: columns that matter only as a pair enter late.
        stretch, least_gain = (1.5, 0.02) if n_coefs > self.hurried_from else (3.5, 0.002)
        before_stretch = losses[alphas >= stretch * alphas[-1]]
        if len(before_stretch) == 0:
            return False
        total_gain = losses[0] - losses[best]
        return before_stretch.min() - losses[best] <= least_gain * min(total_gain, losses[best])


def with_warm_starts(alphas: np.ndarray, top: float) -> np.ndarray:
    """Falling and distinct, with more penalties wherever one is under 70% of the last.

    A solver that starts near its answer needs few steps and few variables.
    """
    solved = []
    last = top
    n_added = 0
    for alpha in np.unique(alphas)[::-1]:
        while n_added < MOST_WARM_STARTS and 0.7 * last > max(alpha, top * 1e-6):
            last *= 0.8
            n_added += 1
            solved.append(last)
        solved.append(alpha)
        last = min(alpha, top)
    return np.array(solved)
