"""Codes with labels, such as 1 for "Agree": categories, or a quantity with a few marked values."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from featsift.errors import quoted
from featsift.results import Notice
from featsift.tables.containers import as_labels
from featsift.tables.reading.options import ReadOptions

ValueLabels = Mapping[Any, str]  # by a code, which is a number or text

# Labels may start with their code, as in "-9. Refused".
_NO_ANSWER = re.compile(
    r"[-\d.:)\]\[( ]*(refus(ed|al)|(do not|don.?t) know|no (answer|response|data)|missing|unknown|skipped"
    r"|not (applicable|answered|asked|ascertained|available|stated)|inapplicable|prefer not|dk|na|n/a|iap)\b",
    re.IGNORECASE,
).match


def apply_value_labels(
    columns: dict[str, pl.Series],
    value_labels: Mapping[str, ValueLabels],
    options: ReadOptions,
    like: Mapping[str, pl.DataType],
) -> tuple[dict[str, pl.Series], list[Notice]]:
    """The columns that labels change. One that is in `like` is of the same kind as it is there."""
    chosen = options.for_columns(list(columns), strict=False)
    changed = {}
    with_no_answers = []
    for name, declared in value_labels.items():
        if name not in columns or not declared or columns[name].dtype.is_temporal():
            continue
        codes = as_labels(columns[name])
        labels = {_as_code(value): label.strip() for value, label in declared.items() if label.strip()}
        no_answers = [code for code, label in labels.items() if _NO_ANSWER(label)]
        if name in chosen.numeric or name in chosen.categorical:
            is_categorical = name in chosen.categorical
        elif name in like:
            is_categorical = not like[name].is_numeric()
        else:
            is_categorical = _is_mostly_labelled(codes, labels, no_answers)

        if is_categorical:
            is_missing = codes.is_in(["", *chosen.missing_in(name)])
            changed[name] = codes.set(is_missing, None).replace(_distinct(labels)).cast(pl.Categorical)
        elif codes.is_in(no_answers).any():
            changed[name] = columns[name].set(codes.is_in(no_answers), None)
            with_no_answers.append(name)
    if not with_no_answers:
        return changed, []
    message = (
        f"Among the numbers of {quoted(with_no_answers, most=4)}, codes with a label such as 'Refused' or "
        "'Don't know' were read as missing. To keep them as categories, pass --categorical."
    )
    return changed, [Notice("labelled_missing", message, with_no_answers)]


def _as_code(value: float | str) -> str:
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def _is_mostly_labelled(codes: pl.Series, labels: dict[str, str], no_answers: list[str]) -> bool:
    """An age with a label for 90, or a scale with labels for its two ends, is still a quantity."""
    answers = codes.drop_nulls().unique()
    answers = answers.filter(~answers.is_in(no_answers))
    if answers.is_empty():
        return len(labels) > len(no_answers)
    return 2 * answers.is_in(list(labels)).sum() > len(answers)


def _distinct(labels: dict[str, str]) -> dict[str, str]:
    """Codes that share a label stay apart."""
    counts = Counter(labels.values())
    return {code: label if counts[label] == 1 else f"{label} ({code})" for code, label in labels.items()}
