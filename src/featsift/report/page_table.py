"""The page's table of every column."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from jinja2.utils import htmlsafe_json_dumps

from featsift.report.measures import Measure
from featsift.report.overview import Overview
from featsift.report.text import cluster_label, listed, percent, printable, q_value
from featsift.report.vocabulary import VERDICTS, direction
from featsift.results import ColumnResult

# A browser lays out this many rows at once without a pause; the script adds more on request.
ROWS_AT_ONCE = 500


class TableField(NamedTuple):
    title: str
    role: str  # a CSS class, which also tells the script how to sort
    cells: list[str]


@dataclass(frozen=True)
class ColumnTable:
    fields: list[TableField]
    left_out: list[tuple[str, str]]  # names and reasons, which only a search or their own filter shows
    filters: dict[str, str]  # each one's label, by the word that the script knows it by

    @property
    def first_rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(field.cells[:ROWS_AT_ONCE] for field in self.fields), strict=True))

    @property
    def data(self) -> str:
        """Every cell, for the script. A field's distinct texts are stored once, as most of them repeat."""
        fields = []
        for field in self.fields:
            code_of = {text: code for code, text in enumerate(dict.fromkeys(field.cells))}
            fields.append({"texts": list(code_of), "codes": [code_of[text] for text in field.cells]})
        verdicts = [verdict.label for verdict in VERDICTS.values()]
        stored = {"fields": fields, "step": ROWS_AT_ONCE, "verdicts": verdicts, "leftOut": self.left_out}
        return htmlsafe_json_dumps(stored, json.dumps, ensure_ascii=False, separators=(",", ":"))


def every_column(view: Overview, has_kinds: bool) -> ColumnTable:
    """`has_kinds` says whether the columns' kinds and gaps are known. Empty fields are left out."""

    def field(title: str, role: str, cell: Callable[[ColumnResult], str]) -> TableField:
        return TableField(title, role, list(map(cell, view.columns)))

    fields = [
        TableField("Rank", "rank", [str(rank + 1) for rank in range(len(view.columns))]),
        field("Column", "name", lambda column: printable(column.name)),
        field("Label", "reason", lambda column: printable(view.labels.get(column.name, ""))),
        field("Verdict", "verdict", lambda column: VERDICTS[column.verdict].label if column.verdict else ""),
        field("Serves", "word", lambda column: printable(listed(column.serves, 3))),
        field("Reason", "reason", _reason),
        field("Direction", "word", lambda column: printable(direction(column))),
        field("q-value", "number", lambda column: q_value(column.q_value)),
        field("Chosen", "number", lambda column: percent(column.chosen_share)),
    ]
    for measure in view.measures:
        fields.append(field(measure.heading, "number", partial(_score, measure)))
        if measure.key == "permutation":
            fields.append(field("95% interval", "word", partial(_interval, measure)))
    fields.append(field("Shape", "word", lambda column: printable(view.shapes.get(column.name, ""))))
    if has_kinds:
        fields.append(field("Kind", "word", lambda column: column.kind))
        fields.append(field("Missing", "number", lambda column: percent(column.missing_share)))
    elif view.measures:
        [measure] = view.measures
        fields.append(field("Low", "number", lambda column: measure.bounds(column)[0]))
        fields.append(field("High", "number", lambda column: measure.bounds(column)[1]))
    fields.append(field("Cluster", "word", _cluster))
    left_out = [
        (printable(name), printable(reason)) for reason, names in view.left_out.items() for name in names
    ]
    return ColumnTable([each for each in fields if any(each.cells)], left_out, _filters(view, len(left_out)))


def _filters(view: Overview, n_left_out: int) -> dict[str, str]:
    counts = {VERDICTS[key].label: count for key, count in view.verdicts.items()}
    n_kept = counts.pop("keep", 0) + counts.get("suspect", 0)
    counts = {"kept": n_kept, **counts, "left out": n_left_out}
    labels = {word: f"{word.capitalize()} ({count:,})" for word, count in counts.items() if count}
    return {"": f"All scored ({len(view.columns):,})", **labels} if labels else {}


def _score(measure: Measure, column: ColumnResult) -> str:
    level = measure.signed_level(column)
    return measure.text(column) if level is None else printable(f"{measure.text(column)} for {level}")


def _interval(measure: Measure, column: ColumnResult) -> str:
    return " to ".join(measure.bounds(column))


def _reason(column: ColumnResult) -> str:
    if column.reason and column.stand_ins:
        return printable(f"{column.reason} Could be swapped for {listed(column.stand_ins, last='or')}.")
    if column.reason:
        return printable(column.reason)
    if column.covered_by:
        return printable(f"covered by {listed(column.covered_by, 5)}")
    return ""


def _cluster(column: ColumnResult) -> str:
    return "" if column.cluster is None else cluster_label(column.cluster)
