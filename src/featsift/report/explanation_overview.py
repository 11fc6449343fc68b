"""The words that open an explanation, and its scores."""

from featsift.errors import counted
from featsift.report.measures import Measure, format_for
from featsift.report.text import listed, score_format
from featsift.report.vocabulary import metric_name
from featsift.results.explanation import Explanation


def explanation_headline(result: Explanation) -> str:
    """It names only columns whose leading score is clear of zero, and never more than half of them."""
    key = next(iter(result.columns[0].scores))
    clear = [column.name for column in result.columns if column.scores[key].low > 0]
    if not clear:
        return f"No column clearly helps the {result.model} on these rows."
    leaders = clear[: max(1, min(3, len(result.columns) // 2))]
    return (
        f"The {result.model} relies most on {listed(leaders)}, of {counted(len(result.columns), 'column')}."
    )


def explanation_evidence(result: Explanation) -> str:
    if result.metric is None or result.score is None:
        return "With no target, this shows what moves the model, and not whether it is right."
    score = score_format([result.score])(result.score)
    return f"It scores {score} ({metric_name(result.metric)}). That holds only if it has not seen these rows."


def explanation_measures(result: Explanation) -> list[Measure]:
    output = "that of the prediction" if result.output == "prediction" else result.output
    # The title, heading, meaning and unit of each score.
    words = {
        "permutation": (
            "Permutation importance",
            "Importance",
            "how much worse the model does when the column is shuffled, with a 95% interval",
            f"fall in {metric_name(result.metric or '')}",
        ),
        "shap": (
            "Mean absolute SHAP",
            "SHAP",
            "how far the column moves the model's output, on average",
            output,
        ),
        "effect": (
            "Mean absolute effect",
            "Effect",
            "how far the output moves when the column is set to typical values",
            output,
        ),
    }
    measures = []
    for key in result.columns[0].scores:
        title, heading, meaning, unit = words[key]
        values = [column.scores[key].value for column in result.columns]
        measures.append(
            Measure(
                key=key, title=title, heading=heading, meaning=meaning, unit=unit, format=format_for(values)
            )
        )
    return measures
