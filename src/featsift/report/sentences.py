"""The sentences that open a result: its answer, and the evidence for it."""

from featsift.errors import counted
from featsift.report.text import listed, number_format, score_format
from featsift.report.vocabulary import metric_name
from featsift.results import Analysis, Explanation, Importance, ModelScore, Proof, Selection


def ranking_headline(result: Analysis) -> str:
    if any(notice.code == "no_better_than_guessing" for notice in result.warnings):
        return f"No model predicts {result.target} better than guessing, so this ranking is unreliable."
    n_columns = len(result.columns)
    if n_columns < 2:
        return f"{listed(result.names) or 'No column'} is the only column scored for {result.target}."
    # Naming more than half of the columns would single out none.
    leaders = result.names[: min(3, n_columns // 2)]
    verb = "ranks" if len(leaders) == 1 else "rank"
    headline = f"{listed(leaders)} {verb} highest of {n_columns:,} columns for predicting {result.target}."
    suspects = {
        name for notice in result.warnings if notice.code == "possible_leak" for name in notice.columns
    }
    others = [name for name in result.names if name not in suspects][: len(leaders)]
    if others and others != leaders:
        headline += f" Possible leaks aside, {listed(others)} {'does' if len(others) == 1 else 'do'}."
    return headline


def model_evidence(model: ModelScore) -> str:
    shown = score_format([model.score, model.guess])
    return (
        f"With all columns, the {model.model} scores {shown(model.score)} on unseen rows "
        f"({metric_name(model.metric)}), where guessing scores {shown(model.guess)}."
    )


def selection_headline(result: Selection) -> str:
    n_kept = f"{len(result.kept):,}" if result.kept else "none"
    headline = f"Keep {n_kept} of {counted(len(result.columns), 'column')} to predict {result.target}"
    suspects = {column.name for column in result.columns if column.verdict == "suspect"} & set(result.kept)
    if suspects:
        n_others = len(result.kept) - len(suspects)
        leaks = "leak" if len(suspects) == 1 else "leaks"
        headline += f", or {format(n_others, ',') if n_others else 'none'} without the possible {leaks}"
    return headline + "."


def selection_evidence(result: Selection) -> list[str]:
    evidence = []
    if result.summary:
        evidence.append(result.summary)
    if result.proof is None:
        evidence.append("The choice was not tested on unseen rows.")
    elif result.proof.summary not in result.summary:
        evidence.append(result.proof.summary)
    if result.proof_without_suspects:
        summary = result.proof_without_suspects.summary
        evidence.append(f"Without the suspect columns, {summary[:1].lower()}{summary[1:]}")
    return evidence


def proof_terms(proof: Proof) -> str:
    """What the proof's scores are."""
    shown = score_format([proof.kept, proof.all, proof.guess])
    difference = number_format([proof.low, proof.high], digits=2)
    terms = (
        f"The score is {metric_name(proof.metric)} on {counted(proof.n_rows, 'unseen row')} "
        f"({proof.method}). Higher is better, and guessing scores {shown(proof.guess)}."
    )
    if proof.low == proof.high:
        return terms
    return f"{terms} Kept minus all lies between {difference(proof.low)} and {difference(proof.high)}."


def outcome(result: Analysis) -> str:
    """What goes up or down with a column."""
    if result.by_target:
        return "each target that it serves"
    if result.positive_class is not None:
        return f"the chance that {result.target} is {result.positive_class}"
    if result.task == "survival":
        return "the risk of the event"
    return result.target


def task_details(result: Analysis | Explanation | Importance) -> str:
    """What follows the task's name, as in "Classification into 3 classes on 150 rows"."""
    details = ""
    if isinstance(result, Analysis) and len(result.classes) > 2:
        details += f" into {len(result.classes):,} classes"
    if result.n_rows:
        details += f" on {counted(result.n_rows, 'row')}"
    if result.positive_class is not None:
        details += f"; the positive class is {result.positive_class}"
    return details
