"""Class labels that differ only in how they were typed."""

import re
from collections import defaultdict

import polars as pl

from featsift.tables.cells.text import fold_cell, tidy, unnamed

# In AA, Aa, aa and AaBb the case is the allele.
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1 ?)+").fullmatch


def merge_labels(series: pl.Series) -> pl.Series:
    """Text labels in which `Yes`, `yes` and ` yes ` take their commonest spelling. Blanks become null."""
    text = tidy(unnamed(series).cast(pl.String))
    spellings: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for label, count in text.drop_nulls().value_counts().iter_rows():
        spellings[" ".join(fold_cell(label).casefold().split())].append((-count, label))
    renamed: dict[str, str | None] = {"": None} if spellings.pop("", None) else {}
    varied = [key for key in spellings if len(spellings[key]) > 1]
    # A and a alone, or an alphabet in both cases, are classes; Y, y, N and n are slips.
    letters_differ = len(spellings) == 1 or sum(len(key) == 1 for key in varied) > 6
    for key in varied:
        if not (_GENOTYPE(key) or (len(key) == 1 and letters_differ)):
            commonest = min(spellings[key])[1]
            renamed |= {label: commonest for _, label in spellings[key]}
    return (text.replace(renamed) if renamed else text).alias(series.name)
