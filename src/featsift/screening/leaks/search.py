"""Quick looks at every column, which leave few to be tried on held-out rows."""

from typing import NamedTuple

import numpy as np

from featsift.dataset.targets import Target
from featsift.dataset.values import TILE_CELLS, Values
from featsift.dataset.vectors import Vectors, normalised_rows
from featsift.runtime.parallel import Runner, spans
from featsift.screening.leaks.held_out import MOST_LINEAR_CLASSES

# On a wide table, only this many features are searched further.
MOST_FEATURES = 400


class RoughSkills(NamedTuple):
    """Of each feature, on the rows at hand."""

    by_value: np.ndarray  # through any relation
    by_gaps: np.ndarray  # through whether it is missing


def centred_outputs(target: Target) -> np.ndarray:
    """Outputs by rows, whose squares sum to one, so that a sum of squared products with them is an R2."""
    outputs = target.contrasts(MOST_LINEAR_CLASSES)
    outputs = outputs - outputs.mean(axis=1, keepdims=True)
    return outputs / np.linalg.norm(outputs)


def rough_skills(values: Values, target: Target, features: np.ndarray, runner: Runner) -> RoughSkills:
    """The rows must be in random order, so that ties fall in no order that the target could have set."""
    skills = RoughSkills(np.zeros(len(features)), np.zeros(len(features)))
    parts = spans(len(features), max(1, TILE_CELLS // 4 // values.shape[0]))
    tiles = [features[part] for part in parts]
    for part, found in zip(parts, runner.local.map(_tile_skills, tiles, values, target), strict=True):
        skills.by_value[part] = found.by_value
        skills.by_gaps[part] = found.by_gaps
    return skills


def _tile_skills(features: np.ndarray, values: Values, target: Target) -> RoughSkills:
    block = values.dense(features)
    is_gap = np.isnan(block)
    has_gaps = is_gap.any(axis=1)
    by_gaps = np.zeros(len(features))
    if has_gaps.any():
        correlations = normalised_rows(is_gap[has_gaps].astype(np.float64)) @ centred_outputs(target).T
        by_gaps[has_gaps] = np.square(correlations).sum(axis=1)
    return RoughSkills(_neighbour_skills(block, target), by_gaps)


def _neighbour_skills(block: np.ndarray, target: Target) -> np.ndarray:
    """Rows that are neighbours in a telling feature have like targets, whatever the shape of the relation."""
    order = np.argsort(block, axis=1)
    ordered_target = target.values[order]
    # Half the squared difference of two rows' outputs estimates the loss of a perfect fit.
    if target.n_classes:
        losses = (ordered_target[:, 1:] != ordered_target[:, :-1]).astype(np.float32)
    else:
        losses = np.square(np.diff(ordered_target)) / 2
    mean_losses = losses.mean(axis=1)

    # From one level of a category to the next the target may jump, so also judge within levels alone.
    ordered = np.take_along_axis(block, order, axis=1)
    is_tied = ordered[:, 1:] == ordered[:, :-1]
    has_ties = is_tied.sum(axis=1) >= max(3, block.shape[1] / 50)
    is_within_level = is_tied[has_ties] | np.isnan(ordered[has_ties, :-1])
    within_levels = losses[has_ties].mean(axis=1, where=is_within_level)
    mean_losses[has_ties] = np.minimum(mean_losses[has_ties], within_levels)
    return 1 - mean_losses / target.guess_loss()


def promising_features(values: Values, target: Target, features: np.ndarray) -> np.ndarray:
    """All of a few; of very many, those that correlate with the target or with the best ones' residuals.

    The residuals reveal a column that is useless alone, as a cost is beside a revenue.
    """
    if len(features) <= MOST_FEATURES:
        return features
    vectors = Vectors.create(values if len(features) == values.shape[1] else values.keep_features(features))
    outputs = centred_outputs(target).T
    residuals = outputs
    promising, best = [], []
    n_steps = 3
    for _ in range(n_steps):
        order = np.argsort(-np.square(vectors.times(residuals)).sum(axis=1), kind="stable")
        promising.append(order[: MOST_FEATURES // n_steps])
        best.append(features[order[0]])
        design = normalised_rows(values.dense(best)).T
        residuals = outputs - design @ np.linalg.lstsq(design, outputs)[0]
    return features[np.unique(np.concatenate(promising))]
