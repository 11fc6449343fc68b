"""One round: a fresh shuffle, and every score of every unit and of its shadow."""

from dataclasses import dataclass, replace

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.dataset import reweighted
from featsift.dataset.resampling import Rows
from featsift.models.linear.term_matrix import (
    TermMatrix,
    standardised_rows,
    summing_matrix,
    winsorised,
)
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.selection.relevance.forced_columns import Given
from featsift.selection.relevance.shadows.forest_score import forest_score
from featsift.selection.relevance.shadows.linear_scores import (
    Shadowed,
    chi_square_score,
    inherited_scores,
    lasso_effects,
    pair_scores,
)

FOREST_ROWS = 30_000
ROUND_CELLS = 1 << 24
CATEGORY_COST = 16  # in quantities
ROUND_ROWS = (2_000, 500_000)
# More classes than this are merged at random for the linear scores.
MOST_OUTPUTS = 12


def round_rows(dataset: Dataset) -> int:
    """The most rows that a round works on."""
    if dataset.is_sparse:
        width = dataset.values.stored_per_row
    else:
        width = np.where(dataset.feature_levels > 2, CATEGORY_COST, 1).sum()
    return int(
        np.clip(ROUND_CELLS / (width + 8 * min(len(dataset.target.classes), MOST_OUTPUTS) + 1), *ROUND_ROWS)
    )


@dataclass(frozen=True, eq=False)
class RoundTable:
    """A dataset of bounded size, in the forms that the scores need."""

    dataset: Dataset
    terms: TermMatrix
    within: TermMatrix | None  # less the means of their groups, where the target varies inside groups
    given: Given | None
    cells: np.ndarray | None  # shadows take their values from rows of the same cell

    @classmethod
    def create(
        cls, dataset: Dataset, forced: np.ndarray, rng: np.random.Generator, runner: Runner
    ) -> "RoundTable":
        given = cells = within = None
        if forced.any():
            given = Given.create(dataset, forced)
            dataset = given.adjusted(dataset)
            cells = given.cells(_outputs(dataset, rng)) if dataset.rows.independent else None
        dataset.binned(runner)
        terms, groups = TermMatrix.create(dataset, winsorise=True), dataset.rows.groups
        if groups is not None and _varies_within(dataset.target.values, groups):
            within = replace(terms, dense=_within(terms.dense, groups).astype(np.float32))
        return cls(dataset, terms, within, given, cells)


def _varies_within(values: np.ndarray, groups: np.ndarray) -> bool:
    one_of_each = np.empty(groups.max() + 1, values.dtype)
    one_of_each[groups] = values
    return bool((one_of_each[groups] != values).any())


def _within(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    sizes = np.bincount(groups)
    left = (
        vectors
        - (summing_matrix(groups, len(sizes)) @ vectors.T.astype(np.float64) / sizes[:, None]).T[:, groups]
    )
    return standardised_rows(left * (left.var(1, keepdims=True) > 1e-10))


def _outputs(dataset: Dataset, rng: np.random.Generator) -> np.ndarray:
    """The target as standardised outputs by rows; classes come in random order."""
    outputs = standardised_rows(dataset.target.contrasts(MOST_OUTPUTS, rng))
    return outputs if dataset.target.classes else winsorised(outputs)


def _donors(rows: Rows, cells: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    if cells is None:
        return rows.shuffle(rng)
    donors = np.empty(rows.count, np.int64)
    donors[np.argsort(cells, kind="stable")] = np.lexsort((rng.random(rows.count), cells))
    return donors


def score_round(
    number: int,
    source: RoundTable | Dataset,
    forced: np.ndarray,
    feature_group_of_column: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Scores by (real, shadow) by units. From a Dataset, the round first draws its own sample of rows."""
    rng = generator(seed, "shadow round", number)
    if isinstance(source, Dataset):
        source = RoundTable.create(source.sample(round_rows(source), rng), forced, rng, Runner())
    dataset, n_feature_groups = source.dataset, int(feature_group_of_column.max()) + 1
    outputs = _outputs(dataset, rng)
    if source.given:
        outputs = standardised_rows(source.given.residuals(outputs))
    donors = _donors(dataset.rows, source.cells, rng)
    forest = _forest(source, outputs, donors, feature_group_of_column, rng)
    if len(source.terms) == 0:
        return np.stack([forest, 0 * forest, 0 * forest]).reshape(3, 2, n_feature_groups).astype(np.float32)

    weights = np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights
    weights = weights / weights.sum()
    owners = feature_group_of_column[source.terms.column]
    owners = np.concatenate([owners, owners + n_feature_groups])

    def own_effects(z: np.ndarray) -> np.ndarray:
        return chi_square_score(np.square(z).sum(0), owners, 2 * n_feature_groups, len(z))

    both = Shadowed(source.terms, donors)
    z, residuals = lasso_effects(both, outputs, weights)
    # Related rows make unrelated columns correlate, and so do forced columns that are not taken out of all.
    if dataset.rows.independent and not source.given:
        inherited = inherited_scores(both, forest[owners])
        np.maximum.at(forest, owners[inherited > 0], inherited[inherited > 0])
    promise = (
        np.square(z).mean(0)
        + (forest / (np.median(np.abs(forest)) + 1e-3 * np.abs(forest).max() + 1e-300))[owners]
    )
    pairs = np.zeros(2 * n_feature_groups)
    np.maximum.at(pairs, owners, pair_scores(both, residuals, promise).astype(np.float64))
    scores = [forest, own_effects(z), pairs]
    if source.within is not None and dataset.rows.groups is not None:
        inside = _within(outputs, dataset.rows.groups)
        scores.append(own_effects(lasso_effects(Shadowed(source.within, donors), inside, weights).z))
    return np.array(scores, np.float32).reshape(len(scores), 2, n_feature_groups)


def _forest(
    table: RoundTable,
    outputs: np.ndarray,
    donors: np.ndarray,
    feature_group_of_column: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    dataset = table.dataset
    binned, weights, related = dataset.binned(), dataset.weights, dataset.rows
    n_classes = len(dataset.target.classes) if len(outputs) > 1 else 0
    targets = dataset.target.values if n_classes else outputs[0]
    if dataset.n_rows > FOREST_ROWS:
        rows, factors = related.sample(FOREST_ROWS, rng)
        binned, targets, related = binned.take(rows), targets[rows], related.take(rows)
        weights = reweighted(None if weights is None else weights[rows], factors)
        donors = _donors(related, None if table.cells is None else table.cells[rows], rng)
    units = feature_group_of_column[dataset.column_of_feature]
    return forest_score(binned, units, targets, n_classes, weights, related, donors, rng)
