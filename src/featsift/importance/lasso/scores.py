"""The Lasso's part of `rank`."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.importance.lasso.evidence import LassoEvidence, weigh_evidence
from featsift.importance.lasso.extremes import without_extreme_rows
from featsift.importance.lasso.layout import Layout
from featsift.models.linear.path import Path
from featsift.models.linear.tuning import bounded_sample, quick_path
from featsift.results.records import LassoCurve, Notice
from featsift.runtime.parallel import Runner, single_threaded_blas

CURVE_COLUMNS = 12


@dataclass(frozen=True, eq=False)
class LassoScores(LassoEvidence):
    skill: float  # of the chosen model on held-out rows: 1 - loss / loss of guessing
    gap: float  # in the units of the objective
    curve: LassoCurve
    unit: str
    n_rows: int  # that were used, which may be a sample
    notices: list[Notice]
    by_unit: LassoEvidence  # of each feature group as a whole, and of each other column


def score_by_lasso(
    dataset: Dataset, seed: int, runner: Runner, units: FeatureGroups | None = None
) -> LassoScores:
    """For each column, and for each of `units`."""
    sample = bounded_sample(dataset, seed)
    message = f"The Lasso used {sample.n_rows:,} of the {dataset.n_rows:,} rows."
    sampled = [Notice("rows_sampled", message)] * (sample.n_rows < dataset.n_rows)
    sample = without_extreme_rows(sample)
    with single_threaded_blas():
        path = quick_path(sample, seed, runner)
        best, layout = path.best(), Layout.create(sample, path.design.terms)
        evidence = by_unit = weigh_evidence(path, best, layout, sample.rows)
        if units is not None and len(units.names) < len(dataset.names):
            by_unit = weigh_evidence(path, best, Layout.create(sample, path.design.terms, units), sample.rows)
    curve = curve_of(path, best, layout, dataset.names, evidence.size)
    gap = float(path.in_target_units(path.gap(best)))
    return LassoScores(
        **vars(evidence),
        skill=path.skill(best),
        gap=gap,
        by_unit=by_unit,
        curve=curve,
        unit=unit_of(path),
        n_rows=sample.n_rows,
        notices=sampled + sample.notices[len(dataset.notices) :],
    )


def unit_of(path: Path, standardize: bool = True) -> str:
    response = path.response
    what = (
        "log odds"
        if response.loss != "squared"
        else "probability"
        if response.n_outputs > 1
        else "target units"
    )
    return f"{what} per standard deviation" if standardize else f"{what} per unit of the column"


def held_out_curve(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The mean squared error or the log loss at each penalty, and its standard error."""
    factor = 2 if path.response.loss == "squared" else 1
    losses, errors = path.fold_losses.mean(axis=0), path.loss_errors()
    return path.in_target_units(factor * losses), path.in_target_units(factor * errors)


def curve_of(path: Path, best: int, layout: Layout, names: list[str], size: np.ndarray) -> LassoCurve:
    leading = np.argsort(-size, kind="stable")[: min(CURVE_COLUMNS, np.count_nonzero(size))]
    is_signed = (layout.n_terms[leading] == 1) & (path.response.n_outputs == 1)
    lines = []
    for index in range(len(path.alphas)):
        model = path.model(index)
        effects = layout.effects(model)
        sizes = layout.sizes(effects, model)[leading]
        lines.append(np.where(is_signed, effects[0, layout.a_term[leading]], sizes) * model.unit)
    losses, errors = held_out_curve(path)
    return LassoCurve(
        alphas=path.alphas.tolist(),
        cv_loss=losses.tolist(),
        cv_error=errors.tolist(),
        alpha=float(path.alphas[best]),
        loss="mean squared error" if path.response.loss == "squared" else "log loss",
        coefficients={
            names[at]: line.tolist() for at, line in zip(leading, np.transpose(lines), strict=True)
        },
    )
