"""The scores that `rank` gives by default, and the order that they make together."""

from collections.abc import Collection
from typing import Any

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.vectors import normalised_rows
from featsift.importance.forest.scores import Estimate, default_forest_settings
from featsift.importance.forest.shared_scores import Families
from featsift.importance.forest.unbiased import UNITS, default_repeats, steadied, unbiased_scores
from featsift.importance.lasso.scores import score_by_lasso
from featsift.importance.mda.conditional import conditional_mda
from featsift.importance.ranking.findings import Findings
from featsift.results import ModelScore, Notice
from featsift.runtime.parallel import Runner
from featsift.screening.related.clusters import find_clusters

# What a column adds to the others is worked out for this many of the leading ones.
CONDITIONAL_COLUMNS = 100
TITLES = {"gini_corrected": "corrected Gini", "mda": "MDA"}


def default_findings(
    dataset: Dataset,
    methods: Collection[str],
    units: FeatureGroups,
    scoring: Any,
    light: bool,
    seed: int,
    runner: Runner,
) -> Findings:
    clusters = find_clusters(dataset, runner, seed)
    steady = steadied(dataset, clusters, runner)
    findings = Findings(notices=steady.notices[len(dataset.notices) :])
    evidence: dict[str, np.ndarray] = {}
    skills: list[tuple[float, bool, str]] = []  # the skill, whether it is clear of chance, the model
    settings = default_forest_settings(steady)
    groups = Families.create(np.arange(len(clusters)), units)
    own_strength = None  # by which the members of a feature group share its scores

    if "gini" in methods or "mda" in methods:
        n_repeats = default_repeats(steady) if "mda" in methods and scoring is None else 0
        scores = unbiased_scores(
            steady, clusters, units, settings, seed, runner, n_repeats=n_repeats, skill=True
        )
        if "gini" in methods:
            findings.add_estimate("gini", UNITS["gini"], scores.forest.plain_gini(np.arange(len(clusters))))
        for method in scores.whole:
            if method.removesuffix("_corrected") in methods:
                findings.add_estimate(method, UNITS[method], scores.by_column(method))
                evidence[method] = _over_noise(scores.by_column(method))
        findings.clusters = scores.clusters(dataset.names)
        own_strength = scores.forest.corrected_gini.sum(0)
        findings.notices += scores.forest.notices
        if skill := scores.forest.skill:
            skills.append((float(skill.values[0]), skill.values[0] > skill.half_widths[0], "forest"))
        if "mda" in methods and scoring is not None:
            from featsift.importance.mda.api import scored_settings
            from featsift.importance.mda.scored import scored_mda

            families = scores.families.as_units(dataset.names)
            found = scored_mda(
                dataset, scored_settings(dataset, runner), cv=None, scoring=scoring, relative=False,
                n_repeats=5, units=families, conditional=False, seed=seed, runner=runner,
            )  # fmt: skip
            estimate = scores.families.by_column(
                Estimate(found.values, (found.high - found.low) / 2), scores.parts
            )
            findings.add_estimate("mda", found.unit, estimate)
            evidence["mda"] = _over_noise(estimate)

    if "lasso" in methods:
        lasso = score_by_lasso(steady, seed, runner, units)
        if own_strength is None:
            shown = lasso.values / max(lasso.values.max(), np.finfo(float).tiny)
            findings.clusters = Families.create(clusters, units).described(dataset.names, shown, {})
        whole, parts = lasso.by_unit, groups.parts(lasso.values)
        findings.add_by_unit("lasso", lasso.unit, np.c_[whole.values, whole.low, whole.high], units, parts)
        findings.lasso_signs, findings.lasso_path = lasso.sign, lasso.curve
        evidence["lasso"] = whole.z[units.of_column] * parts
        findings.notices += lasso.notices
        # A skill of s from n independent rows has a standard error of about 2 * sqrt(s / n).
        n_independent = min(steady.rows.bag_plan.n_blocks.min(initial=lasso.n_rows), _effective_rows(steady))
        skills.append((lasso.skill, lasso.skill * n_independent > (2 * 1.645) ** 2, "Lasso"))
    findings.strength, findings.order = _combined(evidence)
    if "mda" in methods and own_strength is not None and not light:
        _add_conditional(findings, steady, units, groups.parts(own_strength), seed, runner)
    _add_model(findings, steady, skills)
    return findings


def _combined(evidence: dict[str, np.ndarray]) -> tuple[np.ndarray, str]:
    """The strength of each column, and a sentence on how it is reached."""
    forest = [method for method in evidence if method != "lasso"]
    titles = " and ".join(TITLES[method] for method in forest)
    strength = sum(evidence[method] for method in forest) / max(1, len(forest))
    if "lasso" not in evidence:
        return np.asarray(strength), f"By {titles}" + (
            ", each over its typical noise." if forest[1:] else "."
        )
    # Forest scores grow with the square of an effect, so the Lasso's z is squared to match. Once it is
    # beyond doubt it grows slowly, and the forests, which see more than straight lines, judge the size.
    z = evidence["lasso"]
    strength = strength + np.minimum(z * np.abs(z) / 2, 8 + z)
    if not forest:
        return strength, "By the strength of the evidence in the debiased Lasso."
    return strength, f"By {titles}, measured against their typical noise, plus the debiased Lasso's evidence."


def _over_noise(estimate: Estimate) -> np.ndarray:
    """One scale serves all columns, so that a method's own order is kept."""
    half_widths = estimate.half_widths[estimate.half_widths > 0]
    return estimate.values / (np.median(half_widths) / 2 if len(half_widths) else 1)


def _add_conditional(
    findings: Findings, dataset: Dataset, units: FeatureGroups, parts: np.ndarray, seed: int, runner: Runner
) -> None:
    in_order = units.of_column[np.argsort(-findings.strength, kind="stable")]
    leading = np.array(list(dict.fromkeys(in_order.tolist()))[:CONDITIONAL_COLUMNS])
    (values, half_widths), notices = conditional_mda(dataset, units, leading, None, seed, runner)
    by_unit = np.full((len(units.names), 3), np.nan)
    by_unit[leading] = np.c_[values, values - half_widths, values + half_widths]
    findings.add_by_unit("mda_conditional", UNITS["mda_conditional"], by_unit, units, parts)
    findings.notices += notices


def _add_model(findings: Findings, dataset: Dataset, skills: list[tuple[float, bool, str]]) -> None:
    if not skills:
        return
    skill, _, model = max(skills)
    metric = "r2" if not dataset.target.classes else "Brier skill" if model == "forest" else "log-loss skill"
    findings.model = ModelScore(metric, skill, 0.0, model)
    if not any(is_clear for _, is_clear, _ in skills):
        message = "No model clearly beats guessing on unseen rows, so this ranking is unreliable."
        if _one_row_dominates(dataset):
            message += (
                f" One row holds most of the variation in {dataset.target.name!r}; correct or drop that row,"
                " or predict a logarithm."
            )
        findings.notices.insert(0, Notice("no_better_than_guessing", message))


def _effective_rows(dataset: Dataset) -> float:
    """Kish's count: a few heavy rows, or a few large groups, are worth little more than their number."""
    groups = dataset.rows.groups
    totals = dataset.weights if groups is None else np.bincount(groups, dataset.weights)
    return dataset.n_rows if totals is None else float(totals.sum() ** 2 / np.square(totals).sum())


def _one_row_dominates(dataset: Dataset) -> bool:
    if dataset.target.classes or dataset.target.is_prewhitened or dataset.n_rows < 30:
        return False
    return bool(np.square(normalised_rows(dataset.target.values[None])).max() > 0.5)
