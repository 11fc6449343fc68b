"""Quick looks at every column, pair and triple, which leave few to be tried on held-out rows."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from featsift.dataset.values import TILE_CELLS, as_values
from featsift.dataset.vectors import Vectors, normalised_rows
from featsift.runtime.parallel import Runner, spans
from featsift.screening.leaks.held_out import MOST_LOGISTIC_CLASSES, HeldOutSkill

# On a wide table, only this many columns are searched in pairs.
POOL = 400
POOL_STEPS = 3
# Every triple of this many columns is tried, and each of the best pairs with every third column.
TRIPLE_POOL = 40
BEST_PAIRS = 30
MOST_SETS = 200
MOST_CATEGORIES = 40
MOST_LEVELS = 100
# Columns that are collinear to within this do not form a set.
COLLINEAR = 1e-12

Candidate = tuple[float, tuple[int, ...]]  # the share explained on these rows, and features


def single_shares(judge: HeldOutSkill, features: np.ndarray, runner: Runner) -> np.ndarray:
    """For each feature, roughly what it explains by any relation, and what its gaps explain."""
    tiles = [features[part] for part in spans(len(features), max(1, TILE_CELLS // 4 // judge.dataset.n_rows))]
    return np.hstack([np.empty((2, 0)), *runner.local.map(_tile_shares, tiles, judge)])


def _tile_shares(features: np.ndarray, judge: HeldOutSkill) -> np.ndarray:
    """Rows that are neighbours in a telling feature have like targets. Rows are in random order."""
    block, target = judge.dataset.values.dense(features), judge.target
    gaps = np.isnan(block)
    # Ties must fall in no order that the target could have set; the sort sees only the feature.
    order = np.argsort(block, axis=1)
    ordered = target[order]
    if judge.n_classes:
        changes = (ordered[:, 1:] != ordered[:, :-1]).astype(np.float32)
        spread = 1 - np.square(np.bincount(target) / len(target)).sum()
    else:
        changes, spread = np.square(np.diff(ordered)) / 2, 1.0
    shares = np.zeros((2, len(features)))
    shares[0] = 1 - changes.mean(1) / spread
    # Where values recur, the steps from one value to the next need not be small.
    values = np.take_along_axis(block, order, 1)
    tied = values[:, 1:] == values[:, :-1]
    recurring = np.flatnonzero(tied.sum(1) >= max(3, len(target) / 50))
    tied = tied[recurring] | np.isnan(values[recurring, :-1])
    within = 1 - (changes[recurring] * tied).sum(1) / tied.sum(1) / spread
    shares[0, recurring] = np.maximum(shares[0, recurring], within)
    if len(gappy := np.flatnonzero(gaps.any(1))):
        shares[1, gappy] = np.square(normalised_rows(1.0 * gaps[gappy]) @ outputs(judge).T).sum(1)
    return shares


def outputs(judge: HeldOutSkill) -> np.ndarray:
    """The target as centred rows whose squares sum to one."""
    if not judge.n_classes:
        return normalised_rows(judge.target[None])
    common = np.argsort(-np.bincount(judge.target), kind="stable")[:MOST_LOGISTIC_CLASSES]
    members = 1.0 * (judge.target == common[: 1 if judge.n_classes == 2 else None, None])
    members -= members.mean(1, keepdims=True)
    return members / np.linalg.norm(members)


def promising_features(judge: HeldOutSkill, features: np.ndarray) -> np.ndarray:
    """All of a few; of very many, those closest to the target or to what the best leave unexplained."""
    if len(features) <= POOL:
        return features
    values = judge.dataset.values.matrix
    vectors = Vectors.create(values if len(features) == values.shape[1] else values[:, features])
    target = left = outputs(judge).T
    pool, best = [], []
    for _ in range(POOL_STEPS):
        order = np.argsort(-np.square(vectors.times(left)).sum(1), kind="stable")
        pool.append(order[: POOL // POOL_STEPS])
        best.append(features[order[0]])
        design = normalised_rows(as_values(values).dense(best)).T
        left = target - design @ np.linalg.lstsq(design, target)[0]
    return features[np.unique(np.concatenate(pool))]


def linear_candidates(judge: HeldOutSkill, quantities: np.ndarray, categories: np.ndarray) -> list[Candidate]:
    """Sets of two or three features that fit well enough to be worth trying, the best first."""
    if len(quantities) == 0 or judge.n_classes > MOST_LOGISTIC_CLASSES:
        return []
    units, target = normalised_rows(judge.dataset.values.dense(quantities)), outputs(judge)
    gram, products, least = units @ units.T, units @ target.T, _least_share(judge)
    found = [
        (share, tuple(quantities[list(own)].tolist()))
        for share, own in _sets(gram, products, least, len(units[0]))
    ]
    if not judge.n_classes:
        for category in categories[judge.dataset.feature_levels[categories] <= MOST_LEVELS][:MOST_CATEGORIES]:
            codes = np.nan_to_num(judge.dataset.feature(category), nan=-1)
            members = 1.0 * (codes == np.unique(codes)[:, None])
            members /= np.sqrt(members.sum(1, keepdims=True))
            for share, own in _beside(members @ units.T, members @ target.T, gram, products, least):
                found.append((share, (int(category), *quantities[list(own)].tolist())))
    return sorted(found, key=lambda candidate: (len(candidate[1]), -candidate[0]))


def _least_share(judge: HeldOutSkill) -> float:
    """Even where a line parts the classes perfectly, least squares explains only part of them."""
    if not judge.n_classes:
        return 0.98
    shares = np.bincount(judge.target) / len(judge.target)
    if judge.n_classes > 2:
        return 0.5 / (judge.n_classes - 1)
    return float(0.6 * np.exp(-(ndtri(shares[0]) ** 2)) / (2 * np.pi) / shares.prod())


def _pair_shares(gram: np.ndarray, products: np.ndarray) -> np.ndarray:
    """What each pair explains, above the diagonal. Leading axes are separate problems."""
    lengths = np.diagonal(gram, axis1=-2, axis2=-1)[..., None]
    cross = products @ np.swapaxes(products, -1, -2)
    scaled = np.diagonal(cross, axis1=-2, axis2=-1)[..., None] * np.swapaxes(lengths, -1, -2)
    determinants = lengths * np.swapaxes(lengths, -1, -2) - gram**2
    explained = scaled + np.swapaxes(scaled, -1, -2) - 2 * gram * cross
    return np.triu(explained / np.where(determinants > COLLINEAR, determinants, np.inf), 1)


def _best(shares: np.ndarray, least: float, most: int) -> Any:
    """The positions of the largest, from `least` up, as one array for each axis."""
    flat = np.flatnonzero(shares >= least)
    if len(flat) > most:
        flat = flat[np.argpartition(-shares.ravel()[flat], most)[:most]]
    return np.unravel_index(flat, shares.shape)


def _sets(gram: np.ndarray, products: np.ndarray, least: float, n_rows: int) -> list[Candidate]:
    pairs = _pair_shares(gram, products)
    found = {(int(a), int(b)): pairs[a, b] for a, b in zip(*_best(pairs, least, MOST_SETS), strict=True)}
    # Three columns that matter only together stand out in the fit of all columns.
    inverse = np.linalg.inv(gram + (1e-10 if len(gram) < n_rows else 1e-2) * np.eye(len(gram)))
    coefficients = inverse @ products
    if len(gram) < n_rows and (coefficients * products).sum() < least:
        return []
    loss_if_dropped = np.square(coefficients).sum(1) / inverse.diagonal()
    pool = np.sort(np.argsort(-loss_if_dropped)[:TRIPLE_POOL])
    first, second = (pool[part] for part in np.triu_indices(len(pool), 1))
    first, second = (
        np.concatenate(both) for both in zip((first, second), _best(pairs, 1e-9, BEST_PAIRS), strict=True)
    )
    usable = pairs[first, second] > 0
    first, second = first[usable], second[usable]
    # Make every column orthogonal to each pair, and see what it then adds.
    overlap = gram[first, second][:, None]
    norm = np.sqrt((1 - overlap**2).clip(COLLINEAR))
    along, loading = (
        (gram[second] - overlap * gram[first]) / norm,
        (products[second] - overlap * products[first]) / norm,
    )
    lengths = gram.diagonal() - gram[first] ** 2 - along**2
    left = (
        products - gram[first][:, :, None] * products[first][:, None] - along[:, :, None] * loading[:, None]
    )
    triples = pairs[first, second][:, None] + np.square(left).sum(2) / np.where(
        lengths > 1e-10, lengths, np.inf
    )
    # A pair that is enough by itself needs no third column.
    enough = (pairs + pairs.T) > 0.995
    triples[enough[first, second][:, None] | enough[first] | enough[second] | (lengths <= 1e-10)] = 0
    for pair, third in zip(*_best(triples, least, 3 * MOST_SETS), strict=True):
        found[tuple(sorted(map(int, (first[pair], second[pair], third))))] = triples[pair, third]  # type: ignore[index]
    return [(float(share), own) for own, share in found.items()]


def _beside(
    level_units: np.ndarray, level_target: np.ndarray, gram: np.ndarray, products: np.ndarray, least: float
) -> list[Candidate]:
    """One or two quantities that complete a category, whose levels have these products with them."""
    own = float(np.square(level_target).sum())
    gram, products = gram - level_units.T @ level_units, products - level_units.T @ level_target
    singles = own + products[:, 0] ** 2 / np.where(gram.diagonal() > 1e-10, gram.diagonal(), np.inf)
    pairs = own + _pair_shares(gram, products)
    pairs[np.tril_indices(len(pairs))] = 0
    return [
        (float(shares[at]), tuple(map(int, at)))
        for shares in (singles, pairs)
        for at in zip(*_best(shares, least, BEST_PAIRS // 3), strict=True)
    ]
