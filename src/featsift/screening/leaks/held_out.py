"""How well a few features predict the target on unseen rows: R2, or Brier skill for classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import gammaln, softmax

from featsift.dataset import Dataset
from featsift.dataset.resampling import Split
from featsift.dataset.vectors import normalised_rows
from featsift.errors import InputError
from featsift.runtime.randomness import generator

FOLDS = 10
MOST_MEMORISED = 50
MOST_LOGISTIC_CLASSES = 12
NEWTON_STEPS = 30
# The ridge on standardised coefficients; it only keeps a perfect separation finite.
RIDGE = 1e-5
# The chance of a false notice in a whole table.
FALSE_ALARM_CHANCE = 0.002


@dataclass(frozen=True, eq=False)
class HeldOutSkill:
    dataset: Dataset
    seed: int

    @cached_property
    def weights(self) -> np.ndarray:
        return np.ones(self.dataset.n_rows) if self.dataset.weights is None else self.dataset.weights

    @cached_property
    def target(self) -> np.ndarray:
        """Classes numbered without gaps, or numbers of variance one."""
        values = self.dataset.target.values
        if self.dataset.target.classes:
            return np.unique(values, return_inverse=True)[1]
        return normalised_rows(values[None])[0] * np.sqrt(len(values))

    @cached_property
    def n_classes(self) -> int:
        return int(self.target.max()) + 1 if self.dataset.target.classes else 0

    @cached_property
    def spread(self) -> float:
        """The mean squared error of guessing."""
        if self.n_classes:
            return float(1 - np.square(np.bincount(self.target, self.weights) / self.weights.sum()).sum())
        mean = np.average(self.target, weights=self.weights)
        return float(np.average((self.target - mean) ** 2, weights=self.weights))

    @cached_property
    def splits(self) -> list[Split]:
        try:
            return self.dataset.rows.folds(FOLDS, generator(self.seed, "leak folds"))
        except InputError:
            return []

    @cached_property
    def _log_arrangements(self) -> float:
        """Of the target's values among the rows."""
        counts = np.unique(self.target, return_counts=True)[1]
        return float(gammaln(len(self.target) + 1) - gammaln(counts + 1).sum())

    def beats_chance(self, skill: float, n_fitted: int, log_tries: float) -> bool:
        """Whether so good a fit of that many columns is unlikely among exp(log_tries) fits of noise."""
        n_rows = len(self.target)
        evidence = -(n_rows - n_fitted - 1) / 2 * np.log(max(1 - skill, 1e-16))
        # Classes can be parted perfectly by luck, and more easily by more columns.
        luck = (n_fitted - 1) * np.log(n_rows) + np.log(2)
        evidence = min(evidence, skill**1.5 * self._log_arrangements - luck)
        return bool(evidence >= log_tries - np.log(FALSE_ALARM_CHANCE))

    def cell_skill(self, values: np.ndarray) -> float:
        """Of the mean target for each distinct value, gaps being one."""
        cells = np.unique(values, return_inverse=True)[1]
        return self._skill(lambda train, test: self._cell_errors(cells[train], cells[test], train, test))

    def curve_skill(self, values: np.ndarray) -> float:
        """Of any relation to one quantity: the best of a rough and a smooth curve."""
        distinct, places = np.unique(values, return_inverse=True)
        gap = len(distinct) - 1 if np.isnan(distinct[-1]) else len(distinct)
        ranks = np.cumsum(np.bincount(places))[places]
        splits = self.splits
        if len(distinct) > MOST_MEMORISED and (np.floor(distinct) < distinct).any():
            # Equal measurements mark related rows, and looking one up proves no relation.
            counts = np.bincount(places)
            is_mark = ((counts < len(values) / MOST_MEMORISED) & (np.arange(len(counts)) != gap))[places]
            splits = [
                (train[~(is_mark[train] & np.isin(places[train], places[test]))], test)
                for train, test in splits
            ]
        skills = []
        for width in (1, int(np.sqrt(len(values)) / 3) + 1):
            cells = np.where(places == gap, len(values) + 1, ranks // width)
            skills.append(self._skill(partial(self._curve_errors, values, cells), splits))
        return max(skills)

    def linear_skill(self, features: Sequence[int]) -> float:
        """Of least squares, or of logistic regression for classes. Gaps take the mean."""
        design = self.design(features)
        if self.n_classes > MOST_LOGISTIC_CLASSES:
            return 0.0
        everything = np.arange(len(design))
        start = self._fit(design, everything, None)
        if (
            1
            - self._linear_errors(design, start, everything) @ self.weights / self.weights.sum() / self.spread
            < 0.98
        ):
            return 0.0
        return self._skill(
            lambda train, test: self._linear_errors(design, self._fit(design, train, start), test)
        )

    def design(self, features: Sequence[int]) -> np.ndarray:
        parts = []
        for feature, values in zip(features, self.dataset.values.dense(list(features)), strict=True):
            is_category = self.dataset.feature_levels[feature] > 2
            parts.append(1.0 * (values == np.unique(values)[:, None]) if is_category else values[None])
        count = self.dataset.n_rows
        return np.column_stack([np.ones(count), normalised_rows(np.vstack(parts)).T * np.sqrt(count)])

    def _skill(
        self, errors_of: Callable[[np.ndarray, np.ndarray], np.ndarray], splits: list[Split] | None = None
    ) -> float:
        splits = [(train, test) for train, test in splits or self.splits if len(train)]
        held_out = sum(self.weights[test].sum() for _, test in splits)
        if held_out == 0 or self.spread == 0:
            return 0.0
        skill = 1.0
        for train, test in splits:
            skill -= errors_of(train, test) @ self.weights[test] / held_out / self.spread
            if skill < 0.5:
                break
        return float(skill)

    def _cell_errors(
        self, known: np.ndarray, asked: np.ndarray, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        """Squared errors of the held-out rows. A cell without training rows gets the overall mean."""
        count = max(known.max(), asked.max()) + 2
        known = np.concatenate([known, np.full(len(known), count - 1)])
        target, weights = np.tile(self.target[train], 2), np.tile(self.weights[train], 2)
        totals = np.bincount(known, weights, count)
        asked = np.where(totals[asked] > 0, asked, count - 1)
        if not self.n_classes:
            return (
                np.bincount(known, weights * target, count)[asked] / totals[asked] - self.target[test]
            ) ** 2
        # Only pairs of cell and class that occur are listed, as there may be very many of each.
        pairs, pair_of_row = np.unique(known * self.n_classes + target, return_inverse=True)
        shares = np.bincount(pair_of_row, weights) / totals[pairs // self.n_classes]
        wanted = asked * self.n_classes + self.target[test]
        at = np.searchsorted(pairs, wanted).clip(max=len(pairs) - 1)
        return (
            1
            - 2 * shares[at] * (pairs[at] == wanted)
            + np.bincount(pairs // self.n_classes, shares**2, count)[asked]
        )

    def _curve_errors(
        self, values: np.ndarray, cells: np.ndarray, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        """Between the cells' means: a straight line for numbers, the nearest cell for classes."""
        finite = np.isfinite(values)
        known, inside = train[finite[train]], finite[test]
        asked = cells[test]
        if len(known) == 0:
            return self._cell_errors(cells[train], asked, train, test)
        totals = np.bincount(cells[known], self.weights[known])
        seen = np.flatnonzero(totals)
        shares = self.weights[known] / totals[cells[known]]
        centres = np.bincount(cells[known], shares * (values[known] / 2))[seen]
        place = np.interp(values[test][inside] / 2, centres, np.arange(len(seen)))
        place = np.nan_to_num(place, posinf=0, neginf=0).clip(0, len(seen) - 1)
        asked[inside] = seen[np.round(place).astype(np.int64)]
        errors = self._cell_errors(cells[train], asked, train, test)
        if not self.n_classes:
            means = np.bincount(cells[known], shares * self.target[known])[seen]
            errors[inside] = (np.interp(place, np.arange(len(seen)), means) - self.target[test][inside]) ** 2
        return errors

    def _linear_errors(self, design: np.ndarray, coefficients: np.ndarray, rows: np.ndarray) -> np.ndarray:
        scores = design[rows] @ coefficients
        if not self.n_classes:
            return (scores - self.target[rows]) ** 2
        return np.square(softmax(scores, axis=1) - np.eye(self.n_classes)[self.target[rows]]).sum(1)

    def _fit(self, design: np.ndarray, rows: np.ndarray, start: np.ndarray | None) -> np.ndarray:
        design, target, weights = design[rows], self.target[rows], self.weights[rows]
        if not self.n_classes:
            weighted = design.T * weights
            return np.linalg.lstsq(weighted @ design, weighted @ target, rcond=1e-14)[0]
        return _logistic_fit(design, np.eye(self.n_classes)[target], weights, start)


def _logistic_fit(
    design: np.ndarray, classes: np.ndarray, weights: np.ndarray, start: np.ndarray | None
) -> np.ndarray:
    """Coefficients, terms by classes, by damped Newton steps."""
    width, count = design.shape[1], classes.shape[1]

    def assess(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        shares = softmax(design @ coefficients, axis=1)
        loss = -weights @ np.log((shares * classes).sum(1).clip(1e-300))
        return float(loss + RIDGE / 2 * np.square(coefficients).sum()), shares

    coefficients = np.zeros((width, count)) if start is None else start
    loss, shares = assess(coefficients)
    for _ in range(NEWTON_STEPS):
        gradient = (design.T * weights) @ (shares - classes) + RIDGE * coefficients
        spread = (design[:, :, None] * shares[:, None, :]).reshape(len(design), -1)
        hessian = -((spread.T * weights) @ spread).reshape(width, count, width, count)
        own = ((spread.T * weights) @ design).reshape(width, count, width)
        hessian[:, np.arange(count), :, np.arange(count)] += own.transpose(1, 0, 2)
        system = hessian.reshape(width * count, -1) + RIDGE * np.eye(width * count)
        step = np.linalg.solve(system, gradient.ravel()).reshape(width, count)
        for length in 0.5 ** np.arange(12):
            new_loss, shares = assess(coefficients - length * step)
            if new_loss <= loss:
                break
        coefficients, gain, loss = coefficients - length * step, loss - new_loss, new_loss
        if gain < 1e-3 * loss:
            break
    return coefficients
