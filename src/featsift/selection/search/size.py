"""The one rule that says how many columns are enough."""

from collections.abc import Sequence

import numpy as np

from featsift.selection.judges.comparison import Comparison, Trial
from featsift.selection.judges.scoring import PairedScore

# A set's standard error counts against it, but may use up only this share of the tolerance.
MOST_MARGIN = 0.5


def smallest_enough(comparison: Comparison, trials: Sequence[Trial], everything: Trial) -> Trial:
    """The smallest of `trials` whose loss against the plateau, plus its paired error, is within tolerance.

    A loss that few rows hide is still a loss, and the sets were picked on these same rows; hence the margin.
    `trials` ascend in size.
    """
    skills = _rising(trials)
    plateau = skills[-1]
    allowed = comparison.criterion.allowed_skill_loss(plateau.value)
    for trial, skill in zip(trials, skills, strict=True):
        loss = plateau - skill
        margin = min(comparison.by_skill.standard_error(loss), MOST_MARGIN * allowed)
        if loss.value + margin <= allowed and holds_by_metric(comparison, trial, everything):
            return trial
    return max(trials, key=lambda trial: trial.skill.value)


def _rising(trials: Sequence[Trial]) -> list[PairedScore]:
    """The skills, with neighbours averaged wherever a larger set does worse, so that no lucky fit decides."""
    # Pooling adjacent violators here spares every run the slow import of scipy.optimize.
    blocks: list[list[PairedScore]] = []
    for trial in trials:
        block = [trial.skill]
        while blocks and _mean(blocks[-1]).value >= _mean(block).value:
            block = blocks.pop() + block
        blocks.append(block)
    skills = []
    for block in blocks:
        skills += [_mean(block)] * len(block)
    return skills


def _mean(skills: list[PairedScore]) -> PairedScore:
    value = sum(skill.value for skill in skills) / len(skills)
    return PairedScore(value, np.mean([skill.influence for skill in skills], axis=0))


def holds_by_metric(comparison: Comparison, trial: Trial, everything: Trial) -> bool:
    """A score or a tolerance that the user chose must hold against all columns in that score's terms too."""
    if not comparison.criterion.needs_metric:
        return True
    rows = comparison.by_metric
    score_of_all = rows.score(everything.predictions)
    loss = score_of_all - rows.score(trial.predictions)
    allowed = comparison.criterion.allowed_score_loss(score_of_all.value, rows.guess_score.value)
    # A coarse metric, such as accuracy on few rows, moves by chance.
    return loss.value <= max(allowed, rows.standard_error(loss))
