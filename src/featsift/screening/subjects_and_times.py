"""Act on subjects and on time that the user did not name, where the evidence is clear, and say so."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.dataset import RecurringGroups
from featsift.results.records import Exclusion, Notice
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.randomness import generator
from featsift.screening.duplicates import tie_duplicates
from featsift.screening.hints.hint import Hint
from featsift.screening.hints.replicates import replicate_hint
from featsift.screening.hints.sample import HintSample
from featsift.screening.hints.subjects import subject_hint
from featsift.screening.hints.times import time_hint
from featsift.screening.phrases import option


class Hints(NamedTuple):
    subjects: Hint | None = None
    time: Hint | None = None

    def clear(self) -> "Hints":
        return Hints(*(hint if hint is not None and hint.is_clear else None for hint in self))


def find_hints(dataset: Dataset, seed: int) -> Hints:
    """At most one is clear, and none if the user named a role: two at once leave few rows to hold out."""
    wants_groups = dataset.rows.groups is None and "group" not in dataset.declined_roles
    wants_time = dataset.rows.time is None and "time" not in dataset.declined_roles
    if not (wants_groups or wants_time):
        return Hints()
    rng = generator(seed, "hints")
    with single_threaded_blas():
        sample = HintSample.draw(dataset, rng)
        subjects = subject_hint(dataset, sample) if wants_groups else None
        if subjects is not None and not dataset.rows.independent:
            subjects = replace(subjects, is_clear=False, codes=None)
        is_open = dataset.rows.independent and not (subjects and subjects.is_clear)
        time = time_hint(dataset, sample, rng, may_act=is_open) if wants_time else None
        # Replicates that follow each other in the file also look like a series.
        has_clear_time_column = time is not None and time.is_clear and not time.is_row_order
        may_have_replicates = wants_groups and is_open and not (has_clear_time_column or dataset.is_streamed)
        # Exact copies are tied anyway.
        if may_have_replicates and tie_duplicates(dataset).rows.independent:
            replicates = replicate_hint(dataset, sample, rng)
            if replicates is not None:
                return Hints(replicates, None if time is None or time.is_clear else time)
    return Hints(subjects, time)


def with_hints(dataset: Dataset, hints: Hints) -> Dataset:
    """With the rows related as the clear hints say, and with a notice for each hint. No column changes."""
    rows, notices, recurring = dataset.rows, [], None
    subjects = hints.subjects
    if subjects is not None:
        notices += _subject_notices(subjects)
        if subjects.is_clear:
            rows = replace(rows, groups=subjects.codes, are_replicates=subjects.column is None)
        if subjects.may_recur and subjects.column is not None and subjects.codes is not None:
            recurring = RecurringGroups(subjects.column, subjects.codes, subjects.is_clear)
    if hints.time is not None:
        notices += _time_notices(hints.time)
        if hints.time.is_clear:
            rows = replace(rows, time=hints.time.codes)
    new_notices = [notice for notice in notices if notice not in dataset.notices]
    return replace(dataset, rows=rows, recurring_groups=recurring, notices=dataset.notices + new_notices)


def without_labels(dataset: Dataset, hints: Hints, included: Collection[str]) -> Dataset:
    """Without the column that was taken for the subject or the time, unless it is the only one.

    A date stays, for its cycles.
    """
    for hint, role in (hints.subjects, "group"), (hints.time, "time"):
        if hint is None or not (hint.is_clear and hint.is_only_a_label):
            continue
        if hint.column in included or hint.column not in dataset.names or len(dataset.names) == 1:
            continue
        position = dataset.names.index(hint.column)
        if dataset.columns[position].kind != "datetime":
            dataset = replace(
                dataset.keep_columns(np.delete(np.arange(len(dataset.names)), position)),
                excluded=[*dataset.excluded, Exclusion(hint.column, f"taken for the {role} column")],
                carried=[*dataset.carried, hint.column],
            )
    return dataset


def _subject_notices(hint: Hint) -> list[Notice]:
    columns = [] if hint.column is None else [hint.column]
    how_to_name = _how_to_name(hint, "--group", "groups")
    if not hint.is_clear or hint.codes is None:
        message = (
            f"{hint.source} looks like a subject: several rows share each of its values. Related rows make "
            f"noise look important. If the model is meant for new subjects, add {how_to_name}."
        )
        return [Notice("possible_group", message, columns)]
    action = (
        f"Rows that share {hint.source} were taken for one subject, and each of the "
        f"{hint.codes.max() + 1:,} subjects was held out whole. To treat the rows as independent, add "
        "--no-group (groups=False in Python)."
    )
    reason = (
        f"Rows that share {hint.source} are alike in the target too, which would make noise look important. "
        f"To name the subjects yourself, add {how_to_name}."
    )
    return [Notice("groups_assumed", action, columns), Notice("possible_group", reason, columns)]


def _time_notices(hint: Hint) -> list[Notice]:
    columns = [] if hint.column is None else [hint.column]
    how_to_name = _how_to_name(hint, "--time", "time")
    if not hint.is_clear:
        message = (
            f"{hint.source} looks like a time. If the model is meant for later rows, add {how_to_name}, "
            "which also checks that each effect lasts."
        )
        return [Notice("possible_time", message, columns)]
    action = (
        f"The table was taken for a series in time, which follows {hint.source}, and rows were held out by "
        "period. To treat the rows as independent, add --no-time (time=False in Python)."
    )
    reason = (
        f"The target wanders along {hint.source}, so any column that also wanders would look important. "
        f"To name the time yourself, add {how_to_name}."
    )
    return [Notice("time_assumed", action, columns), Notice("possible_time", reason, columns)]


def _how_to_name(hint: Hint, flag: str, keyword: str) -> str:
    if hint.column is None or not hint.is_whole_column:
        return f"{flag} COL ({keyword}= in Python)"
    return f"{option(flag, [hint.column])} ({keyword}={hint.column!r} in Python)"
