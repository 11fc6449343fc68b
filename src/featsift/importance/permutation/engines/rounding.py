"""Finding the rows whose label, rank or probability a rounding error of up to `tolerance` could change."""

import numpy as np

from featsift.runtime.jit import kernel


def near_ties(predicted: np.ndarray, tolerance: float, is_squeezed: bool) -> np.ndarray:
    """(slots, rows): whether a row's prediction for some class is within rounding of another row's.

    `is_squeezed` says that they are probabilities from a link, which shrinks the errors near 0 and 1.
    """
    n_slots, n_rows, n_outputs = predicted.shape
    if n_outputs == 2:
        predicted = predicted[..., -1:]
    if predicted.dtype == np.float32 and n_rows > 2_500:
        # Among so many rows, two that swap ranks move a score by less than float32 can tell.
        tolerance = 0.0
    scores = np.moveaxis(predicted, -1, 1)
    ordered = np.sort(scores)
    lower, upper = ordered[..., :-1], ordered[..., 1:]
    if is_squeezed and tolerance > 0:
        is_near_next = upper - lower <= 4 * (tolerance * (1 - lower) + np.finfo(scores.dtype).eps) * upper
    else:
        is_near_next = upper - lower <= tolerance

    is_doubtful = np.zeros((n_slots, n_rows), bool)
    for slot, output in np.argwhere(is_near_next.any(axis=-1)):
        is_near = np.append(is_near_next[slot, output], False)
        is_near[1:] |= is_near_next[slot, output]
        is_doubtful[slot, np.argsort(scores[slot, output])[is_near]] = True
    return is_doubtful


def nearly_certain(probabilities: np.ndarray, tolerance: float) -> np.ndarray:
    """(slots, rows): whether a share of votes has just missed 0 or 1, which a logarithm would magnify."""
    is_doubtful = np.zeros(probabilities.shape[:-1], bool)
    _mark_nearly_certain(probabilities.ravel(), probabilities.shape[-1], tolerance, is_doubtful.ravel())
    return is_doubtful


def pick_labels(totals: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The first largest output, or the side of zero that a single one is on; and whether that was close."""
    n_outputs = totals.shape[-1]
    if tolerance == 0 and n_outputs > 1:
        # Exact ties go to the first class in every model. Only a single total of zero needs its own rule.
        tolerance = -1.0
    labels = np.empty(totals.shape[:-1], np.int32)
    is_doubtful = np.empty(totals.shape[:-1], bool)
    flat_totals = totals.astype(np.float64, copy=False).ravel()
    _pick_labels(flat_totals, n_outputs, tolerance, labels.ravel(), is_doubtful.ravel())
    return labels, is_doubtful


@kernel
def _mark_nearly_certain(
    probabilities: np.ndarray, n_outputs: int, tolerance: float, is_doubtful: np.ndarray
) -> None:
    """Mark each row that has a probability within `tolerance` of 0 or 1, but not equal to it."""
    for cell in range(len(probabilities)):
        # At most one of the two factors is small.
        distance = abs(probabilities[cell] * (1 - probabilities[cell]))
        if (distance > 0) & (distance <= tolerance):
            is_doubtful[cell // n_outputs] = True


@kernel
def _pick_labels(
    totals: np.ndarray, n_outputs: int, tolerance: float, labels: np.ndarray, is_doubtful: np.ndarray
) -> None:
    """Write each row's label, and whether its lead is within `tolerance`. `totals` is flat, row by row."""
    if n_outputs == 1:
        for row in range(len(labels)):
            labels[row] = totals[row] > 0
            is_doubtful[row] = abs(totals[row]) <= tolerance
    elif n_outputs == 2:
        for row in range(len(labels)):
            lead = totals[np.uint64(2 * row + 1)] - totals[np.uint64(2 * row)]
            labels[row] = lead > 0
            is_doubtful[row] = abs(lead) <= tolerance
    else:
        for row in range(len(labels)):
            label = 0
            best = second = -np.inf
            for output in range(n_outputs):
                # Conditional expressions compile to code with no branch to mispredict.
                total = totals[np.uint64(row * n_outputs + output)]
                lesser = total if total < best else best
                second = lesser if lesser > second else second
                label = output if total > best else label
                best = total if total > best else best
            labels[row] = label
            is_doubtful[row] = best - second <= tolerance
