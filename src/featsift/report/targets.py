"""What a result of several targets says about each of them."""

from dataclasses import dataclass

from featsift.errors import counted
from featsift.report.measures import Measure
from featsift.report.text import listed, number_format, score_format
from featsift.report.vocabulary import arrow, metric_name
from featsift.results import Analysis, ColumnResult, Proof, Selection


@dataclass(frozen=True)
class TargetView:
    name: str
    problem: str  # how it was understood
    evidence: list[str]  # its proof, or how well it can be predicted
    measure: Measure | None  # the main one, in its own units
    columns: dict[str, ColumnResult]  # in its own order
    served_by: str = ""
    proof: Proof | None = None

    def score(self, column: ColumnResult) -> str:
        own = self.columns.get(column.name)
        return self.measure.text(own) if own and self.measure else ""

    def arrow(self, column: ColumnResult) -> str:
        own = self.columns.get(column.name)
        return arrow(own) if own else ""

    @property
    def proof_cells(self) -> list[str]:
        """The score's name, its value with the kept columns, with all and by guessing, and the difference."""
        if self.proof is None:
            return [""] * 5
        proof = self.proof
        scores = [proof.kept, proof.all, proof.guess]
        difference = number_format([proof.low, proof.high], digits=2)
        bounds = f"{difference(proof.low)} to {difference(proof.high)}"
        return [metric_name(proof.metric), *map(score_format(scores), scores), bounds]


def served_by(result: Analysis, target: str) -> str:
    """The kept columns that serve it, or those that rank highest for it."""
    own = result.by_target[target]
    if not isinstance(result, Selection):
        if any(notice.code == "no_better_than_guessing" for notice in own.warnings):
            return ""
        clear = [column.name for column in own.columns[:3] if _is_clear(column)]
        return f"Highest: {listed(clear or own.names[:1])}."
    kept = set(result.kept)
    serving = {column.name for column in result.columns if column.name in kept and target in column.serves}
    names = [name for name in own.names if name in serving]
    return f"Served by {listed(names, 12)}." if names else "No kept column serves it."


def _is_clear(column: ColumnResult) -> bool:
    """Whether a score stands well above zero. Plain Gini and SHAP do so for noise too."""
    scores = [score for key, score in column.scores.items() if key not in ("gini", "shap")]
    return any(score.low > score.value / 3 > 0 for score in scores)


def proof_sentences(own: Selection) -> list[str]:
    if own.proof is None:
        return []
    proof = own.proof
    shown = score_format([proof.kept, proof.all, proof.guess])
    sentences = [
        proof.summary,
        f"The score is {metric_name(proof.metric)} on {counted(proof.n_rows, 'row')}, where guessing "
        f"scores {shown(proof.guess)}.",
    ]
    if own.proof_without_suspects:
        summary = own.proof_without_suspects.summary
        sentences.append(f"Without the suspect columns, {summary[:1].lower()}{summary[1:]}")
    return sentences
