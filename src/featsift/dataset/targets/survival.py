"""The time to an event, with right censoring."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from featsift.dataset.metrics import Scoring, undefined_score
from featsift.dataset.metrics.survival import concordance, cumulative_hazards, signed_ranks
from featsift.dataset.targets.base import Parts, PlainTarget, Target, TargetColumns, TargetScale
from featsift.dataset.targets.cells import non_negative
from featsift.dataset.targets.classes import Classes
from featsift.dataset.targets.events import event_label, read_events
from featsift.dataset.targets.numbers import Numbers
from featsift.errors import InputError
from featsift.tables.containers import as_series


@dataclass(frozen=True, eq=False)
class Survival(TargetColumns):
    """A target of times to an event, to pass as `y`. Columns are judged by what they say about the hazard.

    Parameters
    ----------
    time : array-like, str or int
        How long each row was followed, from 0 up, or the name or position of a column of `X`.
    event : array-like, str or int
        Whether the event ended that time, or the row was censored: true and false, 1 and 0, 2 and 1 as
        in R, or words such as "dead" and "alive".

    Examples
    --------
    >>> import numpy as np
    >>> import featsift as fs
    >>> rng = np.random.default_rng(0)
    >>> risk, dropout = rng.normal(size=(2, 500))
    >>> death, leaving = rng.exponential(np.exp(-risk)), rng.exponential(np.exp(-dropout))
    >>> y = fs.Survival(np.minimum(death, leaving), death < leaving)
    >>> fs.select({"risk": risk, "dropout": dropout}, y, proof=False).kept
    ['risk']
    """

    time: Any
    event: Any
    task = "survival"

    def _by_role(self) -> dict[str, Any]:
        return {"target": self.time, "event": self.event}


def survival_from_records(records: np.ndarray) -> Survival:
    """From scikit-survival's array, whose two fields are the event and the time."""
    names = records.dtype.names or ()
    if len(names) != 2:
        raise InputError(f"The target has {len(names)} fields; give two, the event and then the time.")
    event, time = names[::-1] if records.dtype[1].kind == "b" else names
    return Survival(
        as_series(records[time].copy(), "The time").alias(time),
        as_series(records[event].copy(), "The event").alias(event),
    )


@dataclass(frozen=True, eq=False)
class Hazards(Numbers):
    """Its `values` are each row's log hazard, as far as that row can tell, for trees and least squares.

    They are a pilot Cox model's score plus its martingale residual over the share of events: one Newton
    step of the partial likelihood. The residual has mean zero however rows are censored, so a column that
    only predicts censoring explains none of it, while an effect that the pilot missed, of any shape, does.
    """

    task = "survival"
    part_roles = ("event",)
    skill_metric = "r2 of the log hazard"
    needs_pilot_fit = True
    can_wander = False

    times: np.ndarray = field(kw_only=True)
    events: np.ndarray = field(kw_only=True)  # bool
    event_label: str = field(kw_only=True)  # how the user's column says that the event happened

    @classmethod
    def suits(cls, cells: pl.Series) -> bool:
        return False

    @classmethod
    def usable_cells(cls, cells: pl.Series, parts: Parts, name: str) -> pl.Series:
        if "event" not in parts:
            raise InputError(
                "Survival needs to know which times ended in the event; give y=Survival(time, event), or "
                "--event on the command line."
            )
        times = non_negative(cells, f"The time {name!r}")
        has_event_cell = read_events(parts["event"]).is_not_null().to_numpy()
        return pl.Series(np.where(has_event_cell, times, np.nan), nan_to_null=True)

    @classmethod
    def from_parts(cls, cells: pl.Series, parts: Parts, name: str) -> Self:
        labels = read_events(parts["event"])
        column = repr(parts["event"].name) if parts["event"].name else "the event column"
        label = event_label(labels, column)
        events = (labels == label).to_numpy()
        description = (
            f"{name!r} is taken for the time to an event, which happened where {column} is {label} "
            f"({events.sum():,} of {len(events):,} rows); the others are censored. A positive effect "
            "means a higher hazard, and so an earlier event."
        )
        unfitted = cls(
            name,
            np.zeros(len(events)),
            own_description=description,
            times=cells.to_numpy(),
            events=events,
            event_label=label,
        )
        return unfitted.given_pilot_fit(np.zeros(len(events)), np.ones(len(events)))

    def of_other_rows(self, cells: pl.Series, parts: Parts) -> Self:
        """They are only scored, so their `values` say no more than which are usable."""
        times = self.usable_cells(cells, parts, self.name).to_numpy()
        labels = read_events(parts["event"])
        # A 1 is the event beside a 0, and censoring beside a 2.
        is_recoded = self.event_label == "1" and (labels == "2").any()
        if is_recoded or labels.drop_nulls().n_unique() > 2 or not (labels == self.event_label).any():
            raise InputError(
                f"The test table's event column must be {self.event_label} where the event happened, as in "
                "training, and have one other value; give it some events, spelt alike."
            )
        events = (labels == self.event_label).fill_null(False).to_numpy()
        return replace(self, values=0 * times, times=times, events=events)

    def given_pilot_fit(self, scores: np.ndarray, weights: np.ndarray) -> Self:
        if not self.events.any():
            return replace(self, values=np.zeros(len(scores)))
        scores = scores - np.average(scores, weights=weights)
        residuals = self.events - self._expected_events(scores, weights)
        return replace(self, values=scores + residuals / np.average(self.events, weights=weights))

    def newton_steps(self, scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their mean is 2 (observed - expected) / (observed + expected), a bounded log of the ratio."""
        expected = self._expected_events(scores, weights)
        sizes = (self.events + expected) / 2
        return (self.events - expected) / sizes, weights * sizes

    def _expected_events(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        risks = np.exp(scores)
        # Nothing is expected of a row that left before the first event, but weights must be positive.
        return np.maximum(risks * cumulative_hazards(self.linear_values, risks, weights), 1e-12)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, values=self.values[rows], times=self.times[rows], events=self.events[rows])

    def on_suitable_scale(self) -> Self:
        return self

    def for_leak_checks(self) -> list[PlainTarget]:
        """Whether the event happened, and when. The time of a censored row is no secret."""
        views = []
        if not self.events.all():
            views.append(PlainTarget(Classes(self.name, self.strata, ("censored", "event"))))
        if self.events.sum() >= 20:
            views.append(PlainTarget(Numbers(self.name, self.times), np.flatnonzero(self.events)))
        return views

    def for_pictures(self) -> tuple[Target, str]:
        """Observed over expected events, as in the log-rank test."""
        expected = self._expected_events(np.zeros(len(self.events)), np.ones(len(self.events)))
        return Numbers(self.name, self.events / expected, own_weights=expected), "relative hazard"

    @property
    def may_be_winsorised(self) -> bool:
        # Clipped residuals no longer have a mean of zero, but one that depends on the censoring.
        return False

    def standardised(self) -> tuple[Self, TargetScale]:
        return self, TargetScale()

    def guess(self, weights: np.ndarray | None = None) -> np.ndarray:
        """A hazard is only relative, and the values are centred."""
        return np.zeros(1)

    def default_metric(self, weights: np.ndarray | None = None) -> str:
        return "concordance"

    @property
    def linear_loss(self) -> str:
        return "cox"

    @property
    def linear_values(self) -> np.ndarray:
        return signed_ranks(self.times, self.events)

    @property
    def strata(self) -> np.ndarray:
        return self.events.astype(np.int32)

    def as_records(self) -> np.ndarray:
        """As scikit-survival takes them."""
        records = np.empty(len(self.times), [("event", bool), ("time", float)])
        records["event"] = self.events
        records["time"] = self.times
        return records

    def check_scoring(self, scoring: Scoring) -> None:
        if scoring != "concordance" and not callable(scoring):
            raise InputError(f"{scoring!r} cannot score censored times; give 'concordance' or a function.")

    def score(self, scoring: Scoring, predictions: np.ndarray, weights: np.ndarray | None = None) -> float:
        risks = np.ravel(predictions)
        if callable(scoring):
            from featsift.dataset.metrics.foreign import apply_scorer

            score = float(apply_scorer(scoring, {"predict": risks}, self.as_records(), weights, None))
        else:
            score = concordance(self.times, self.events, risks, weights)
        if not np.isfinite(score):
            raise undefined_score(scoring, len(risks))
        return score
