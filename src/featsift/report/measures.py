"""One kind of score, with the words and the number format in which it is shown."""

from dataclasses import dataclass

from featsift.importance.methods import METHODS, find_method
from featsift.report.text import NumberFormat, number_format, sentence
from featsift.results import Analysis, ColumnResult, Importance

# The key under which the scores of an `Importance`, which has one method only, are drawn.
ONLY_SCORE = "value"


@dataclass(frozen=True, kw_only=True)
class Measure:
    """One of the scores that stand side by side."""

    key: str  # in a column's `scores`
    title: str
    heading: str  # over a narrow column
    meaning: str
    unit: str
    format: NumberFormat

    def text(self, column: ColumnResult) -> str:
        """The column's score, after its direction if it has one."""
        if self.key not in column.scores:
            return ""
        size = self.format(column.scores[self.key].value)
        direction = self._direction(column)
        if direction > 0:
            return f"+{size}"
        if direction < 0:
            return f"-{size}"
        return size

    def bounds(self, column: ColumnResult) -> tuple[str, str]:
        """The ends of the interval, on the same side of zero as `text`."""
        score = column.scores[self.key]
        if self._direction(column) < 0:
            return self.format(-score.high), self.format(-score.low)
        return self.format(score.low), self.format(score.high)

    def signed_level(self, column: ColumnResult) -> str | None:
        """Of a category's two levels, the one that the sign in `text` is for."""
        if self.key in column.scores and self._direction(column) != 0:
            return column.direction_level
        return None

    def _direction(self, column: ColumnResult) -> int:
        """The Lasso's score is a size; the column holds its sign apart."""
        if self.key in ("lasso", ONLY_SCORE) and column.scores[self.key].value > 0:
            return column.lasso_sign
        return 0

    @property
    def explanation(self) -> str:
        """What the score means, and its unit."""
        meaning = sentence(self.meaning)
        if not self.unit:
            return meaning
        return f"{meaning} Unit: {self.unit.removesuffix('.')}.".strip()


def analysis_measures(result: Analysis) -> list[Measure]:
    """The scores that the result holds, in the order of `METHODS`. Those of a later release come last."""
    scored = dict.fromkeys(key for column in result.columns for key in column.scores)
    known = [method.key for method in METHODS if method.key in scored]
    unknown = [key for key in scored if key not in known]
    measures = []
    for key in known + unknown:
        method = find_method(key)
        values = [column.scores[key].value for column in result.columns if key in column.scores]
        measures.append(
            Measure(
                key=key,
                title=method.title if method else key,
                heading=method.heading if method else key,
                meaning=method.meaning if method else "",
                unit=result.units.get(key, ""),
                format=format_for(values),
            )
        )
    return measures


def importance_measure(result: Importance) -> Measure:
    return Measure(
        key=ONLY_SCORE,
        title=result.method,
        heading="Value",
        meaning=f"with a 95% interval over {result.interval}",
        unit=result.unit,
        format=format_for(result.values.tolist()),
    )


def format_for(values: list[float]) -> NumberFormat:
    # One score above 1 should not round away the small ones beneath it.
    digits = 4 if 1 <= max(values, default=0) < 100 else 3
    return number_format(values, digits=digits)
