"""What a result says, in the one form that the terminal, the page and the plots all draw."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from featsift.report.text import NumberFormat, counted, listed, number, number_format, score_format, sentence
from featsift.report.vocabulary import ALERTS, METHODS, VERDICTS, Method, metric_name
from featsift.results import (
    Analysis,
    Cluster,
    ColumnResult,
    Importance,
    LassoCurve,
    Notice,
    Proof,
    Score,
    Selection,
)

_MOST_PATHS = 30


@dataclass(frozen=True)
class Measure:
    """One of the scores that stand side by side."""

    key: str
    method: Method
    unit: str
    format: NumberFormat

    def text(self, column: ColumnResult) -> str:
        if (score := column.scores.get(self.key)) is None:
            return ""
        return {1: "+", -1: "-", 0: ""}[self._sign(column)] + self.format(score.value)

    def bounds(self, column: ColumnResult) -> tuple[str, str]:
        """Of the interval, on the same side of zero as `text`."""
        score = column.scores[self.key]
        low, high = (-score.high, -score.low) if self._sign(column) < 0 else (score.low, score.high)
        return self.format(low), self.format(high)

    def _sign(self, column: ColumnResult) -> int:
        is_signed = self.key in ("lasso", "value") and column.scores[self.key].value > 0
        return max(-1, min(column.lasso_sign, 1)) if is_signed else 0

    @property
    def key_text(self) -> str:
        """What the score means, and its unit."""
        meaning = sentence(self.method.meaning)
        return f"{meaning} Unit: {self.unit.removesuffix('.')}.".strip() if self.unit else meaning


@dataclass(kw_only=True)
class Overview:
    headline: str
    evidence: list[str] = field(default_factory=list)  # the sentences that back the headline
    proof_terms: str = ""  # what the proof's scores are
    problem: str = ""  # the task, rows and classes
    columns: list[ColumnResult] = field(default_factory=list)  # in rank order
    kept_names: frozenset[str] = frozenset()
    measures: list[Measure] = field(default_factory=list)
    order: str = ""
    clusters: list[Cluster] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # names by reason
    lasso: LassoCurve | None = None
    lasso_scale: str = "Standardised coefficient"
    warnings: list[Notice] = field(default_factory=list)

    @property
    def alerts(self) -> list[Notice]:
        return [notice for code in ALERTS for notice in self.warnings if notice.code == code]

    @property
    def notices(self) -> list[Notice]:
        return [notice for notice in self.warnings if notice.code not in ALERTS]

    @property
    def verdicts(self) -> dict[str, int]:
        """How many columns have each verdict that occurs."""
        given = [column.verdict for column in self.columns]
        return {verdict: count for verdict in VERDICTS if (count := given.count(verdict))}  # type: ignore[arg-type]

    @property
    def kept(self) -> list[ColumnResult]:
        return [column for column in self.columns if column.name in self.kept_names]

    def leading(self, count: int | None) -> list[ColumnResult]:
        """The first `count`, or all. Verdicts go before rank, so that a cut never hides the kept columns."""
        place = {verdict: at for at, verdict in enumerate(VERDICTS)}
        return sorted(self.columns, key=lambda column: place.get(column.verdict or "", 0))[: count or None]

    def clusters_of(self, columns: list[ColumnResult]) -> list[int]:
        """Positions in `clusters`, as first met among `columns`."""
        return list(dict.fromkeys(column.cluster for column in columns if column.cluster is not None))

    @property
    def main_measure(self) -> Measure:
        """The one to draw where there is room for only one."""
        by_key = {measure.key: measure for measure in self.measures}
        return next(
            (by_key[key] for key in ("mda", "gini_corrected", "lasso") if key in by_key), self.measures[0]
        )


def overview(result: Any) -> Overview:
    if isinstance(result, Analysis):
        return _of_analysis(result)
    if isinstance(result, Importance):
        return _of_importance(result)
    return _of_lasso_path(result)


def _measure(key: str, method: Method, unit: str, columns: list[ColumnResult]) -> Measure:
    values = [column.scores[key].value for column in columns if key in column.scores]
    # One score above 1 should not round away the small ones beneath it.
    digits = 4 if 1 <= max(values, default=0) < 100 else 3
    return Measure(key, method, unit, number_format(values, digits=digits))


def _of_analysis(result: Analysis) -> Overview:
    scored = {key: None for column in result.columns for key in column.scores}
    keys = [key for key in {**METHODS, **scored} if key in scored]
    left_out: dict[str, list[str]] = {}
    for exclusion in result.excluded:
        left_out.setdefault(exclusion.reason, []).append(exclusion.name)
    headline, evidence = _selected(result) if isinstance(result, Selection) else _ranked(result)
    return Overview(
        headline=headline,
        evidence=evidence,
        proof_terms=_proof_terms(result.proof) if isinstance(result, Selection) and result.proof else "",
        problem=_problem(result, result.classes),
        columns=result.columns,
        kept_names=frozenset(result.kept if isinstance(result, Selection) else ()),
        measures=[
            _measure(key, METHODS.get(key, Method(key, key, "")), result.units.get(key, ""), result.columns)
            for key in keys
        ],
        order=sentence(result.order),
        clusters=result.clusters,
        left_out=left_out,
        lasso=result.lasso_path,
        warnings=result.warnings,
    )


def _ranked(result: Analysis) -> tuple[str, list[str]]:
    count, target = len(result.columns), result.target
    if any(notice.code == "no_better_than_guessing" for notice in result.warnings):
        headline = f"No model predicts {target} better than guessing, so this ranking is unreliable."
    elif count < 2:
        headline = f"{listed(result.names) or 'No column'} is the only column scored for {target}."
    else:
        first = result.names[: 3 if count > 5 else 2 if count > 3 else 1]
        verb = "ranks" if len(first) == 1 else "rank"
        headline = f"{listed(first)} {verb} highest of {count:,} columns for predicting {target}."
    return headline, _model_evidence(result)


def _model_evidence(result: Analysis) -> list[str]:
    if (model := result.model) is None:
        return []
    shown = score_format([model.score, model.guess])
    return [
        f"With all columns, the {model.model} scores {shown(model.score)} on unseen rows "
        f"({metric_name(model.metric)}), where guessing scores {shown(model.guess)}."
    ]


def _selected(result: Selection) -> tuple[str, list[str]]:
    total = counted(len(result.columns), "column")
    headline = (
        f"Keep {f'{len(result.kept):,}' if result.kept else 'none'} of {total} to predict {result.target}."
    )
    evidence = [result.summary] if result.summary else []
    if result.proof is None:
        evidence.append("The choice was not tested on unseen rows.")
    elif result.proof.summary not in result.summary:
        evidence.append(result.proof.summary)
    if without := result.proof_without_suspects:
        evidence.append(f"Without the suspect columns, {without.summary[:1].lower()}{without.summary[1:]}")
    return headline, evidence


def _proof_terms(proof: Proof) -> str:
    shown = score_format([proof.kept, proof.all, proof.guess])
    difference = number_format([proof.low, proof.high], digits=2)
    return (
        f"The score is {metric_name(proof.metric)} on {counted(proof.n_rows, 'unseen row')} "
        f"({proof.method}). Higher is better, and guessing scores {shown(proof.guess)}. "
        f"Kept minus all lies between {difference(proof.low)} and {difference(proof.high)}."
    )


def _problem(result: Analysis | Importance, classes: list[str]) -> str:
    if result.task is None:
        return ""
    text = result.task.capitalize()
    if len(classes) > 2:
        text += f" into {len(classes):,} classes"
    if result.n_rows:
        text += f" on {counted(result.n_rows, 'row')}"
    if result.positive_class is not None:
        text += f"; the positive class is {result.positive_class}"
    return f"{text}."


def _of_importance(result: Importance) -> Overview:
    cluster_of = {name: at for at, cluster in enumerate(result.clusters) for name in cluster.members}
    scores = map(Score, result.values.tolist(), result.low.tolist(), result.high.tolist())
    signs = map(int, getattr(result, "sign", [0] * len(result.names)))
    columns = [
        ColumnResult(name, "numeric", {"value": score}, lasso_sign=sign, cluster=cluster_of.get(name))
        for name, score, sign in zip(result.names, scores, signs, strict=True)
    ]
    columns.sort(key=lambda column: -column.scores["value"].value)
    method = Method(result.method, "Value", f"with a 95% interval over {result.interval}")
    return Overview(
        headline=f"{result.method} of {counted(len(columns), 'column')}.",
        problem=_problem(result, []),
        columns=columns,
        measures=[_measure("value", method, result.unit, columns)],
        clusters=result.clusters,
        lasso=getattr(result, "curve", None),
        warnings=result.warnings,
    )


def _of_lasso_path(result: Any) -> Overview:
    coefs = result.effects
    first_to_enter = np.argsort(-np.count_nonzero(coefs, axis=0), kind="stable")[:_MOST_PATHS]
    paths = {result.names[at]: coefs[:, at].tolist() for at in first_to_enter if coefs[:, at].any()}
    alphas = result.alphas.tolist()
    loss, error = ([], []) if result.cv_loss is None else (result.cv_loss.tolist(), result.cv_error.tolist())
    evidence = [f"Penalties run from {number(alphas[0])} to {number(alphas[-1])}."]
    if result.alpha is not None:
        in_model = int(np.count_nonzero(coefs[np.abs(result.alphas - result.alpha).argmin()]))
        evidence.append(f"Cross-validation chose {number(result.alpha)}, with {counted(in_model, 'column')}.")
    if paths:
        evidence.append(f"First to enter: {listed(list(paths)[:8])}.")
    loss_name = "log loss" if result.classes else "squared error"
    return Overview(
        headline=f"Lasso path of {counted(len(result.names), 'column')} over {counted(len(alphas), 'step')}.",
        evidence=evidence,
        lasso=LassoCurve(alphas, loss, error, result.alpha or 0.0, loss_name, paths),
        lasso_scale="Coefficient, in the column's own units",
        warnings=result.warnings,
    )
