"""Quick looks at every column, which leave few to be tried on held-out rows."""

from typing import NamedTuple

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.targets import Target
from featsift.dataset.values import TILE_CELLS, Values
from featsift.dataset.vectors import Vectors, mid_ranks, normalised_rows
from featsift.runtime.parallel import Runner, spans
from featsift.screening.leaks.held_out import MOST_LINEAR_CLASSES
from featsift.screening.leaks.one_sided import MARKS, marks, one_sided, outcomes

# On a wide table, only this many features are searched further.
MOST_FEATURES = 400


class RoughSkills(NamedTuple):
    """Of each feature, on the rows at hand."""

    by_value: np.ndarray  # through any relation
    by_gaps: np.ndarray  # through whether it is missing
    has_bands: np.ndarray  # whether each of its levels may be one band of the target
    one_sided: dict[str, np.ndarray]  # for each kind of mark, the evidence that only one class has it


def centred_outputs(target: Target) -> np.ndarray:
    """Outputs by rows, whose squares sum to one, so that a sum of squared products with them is an R2."""
    outputs = target.contrasts(MOST_LINEAR_CLASSES)
    outputs = outputs - outputs.mean(axis=1, keepdims=True)
    return outputs / np.linalg.norm(outputs)


def rough_skills(sample: Dataset, features: np.ndarray, runner: Runner) -> RoughSkills:
    """The rows must be in random order, so that ties fall in no order that the target could have set."""
    parts = spans(len(features), max(1, TILE_CELLS // 4 // sample.n_rows))
    tiles = [features[part] for part in parts]
    found = list(runner.local.map(_tile_skills, tiles, sample.values, _TargetViews.create(sample.target)))
    return RoughSkills(
        np.concatenate([tile.by_value for tile in found]),
        np.concatenate([tile.by_gaps for tile in found]),
        np.concatenate([tile.has_bands for tile in found]),
        {kind: np.concatenate([tile.one_sided[kind] for tile in found]) for kind in MARKS},
    )


class _TargetViews(NamedTuple):
    """What every tile needs of the target."""

    values: np.ndarray
    commonest_share: float  # of the rows, that of the commonest value
    n_classes: int
    scales: list[np.ndarray]  # the classes; or the numbers and their ranks, each with a variance of one
    guess_loss: float
    outputs: np.ndarray
    outcomes: np.ndarray | None

    @classmethod
    def create(cls, target: Target) -> "_TargetViews":
        outputs = centred_outputs(target)
        share = np.unique(target.values, return_counts=True)[1].max() / len(target.values)
        if target.n_classes:
            codes = target.values.astype(np.int16 if target.n_classes < 2**15 else np.int32)
            return cls(
                target.values,
                share,
                target.n_classes,
                [codes],
                target.guess_loss(),
                outputs,
                outcomes(target),
            )
        scales = np.vstack([outputs, normalised_rows(mid_ranks(target.values[None]))])
        # Unless the target is skewed, its ranks say the same.
        if scales[0] @ scales[1] > 0.95:
            scales = scales[:1]
        scales = (scales * np.sqrt(len(target.values))).astype(np.float32)
        return cls(target.values, share, 0, list(scales), 1.0, outputs, outcomes(target))


def _tile_skills(features: np.ndarray, values: Values, target: _TargetViews) -> RoughSkills:
    block = values.dense(features)
    ordered = np.sort(block, axis=1)
    has_gaps = np.isnan(ordered[:, -1])
    is_tied = ordered[:, 1:] == ordered[:, :-1]
    n_ties = np.count_nonzero(is_tied, axis=1)
    has_ties = n_ties >= max(3, block.shape[1] / 50)
    is_within_level = is_tied[has_ties] | np.isnan(ordered[has_ties, :-1])

    by_gaps = np.zeros(len(features))
    if has_gaps.any():
        correlations = normalised_rows(np.isnan(block[has_gaps]).astype(np.float64)) @ target.outputs.T
        by_gaps[has_gaps] = np.square(correlations).sum(axis=1)

    has_bands = np.zeros(len(features), bool)
    if not target.n_classes:
        has_bands[has_ties] = _has_bands(block[has_ties], is_within_level, target)

    has_zeros = (ordered[:, 0] <= 0) & has_ties
    has_other_usual_value = (ordered[:, block.shape[1] // 2] != 0) & (n_ties >= block.shape[1] / 3)
    may_have = {
        "present": has_gaps,
        "missing": has_gaps,
        "nonzero": has_zeros,
        "unusual": has_other_usual_value,
    }
    evidence = {kind: np.zeros(len(features)) for kind in MARKS}
    for kind, may_have_mark in may_have.items():
        if target.outcomes is not None and may_have_mark.any():
            is_marked = marks(block[may_have_mark], kind)
            evidence[kind][may_have_mark] = one_sided(is_marked, target.outcomes, slack=3).evidence

    by_value = _neighbour_skills(_order(block, has_gaps), has_ties, is_within_level, target)
    if not target.n_classes:
        # A few wrong rows in a short table can hide a copy from its neighbours.
        equal_shares = np.count_nonzero(block == target.values, axis=1) / block.shape[1]
        by_value = np.maximum(by_value, 1 - (1 - equal_shares) / (1 - target.commonest_share))
    return RoughSkills(by_value, by_gaps, has_bands, evidence)


def _has_bands(block: np.ndarray, is_within_level: np.ndarray, target: _TargetViews) -> np.ndarray:
    """In the target's order, a feature that is cut from it changes once for each level."""
    in_order = block[:, np.argsort(target.values)]
    # Unlike `!=`, these pass over gaps.
    is_change = (in_order[:, 1:] > in_order[:, :-1]) | (in_order[:, 1:] < in_order[:, :-1])
    n_changes = np.count_nonzero(is_change, axis=1)
    return (n_changes > 0) & (n_changes <= np.count_nonzero(~is_within_level, axis=1))


def _order(block: np.ndarray, has_gaps: np.ndarray) -> np.ndarray:
    """Of each feature's rows, with gaps last. NumPy's fast sort steps aside for NaN."""
    if has_gaps.any():
        block = np.where(np.isnan(block), np.inf, block)
    return np.argsort(block, axis=1)


def _neighbour_skills(
    order: np.ndarray, has_ties: np.ndarray, is_within_level: np.ndarray, target: _TargetViews
) -> np.ndarray:
    """Rows that are neighbours in a telling feature have like targets, whatever the shape of the relation."""
    least_losses = np.full(len(order), np.inf)
    n_within_levels = np.count_nonzero(is_within_level, axis=1)
    for scale in target.scales:
        ordered_target = scale.take(order)
        # Half the squared difference of two rows' outputs estimates the loss of a perfect fit.
        if target.n_classes:
            losses = (ordered_target[:, 1:] != ordered_target[:, :-1]).astype(np.float32)
        else:
            losses = np.square(np.diff(ordered_target)) / 2
        least_losses = np.minimum(least_losses, losses.mean(axis=1))
        # From one level of a category to the next the target may jump, so also judge within levels alone.
        within_levels = (losses[has_ties] * is_within_level).sum(axis=1) / n_within_levels
        least_losses[has_ties] = np.minimum(least_losses[has_ties], within_levels)
    return 1 - least_losses / target.guess_loss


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
