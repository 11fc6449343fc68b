"""What featsift returns, and its JSON form."""

from featsift.results.analysis import FORMAT_VERSION, Analysis, Ranking, Selection, load_result
from featsift.results.explanation import Explanation
from featsift.results.importance import Importance
from featsift.results.periods import EffectOverTime, PeriodScore
from featsift.results.records import (
    Cluster,
    ColumnResult,
    CurvePoint,
    Exclusion,
    LassoCurve,
    ModelScore,
    Notice,
    PathPoint,
    Proof,
    Score,
    TargetProfile,
)

__all__ = [
    "FORMAT_VERSION",
    "Analysis",
    "Cluster",
    "ColumnResult",
    "CurvePoint",
    "EffectOverTime",
    "Exclusion",
    "Explanation",
    "Importance",
    "LassoCurve",
    "ModelScore",
    "Notice",
    "PathPoint",
    "PeriodScore",
    "Proof",
    "Ranking",
    "Score",
    "Selection",
    "TargetProfile",
    "load_result",
]
