"""Leave out the one or two rows on which an answer would rest: a total, a slip of units, a second header."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.roles import normalised_weights
from featsift.dataset.targets.classes import Classes
from featsift.errors import quoted
from featsift.results.records import Notice
from featsift.screening.name_hints import names_identifier
from featsift.screening.odd_rows.dwarfing_values import LEAST_OTHER_ROWS, dwarfing_cells, dwarfing_in
from featsift.screening.odd_rows.influence import influential_rows, weighted_outputs


def without_odd_rows(
    dataset: Dataset, settle_kind: Callable[[Dataset], Dataset] = lambda same: same
) -> Dataset:
    """With an `odd_rows` notice for each cause, which gives the rows' positions and none of their cells.

    `settle_kind` decides whether whole numbers are classes. A total would sway that, and a rare count is no
    lone class, so it comes between the steps.
    """
    if dataset.n_rows < LEAST_OTHER_ROWS + 2:
        return settle_kind(dataset)
    # Each step sees the table without the rows of the steps before it, which would mask others.
    dataset = settle_kind(_without_dwarfing_rows(dataset))
    return _without_influential_rows(_without_lone_classes(dataset))


def _most_odd_rows(dataset: Dataset) -> int:
    """More than this many are the nature of the table, and leaving them out would flatter the proof."""
    return max(2, dataset.n_rows // 100)


def _without_lone_classes(dataset: Dataset) -> Dataset:
    """Whatever is peculiar to the only row of a class predicts that class perfectly."""
    target = dataset.target
    if target.n_classes < 3:
        return dataset
    is_lone = np.bincount(target.values) <= 2
    rows = np.flatnonzero(is_lone[target.values])
    if len(rows) > _most_odd_rows(dataset):
        return dataset
    return _without(dataset, rows, f"a class of {target.name!r} that has only one or two rows", [])


def _without_dwarfing_rows(dataset: Dataset) -> Dataset:
    """Such a row decides every sum of squares, and its error outweighs all others when it is held out."""
    names_of_row: defaultdict[int, list[str]] = defaultdict(list)
    surprise_of_row: defaultdict[int, float] = defaultdict(float)
    deciding_rows = set()
    for numbers in _target_numbers(dataset):
        for cell in dwarfing_in(numbers, feature=0):
            names_of_row[cell.row].append(dataset.target.name)
            surprise_of_row[cell.row] += cell.surprise
            # With four fifths of the target's variance, a row decides every score, slip or not.
            if cell.ratio >= 4:
                deciding_rows.add(cell.row)
    for cell in dwarfing_cells(dataset.values, dataset.feature_levels):
        name = dataset.names[dataset.column_of_feature[cell.feature]]
        if not names_identifier(name):
            names_of_row[cell.row].append(name)
            surprise_of_row[cell.row] += cell.surprise

    # Among thousands of columns, as of genes, a few have such a value as a matter of course.
    least_surprise = np.log(dataset.values.shape[1] / 0.02)
    surprises = sorted(surprise_of_row.values(), reverse=True)
    if len(surprises) > _most_odd_rows(dataset):
        # Where many rows have one, only a row that stands out even among these is odd.
        least_surprise = max(least_surprise, 3 * surprises[_most_odd_rows(dataset)])
    rows = deciding_rows | {row for row, surprise in surprise_of_row.items() if surprise > least_surprise}
    names = [name for row in sorted(rows) for name in names_of_row[row]]
    names = list(dict.fromkeys(names))
    cause = f"a value that dwarfs all the others in {quoted(names, most=4)}"
    return _without(dataset, np.array(sorted(rows), np.int64), cause, names)


def _target_numbers(dataset: Dataset) -> list[np.ndarray]:
    target = dataset.target
    if not isinstance(target, Classes):
        return list(weighted_outputs(dataset))
    if target.numbers is None or target.n_classes == 2:
        return []
    return [target.numbers[target.values]]


def _without_influential_rows(dataset: Dataset) -> Dataset:
    cause = f"values that tie {dataset.target.name!r} to columns which the other rows do not"
    return _without(dataset, influential_rows(dataset), cause, [])


def _without(dataset: Dataset, rows: np.ndarray, cause: str, names: list[str]) -> Dataset:
    if len(rows) == 0:
        return dataset
    kept = np.delete(np.arange(dataset.n_rows), rows)
    remaining_values = dataset.target.values[kept]
    if remaining_values.min() == remaining_values.max():
        return dataset
    rest = _without_empty_classes(dataset.take(kept))
    rest.weights = normalised_weights(rest.weights)

    positions = rows if dataset.input_rows is None else dataset.input_rows[rows]
    listed = ", ".join(map(str, positions[:10].tolist()))
    if len(rows) > 10:
        listed += f" and {len(rows) - 10:,} more"
    subject = "the row at position" if len(rows) == 1 else "the rows at positions"
    message = (
        f"Left out {subject} {listed} (the first row of data is 0), for {cause}. No score or proof counts "
        f"{'it' if len(rows) == 1 else 'them'}. Check for a total, a second header, a slip of units or a "
        "code for 'missing'."
    )
    return rest.with_notice(Notice("odd_rows", message, names))


def _without_empty_classes(dataset: Dataset) -> Dataset:
    target = dataset.target
    if not isinstance(target, Classes):
        return dataset
    is_present = np.bincount(target.values, minlength=target.n_classes) > 0
    if is_present.all():
        return dataset
    codes = (np.cumsum(is_present, dtype=np.int32) - 1)[target.values]
    classes = tuple(target.classes[code] for code in np.flatnonzero(is_present))
    numbers = None if target.numbers is None else target.numbers[is_present]
    target = replace(target, values=codes, classes=classes, numbers=numbers)
    return replace(dataset, target=target, rows=replace(dataset.rows, strata=target.strata))
