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
    spellings: dict[str, dict[str, int]] = defaultdict(dict)  # for each folded label, its spellings' counts
    for label, count in text.drop_nulls().value_counts().iter_rows():
        key = " ".join(fold_cell(label).casefold().split())
        spellings[key][label] = count
    renamed: dict[str, str | None] = {}
    if "" in spellings:
        del spellings[""]
        renamed[""] = None
    varied = [key for key in spellings if len(spellings[key]) > 1]
    # A and a alone, or an alphabet in both cases, are classes; Y, y, N and n are slips.
    letters_differ = len(spellings) == 1 or len([key for key in varied if len(key) == 1]) > 6
    for key in varied:
        if not (_GENOTYPE(key) or (len(key) == 1 and letters_differ)):
            counts = spellings[key]
            commonest = max(sorted(counts), key=counts.__getitem__)
            renamed |= dict.fromkeys(counts, commonest)
    return (text.replace(renamed) if renamed else text).alias(series.name)
