"""Columns that cannot say anything about a new row: constants, row numbers and unique codes."""

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.columns import RARE_LEVELS
from featsift.screening.name_hints import names_bare_number, names_identifier, names_quantity

EMPTY = "empty: every value is missing"
CONSTANT = "constant: every row has the same value"
ROW_NUMBER = "a row number"
NUMERIC_CODE = "an identifier: its name and its numbers are those of a code, and nearly every row has its own"
TEXT_CODE = "an identifier or free text: it has a different value in nearly every row"

UNIQUE_SHARE = 0.9
FIRST_ROWS = 64
# With fewer rows than this, a count can run without a gap or a repeat by chance.
LEAST_ROWS_IN_ORDER = 10
LEAST_ROWS_SHUFFLED = 30
# Few measurements are recorded to nine digits.
LONG_CODE = 1e8
STEPS_PER_STRETCH = 16


def find_constants(dataset: Dataset) -> dict[int, str]:
    """The reason for each such column, by position. Gaps among equal values are information."""
    constant = np.flatnonzero(dataset.values.is_constant()[dataset.first_feature])
    if len(constant) == 0:
        return {}
    first_values = dataset.values.spaced_rows(1).dense(dataset.first_feature[constant])[:, 0]
    return {
        column: EMPTY if np.isnan(value) else CONSTANT
        for column, value in zip(constant.tolist(), first_values, strict=True)
    }


def find_identifiers(dataset: Dataset) -> dict[int, str]:
    """The reason for each such column, by position."""
    found = {}
    for at in np.flatnonzero(_may_be_unique(dataset)).tolist():
        if dataset.is_streamed and not _worth_reading(dataset, at):
            continue
        column, values = dataset.columns[at], dataset.feature(dataset.first_feature[at])
        if column.kind == "categorical":
            reason = _text_reason(values, column.levels)
        else:
            reason = _number_reason(values, column.name, dataset.input_rows)
        if reason:
            found[at] = reason
    return found


def _may_be_unique(dataset: Dataset) -> np.ndarray:
    """A quick look at a few rows: text of many levels, and whole numbers that seldom repeat."""
    features = dataset.first_feature
    hopeful = np.array([column.kind == "numeric" for column in dataset.columns])
    if dataset.is_sparse:
        hopeful &= np.diff(dataset.values.matrix.indptr)[features] >= dataset.n_rows / 2
    numeric = np.flatnonzero(hopeful)
    block = np.sort(dataset.values.spaced_rows(FIRST_ROWS).dense(features[numeric]), axis=1)
    hopeful[numeric] = ~(np.floor(block) < block).any(1) & ((block[:, 1:] > block[:, :-1]).mean(1) > 0.6)
    return hopeful | (dataset.feature_levels[features] >= min(dataset.n_rows / 2, 10_000))


def _worth_reading(dataset: Dataset, at: int) -> bool:
    """In a long table a column costs a pass, so its held rows must first look like an identifier's."""
    column, values = dataset.columns[at], dataset.values.keep_features(dataset.first_feature[[at]])
    known = np.sort(values.spaced_rows(dataset.n_rows).dense([0])[0])
    if column.kind == "categorical":
        return True
    steps = np.diff(known[np.isfinite(known)])
    if np.count_nonzero(steps) + 1 < 0.9 * UNIQUE_SHARE * len(known):
        return False
    return names_identifier(column.name) or bool(np.median(steps) <= 4 * dataset.n_input_rows / len(known))


def _text_reason(codes: np.ndarray, levels: tuple[str, ...]) -> str | None:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=len(levels))
    distinct = np.count_nonzero(counts)
    # The levels that were merged are no more frequent than any that was kept.
    if levels[-1] == RARE_LEVELS and counts[:-1].min() <= 1:
        distinct += max(counts[-1] - 1, 0)
    return TEXT_CODE if distinct >= UNIQUE_SHARE * len(codes) else None


def _number_reason(values: np.ndarray, name: str, input_rows: np.ndarray | None) -> str | None:
    known = values[np.isfinite(values)]
    if (np.floor(known) != known).any() or np.abs(known).max(initial=0) > 2.0**70:
        return None
    steps = np.diff(np.sort(known))
    distinct = 1 + np.count_nonzero(steps)
    if distinct < UNIQUE_SHARE * len(values):
        return None
    if not names_identifier(name):
        return ROW_NUMBER if not names_quantity(name) and _counts_rows(known, steps, input_rows) else None
    if _counts_rows(known, steps, input_rows):
        return ROW_NUMBER
    # A name never decides alone, and the less it says, the more the values must.
    is_code = _is_surely_code(known, steps) if names_bare_number(name) else _may_be_code(known, steps)
    return NUMERIC_CODE if is_code else None


def _is_surely_code(known: np.ndarray, steps: np.ndarray) -> bool:
    """Patterns that neither a measurement nor the settings of an experiment have."""
    is_counter_with_gaps = (np.diff(known) > 0).all() and np.mean(steps == 1) >= 0.1
    shares_a_prefix = known.min() >= 1e5 and np.ptp(known) < known.min() / 10
    is_streamed = np.median(known) >= LONG_CODE
    return bool(is_counter_with_gaps or ((shares_a_prefix or is_streamed) and _is_evenly_spread(known)))


def _may_be_code(known: np.ndarray, steps: np.ndarray) -> bool:
    """Patterns of numbers that were handed out. Measurements come in any order, and thin out into tails."""
    in_order = np.diff(known)
    has_fixed_width = known.min() >= 1e4 and len(str(int(known.min()))) == len(str(int(known.max())))
    return bool(
        (in_order >= 0).all()
        or (in_order <= 0).all()
        or has_fixed_width
        or np.median(np.abs(known)) >= LONG_CODE
        or _is_evenly_spread(known)
        or _comes_in_blocks(steps)
    )


def _is_evenly_spread(known: np.ndarray) -> bool:
    """Kolmogorov's distance from a uniform distribution is small, or within chance at about 1%."""
    places = (np.sort(known) - known.min()) / np.ptp(known)
    distance = np.abs(places - np.linspace(0, 1, len(known))).max()
    return bool(distance < max(0.1, 1.6 / np.sqrt(len(known))))


def _comes_in_blocks(steps: np.ndarray) -> bool:
    """Whether, away from the tails, a step dwarfs those around it, as between two series of codes."""
    inner = steps[len(steps) // 10 : len(steps) - len(steps) // 10]
    stretches = inner[: len(inner) - len(inner) % STEPS_PER_STRETCH].reshape(-1, STEPS_PER_STRETCH)
    return bool((stretches.max(1) > 100 * np.maximum(np.median(stretches, axis=1), 1)).any())


def _counts_rows(known: np.ndarray, steps: np.ndarray, input_rows: np.ndarray | None) -> bool:
    """Whether the numbers are packed so tightly, without repeats, that someone must have counted them out."""
    if len(known) < LEAST_ROWS_IN_ORDER or np.mean(steps == 0) > 0.02:
        return False
    in_order = np.diff(known)
    if input_rows is not None and len(input_rows) == len(known) and (in_order == np.diff(input_rows)).all():
        return True
    if (in_order == 1).all() or (in_order == -1).all():
        return True
    # A training split keeps most numbers of the whole table.
    return bool(len(known) >= LEAST_ROWS_SHUFFLED and np.mean(steps == 1) >= 0.6)
