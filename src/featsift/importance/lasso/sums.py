"""One pass over the rows, for all that the Lasso's scores and intervals need beyond its coefficients."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from featsift.dataset.resampling import Buckets, Rows
from featsift.dataset.resampling.buckets import t_quantile
from featsift.importance.lasso.layout import Layout
from featsift.models.linear.design import DENSE_SHARE, Design
from featsift.models.linear.loss_codes import predictions_of
from featsift.models.linear.model import LinearModel, standard_blocks
from featsift.models.linear.path import Path

# With fewer rows than this for each coefficient, refitting without the penalty would overfit.
ROWS_TO_REFIT = 10
MOST_LEADERS = 300
MOST_CELLS = 4_000_000
# The dependence among rows is measured on this many of the outputs.
BUCKETED_OUTPUTS = 4


@dataclass(frozen=True, eq=False)
class Leaders:
    """The units with most weight in the model. Each one's part of the score is `loading * profile`."""

    units: np.ndarray
    loadings: np.ndarray  # (outputs, leaders)
    crosses: np.ndarray  # (leaders, terms): correlations of profiles, which have variance 1, with terms
    # These two weigh rows by the loss's curvature.
    covariance: np.ndarray
    bent_crosses: np.ndarray
    slopes: np.ndarray  # (outputs, leaders): the mean of profile times residual


@dataclass(frozen=True, eq=False)
class Sums:
    """Arrays are (outputs, terms) unless they say otherwise."""

    slopes: np.ndarray  # the mean of term times residual
    curvatures: np.ndarray
    total_curvatures: np.ndarray  # for each output
    variances: np.ndarray  # of `slopes`, if the model is right about which rows are noisy
    robust_variances: np.ndarray  # the same from each row's own residual
    counts: np.ndarray  # for each term, its rows that are not zero; infinite where they are many
    inflation: np.ndarray | None  # for each term, the factor by which related rows raise the variance
    leaders: Leaders
    used_share: float  # coefficients for each row and output
    can_refit: bool


def sum_over_rows(path: Path, index: int, layout: Layout, rows: Rows) -> Sums:
    model, response, n_terms = path.model(index), path.response, len(layout.terms)
    weights, targets = response.weights / response.weights.sum(), response.read(slice(None))
    predicted = predictions_of(model.loss, model.scores(path.design))
    residuals = targets - predicted
    residuals -= (residuals @ weights)[:, None]
    # Under squared loss every output has the same curvature, and its noise is the same in each row.
    heights = np.ones((1, rows.count)) if model.loss == "squared" else predicted * (1 - predicted) + 1e-12
    errors = residuals if rows.independent else _held_out_errors(path, index, targets, residuals)
    noise, expected = np.square(errors) @ weights, heights @ weights
    used_share = np.count_nonzero(model.coefs[:, 1:]) / len(targets) / rows.count
    can_refit = bool(used_share * ROWS_TO_REFIT <= 1)
    dispersion = noise[:, None] if model.loss == "squared" else noise.sum() / expected.sum()
    if model.loss != "squared" and can_refit:
        # Classes that are nearly separable leave residuals too small to trust.
        dispersion = max(dispersion, 1)
    bend = weights * heights.sum(axis=0) / expected.sum()

    units, directions, loadings = _leading_directions(model, layout)
    n_buckets = 256 if n_terms < 10_000 else 64 if n_terms < 100_000 else 25
    buckets = None if rows.independent else rows.buckets(n_buckets)
    bucketed = np.argsort(-noise)[: max(1, min(BUCKETED_OUTPUTS, MOST_CELLS // (n_buckets * (n_terms + 1))))]
    zeros = ((-layout.terms.shift - model.scaling.fill) * model.scaling.scale)[: layout.terms.n_dense, None]
    by_row = weights, residuals, errors, heights, bend, None if buckets is None else buckets.of_row
    totals: dict[str, np.ndarray] = {}
    for found in path.design.map_parts(
        _sum_part,
        lambda span: [None if array is None else array[..., span] for array in by_row],
        model, directions, zeros, bucketed, 0 if buckets is None else buckets.count,
    ):  # fmt: skip
        _add(totals, found)

    # The intercept is fitted too, so every term counts about its own mean.
    centres = totals["curvatures"][0, :, 1:] / totals["curvatures"][0, :, :1]

    def centred(name: str) -> np.ndarray:
        firsts, seconds = totals[name]
        about_centre = seconds[:, 1:] - 2 * centres * firsts[:, 1:] + centres**2 * firsts[:, :1]
        return np.broadcast_to(np.maximum(about_centre, 0), (len(targets), n_terms))

    variances, inflation = centred("variances") * dispersion, None
    if buckets is not None:
        sums = totals["buckets"].reshape(len(bucketed) + 1, buckets.count, -1).swapaxes(0, 1)
        related = _variances_of_related_rows(sums, buckets, weights, rows.time is not None)
        inflation = related.sum(axis=0) / np.maximum(variances[bucketed].sum(axis=0), 1e-300)

    means = (model.scaling.fill - model.scaling.centre) * model.scaling.scale
    crosses = totals["crosses"][:, 1:] - np.outer(totals["crosses"][:, 0], means)
    spreads = np.sqrt(np.maximum(directions[:, 1:].multiply(crosses).sum(axis=1), 1e-24))
    crosses /= spreads[:, None]
    bent = crosses
    if model.loss != "squared":
        products = totals["bent crosses"]
        bent = (products[:-1, 1:] - np.outer(products[:-1, 0], products[-1, 1:])) / spreads[:, None]
    slopes = totals["slopes"] @ directions.T / spreads
    leaders = Leaders(units, loadings * spreads, crosses, bent @ directions[:, 1:].T / spreads, bent, slopes)
    total_curvatures = np.broadcast_to(expected, len(targets))
    return Sums(
        totals["slopes"][:, 1:],
        centred("curvatures"),
        total_curvatures,
        variances,
        centred("robust"),
        np.where(totals["counts"] > DENSE_SHARE * rows.count, np.inf, np.maximum(totals["counts"], 1)),
        inflation,
        leaders,
        used_share,
        can_refit,
    )


def _sum_part(
    design: Design,
    by_row: list,
    model: LinearModel,
    directions: sparse.csr_array,
    zeros: np.ndarray,
    bucketed: np.ndarray,
    n_buckets: int,
) -> dict[str, np.ndarray]:
    weights, residuals, errors, heights, bend, of_row = by_row
    totals: dict[str, np.ndarray] = {}
    for span, block in standard_blocks(design, model.scaling):
        weight, squared = weights[span], block.squared()
        profiles = block.combine_sparsely(directions)
        found = {
            "slopes": block.correlate(residuals[:, span] * weight),
            "counts": np.r_[np.count_nonzero(block.dense[1:] != zeros, axis=1), np.diff(block.starts)],
            "crosses": block.correlate(profiles * weight),
        }
        if model.loss != "squared":
            found["bent crosses"] = block.correlate(np.vstack([profiles * bend[span], bend[span]]))
        for name, vectors in {
            "curvatures": heights[:, span] * weight,
            "variances": heights[:, span] * weight**2,
            "robust": np.square(errors[:, span] * weight),
        }.items():
            found[name] = np.array([block.correlate(vectors), squared.correlate(vectors)])
        if of_row is not None:
            vectors = np.vstack([errors[bucketed, span] * weight, weight])
            owners = of_row[span] + n_buckets * np.arange(len(vectors))[:, None]
            at = owners.ravel(), np.tile(np.arange(len(weight)), len(vectors))
            spread = sparse.csr_array((vectors.ravel(), at), (n_buckets * len(vectors), len(weight)))
            found["buckets"] = np.hstack([spread @ block.dense.T, (spread @ block.sparse_part().T).toarray()])
        _add(totals, found)
    return totals


def _add(totals: dict[str, np.ndarray], found: dict[str, np.ndarray]) -> None:
    for name, part in found.items():
        totals[name] = np.add(totals[name], part, out=part) if name in totals else part


def _leading_directions(
    model: LinearModel, layout: Layout
) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
    """The leaders, each one's profile (from the output that leans on it most), and their loadings."""
    coefs, effects = model.coefs[:, 1:], layout.effects(model)
    variances = layout.total(coefs * effects)
    sizes = variances.sum(axis=0)
    most = min(MOST_LEADERS, max(20, MOST_CELLS // model.coefs.shape[1]))
    units = np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes > 1e-24))]
    leader_of_unit = np.full(layout.n_feature_groups, -1)
    leader_of_unit[units] = np.arange(len(units))
    main = coefs[variances.argmax(axis=0)[layout.feature_group_of_term], np.arange(coefs.shape[1])]
    terms = np.flatnonzero((leader_of_unit[layout.feature_group_of_term] >= 0) & (main != 0))
    at = leader_of_unit[layout.feature_group_of_term[terms]], 1 + terms
    lengths = np.sqrt(variances.max(axis=0))
    values = main[terms] / lengths[layout.feature_group_of_term[terms]]
    directions = sparse.csr_array((values, at), (len(units), model.coefs.shape[1]))
    return units, directions, effects @ directions[:, 1:].T


def _held_out_errors(path: Path, index: int, targets: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """A fit absorbs much of the noise that related rows share, so residuals must come from outside it."""
    errors = residuals.copy()
    for fold, (_, test) in enumerate(path.splits, 1):
        model = path.model(index, fold)
        errors[:, test] = targets[:, test] - predictions_of(model.loss, model.scores(path.design)[:, test])
    return errors


def _variances_of_related_rows(
    sums: np.ndarray, buckets: Buckets, weights: np.ndarray, is_timed: bool
) -> np.ndarray:
    """`sums` is (buckets, outputs + 1, 1 + terms): of each output's errors, then of 1, times [1, terms].

    The result is widened by as much as Student's t is wider than the normal.
    """
    means = sums[:, -1, 1:].sum(axis=0)
    sums = np.concatenate([sums[..., :1], sums[..., 1:] - sums[..., :1] * means], axis=-1)
    variances = np.square(buckets.standard_error(sums[:, :-1, 1:], weights))
    n_feature_groups = np.full(variances.shape, float(min(buckets.shape)))
    if is_timed:
        # Periods are not independent where a column and the errors both drift.
        likeness = _likeness_of_neighbours(sums.reshape(-1, buckets.shape[-1], *sums.shape[1:]).sum(axis=0))
        likeness = np.maximum(likeness[:-1, 1:], likeness[:-1, :1] * likeness[-1, 1:])
        persistence = (1 + likeness) / (1 - likeness)
        variances, n_feature_groups = (
            variances * persistence,
            np.minimum(n_feature_groups, buckets.shape[-1] / persistence),
        )
    quantiles = np.array(
        [
            t_quantile(max(count - 1, min(3, min(buckets.shape) - 1)))
            for count in range(min(buckets.shape) + 1)
        ]
    )
    return variances * (quantiles[n_feature_groups.astype(np.int64)] / 1.96) ** 2


def _likeness_of_neighbours(sums: np.ndarray) -> np.ndarray:
    """The correlation of each period with the next, corrected for the bias of a short series."""
    deviations = sums - sums.mean(axis=0)
    likeness = (deviations[1:] * deviations[:-1]).sum(axis=0) / (np.square(deviations).sum(axis=0) + 1e-300)
    return np.clip(likeness + (1 + 3 * likeness) / len(sums), 0, 0.9)
