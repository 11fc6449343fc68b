"""The parts of a result. Field names are the keys of the JSON format."""

from dataclasses import dataclass, field
from typing import Literal

Task = str  # that of a kind of target, such as "classification" or "regression"
Kind = Literal["numeric", "categorical", "datetime"]
Verdict = Literal["keep", "suspect", "redundant", "weak", "no_evidence"]


@dataclass(frozen=True)
class Score:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Notice:
    """Something that the user should know. `code` is stable; the wording is not."""

    code: str
    message: str
    columns: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Exclusion:
    """A column that was not scored."""

    name: str
    reason: str


@dataclass(frozen=True)
class TargetProfile:
    """The target against one column, in a few bins or levels."""

    labels: list[str]
    counts: list[int]
    # For each bin: the mean target, the share of the positive class, or the share of each of `classes`.
    means: list[list[float]]
    classes: list[str] = field(default_factory=list)
    # The fewest rows that may stand behind a bin, a class or an edge. Release 0.1.0 set no such limit.
    least_rows: int = 1


@dataclass(frozen=True)
class ColumnResult:
    name: str
    kind: Kind
    # By method: "gini", "gini_corrected", "mda", "mda_conditional", "lasso".
    scores: dict[str, Score]
    missing_share: float = 0.0
    lasso_sign: int = 0  # 0 where no single direction applies
    cluster: int | None = None  # a position in the result's `clusters`
    profile: TargetProfile | None = None  # for the leading columns
    # The rest is filled by `select`.
    verdict: Verdict | None = None
    reason: str | None = None
    q_value: float | None = None
    covered_by: list[str] = field(default_factory=list)
    chosen_share: float | None = None  # of the proof's folds


@dataclass(frozen=True)
class Cluster:
    """Two or more related columns, scored as a whole."""

    members: list[str]
    representative: str
    scores: dict[str, Score] = field(default_factory=dict)
    name: str | None = None  # of a group that the user gave


@dataclass(frozen=True)
class LassoCurve:
    """The Lasso path and its cross-validation curve, from the largest penalty down."""

    alphas: list[float]
    cv_loss: list[float]
    cv_error: list[float]  # the standard error of `cv_loss`
    alpha: float  # the chosen penalty
    loss: str
    coefficients: dict[str, list[float]]  # standardised, for the leading columns


@dataclass(frozen=True)
class ModelScore:
    """How well a model with all columns does on unseen rows. Higher is better."""

    metric: str
    score: float
    guess: float
    model: str


@dataclass(frozen=True)
class CurvePoint:
    """The held-out score with this many columns."""

    n_columns: int
    score: float
    low: float
    high: float


@dataclass(frozen=True)
class Proof:
    """Held-out scores, with the whole selection repeated in each fold. Higher is better."""

    metric: str
    all: float
    kept: float
    low: float  # `low` and `high` bound kept minus all
    high: float
    guess: float
    conclusion: str  # "better", "as good", "worse", "inconclusive" or "no better than guessing"
    summary: str  # the conclusion as a sentence
    method: str  # where the held-out rows came from
    n_rows: int
