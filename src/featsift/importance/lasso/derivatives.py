"""The gradient and Hessian at a fitted Lasso, and the gradient's variance, from one pass over the rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from featsift.dataset.resampling import Rows
from featsift.importance.lasso.related_rows import bucket_variances, held_out_residuals
from featsift.importance.lasso.term_grouping import TermGrouping
from featsift.models.linear.block import TermBlock
from featsift.models.linear.design import Design
from featsift.models.linear.model import LinearModel
from featsift.models.linear.path import Path
from featsift.models.linear.terms import DENSE_SHARE

# With fewer rows than this for each coefficient, refitting without the penalty would overfit.
ROWS_TO_REFIT = 10
# The most values in a table of leaders, or of buckets, by terms.
MOST_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Leaders:
    """The feature groups with most weight in the model.

    Each one's part of the score is `loading * profile`, where the profile is a mix of its terms that has
    variance 1.
    """

    feature_groups: np.ndarray
    loadings: np.ndarray  # (outputs, leaders)
    correlations: np.ndarray  # (leaders, terms): of the profiles with the terms
    hessian: np.ndarray  # (leaders, leaders): among the profiles, averaged over outputs and scaled to match
    hessian_with_terms: np.ndarray  # (leaders, terms), in the same way
    neg_gradient: np.ndarray  # (outputs, leaders): the mean of profile times residual


@dataclass(frozen=True, eq=False)
class Derivatives:
    """Arrays are (outputs, terms) unless they say otherwise."""

    neg_gradient: np.ndarray  # the mean of term times residual
    hessian_diagonal: np.ndarray
    intercept_hessian: np.ndarray  # for each output
    variances: np.ndarray  # of the gradient, if the model is right about which rows are noisy
    robust_variances: np.ndarray  # the same from each row's own residual
    row_counts: np.ndarray  # for each term, its rows that are not zero; infinite where they are many
    inflation: np.ndarray | None  # for each term, the factor by which related rows raise the variance
    leaders: Leaders
    coefs_per_row: float  # and output
    can_refit: bool


class _RowValues(NamedTuple):
    """The last axis of each runs over rows."""

    weights: np.ndarray  # they sum to 1
    residuals: np.ndarray
    errors: np.ndarray  # the residuals, held out where rows are related
    hessians: np.ndarray  # for each output, or one for all where they are constant
    hessian_weights: np.ndarray  # weights times the Hessians of all outputs; they sum to 1
    bucket: np.ndarray  # empty where rows are independent

    def take(self, rows: slice) -> "_RowValues":
        return _RowValues(*[array[..., rows] for array in self])


def derivatives_at(path: Path, index: int, grouping: TermGrouping, rows: Rows) -> Derivatives:
    """At the model for `path.alphas[index]`."""
    model = path.model(index)
    n_outputs = len(model.coefs)
    n_terms = len(grouping.terms)
    most_buckets = _most_buckets(n_terms)
    buckets = None if rows.independent else rows.buckets(most_buckets)
    by_row = _row_values(path, index, model, None if buckets is None else buckets.of_row)
    noise = np.square(by_row.errors) @ by_row.weights
    intercept_hessian = by_row.hessians @ by_row.weights
    coefs_per_row = np.count_nonzero(model.coefs[:, 1:]) / n_outputs / rows.count
    can_refit = bool(coefs_per_row * ROWS_TO_REFIT <= 1)

    leading, profiles, loadings = _leading_profiles(model, grouping)
    # The dependence among rows is measured on the noisiest few outputs.
    noisiest = np.argsort(-noise)[: max(1, min(4, MOST_CELLS // (most_buckets * (n_terms + 1))))]
    n_buckets = 0 if buckets is None else buckets.count
    totals: dict[str, np.ndarray] = {}
    for sums in path.design.map_batches(_sum_batch, by_row.take, model, profiles, noisiest, n_buckets):
        _add_into(totals, sums)

    # The intercept is fitted too, so every term counts about its own mean.
    hessian_sums, _ = totals["hessian"]
    centres = hessian_sums[:, 1:] / hessian_sums[:, :1]

    def about_centres(name: str) -> np.ndarray:
        sums, squares = totals[name]
        centred = squares[:, 1:] - 2 * centres * sums[:, 1:] + centres**2 * sums[:, :1]
        return np.broadcast_to(np.maximum(centred, 0), (n_outputs, n_terms))

    variances = about_centres("variances") * _dispersion(model, noise, intercept_hessian, can_refit)
    inflation = None
    if buckets is not None:
        by_bucket = totals["buckets"].reshape(len(noisiest) + 1, n_buckets, -1).swapaxes(0, 1)
        related = bucket_variances(by_bucket, buckets, by_row.weights, rows.time is not None)
        inflation = related.sum(axis=0) / np.maximum(variances[noisiest].sum(axis=0), 1e-300)

    counts = totals["counts"]
    return Derivatives(
        neg_gradient=totals["neg_gradient"][:, 1:],
        hessian_diagonal=about_centres("hessian"),
        intercept_hessian=np.broadcast_to(intercept_hessian, n_outputs),
        variances=variances,
        robust_variances=about_centres("robust_variances"),
        row_counts=np.where(counts > DENSE_SHARE * rows.count, np.inf, np.maximum(counts, 1)),
        inflation=inflation,
        leaders=_leaders(model, leading, profiles, loadings, totals),
        coefs_per_row=coefs_per_row,
        can_refit=can_refit,
    )


def _most_buckets(n_terms: int) -> int:
    """Each term has a sum for each bucket, so a wide table gets fewer."""
    if n_terms < 10_000:
        return 256
    return 64 if n_terms < 100_000 else 25


def _row_values(path: Path, index: int, model: LinearModel, bucket: np.ndarray | None) -> _RowValues:
    weights = path.response.observation_shares()
    targets, predictions = path.response.expectations(model.scores(path.design))
    residuals = targets - predictions
    residuals -= (residuals @ weights)[:, None]
    if model.loss.has_constant_hessian:
        hessians = np.ones((1, len(weights)))
    else:
        hessians = model.loss.hessian(predictions) + 1e-12
    hessian_weights = weights * hessians.sum(axis=0) / (hessians @ weights).sum()
    if bucket is None:
        return _RowValues(weights, residuals, residuals, hessians, hessian_weights, np.arange(0))
    errors = held_out_residuals(path, index, residuals)
    return _RowValues(weights, residuals, errors, hessians, hessian_weights, bucket)


def _dispersion(
    model: LinearModel, noise: np.ndarray, intercept_hessian: np.ndarray, can_refit: bool
) -> np.ndarray | float:
    """A row's variance over its Hessian, as in a quasi-likelihood."""
    if model.loss.has_constant_hessian:
        return noise[:, None]
    dispersion = noise.sum() / intercept_hessian.sum()
    # Classes that are nearly separable leave residuals too small to trust.
    return max(dispersion, 1) if can_refit else dispersion


def _leading_profiles(
    model: LinearModel, grouping: TermGrouping
) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
    """The leaders, each one's profile (from the output that leans on it most), and their loadings."""
    coefs = model.coefs[:, 1:]
    width = model.coefs.shape[1]
    feature_group = grouping.feature_group_of_term
    effects = grouping.effects(model)
    variances = grouping.total(coefs * effects)
    sizes = variances.sum(axis=0)
    most = min(300, max(20, MOST_CELLS // width))
    leading = np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes > 1e-24))]
    leader_of = np.full(grouping.n_feature_groups, -1)
    leader_of[leading] = np.arange(len(leading))

    main_coefs = coefs[variances.argmax(axis=0)[feature_group], np.arange(width - 1)]
    terms = np.flatnonzero((leader_of[feature_group] >= 0) & (main_coefs != 0))
    values = main_coefs[terms] / np.sqrt(variances.max(axis=0)[feature_group[terms]])
    profiles = sparse.csr_array((values, (leader_of[feature_group[terms]], 1 + terms)), (len(leading), width))
    return leading, profiles, effects @ profiles[:, 1:].T


def _leaders(
    model: LinearModel,
    leading: np.ndarray,
    profiles: sparse.csr_array,
    loadings: np.ndarray,
    totals: dict[str, np.ndarray],
) -> Leaders:
    """A profile of correlated terms has variance 1 only once it is divided by its measured spread."""
    fill, centre, scale = model.scaling
    products = totals["profile_products"]
    covariances = products[:, 1:] - np.outer(products[:, 0], (fill - centre) * scale)
    spreads = np.sqrt(np.maximum(profiles[:, 1:].multiply(covariances).sum(axis=1), 1e-24))
    correlations = covariances / spreads[:, None]
    if model.loss.has_constant_hessian:
        with_terms = correlations
    else:
        products = totals["profile_hessians"]
        with_terms = (products[:-1, 1:] - np.outer(products[:-1, 0], products[-1, 1:])) / spreads[:, None]
    return Leaders(
        feature_groups=leading,
        loadings=loadings * spreads,
        correlations=correlations,
        hessian=with_terms @ profiles[:, 1:].T / spreads,
        hessian_with_terms=with_terms,
        neg_gradient=totals["neg_gradient"] @ profiles.T / spreads,
    )


def _sum_batch(
    design: Design,
    by_row: _RowValues,
    model: LinearModel,
    profiles: sparse.csr_array,
    bucketed_outputs: np.ndarray,
    n_buckets: int,
) -> dict[str, np.ndarray]:
    """Sums over the rows of one batch, for the intercept and every standardised term."""
    standardised_zero = ((-model.terms.shift - model.scaling.fill) * model.scaling.scale)[
        : model.terms.n_dense
    ]
    totals: dict[str, np.ndarray] = {}
    for span, block in design.standardised_blocks(model.scaling):
        rows = by_row.take(span)
        profile_values = block.combine_sparsely(profiles)
        dense_counts = np.count_nonzero(block.dense[1:] != standardised_zero[:, None], axis=1)
        sums = {
            "neg_gradient": block.correlate(rows.residuals * rows.weights),
            "counts": np.r_[dense_counts, np.diff(block.starts)],
            "profile_products": block.correlate(profile_values * rows.weights),
        }
        if not model.loss.has_constant_hessian:
            vectors = np.vstack([profile_values * rows.hessian_weights, rows.hessian_weights])
            sums["profile_hessians"] = block.correlate(vectors)
        squared = block.squared()
        row_factors = {
            "hessian": rows.hessians * rows.weights,
            "variances": rows.hessians * rows.weights**2,
            "robust_variances": np.square(rows.errors * rows.weights),
        }
        for name, factors in row_factors.items():
            sums[name] = np.array([block.correlate(factors), squared.correlate(factors)])
        if n_buckets:
            vectors = np.vstack([rows.errors[bucketed_outputs] * rows.weights, rows.weights])
            sums["buckets"] = _products_by_bucket(block, vectors, rows.bucket, n_buckets)
        _add_into(totals, sums)
    return totals


def _products_by_bucket(
    block: TermBlock, vectors: np.ndarray, bucket: np.ndarray, n_buckets: int
) -> np.ndarray:
    """(vectors x buckets, terms): each vector's dot product with each term, within each bucket."""
    n_vectors, n_rows = vectors.shape
    slots = (bucket + n_buckets * np.arange(n_vectors)[:, None]).ravel()
    rows = np.tile(np.arange(n_rows), n_vectors)
    by_bucket = sparse.csr_array((vectors.ravel(), (slots, rows)), (n_vectors * n_buckets, n_rows))
    return np.hstack([by_bucket @ block.dense.T, (by_bucket @ block.sparse_part().T).toarray()])


def _add_into(totals: dict[str, np.ndarray], sums: dict[str, np.ndarray]) -> None:
    for name, part in sums.items():
        if name in totals:
            totals[name] += part
        else:
            totals[name] = part
