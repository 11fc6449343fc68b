"""What is done to a table before any column is scored."""

from dataclasses import replace
from typing import Any

from featsift.dataset import Dataset
from featsift.errors import InputError, quoted
from featsift.results.records import Exclusion
from featsift.screening.cycles import with_cycles_only
from featsift.screening.duplicates import tie_duplicates
from featsift.screening.identifiers import find_constants, find_identifiers
from featsift.screening.subjects_and_times import find_hints, with_hints, without_labels


def screen(dataset: Dataset, include: Any, seed: int) -> Dataset:
    """Without constants and identifiers (but for `include`), and with related rows kept together."""
    included = set(dataset.scored_names(include, "column to include"))
    identifiers = find_identifiers(dataset)
    reasons = identifiers | find_constants(dataset)
    kept, excluded, carried = [], [], []
    for column, name in enumerate(dataset.names):
        if column not in reasons or name in included:
            kept.append(column)
            continue
        excluded.append(Exclusion(name, reasons[column]))
        if column in identifiers:
            carried.append(name)
    if not kept:
        raise InputError(_nothing_left(excluded))
    screened = replace(
        dataset.keep_columns(kept),
        excluded=dataset.excluded + excluded,
        carried=dataset.carried + carried,
    )
    hints = find_hints(dataset, seed)
    screened = without_labels(with_hints(screened, hints), hints, included)
    return tie_duplicates(with_cycles_only(screened, included))


def _nothing_left(excluded: list[Exclusion]) -> str:
    names_by_reason: dict[str, list[str]] = {}
    for exclusion in excluded:
        short_reason = exclusion.reason.partition(":")[0]
        names_by_reason.setdefault(short_reason, []).append(exclusion.name)
    causes = []
    for reason, names in names_by_reason.items():
        verb = "is" if len(names) == 1 else "are each"
        causes.append(f"{quoted(names, most=4)} {verb} {reason}")
    return (
        f"No column is left to score: {'; '.join(causes)}. Give a table with columns that vary, "
        "or put one back with --include (include= in Python)."
    )
