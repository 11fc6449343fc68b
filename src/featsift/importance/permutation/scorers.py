"""The user's scorers, and who computes each: a metric of ours, or scikit-learn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing

from featsift.dataset.metrics import METRICS, undefined_score
from featsift.dataset.metrics.foreign import apply_scorer, call_scorer
from featsift.dataset.metrics.kinds import safe_scale
from featsift.importance.permutation.accumulators import (
    Accumulator,
    AllRowsAccumulator,
    Truth,
    make_accumulator,
    no_class_scores,
)
from featsift.importance.permutation.predictions import Predictions, Request, class_numbers


@dataclass(frozen=True, eq=False)
class Outcome:
    """The target and the weights as the user gave them, which is how scorers get them."""

    y: Any
    weights: Any

    def take(self, rows: np.ndarray) -> "Outcome":
        y = None if self.y is None else _safe_indexing(self.y, rows)
        weights = None if self.weights is None else _safe_indexing(self.weights, rows)
        return Outcome(y, weights)


class PredictionScorer(NamedTuple):
    """A scorer that looks only at the predictions of one method."""

    title: str
    request: Request
    call: Any  # scikit-learn's, which takes (model, X, y) and gives a dict if there are several scorers
    metric_name: str | None  # of the metric of ours that does the same
    tolerates_rounding: bool


@dataclass(frozen=True, eq=False)
class Scorers:
    """A model and all that `scoring=` asks of it. A single scorer has the key ""."""

    estimator: Any
    combined: Any  # the one scorer that scikit-learn would call
    by_key: dict[str, PredictionScorer]  # empty if some scorer must be given the model and the table
    classes: np.ndarray | None

    @property
    def need_only_predictions(self) -> bool:
        return bool(self.by_key)

    @property
    def are_our_metrics(self) -> bool:
        return self.need_only_predictions and all(scorer.metric_name for scorer in self.by_key.values())

    @property
    def requests(self) -> list[Request]:
        return list(dict.fromkeys(scorer.request for scorer in self.by_key.values()))

    def title(self, key: str) -> str:
        if self.need_only_predictions:
            return self.by_key[key].title
        return key or "score"

    def accumulators(
        self, baseline: Predictions, outcome: Outcome, per_class: bool
    ) -> dict[str, Accumulator]:
        return {
            key: self._accumulator(key, baseline[scorer.request], outcome, per_class)
            for key, scorer in self.by_key.items()
        }

    def _accumulator(self, key: str, baseline: np.ndarray, outcome: Outcome, per_class: bool) -> Accumulator:
        """A metric of ours serves only once it has given scikit-learn's score for the unshuffled table."""
        scorer = self.by_key[key]
        ours = None
        has_one_output = np.size(outcome.y) == len(baseline)
        if scorer.metric_name and has_one_output:
            truth = self._truth(outcome, per_class)
            metric = METRICS[scorer.metric_name]
            ours = make_accumulator(scorer.title, metric, scorer.request, truth, baseline)
            if safe_scale(truth.y) != 1:
                # For a target near the ends of float64, scikit-learn's squares overflow or vanish.
                return ours

        score_sets = partial(_score_with_scikit_learn, key, scorer, outcome, self.classes)
        expected = score_sets(baseline[None])[0]
        if np.isnan(expected):
            raise undefined_score(scorer.title, len(baseline))
        if ours is not None:
            found = ours.scores(ours.sums(baseline[None], slice(None)))[0, 0]
            if np.isclose(found, expected, rtol=1e-5, atol=1e-6):
                return ours
        if per_class:
            raise no_class_scores(scorer.title)
        return AllRowsAccumulator(scorer.request, score_sets, scorer.tolerates_rounding)

    def _truth(self, outcome: Outcome, per_class: bool) -> Truth:
        y = np.asarray(outcome.y).ravel()
        weights = None if outcome.weights is None else np.asarray(outcome.weights, float)
        if self.classes is None:
            return Truth(y.astype(float), weights)
        numbers = class_numbers(y, self.classes)
        # Labels that training never saw are counted as further classes.
        is_unseen = numbers < 0
        unseen_labels, unseen_numbers = np.unique(y[is_unseen], return_inverse=True)
        numbers[is_unseen] = len(self.classes) + unseen_numbers
        return Truth(numbers.astype(np.int32), weights, len(self.classes) + len(unseen_labels), per_class)

    def score_table(self, outcome: Outcome, X: Any) -> dict[str, float]:
        """By key, as scikit-learn scores the model on `X`."""
        scores = call_scorer(self.combined, self.estimator, X, outcome.y, outcome.weights)
        return dict(scores) if isinstance(scores, Mapping) else {"": scores}


def _score_with_scikit_learn(
    key: str,
    scorer: PredictionScorer,
    outcome: Outcome,
    classes: np.ndarray | None,
    predicted: np.ndarray,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """The score of each set of predictions."""
    if rows is not None:
        outcome = outcome.take(rows)
    scores = []
    for predictions in predicted:
        answers = {scorer.request.method: predictions}
        score = apply_scorer(scorer.call, answers, outcome.y, outcome.weights, classes)
        scores.append(score[key] if isinstance(score, dict) else score)
    return np.array(scores, float)


def ask_scorer(scorers: Scorers, outcome: Outcome, X: Any, requests: Sequence[Request]) -> Predictions:
    """Scores in the place of predictions, for scorers that must be given the model. A request holds a key."""
    scores = scorers.score_table(outcome, X)
    return {Request(key, "values"): np.array([score], float) for key, score in scores.items()}


def ready_score_accumulators(baseline: Predictions) -> dict[str, Accumulator]:
    """For what `ask_scorer` gives, which needs no more scoring."""
    return {
        request.method: AllRowsAccumulator(request, np.asarray, tolerates_rounding=True)
        for request in baseline
    }
