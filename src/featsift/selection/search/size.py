"""The one rule that says how many columns are enough."""

from collections.abc import Sequence

import numpy as np

from featsift.selection.judges.comparison import Comparison, Trial
from featsift.selection.judges.scoring import PairedScore

PLATEAU_SIZES = 4
# A set's standard error counts against it, but may use up only this share of the tolerance.
MOST_MARGIN = 0.75


def smallest_enough(comparison: Comparison, trials: Sequence[Trial], everything: Trial) -> Trial:
    """The smallest of `trials` whose loss against the plateau, plus its paired error, is within tolerance.

    A loss that few rows hide is still a loss, and the sets were picked on these same rows; hence the margin.
    `trials` ascend in size.
    """
    plateau = _plateau(trials)
    allowed = comparison.criterion.allowed_skill_loss(plateau.value)
    for trial in trials:
        loss = plateau - trial.skill
        margin = min(comparison.by_skill.standard_error(loss), MOST_MARGIN * allowed)
        if loss.value + margin <= allowed and _holds_by_metric(comparison, trial, everything):
            return trial
    return max(trials, key=lambda trial: trial.skill.value)


def _plateau(trials: Sequence[Trial]) -> PairedScore:
    """The best mean skill of a set and the next larger ones.

    All columns can be a low bar, since noise hurts, and the single best set is partly lucky.
    """
    means = []
    for first in range(len(trials)):
        skills = [trial.skill for trial in trials[first : first + PLATEAU_SIZES]]
        influence = np.mean([skill.influence for skill in skills], axis=0)
        means.append(PairedScore(float(np.mean([skill.value for skill in skills])), influence))
    return max(means, key=lambda mean: mean.value)


def _holds_by_metric(comparison: Comparison, trial: Trial, everything: Trial) -> bool:
    """A score or a tolerance that the user chose must hold against all columns in that score's terms too."""
    if not comparison.criterion.needs_metric:
        return True
    rows = comparison.by_metric
    score_of_all = rows.score(everything.predictions)
    loss = score_of_all - rows.score(trial.predictions)
    allowed = comparison.criterion.allowed_score_loss(score_of_all.value, rows.guess_score.value)
    # A coarse metric, such as accuracy on few rows, moves by chance.
    return loss.value <= max(allowed, rows.standard_error(loss))
