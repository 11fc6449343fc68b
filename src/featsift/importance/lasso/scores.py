"""The Lasso's part of `rank`."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset import Dataset, FeatureGroups, Target
from featsift.importance.lasso.evidence import LassoEvidence, gather_evidence
from featsift.importance.lasso.extremes import without_extreme_rows
from featsift.importance.lasso.term_grouping import TermGrouping
from featsift.models.linear.path import Path
from featsift.models.linear.tuning import bounded_sample, quick_path
from featsift.results.records import LassoCurve, Notice
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.parallel import Runner


@dataclass(frozen=True, eq=False)
class LassoScores(LassoEvidence):
    skill: float  # of the chosen model on held-out rows: 1 - loss / loss of guessing
    gap: float  # in the units of the objective
    curve: LassoCurve
    unit: str
    n_rows: int  # that were used, which may be a sample
    notices: list[Notice]
    by_feature_group: LassoEvidence  # of each feature group as a whole, and of each other column


def score_by_lasso(
    dataset: Dataset,
    seed: int,
    runner: Runner,
    feature_groups: FeatureGroups | None = None,
    is_brief: bool = False,
) -> LassoScores:
    """For each column, and for each of `feature_groups`. A brief path has fewer folds and penalties."""
    sample = without_extreme_rows(bounded_sample(dataset, seed))
    with single_threaded_blas():
        if is_brief:
            path = quick_path(sample, seed, runner, n_folds=3, per_decade=6)
        else:
            path = quick_path(sample, seed, runner)
        best = path.best()
        columns = TermGrouping.create(sample, path.design.terms)
        by_column = by_feature_group = gather_evidence(path, best, columns, sample.rows)
        if feature_groups is not None and len(feature_groups.names) < len(dataset.names):
            grouped = TermGrouping.create(sample, path.design.terms, feature_groups)
            by_feature_group = gather_evidence(path, best, grouped, sample.rows)
    return LassoScores(
        **vars(by_column),
        skill=path.skill(best),
        gap=float(path.in_target_units(path.gap(best))),
        by_feature_group=by_feature_group,
        curve=curve_of(path, best, columns, dataset.names, by_column.size),
        unit=unit_of(path, dataset.target),
        n_rows=sample.n_rows,
        notices=sample.notices[len(dataset.notices) :],
    )


def unit_of(path: Path, target: Target, standardize: bool = True) -> str:
    step = "standard deviation" if standardize else "unit of the column"
    unit = path.response.loss.score_unit if target.in_own_units() is target else "log of the target"
    return f"{unit} per {step}"


def held_out_curve(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The held-out loss at each penalty, as the loss's `title` names it, and its standard error."""
    factor = path.response.loss.title_factor
    losses = path.fold_losses.mean(axis=0)
    return path.in_target_units(factor * losses), path.in_target_units(factor * path.loss_errors())


def curve_of(path: Path, best: int, grouping: TermGrouping, names: list[str], size: np.ndarray) -> LassoCurve:
    """What a report draws: the held-out loss, and the paths of the dozen largest coefficients."""
    leading = np.argsort(-size, kind="stable")[: min(12, np.count_nonzero(size))]
    is_signed = (grouping.n_terms[leading] == 1) & (path.response.n_outputs == 1)
    lines = np.empty((len(leading), len(path.alphas)))
    for index in range(len(path.alphas)):
        model = path.model(index)
        effects = grouping.effects(model)
        sizes = grouping.sizes(effects, model)[leading]
        lines[:, index] = np.where(is_signed, effects[0, grouping.last_term[leading]], sizes) * model.unit
    losses, errors = held_out_curve(path)
    return LassoCurve(
        alphas=path.alphas.tolist(),
        cv_loss=losses.tolist(),
        cv_error=errors.tolist(),
        alpha=float(path.alphas[best]),
        loss=path.response.loss.title,
        coefficients={names[position]: line.tolist() for position, line in zip(leading, lines, strict=True)},
    )
