"""What "as good" means: by which model, by which score, and within how much."""

from dataclasses import dataclass

from featsift.dataset import Target
from featsift.dataset.metrics import Scoring
from featsift.selection.judges.judge import Judge
from featsift.selection.judges.scoring import metric_name

# The default tolerance is this share of the gain over guessing, but no more than a given one of 0.01.
SHARE_OF_GAIN = 0.02
LOOSEST_DEFAULT = 0.01
# The search aims at this share of it. The rest is left for the proof's interval, and for other models.
SEARCH_SHARE = 0.4

# These depend only on the errors, so they mean the same for a target's changes as for the target.
SCORES_OF_ERRORS = (
    "r2",
    "explained_variance",
    "neg_max_error",
    "neg_mean_absolute_error",
    "neg_mean_squared_error",
    "neg_median_absolute_error",
    "neg_root_mean_squared_error",
)


@dataclass(frozen=True, eq=False)
class Criterion:
    judge: Judge
    scoring: Scoring
    is_scoring_chosen: bool = False  # by the user
    tolerance: float | None = None

    @property
    def needs_metric(self) -> bool:
        """Whether the user has spoken in terms of the metric. If not, the steadier skill decides alone."""
        return self.is_scoring_chosen or self.tolerance is not None

    def allowed_skill_loss(self, skill: float) -> float:
        """What the search may give up, where the best sets have this skill."""
        return SEARCH_SHARE * _default_tolerance(skill) if self.tolerance is None else self.tolerance

    def allowed_score_loss(self, score: float, guess_score: float) -> float:
        """In the metric's units. For a loss, a given tolerance is a share of the loss of guessing."""
        is_loss = metric_name(self.scoring).startswith("neg_") or guess_score < -1e-6
        scale = abs(guess_score) if is_loss else 1.0
        if self.tolerance is not None:
            return scale * self.tolerance
        return scale * _default_tolerance((score - guess_score) / (scale or 1.0))

    def can_judge_changes(self, changes: Target) -> bool:
        """Changes over time are numbers of either sign, which the user's model or scorer may not take."""
        if self.is_scoring_chosen and self.scoring not in SCORES_OF_ERRORS:
            return False
        return self.judge.can_learn(changes)


def _default_tolerance(gain: float) -> float:
    return min(SHARE_OF_GAIN * max(gain, 0), LOOSEST_DEFAULT)
