"""How many columns are needed where the signal is spread over many that are each too faint to detect.

Columns that were picked on some rows flatter themselves on those rows, so the relevant ones can seem to be
enough when they are not. Here the columns are ordered anew inside each fold, which does not flatter.
"""

from typing import NamedTuple

import numpy as np

from featsift.results import CurvePoint
from featsift.selection.judges import Bench, Trial
from featsift.selection.judges.scoring import Marks

GROWTH = 1.4
# The linear model speaks for the judge only where each has at least this share of the other's skill.
LIKENESS = 0.75


class Thin(NamedTuple):
    n_columns: int
    strength: np.ndarray  # of each column
    curve: list[CurvePoint]


def thin_signal(bench: Bench, relevant: Trial, everything: Trial) -> Thin | None:
    """None if the relevant columns are enough, as far as a linear model can tell."""
    n_columns, count = len(relevant.columns), max(1, int(relevant.columns.sum()))
    error, allowance = bench.yardstick.error, bench.yardstick.allowance(bench.tolerance)
    if GROWTH * count >= n_columns:
        return None
    whole = bench.linear_marks()
    lesser, greater = sorted([whole.skill.value, everything.skill.value])
    if whole.skill.value <= 2.5 * error(whole.skill) or lesser < LIKENESS * greater:
        return None
    sizes = np.array(
        [np.bincount(bench.terms.column, fold, n_columns) for fold in bench.whole_linear_trial[1]]
    )
    places = np.argsort(-sizes, axis=1, kind="stable").argsort(axis=1)
    honest = bench.linear_marks(places < count)
    lost = whole.skill - honest.skill
    if whole.score.value - honest.score.value <= allowance or lost.value <= 1.5 * error(lost):
        return None
    # The relevant columns may be better chosen than these, by more than the flattery.
    flattery = (
        bench.linear_marks(np.tile(places[-1] < count, (len(places), 1))).skill.value - honest.skill.value
    )
    if relevant.skill.value - flattery >= whole.skill.value - bench.tolerance:
        return None

    def is_enough(marks: Marks) -> bool:
        behind = whole.skill.value - marks.skill.value
        return whole.score.value - marks.score.value <= allowance / 2 and behind <= bench.tolerance

    curve = [bench.point(count, honest.score)]
    while not is_enough(honest):
        count = min(n_columns, int(np.ceil(GROWTH * count)))
        honest = whole if count == n_columns else bench.linear_marks(places < count)
        curve.append(bench.point(count, honest.score))
    curve += [bench.point(n_columns, whole.score)] * (count < n_columns)
    return Thin(count, sizes[-1], curve[::-1])
