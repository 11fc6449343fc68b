"""How much a fall in any score owes to the rows that happened to be scored.

The spread between shuffles tells a column from noise, but every shuffle uses the same rows. So a column that
stands out is shuffled once more, and its fall is measured in subsamples of the rows, groups or periods.
"""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from featsift.dataset.resampling import Rows
from featsift.dataset.resampling.buckets import t_quantile
from featsift.importance.permutation.accumulators import Accumulator, AllRowsAccumulator
from featsift.importance.permutation.engines.base import Engine
from featsift.importance.permutation.measuring import ShuffleScores, measure
from featsift.importance.permutation.shuffles import Shuffles, without_too_few_groups
from featsift.importance.permutation.summary import half_widths_over_repeats, standard_deviation
from featsift.runtime.parallel import Runner

# Each subsample is one more call of the scorer, and a call of the user's own is slow.
N_SUBSAMPLES = 16
N_SUBSAMPLES_IF_SLOW = 6


@dataclass(frozen=True, eq=False)
class Subsamples:
    """Drawn independently of each other, without replacement, and never parting a group or a period."""

    rows: list[np.ndarray]
    share: float  # of the sets that each holds
    n_sets: int  # rows, groups or periods

    @classmethod
    def draw(
        cls, rows: Rows, classes: np.ndarray | None, count: int, rng: np.random.Generator
    ) -> "Subsamples":
        """As small as leaves each 10 sets and 20 rows of every class, but at most half of the table."""
        sets = without_too_few_groups(rows).sets
        n_sets = rows.count if sets is None else int(sets.max()) + 1
        rarest = rows.count if classes is None else np.unique(classes, return_counts=True)[1].min()
        share = min(0.5, max(1 / count, 10 / n_sets, 20 / rarest))
        size = max(1, round(share * n_sets))
        drawn = []
        for _ in range(count):
            is_drawn = np.zeros(n_sets, bool)
            is_drawn[rng.choice(n_sets, size, replace=False, shuffle=False)] = True
            drawn.append(np.flatnonzero(is_drawn if sets is None else is_drawn[sets]))
        return cls(drawn, size / n_sets, n_sets)

    def scores(self, score_rows: Callable[[np.ndarray], np.ndarray], n_scores: int) -> np.ndarray:
        """(scores, subsamples), with NaN where the scorer cannot score a subsample."""
        scores = np.full((n_scores, len(self.rows)), np.nan)
        for number, rows in enumerate(self.rows):
            # A subsample may lack a class, and a scorer of the user's may be bound to the whole table.
            with suppress(Exception), np.errstate(all="ignore"):
                scores[:, number] = score_rows(rows)
        return scores

    def half_widths(self, falls: np.ndarray, whole_falls: np.ndarray) -> np.ndarray | None:
        """From the falls (feature groups by subsamples) and those on all rows. None if too few are known."""
        falls = falls[:, np.isfinite(falls).all(axis=0)]
        if falls.shape[1] < 3 or self.share == 1:
            return None
        # A score that is a total, such as a profit, shrinks with the rows. A mean does not.
        is_total = np.abs(falls.mean(axis=1)).sum() < np.sqrt(self.share) * np.abs(whole_falls).sum()
        spread = standard_deviation(falls, ddof=1) / (self.share if is_total else 1)
        degrees_of_freedom = round(1 / (1 / (falls.shape[1] - 1) + 1 / (self.n_sets - 1)))
        return t_quantile(degrees_of_freedom) * spread * np.sqrt(self.share / (1 - self.share))


def with_half_widths_over_rows(
    scores: Mapping[str, ShuffleScores],
    rows: Rows,
    subsamples: Callable[[], Subsamples],
    measure_subsamples: Callable[[Subsamples, np.ndarray], Mapping[str, ShuffleScores]],
) -> dict[str, ShuffleScores]:
    """`measure_subsamples` shuffles some feature groups once, and scores each subsample."""
    widened = dict(scores)
    standing_out = {}
    for key, score in scores.items():
        has_exact_errors = score.errors is not None and rows.independent
        if not has_exact_errors and score.after.shape[1] > 1:
            # Well short of the interval's end, since a fall that is just inside it may be real too.
            standing_out[key] = np.flatnonzero(
                np.abs(_mean_falls(score)) > half_widths_over_repeats(score) / 1.5
            )
            widened[key] = score._replace(half_widths_over_rows=np.zeros(len(score.after)))
    if not any(len(feature_groups) for feature_groups in standing_out.values()):
        return widened

    drawn = subsamples()
    # A scorer may warn of a class that a subsample lacks, which is nothing that the user could mend.
    with warnings.catch_warnings(action="ignore"):
        measured = measure_subsamples(drawn, np.unique(np.concatenate(list(standing_out.values()))))
    for key, feature_groups in standing_out.items():
        if len(feature_groups) == 0:
            continue
        falls = measured[key].before - measured[key].after[feature_groups, 0]
        found = drawn.half_widths(falls, _mean_falls(scores[key])[feature_groups])
        half_widths = None
        if found is not None:
            half_widths = np.zeros(len(scores[key].after))
            half_widths[feature_groups] = found
        widened[key] = scores[key]._replace(half_widths_over_rows=half_widths)
    return widened


def _mean_falls(scores: ShuffleScores) -> np.ndarray:
    return scores.before[0] - scores.after[..., 0].mean(axis=1)


def measure_predictions(
    engine: Engine,
    accumulators: Mapping[str, Accumulator],
    shuffles: Shuffles,
    runner: Runner,
    subsamples: Subsamples,
    feature_groups: np.ndarray,
) -> dict[str, ShuffleScores]:
    """Each subsample's scores before and after one more shuffle, from an engine that gives predictions."""
    of_subsamples = {}
    for key, accumulator in accumulators.items():
        score_sets = partial(_score_subsamples, accumulator, subsamples)
        of_subsamples[key] = AllRowsAccumulator(
            accumulator.request, score_sets, not accumulator.needs_exact_predictions
        )
    return measure(engine, of_subsamples, shuffles._replace(n_repeats=1), runner, feature_groups)


def _score_subsamples(accumulator: Accumulator, subsamples: Subsamples, predicted: np.ndarray) -> np.ndarray:
    return subsamples.scores(partial(accumulator.score_rows, predicted), len(predicted))
