"""What is done to a table before any column is scored."""

from dataclasses import replace
from typing import Any

from featsift.dataset import Dataset
from featsift.errors import InputError, quoted
from featsift.results.records import Exclusion, Notice
from featsift.runtime.parallel import Runner, single_threaded_blas
from featsift.runtime.randomness import generator
from featsift.screening.duplicates import tie_duplicates
from featsift.screening.hints.sample import HintSample
from featsift.screening.hints.subjects import subject_hint
from featsift.screening.hints.times import time_hint
from featsift.screening.identifiers import find_constants, find_identifiers


def screen(dataset: Dataset, include: Any, runner: Runner, seed: int) -> Dataset:
    """Without constants and identifiers (but for `include`), with copies of rows tied, and with hints."""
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
        notices=dataset.notices + _hints(dataset, seed),
        excluded=dataset.excluded + excluded,
        carried=dataset.carried + carried,
    )
    return tie_duplicates(screened)


def _hints(dataset: Dataset, seed: int) -> list[Notice]:
    """New notices of a subject or a time, where the user named none."""
    hints = []
    with single_threaded_blas():
        sample = HintSample.draw(dataset, generator(seed, "hints"))
        if dataset.rows.groups is None:
            hints.append(subject_hint(dataset, sample))
        if dataset.rows.time is None:
            hints.append(time_hint(dataset, sample))
    return [hint for hint in hints if hint is not None and hint not in dataset.notices]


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
