"""What a result says, in the one form that the terminal, the page and the plots all draw."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from featsift.errors import counted
from featsift.report import sentences
from featsift.report.advice import Advice, advice
from featsift.report.explanation_overview import (
    explanation_evidence,
    explanation_headline,
    explanation_measures,
)
from featsift.report.explanations import shape_text
from featsift.report.measures import ONLY_SCORE, Measure, analysis_measures, importance_measure
from featsift.report.targets import TargetView, proof_sentences, served_by
from featsift.report.text import listed, number, sentence
from featsift.report.vocabulary import ALERTS, VERDICTS
from featsift.results import (
    Analysis,
    Cluster,
    ColumnResult,
    EffectOverTime,
    Explanation,
    Importance,
    LassoCurve,
    Notice,
    Score,
    Selection,
)

if TYPE_CHECKING:
    from featsift.importance.lasso.results import LassoPath

Result: TypeAlias = "Analysis | Explanation | Importance | LassoPath"


@dataclass(kw_only=True)
class Overview:
    headline: str
    advice: Advice | None = None  # of a selection
    evidence: list[str] = field(default_factory=list)  # the sentences that back the headline
    proof_terms: str = ""  # what the proof's scores are
    task: str | None = None
    task_details: str = ""  # the rows and classes
    target_description: str = ""
    outcome: str = ""  # what a direction is the direction of
    columns: list[ColumnResult] = field(default_factory=list)  # in rank order
    kept: list[ColumnResult] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    order: str = ""
    clusters: list[Cluster] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # names by reason
    labels: dict[str, str] = field(default_factory=dict)  # what the file says of its columns, by name
    shapes: dict[str, str] = field(default_factory=dict)  # of each effect on the user's model, by name
    lasso: LassoCurve | None = None
    lasso_scale: str = "Standardised coefficient"
    effects_over_time: list[EffectOverTime] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    targets: list[TargetView] = field(default_factory=list)  # if there are several

    def problem(self, task_hint: str = "") -> str:
        """The task, rows and classes as a sentence, with `task_hint` after the task's name."""
        if self.task is None:
            return self.target_description
        return f"{self.task.capitalize()}{task_hint}{self.task_details}. {self.target_description}".strip()

    @property
    def alerts(self) -> list[Notice]:
        """The warnings that stand above the answer."""
        return [notice for code in ALERTS for notice in self.warnings if notice.code == code]

    @property
    def notices(self) -> list[Notice]:
        """The other warnings."""
        return [notice for notice in self.warnings if notice.code not in ALERTS]

    @property
    def trusted(self) -> list[ColumnResult]:
        """The kept columns that are no possible leaks."""
        return [column for column in self.kept if column.verdict != "suspect"]

    @property
    def suspects(self) -> list[ColumnResult]:
        return [column for column in self.kept if column.verdict == "suspect"]

    @property
    def verdicts(self) -> dict[str, int]:
        """How many columns have each verdict that occurs."""
        counts: Counter[str | None] = Counter(column.verdict for column in self.columns)
        return {verdict: counts[verdict] for verdict in VERDICTS if verdict in counts}

    def leading(self, count: int | None) -> list[ColumnResult]:
        """The first `count`, or all. Verdicts go before rank, so that a cut never hides the kept columns."""
        place = {verdict: position for position, verdict in enumerate(VERDICTS)}
        ordered = sorted(self.columns, key=lambda column: place[column.verdict] if column.verdict else 0)
        return ordered[:count] if count else ordered

    def signed_level(self, column: ColumnResult) -> str | None:
        """Of a category's two levels, the one that the sign of its Lasso score is for."""
        levels = (measure.signed_level(column) for measure in self.measures)
        return next((level for level in levels if level is not None), None)

    def clusters_of(self, columns: list[ColumnResult]) -> list[int]:
        """Positions in `clusters`, as first met among `columns`."""
        return list(dict.fromkeys(column.cluster for column in columns if column.cluster is not None))

    @property
    def main_measure(self) -> Measure:
        """The one to draw where there is room for only one: MDA, or else the first but plain Gini."""
        for measure in self.measures:
            if measure.key == "mda":
                return measure
        unbiased = [measure for measure in self.measures if measure.key != "gini"]
        return unbiased[0] if unbiased else self.measures[0]


def overview(result: Result) -> Overview:
    if isinstance(result, Analysis):
        view = _analysis_overview(result)
    elif isinstance(result, Explanation):
        return _explanation_overview(result)
    elif isinstance(result, Importance):
        view = _importance_overview(result)
    else:
        view = _lasso_path_overview(result)
    view.targets = [_target_view(result, name) for name in result.by_target]
    if view.targets:
        view.target_description = ""  # each has its own
    return view


def _target_view(result: "Analysis | Importance | LassoPath", name: str) -> TargetView:
    own = result.by_target[name]
    view = overview(own)
    return TargetView(
        name=name,
        problem=view.problem(),
        evidence=proof_sentences(own) if isinstance(own, Selection) else view.evidence,
        measure=view.main_measure if view.measures else None,
        columns={column.name: column for column in view.columns},
        served_by=served_by(result, name) if isinstance(result, Analysis) else "",
        proof=own.proof if isinstance(own, Selection) else None,
    )


def _analysis_overview(result: Analysis) -> Overview:
    view = Overview(
        headline="",
        task=result.task,
        task_details=sentences.task_details(result),
        target_description=result.target_description,
        outcome=sentences.outcome(result),
        columns=result.columns,
        measures=analysis_measures(result),
        order=sentence(result.order),
        clusters=result.clusters,
        labels=result.column_labels,
        lasso=result.lasso_path,
        warnings=result.warnings,
    )
    for exclusion in result.excluded:
        view.left_out.setdefault(exclusion.reason, []).append(exclusion.name)
    if isinstance(result, Selection):
        view.headline = sentences.selection_headline(result)
        view.evidence = sentences.selection_evidence(result)
        kept = set(result.kept)
        view.kept = [column for column in result.columns if column.name in kept]
        view.advice = advice(result, [column.name for column in view.suspects])
        view.effects_over_time = result.effects_over_time
        if result.proof and not result.by_target:
            view.proof_terms = sentences.proof_terms(result.proof_without_suspects or result.proof)
            if result.proof_without_suspects:
                view.proof_terms = view.proof_terms.removesuffix(".") + " without the possible leaks."
    else:
        view.headline = sentences.ranking_headline(result)
        if result.model:
            view.evidence = [sentences.model_evidence(result.model)]
    return view


def _explanation_overview(result: Explanation) -> Overview:
    return Overview(
        headline=explanation_headline(result),
        evidence=[explanation_evidence(result)],
        task=result.task,
        task_details=sentences.task_details(result),
        # The shape says more than the direction does.
        columns=[replace(column, direction=0) for column in result.columns],
        measures=explanation_measures(result),
        shapes={name: shape_text(effect) for name, effect in result.effects.items()},
        clusters=result.clusters,
        warnings=result.warnings,
    )


def _importance_overview(result: Importance) -> Overview:
    cluster_of = {}
    for position, cluster in enumerate(result.clusters):
        cluster_of.update(dict.fromkeys(cluster.members, position))
    # Only the Lasso's importance has signs and a curve.
    signs = getattr(result, "sign", np.zeros(len(result.names)))
    scores = map(Score, result.values.tolist(), result.low.tolist(), result.high.tolist())
    columns = [
        ColumnResult(name, "numeric", {ONLY_SCORE: score}, lasso_sign=int(sign), cluster=cluster_of.get(name))
        for name, score, sign in zip(result.names, scores, signs, strict=True)
    ]
    columns.sort(key=lambda column: -column.scores[ONLY_SCORE].value)
    return Overview(
        headline=f"{result.method} of {counted(len(columns), 'column')}.",
        task=result.task,
        task_details=sentences.task_details(result),
        target_description=result.target_description,
        columns=columns,
        measures=[importance_measure(result)],
        clusters=result.clusters,
        lasso=getattr(result, "curve", None),
        warnings=result.warnings,
    )


def _lasso_path_overview(path: "LassoPath") -> Overview:
    curve = _leading_paths(path)
    evidence = [f"Penalties run from {number(curve.alphas[0])} to {number(curve.alphas[-1])}."]
    if path.alpha is not None:
        chosen_step = np.abs(path.alphas - path.alpha).argmin()
        n_chosen = int(np.count_nonzero(path.effects[chosen_step]))
        evidence.append(f"Cross-validation chose {number(path.alpha)}, with {counted(n_chosen, 'column')}.")
    if curve.coefficients:
        evidence.append(f"First to enter: {listed(list(curve.coefficients)[:8])}.")
    n_columns = counted(len(path.names), "column")
    return Overview(
        headline=f"Lasso path of {n_columns} over {counted(len(curve.alphas), 'step')}.",
        evidence=evidence,
        target_description=path.target_description,
        lasso=curve,
        lasso_scale="Mean size over the targets"
        if path.by_target
        else "Coefficient, in the column's own units",
        warnings=path.warnings,
    )


def _leading_paths(path: "LassoPath", most: int = 30) -> LassoCurve:
    """The path, cut to the columns that enter the model first."""
    # Imported here, so that drawing a stored result does not load Numba.
    from featsift.models.linear.losses import LOSSES

    effects = path.effects
    steps_in_model = np.count_nonzero(effects, axis=0)
    coefficients = {}
    for column in np.argsort(-steps_in_model, kind="stable")[:most]:
        if steps_in_model[column]:
            coefficients[path.names[column]] = effects[:, column].tolist()
    return LassoCurve(
        alphas=path.alphas.tolist(),
        cv_loss=[] if path.cv_loss is None else path.cv_loss.tolist(),
        cv_error=[] if path.cv_error is None else path.cv_error.tolist(),
        alpha=path.alpha or 0.0,
        loss="loss, as a share of that at the largest penalty" if path.by_target else LOSSES[path.loss].title,
        coefficients=coefficients,
    )
