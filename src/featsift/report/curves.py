"""The line charts, apart from how they are drawn."""

from dataclasses import dataclass, field

from featsift.errors import counted
from featsift.report.measures import ONLY_SCORE
from featsift.report.overview import Overview
from featsift.report.text import capitalised, listed, number
from featsift.report.vocabulary import BLUE, GREY, SERIES_COLOURS, metric_name
from featsift.results import LassoCurve, Selection


@dataclass(frozen=True)
class CurveLine:
    y: list[float]
    colour: str = BLUE
    name: str | None = None  # for the legend


@dataclass(frozen=True, kw_only=True)
class LineChart:
    """CurveLine over one logarithmic x axis, with a mark at the chosen x."""

    x: list[float]
    x_title: str
    y_title: str
    series: list[CurveLine]
    low: list[float] = field(default_factory=list)  # a band around the first series
    high: list[float] = field(default_factory=list)
    chosen: float
    chosen_label: str
    x_is_count: bool = False  # if so, each point gets a dot


def score_curve(result: Selection) -> LineChart | None:
    """The held-out score against the number of columns."""
    points = sorted((point for point in result.curve if point.n_columns), key=lambda point: point.n_columns)
    if len(points) < 2:
        return None
    # Suspect columns take no part in the elimination.
    suspects = {column.name for column in result.columns if column.verdict == "suspect"}
    n_kept = len(set(result.kept) - suspects)
    metric = metric_name(result.curve_metric).removeprefix("the ") or "score"
    return LineChart(
        x=[point.n_columns for point in points],
        x_title="Number of columns" + (", not counting suspects" if suspects else ""),
        y_title=f"{capitalised(metric)} on held-out rows",
        series=[CurveLine([point.score for point in points])],
        low=[point.low for point in points],
        high=[point.high for point in points],
        chosen=n_kept,
        chosen_label=f"chosen: {counted(n_kept, 'column')}",
        x_is_count=True,
    )


def lasso_coefficients(curve: LassoCurve, scale: str) -> LineChart:
    """The leading columns have a colour and a name; the rest are grey."""
    paths = list(curve.coefficients.items())
    n_named = len(SERIES_COLOURS) - 1
    named = zip(paths[:n_named], SERIES_COLOURS, strict=False)
    series = [CurveLine(path, colour, name) for (name, path), colour in named]
    series += [CurveLine(path, GREY) for _, path in paths[n_named:]]
    return _over_penalties(curve, scale, series, [], [])


def lasso_differences(view: Overview) -> str:
    """Why a column's Lasso score is not where its line meets the chosen penalty, if any is not."""
    curve = view.lasso
    measure = next((each for each in view.measures if each.key in ("lasso", ONLY_SCORE)), None)
    if curve is None or measure is None or curve.alpha not in curve.alphas:
        return ""
    step = curve.alphas.index(curve.alpha)
    differences = []
    for column in view.columns:
        if column.name in curve.coefficients and measure.key in column.scores:
            own, score = abs(curve.coefficients[column.name][step]), column.scores[measure.key].value
            if abs(own - score) > 0.01 * score and measure.format(own) != measure.format(score):
                differences.append(
                    f"{column.name} ({measure.format(own)} here, {measure.format(score)} as a score)"
                )
    if not differences:
        return ""
    return (
        "A line is the column’s own coefficient. Its Lasso score also counts what it shares with closely "
        f"related columns, or among its own parts, so the two differ for {listed(differences, 4)}."
    )


def lasso_loss(curve: LassoCurve) -> LineChart | None:
    if not curve.cv_loss:
        return None
    pairs = list(zip(curve.cv_loss, curve.cv_error, strict=False))
    low = [loss - error for loss, error in pairs]
    high = [loss + error for loss, error in pairs]
    return _over_penalties(
        curve, f"Held-out {metric_name(curve.loss)}", [CurveLine(curve.cv_loss)], low, high
    )


def _over_penalties(
    curve: LassoCurve, title: str, series: list[CurveLine], low: list[float], high: list[float]
) -> LineChart:
    return LineChart(
        x=curve.alphas,
        x_title="Penalty (alpha)",
        y_title=title,
        series=series,
        low=low,
        high=high,
        chosen=curve.alpha,
        chosen_label=f"chosen: {number(curve.alpha)}",
    )
