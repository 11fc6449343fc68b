"""Signs that a column was made from the target, which count where its skill alone would not."""

import numpy as np

from featsift.dataset.vectors import normalised_rows


def equal_share(values: np.ndarray, target: np.ndarray) -> float:
    """Of the rows in which both are known, beyond those that the target's commonest value would match."""
    is_known = ~np.isnan(values)
    if np.count_nonzero(is_known) < max(20, len(values) / 2):
        return 0.0
    _, counts = np.unique(target[is_known], return_counts=True)
    n_by_guessing = counts.max()
    n_equal = np.count_nonzero(values == target)
    return float((n_equal - n_by_guessing) / max(counts.sum() - n_by_guessing, 1))


def noisy_copy_skill(values: np.ndarray, target: np.ndarray) -> float:
    """The R2 of the column as it stands, if it is the target plus noise; otherwise 0.

    The difference between the two is then unrelated to the target. Where the target is the column plus
    noise, as for an honest cause, it is unrelated to the column instead.
    """
    is_known = np.isfinite(values)
    if np.count_nonzero(is_known) < max(20, len(values) / 2):
        return 0.0
    values, target = values[is_known], target[is_known]
    with np.errstate(all="ignore"):
        differences = values - target
        skill = 1 - np.square(differences).mean() / target.var()
    if not skill > 0:
        return 0.0
    noise, column, original = normalised_rows(np.array([differences, values, target]))
    z_of_column, z_of_target = np.abs([noise @ column, noise @ original]) * np.sqrt(len(noise))
    log_likelihood_ratio = (z_of_column**2 - z_of_target**2) / 2
    return float(skill) if log_likelihood_ratio >= 2 else 0.0


def squared_correlation(values: np.ndarray, target: np.ndarray) -> float:
    first, second = normalised_rows(np.array([values, target], np.float64))
    return float((first @ second) ** 2)


def is_cut_from(values: np.ndarray, target: np.ndarray) -> bool:
    """Whether each level is one band of the target, with no valley between the bands.

    An honest column with a large effect also parts the rows, but few targets then lie near the border.
    """
    is_known = ~np.isnan(values)
    distinct, first_rows, positions = np.unique(target[is_known], return_index=True, return_inverse=True)
    level_of_target = values[is_known][first_rows]
    if (level_of_target[positions] != values[is_known]).any():
        return False
    borders = np.flatnonzero(level_of_target[1:] != level_of_target[:-1])
    n_levels = len(np.unique(level_of_target))
    # A level for each value of the target marks repeated rows, and no bands.
    if len(borders) != n_levels - 1 or not 2 <= n_levels <= len(distinct) / 2:
        return False
    # The range of the targets around each border, against that of as many on either side.
    reach = max(1, len(distinct) // (len(borders) + 1) // 10)
    offsets = np.array([-3 * reach + 1, -reach + 1, reach, 3 * reach])
    below, around, above = np.diff(
        distinct[(borders + offsets[:, None]).clip(0, len(distinct) - 1)] / 2, axis=0
    )
    return bool(np.mean(around <= 1.5 * np.maximum(below, above)) >= 1 / 3)
