"""Columns that cannot say anything about a new row: constants, row numbers and unique codes."""

import numpy as np
from scipy.special import ndtri

from featsift.dataset import Dataset
from featsift.dataset.columns import RARE_LEVELS
from featsift.dataset.values import TILE_CELLS, Values
from featsift.dataset.vectors import normalised_rows
from featsift.runtime.parallel import spans
from featsift.runtime.randomness import generator
from featsift.screening.equal_rows import row_hashes
from featsift.screening.name_hints import names_bare_number, names_identifier, names_quantity

EMPTY = "empty: every value is missing"
CONSTANT = "constant: every row has the same value"
NEARLY_CONSTANT = "nearly constant: all but one or two rows have the same value"
ROW_NUMBER = "a row number"
NUMERIC_CODE = "an identifier: its name and its numbers are those of a code, and nearly every row has its own"
TEXT_CODE = "an identifier: it has a different value in nearly every row"
COPIED_CODE = "an identifier: it repeats only where the whole row does"

# An identifier has this many distinct values for each row; a few rows may have been entered twice.
UNIQUE_SHARE = 0.9


def find_constants(dataset: Dataset) -> dict[int, str]:
    """The reason for each such column, by position. Gaps among equal values are information."""
    constant = np.flatnonzero(dataset.values.is_constant()[dataset.first_feature])
    # The first feature of sentences says only that they are there.
    constant = constant[[dataset.columns[column].kind != "text" for column in constant]]
    is_left = np.array([column.kind != "text" for column in dataset.columns])
    is_left[constant] = False
    reasons = dict.fromkeys(_nearly_constant(dataset, np.flatnonzero(is_left)), NEARLY_CONSTANT)
    if len(constant) == 0:
        return reasons
    first_values = dataset.values.spaced_rows(1).dense(dataset.first_feature[constant])[:, 0]
    for column, value in zip(constant.tolist(), first_values, strict=True):
        reasons[column] = EMPTY if np.isnan(value) else CONSTANT
    return reasons


def _nearly_constant(dataset: Dataset, columns: np.ndarray) -> list[int]:
    """Those of `columns` of which any verdict would rest on one or two rows."""
    # In a shorter table, two rows are a fair share of the evidence.
    if dataset.n_rows < 50:
        return []
    values, features = dataset.values, dataset.first_feature
    found = []
    if dataset.is_sparse:
        n_nonzero = np.diff((values.matrix != 0).indptr)[features[columns]]
        found = columns[n_nonzero <= 2].tolist()
        columns = columns[n_nonzero >= dataset.n_rows - 2]
    # A few rows settle most columns.
    for n_rows in (16, 256, 8_192):
        if len(columns) and n_rows < dataset.n_rows:
            columns = columns[_vary_in_two_rows_at_most(values.spaced_rows(n_rows), features[columns])]
    return found + columns[_vary_in_two_rows_at_most(values, features[columns])].tolist()


def _vary_in_two_rows_at_most(values: Values, features: np.ndarray) -> np.ndarray:
    n_varying = np.zeros(len(features), np.int64)
    for tile in spans(len(features), max(1, 4 * TILE_CELLS // values.shape[0])):
        block = values.dense(features[tile])
        # If two rows at most differ, the median of any five is the usual value.
        usual = np.sort(block[:, :5], axis=1)[:, 2:3]
        is_usual = (block == usual) | (np.isnan(block) & np.isnan(usual))
        n_varying[tile] = np.count_nonzero(~is_usual, axis=1)
    return n_varying <= 2


def find_identifiers(dataset: Dataset) -> dict[int, str]:
    """The reason for each such column, by position."""
    reasons = {}
    shuffled_counts = []
    for position in np.flatnonzero(_may_be_unique(dataset)).tolist():
        column = dataset.columns[position]
        feature = dataset.first_feature[position]
        if column.kind == "categorical":
            reason = _text_reason(dataset.feature(feature), column.levels)
        elif dataset.is_streamed and not _worth_a_pass(dataset, feature, column.name):
            continue
        else:
            reason = _number_reason(dataset.feature(feature), column.name, dataset.input_rows)
        if reason:
            reasons[position] = reason
            if reason == ROW_NUMBER and not names_identifier(column.name) and _is_shuffled(dataset, feature):
                shuffled_counts.append(position)
    for position in _ranks(dataset, shuffled_counts):
        del reasons[position]
    return reasons | _codes_of_copied_rows(dataset, reasons)


def _is_shuffled(dataset: Dataset, feature: int) -> bool:
    steps = np.diff(dataset.values.keep_features(np.array([feature])).spaced_rows(200).dense([0])[0])
    return bool((steps < 0).any() and (steps > 0).any())


def _ranks(dataset: Dataset, shuffled_counts: list[int]) -> list[int]:
    """Those of these columns that rank the rows by something, and do not merely number them.

    No table numbers its rows in three ways. And a rank goes with the target or with other columns, as a row
    number does only where the rows were once sorted; that one stands first.
    """
    if len(shuffled_counts) >= 3:
        return shuffled_counts
    candidates = [
        position for position in shuffled_counts if dataset.names[position] != dataset.input_names[0]
    ]
    if not candidates:
        return []
    sample = dataset.sample(2_000, generator(0, "ranks"))
    others = np.delete(dataset.first_feature, shuffled_counts)[:100]
    references = normalised_rows(np.vstack([sample.target.contrasts(4), sample.values.dense(others)]))
    correlations = normalised_rows(sample.values.dense(dataset.first_feature[candidates])) @ references.T
    least_z = -ndtri(0.001 / len(references))
    is_related = np.abs(correlations).max(axis=1) * np.sqrt(sample.n_rows) >= least_z
    return np.compress(is_related, candidates).tolist()


def _codes_of_copied_rows(dataset: Dataset, known: dict[int, str]) -> dict[int, str]:
    """Columns that would be identifiers, if whole rows had not been entered more than once."""
    reasons = {}
    n_levels = dataset.feature_levels[dataset.first_feature]
    candidates = np.flatnonzero(n_levels >= max(20, min(dataset.n_rows / 20, 10_000))).tolist()
    candidates += [position for position, name in enumerate(dataset.names[:100]) if names_identifier(name)]
    candidates = [position for position in dict.fromkeys(candidates) if position not in known]
    for position in candidates[:10]:
        others = np.delete(dataset.first_feature, [position, *known])[:32]
        if len(others) < 2:
            continue
        held = dataset.keep_columns([position, *dataset.column_of_feature[others]]).held()
        feature = held.first_feature[held.names.index(dataset.names[position])]
        codes = held.feature(feature)
        rows = _one_row_for_each_code(held, feature, codes)
        if rows is None:
            continue
        column = dataset.columns[position]
        if column.kind == "categorical" or _number_reason(codes[rows], column.name, None):
            reasons[position] = COPIED_CODE
    return reasons


def _one_row_for_each_code(dataset: Dataset, feature: int, codes: np.ndarray) -> np.ndarray | None:
    """None unless rows with the same code are copies, and rows with different codes are not."""
    _, first_rows, levels = np.unique(codes, return_index=True, return_inverse=True)
    if len(first_rows) < max(20, dataset.n_rows / 20):
        return None
    most_differing = (1 - UNIQUE_SHARE) * min(len(first_rows), dataset.n_rows - len(first_rows))
    if np.count_nonzero(dataset.target.values != dataset.target.values[first_rows[levels]]) > most_differing:
        return None
    hashes = row_hashes(dataset.values, np.delete(np.arange(dataset.values.shape[1]), feature))
    if np.count_nonzero(hashes != hashes[first_rows[levels]]) > most_differing:
        return None
    return np.sort(first_rows) if len(np.unique(hashes[first_rows])) >= len(first_rows) / 2 else None


def _may_be_unique(dataset: Dataset) -> np.ndarray:
    """A quick look at each column, which passes text of many levels and whole numbers that seldom repeat."""
    features = dataset.first_feature
    is_candidate = np.array([column.kind == "numeric" for column in dataset.columns])
    if dataset.is_sparse:
        is_candidate &= np.diff(dataset.values.matrix.indptr)[features] >= dataset.n_rows / 2
    numeric = np.flatnonzero(is_candidate)
    block = np.sort(dataset.values.spaced_rows(64).dense(features[numeric]), axis=1)
    has_fractions = (np.floor(block) < block).any(axis=1)
    distinct_share = (block[:, 1:] > block[:, :-1]).mean(axis=1)
    is_candidate[numeric] = ~has_fractions & (distinct_share > 0.6)
    has_many_levels = dataset.feature_levels[features] >= min(dataset.n_rows / 2, 10_000)
    return is_candidate | has_many_levels


def _worth_a_pass(dataset: Dataset, feature: int, name: str) -> bool:
    """A column of a streamed table costs a pass, so its held rows must first look like an identifier's."""
    held = dataset.values.keep_features(np.array([feature])).spaced_rows(dataset.n_rows).dense([0])[0]
    steps = np.diff(np.sort(held[np.isfinite(held)]))
    if np.count_nonzero(steps) + 1 < 0.9 * UNIQUE_SHARE * len(held):
        return False
    step_of_a_row_number = dataset.n_input_rows / len(held)
    return names_identifier(name) or bool(np.median(steps) <= 4 * step_of_a_row_number)


def _text_reason(codes: np.ndarray, levels: tuple[str, ...]) -> str | None:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=len(levels))
    distinct = np.count_nonzero(counts)
    # The levels that were merged are no more frequent than any that was kept.
    if levels[-1] == RARE_LEVELS and counts[:-1].min() <= 1:
        distinct += max(counts[-1] - 1, 0)
    return TEXT_CODE if distinct >= UNIQUE_SHARE * len(codes) else None


def _number_reason(values: np.ndarray, name: str, input_rows: np.ndarray | None) -> str | None:
    known = values[np.isfinite(values)]
    # Every huge float is a whole number, but no code has more than about 20 digits.
    if (np.floor(known) != known).any() or np.abs(known).max(initial=0) > 2.0**70:
        return None
    steps = np.diff(np.sort(known))
    if 1 + np.count_nonzero(steps) < UNIQUE_SHARE * len(values):
        return None
    counts_rows = _counts_rows(known, steps, input_rows)
    if not names_identifier(name):
        return ROW_NUMBER if counts_rows and not names_quantity(name) else None
    if counts_rows:
        return ROW_NUMBER
    # A name never decides alone, and the less it says, the more the values must.
    is_code = _is_surely_code(known, steps) if names_bare_number(name) else _may_be_code(known, steps)
    return NUMERIC_CODE if is_code else None


def _is_surely_code(known: np.ndarray, steps: np.ndarray) -> bool:
    """Patterns that neither a measurement nor the settings of an experiment have."""
    is_counter_with_gaps = (np.diff(known) > 0).all() and np.mean(steps == 1) >= 0.1
    if is_counter_with_gaps:
        return True
    shares_a_prefix = known.min() >= 1e5 and np.ptp(known) < known.min() / 10
    return (shares_a_prefix or _has_many_digits(known)) and _is_evenly_spread(known)


def _may_be_code(known: np.ndarray, steps: np.ndarray) -> bool:
    """Patterns of numbers that were handed out. Measurements come in any order, and thin out into tails."""
    row_steps = np.diff(known)
    is_sorted = (row_steps >= 0).all() or (row_steps <= 0).all()
    has_fixed_width = known.min() >= 1e4 and len(str(int(known.min()))) == len(str(int(known.max())))
    if is_sorted or has_fixed_width or _has_many_digits(known):
        return True
    is_tightly_packed = np.mean(steps == 1) >= 0.3 and np.mean(steps == 0) <= 0.02
    return is_tightly_packed or _is_evenly_spread(known) or _comes_in_blocks(steps)


def _has_many_digits(known: np.ndarray) -> bool:
    """Few measurements are recorded to nine digits."""
    return bool(np.median(np.abs(known)) >= 1e8)


def _is_evenly_spread(known: np.ndarray) -> bool:
    """Kolmogorov's distance from a uniform distribution is small, or within chance at about 1%."""
    places = (np.sort(known) - known.min()) / np.ptp(known)
    distance = np.abs(places - np.linspace(0, 1, len(known))).max()
    return bool(distance < max(0.1, 1.6 / np.sqrt(len(known))))


def _comes_in_blocks(steps: np.ndarray) -> bool:
    """Whether, away from the tails, a step dwarfs those around it, as between two series of codes."""
    n_tail, stretch_length = len(steps) // 10, 16
    inner = steps[n_tail : len(steps) - n_tail]
    stretches = inner[: len(inner) - len(inner) % stretch_length].reshape(-1, stretch_length)
    usual_steps = np.maximum(np.median(stretches, axis=1), 1)
    return bool((stretches.max(axis=1) > 100 * usual_steps).any())


def _counts_rows(known: np.ndarray, steps: np.ndarray, input_rows: np.ndarray | None) -> bool:
    """Whether the numbers are packed so tightly, without repeats, that someone must have counted them out.

    A short run can do so by chance, so it takes 10 rows in order, or 30 in any order.
    """
    if len(known) < 10 or np.mean(steps == 0) > 0.02:
        return False
    row_steps = np.diff(known)
    if (row_steps == 1).all() or (row_steps == -1).all():
        return True
    # Rows that were left out, as for a missing target, leave gaps in the count.
    if input_rows is not None and np.array_equal(row_steps, np.diff(input_rows)):
        return True
    # A training split keeps most numbers of the whole table.
    return bool(len(known) >= 30 and np.mean(steps == 1) >= 0.6)
