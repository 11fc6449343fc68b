"""The page's table of every column."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from jinja2.utils import htmlsafe_json_dumps

from featsift.report.overview import Overview
from featsift.report.text import cluster_label, listed, percent, printable, q_value
from featsift.report.vocabulary import VERDICTS
from featsift.results import ColumnResult

# A browser lays out this many rows at once without a pause; the script adds more on request.
ROWS_AT_ONCE = 500


class Field(NamedTuple):
    title: str
    role: str  # a CSS class, which also tells the script how to sort
    cells: list[str]


@dataclass(frozen=True)
class Table:
    fields: list[Field]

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
        stored = {"fields": fields, "step": ROWS_AT_ONCE, "verdicts": [v.label for v in VERDICTS.values()]}
        return htmlsafe_json_dumps(stored, json.dumps, ensure_ascii=False, separators=(",", ":"))


def every_column(view: Overview, described: bool) -> Table:
    """`described` says whether the columns' kinds and gaps are known."""

    def field(title: str, role: str, cell: Callable[[ColumnResult], str]) -> Field:
        return Field(title, role, list(map(cell, view.columns)))

    fields = [
        Field("Rank", "rank", [str(rank + 1) for rank in range(len(view.columns))]),
        field("Column", "name", lambda column: printable(column.name)),
        field("Verdict", "verdict", lambda column: VERDICTS[column.verdict].label if column.verdict else ""),
        field("Reason", "reason", _reason),
        field("q-value", "number", lambda column: q_value(column.q_value)),
        field("Chosen", "number", lambda column: percent(column.chosen_share)),
        *(field(measure.method.short, "number", measure.text) for measure in view.measures),
    ]
    if described:
        fields.append(field("Kind", "word", lambda column: column.kind))
        fields.append(field("Missing", "number", lambda column: percent(column.missing_share)))
    elif view.measures:
        [measure] = view.measures
        fields.append(field("Low", "number", lambda column: measure.bounds(column)[0]))
        fields.append(field("High", "number", lambda column: measure.bounds(column)[1]))
    fields.append(field("Cluster", "word", lambda c: "" if c.cluster is None else cluster_label(c.cluster)))
    return Table([each for each in fields if any(each.cells)])


def _reason(column: ColumnResult) -> str:
    covered = f"covered by {listed(column.covered_by, 5)}" if column.covered_by else ""
    return printable(column.reason or covered)
