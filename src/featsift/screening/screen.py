"""What is done to a table before any column is scored."""

from dataclasses import replace
from typing import Any

from featsift.dataset import Dataset
from featsift.errors import InputError, quoted
from featsift.results.records import Exclusion
from featsift.runtime.parallel import Runner, single_threaded_blas
from featsift.runtime.randomness import generator
from featsift.screening.duplicates import tie_duplicates
from featsift.screening.identifiers import find_constants, find_identifiers
from featsift.screening.leaks.finding import find_leaks
from featsift.screening.subjects_and_times import find_hints

__all__ = ["find_leaks", "screen"]


def screen(dataset: Dataset, include: Any, runner: Runner, seed: int) -> Dataset:
    """Without constants and identifiers (but for `include`), with copies of rows tied, and with hints."""
    included = set(dataset.scored_names(include, "column to include"))
    identifiers = find_identifiers(dataset)
    reasons = {
        column: reason
        for column, reason in sorted((identifiers | find_constants(dataset)).items())
        if dataset.names[column] not in included
    }
    if len(reasons) == len(dataset.columns):
        raise InputError(_nothing_left(dataset.names, list(reasons.values())))
    with single_threaded_blas():
        hints = find_hints(dataset, generator(seed, "hints"))
    screened = replace(
        dataset.keep_columns([column for column in range(len(dataset.columns)) if column not in reasons]),
        notices=dataset.notices + [hint for hint in hints if hint not in dataset.notices],
        excluded=dataset.excluded + [Exclusion(dataset.names[at], reason) for at, reason in reasons.items()],
        carried=dataset.carried + [dataset.names[at] for at in reasons if at in identifiers],
    )
    return tie_duplicates(screened)


def _nothing_left(names: list[str], reasons: list[str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in zip(names, reasons, strict=True):
        by_reason.setdefault(reason.partition(":")[0], []).append(name)
    causes = "; ".join(
        f"{quoted(own, most=4)} {'is' if len(own) == 1 else 'are each'} {reason}"
        for reason, own in by_reason.items()
    )
    return (
        f"No column is left to score: {causes}. Give a table with columns that vary, "
        "or put one back with --include (include= in Python)."
    )
