"""One round: a fresh shuffle, and every score of every feature group and of its shadow.

An owner is what a score belongs to: the feature groups count from 0, and their shadows follow.
"""

from dataclasses import dataclass, replace

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.binning.bins import Binned
from featsift.dataset.dataset import reweighted
from featsift.dataset.resampling import Rows
from featsift.models.linear.scaled_lasso import fit_scaled_lasso
from featsift.models.linear.term_matrix import TermMatrix, standardised_rows, summing_matrix, winsorised
from featsift.models.trees.settings import make_training
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.selection.relevance.forced_columns import ForcedColumns
from featsift.selection.relevance.shadows.forest_score import forest_scores, with_shadows
from featsift.selection.relevance.shadows.linear_scores import (
    effect_z,
    lone_z,
    pooled_scores,
    with_inherited_scores,
)
from featsift.selection.relevance.shadows.pair_scores import can_be_paired, pair_scores, partner_promise
from featsift.selection.relevance.shadows.schedules import Donors, donors_of_groups
from featsift.selection.relevance.shadows.shadowed_terms import ShadowedTerms

FOREST_ROWS = 30_000
ROUND_CELLS = 1 << 24
ROUND_ROWS = (2_000, 500_000)
# More classes than this are merged at random for the linear scores.
MOST_OUTPUTS = 12


def round_rows(dataset: Dataset) -> int:
    """The most rows that a round works on."""
    # A category costs about as much as 16 quantities, and a class as much as 8.
    n_categories = np.count_nonzero(dataset.feature_levels > 2)
    n_classes = min(dataset.target.n_classes, MOST_OUTPUTS)
    row_cost = dataset.values.stored_per_row + 15 * n_categories + 8 * n_classes + 1
    return int(np.clip(ROUND_CELLS / row_cost, *ROUND_ROWS))


@dataclass(frozen=True, eq=False)
class RoundTable:
    """A dataset of bounded size, in the forms that the scores need."""

    dataset: Dataset
    terms: TermMatrix
    is_pairable: np.ndarray  # of each term
    pairable_terms: TermMatrix
    within_terms: TermMatrix | None  # less the means of their groups, where the target varies inside groups
    forced: ForcedColumns | None
    strata: np.ndarray | None  # shadows take their values from rows of the same stratum

    @classmethod
    def create(
        cls, dataset: Dataset, is_forced: np.ndarray, rng: np.random.Generator, runner: Runner
    ) -> "RoundTable":
        dataset = dataset.with_target(dataset.target.weighted_by_precision())
        forced = strata = within_terms = None
        if is_forced.any():
            forced = ForcedColumns.create(dataset, is_forced)
            dataset = forced.partialled_out(dataset)
            if dataset.rows.independent:
                strata = forced.strata(_outputs(dataset, rng))
        dataset.binned(runner)
        terms = TermMatrix.create(dataset, winsorise=True)
        groups = dataset.rows.groups
        # What varies among inferred replicates is mostly two subjects that were taken for one.
        if (
            groups is not None
            and not dataset.rows.are_replicates
            and varies_within(dataset.target.values, groups)
        ):
            within_terms = replace(terms, dense=_less_group_means(terms.dense, groups).astype(np.float32))
        is_pairable = can_be_paired(terms)
        return cls(dataset, terms, is_pairable, terms.keep(is_pairable), within_terms, forced, strata)


def score_round(
    number: int,
    source: RoundTable | Dataset,
    is_forced: np.ndarray,
    feature_group_of_column: np.ndarray,
    in_clear_pair: np.ndarray | None,
    seed: int,
) -> np.ndarray:
    """Scores by (real, shadow) by feature groups. From a Dataset, the round first draws its own rows.

    `in_clear_pair` marks owners by what the first round found, and is None in that round.
    """
    rng = generator(seed, "shadow round", number)
    if isinstance(source, Dataset):
        table = RoundTable.create(source.sample(round_rows(source), rng), is_forced, rng, Runner())
    else:
        table = source
    outputs = _outputs(table.dataset, rng)
    if table.forced is not None:
        outputs = standardised_rows(table.forced.residuals(outputs))
    donors = _draw_donors(table, table.dataset.rows, table.dataset.binned(), table.strata, rng)

    owners = _owners(feature_group_of_column, table.dataset.column_of_feature)
    importance = _forest_importance(table, outputs, donors, owners, rng)
    if len(table.terms) == 0:
        n_other_scores = 2 if table.forced is None else 3
        scores = [importance] + [np.zeros_like(importance)] * n_other_scores
    else:
        owners = _owners(feature_group_of_column, table.terms.column)
        scores = _all_scores(table, outputs, donors, owners, importance, in_clear_pair)
    return np.array(scores, np.float32).reshape(len(scores), 2, -1)


def _all_scores(
    table: RoundTable,
    outputs: np.ndarray,
    donors: Donors,
    owners: np.ndarray,
    importance: np.ndarray,
    in_clear_pair: np.ndarray | None,
) -> list[np.ndarray]:
    """The forest's, linear and pairs' scores; perhaps the lone and within-group. `owners` are the terms'."""
    rows, n_owners = table.dataset.rows, len(importance)
    weights = table.dataset.row_weights / table.dataset.row_weights.sum()
    terms = ShadowedTerms(table.terms, donors)
    # Related rows make unrelated columns correlate, and so do forced columns that are not taken out of all.
    if rows.independent and table.forced is None:
        importance = with_inherited_scores(terms, importance, owners)

    fit = fit_scaled_lasso(terms, outputs, weights)
    z = effect_z(terms, fit, weights)

    pairs = np.zeros(n_owners, np.float32)
    if table.is_pairable.any():
        pairable = np.tile(table.is_pairable, 2)
        of_terms = pair_scores(
            ShadowedTerms(table.pairable_terms, donors),
            residuals=fit.residuals * (weights * rows.count) / fit.noise,
            promise=partner_promise(z[:, pairable], importance, owners[pairable]),
            in_clear_pair=None if in_clear_pair is None else in_clear_pair[owners[pairable]],
        )
        np.maximum.at(pairs, owners[pairable], of_terms)

    scores = [importance, pooled_scores(z, owners, n_owners), pairs]
    if table.forced is not None:
        # The question is what a column adds to the forced ones, but the Lasso holds all others fixed too. It
        # gives back what columns share only where they clearly correlate, which their residuals seldom do.
        scores.append(pooled_scores(lone_z(terms, outputs, weights), owners, n_owners))
    if table.within_terms is not None and rows.groups is not None:
        # Differences between a few groups can drown an effect that is plain inside each of them.
        terms = ShadowedTerms(table.within_terms, donors)
        fit = fit_scaled_lasso(terms, _less_group_means(outputs, rows.groups), weights)
        scores.append(pooled_scores(effect_z(terms, fit, weights), owners, n_owners))
    return scores


def _forest_importance(
    table: RoundTable,
    outputs: np.ndarray,
    donors: Donors,
    owners: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    dataset = table.dataset
    binned, weights, rows = dataset.binned(), dataset.weights, dataset.rows
    if len(outputs) > 1:
        targets, n_classes = dataset.target.values, dataset.target.n_classes
    else:
        targets, n_classes = outputs[0], 0
    if dataset.n_rows > FOREST_ROWS:
        sample, class_factors = rows.sample(FOREST_ROWS, rng)
        binned, targets, rows = binned.take(sample), targets[sample], rows.take(sample)
        weights = reweighted(None if weights is None else weights[sample], class_factors)
        strata = None if table.strata is None else table.strata[sample]
        donors = _draw_donors(table, rows, binned, strata, rng)
    both = with_shadows(binned, donors.usual)
    if donors.is_scheduled is not None and isinstance(both.codes, np.ndarray):
        features = np.flatnonzero(donors.is_scheduled[dataset.column_of_feature])
        both.codes[len(dataset.column_of_feature) + features] = both.codes[features][:, donors.rotated]
    # With exposure, a column that predicts it tells quiet leaves from wild ones, which must not count.
    count_spread = dataset.target.own_weights is None
    if not count_spread:
        targets = targets - np.average(targets, weights=weights)
    training = make_training(both, targets, n_classes, weights)
    return forest_scores(training, owners, rows, rng, count_spread)


def _owners(feature_group_of_column: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The owner of each of `columns`, and then of each one's shadow."""
    real = feature_group_of_column[columns]
    return np.concatenate([real, real + feature_group_of_column.max() + 1])


def _outputs(dataset: Dataset, rng: np.random.Generator) -> np.ndarray:
    """The target as standardised outputs by rows; classes come in random order."""
    outputs = standardised_rows(dataset.target.contrasts(MOST_OUTPUTS, rng))
    return winsorised(outputs) if dataset.target.may_be_winsorised else outputs


def _draw_donors(
    table: RoundTable, rows: Rows, binned: Binned, strata: np.ndarray | None, rng: np.random.Generator
) -> Donors:
    """`rows`, `binned` and `strata` are the table's, or those of a sample of it."""
    # A schedule can matter only where the target varies within the groups.
    if table.within_terms is not None and rows.time is None:
        return donors_of_groups(rows, binned, table.dataset.column_of_feature, rng)
    if strata is None:
        return Donors(rows.shuffle(rng, keep_order=True))
    donors = np.empty(rows.count, np.int64)
    donors[np.argsort(strata, kind="stable")] = np.lexsort((rng.random(rows.count), strata))
    return Donors(donors)


def varies_within(values: np.ndarray, groups: np.ndarray) -> bool:
    """In more than a few groups. Otherwise a score within groups would rest on those few."""
    one_of_each = np.empty(groups.max() + 1, values.dtype)
    one_of_each[groups] = values
    n_varying = len(np.unique(groups[one_of_each[groups] != values]))
    return n_varying >= min(8, len(one_of_each) / 2)


def _less_group_means(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Standardised again; a vector that is constant in each group becomes zero."""
    sizes = np.bincount(groups)
    means = summing_matrix(groups, len(sizes)) @ vectors.T.astype(np.float64) / sizes[:, None]
    deviations = vectors - means.T[:, groups]
    deviations[deviations.var(axis=1) <= 1e-10] = 0
    return standardised_rows(deviations)
