"""The cumulative hazard and the concordance index of right-censored times."""

import numpy as np

from featsift.dataset.metrics.kinds import Weights
from featsift.runtime.jit import kernel


def signed_ranks(times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """All that a Cox model needs of a row: its time's dense rank from 1, negative if it was censored."""
    ranks = np.unique(times, return_inverse=True)[1] + 1.0
    return np.where(events, ranks, -ranks)


def cumulative_hazards(ranks: np.ndarray, risks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Breslow's baseline at each row's time, from `signed_ranks`. With equal risks it is Nelson-Aalen's."""
    positions = np.abs(ranks).astype(np.int64)
    at_risk = np.cumsum(np.bincount(positions, weights * risks)[::-1])[::-1]
    events = np.bincount(positions, weights * (ranks > 0))
    return np.cumsum(events / np.maximum(at_risk, 1e-300))[positions]


def concordance(times: np.ndarray, events: np.ndarray, risks: np.ndarray, weights: Weights) -> float:
    """Harrell's index: of the pairs whose order is known, the share in which the riskier row was first.

    Tied risks count a half, and a pair weighs the product of its rows' weights. NaN if there is no pair.
    """
    latest_first = np.lexsort((events, -times))
    distinct, risk_ranks = np.unique(risks, return_inverse=True)
    weights = np.ones(len(times)) if weights is None else weights
    concordant, comparable = _count_pairs(
        times[latest_first].astype(np.float64),
        events[latest_first],
        risk_ranks[latest_first].astype(np.int64),
        weights[latest_first].astype(np.float64),
        np.zeros((2, len(distinct) + 1)),
    )
    return concordant / comparable if comparable > 0 else np.nan


@kernel
def _count_pairs(
    times: np.ndarray, events: np.ndarray, risk_ranks: np.ndarray, weights: np.ndarray, scratch: np.ndarray
) -> tuple[float, float]:
    """The weight of the concordant and of all comparable pairs. Rows come latest first, censored first.

    Each event is compared with the rows that outlasted it, whose weights a Fenwick tree holds by risk.
    """
    tree = scratch[0]
    weight_of_risk = scratch[1]
    concordant = comparable = outlasting = 0.0
    n_added = 0
    for row in range(len(times)):
        if not events[row]:
            continue
        while times[n_added] > times[row] or not events[n_added]:
            outlasting += weights[n_added]
            weight_of_risk[risk_ranks[n_added]] += weights[n_added]
            node = risk_ranks[n_added] + 1
            while node < len(tree):
                tree[node] += weights[n_added]
                node += node & -node
            n_added += 1
        safer = weight_of_risk[risk_ranks[row]] / 2
        node = risk_ranks[row]
        while node > 0:
            safer += tree[node]
            node -= node & -node
        concordant += weights[row] * safer
        comparable += weights[row] * outlasting
    return concordant, comparable
