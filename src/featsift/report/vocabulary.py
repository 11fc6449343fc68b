"""What verdicts, alerts and metrics are called, and their colours."""

from typing import NamedTuple

from featsift.results import ColumnResult


class VerdictStyle(NamedTuple):
    label: str
    meaning: str
    colour: str
    terminal: str  # a Rich style


# Colours are from Okabe and Ito's palette for colour-blind readers; a word always stands beside them.
BLUE = "#0072b2"
GREY = "#a3abb5"
SERIES_COLOURS = [BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#9c6b4e", "#f0e442"]

VERDICTS = {
    "suspect": VerdictStyle("suspect", "kept, but it may give the answer away", "#d55e00", "bold red"),
    "keep": VerdictStyle("keep", "part of the smaller model", BLUE, "bold blue"),
    "redundant": VerdictStyle("redundant", "carries signal that kept columns cover", "#56b4e9", "cyan"),
    "weak": VerdictStyle("weak", "carries signal, but does not help the smaller model", "#e69f00", "yellow"),
    "no_evidence": VerdictStyle("no evidence", "cannot be told from noise", GREY, "dim"),
}


# Notices that change how everything below them is read, in the order in which they are shown.
ALERTS = {
    "no_better_than_guessing": "No better than guessing",
    "possible_leak": "Possible leak",
    "groups_assumed": "Repeated subjects",
    "time_assumed": "A series in time",
    "groups_matter": "Known or new groups",
    "unstable_effect": "Unstable effect",
}

_METRICS = {
    "r2": "R²",
    "roc_auc": "ROC AUC",
    "roc_auc_ovr": "ROC AUC",
    "roc_auc_ovr_weighted": "weighted ROC AUC",
    "f1": "F1",
    "f1_macro": "macro F1",
    "f1_weighted": "weighted F1",
    "concordance": "the concordance index",
    "neg_mean_poisson_deviance": "negative Poisson deviance",
    "r2 of the log hazard": "R² of the log hazard",
    "Cox-Snell R2": "Cox-Snell R²",
    "brier_skill": "Brier skill",
    "neg_brier_score": "negative Brier score",
    "matthews_corrcoef": "Matthews correlation",
}


def direction(column: ColumnResult) -> str:
    """Which way the target goes as the column rises, or for one of its two levels."""
    if column.direction == 0:
        return ""
    way = "up" if column.direction > 0 else "down"
    return way if column.direction_level is None else f"{way} for {column.direction_level}"


def arrow(column: ColumnResult) -> str:
    return {1: "↑", -1: "↓"}.get(column.direction, "")


def metric_name(metric: str) -> str:
    return _METRICS.get(metric) or metric.replace("neg_", "negative ").replace("_", " ")
