"""How well a few features predict the target on unseen rows: R2, or Brier skill for classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import gammaln

from featsift.dataset import Dataset
from featsift.dataset.resampling import Split
from featsift.dataset.targets import Target
from featsift.dataset.vectors import normalised_rows
from featsift.errors import InputError
from featsift.models.linear.losses import LOSSES
from featsift.models.linear.unpenalised import fit_unpenalised
from featsift.runtime.randomness import generator
from featsift.screening.leaks.binned_means import curve_losses, level_losses

# A logistic fit of more classes than this is too slow to try.
MOST_LINEAR_CLASSES = 12
# A linear fit that falls short of this on its own training rows is not worth cross-validating.
LEAST_TRAINING_SKILL = 0.98
# The chance of a false notice in a whole table.
FALSE_ALARM_CHANCE = 0.002


@dataclass(frozen=True, eq=False)
class HeldOutSkill:
    """Cross-validates simple models on a dataset that is in memory."""

    dataset: Dataset
    seed: int

    @cached_property
    def target(self) -> Target:
        """Standardised, and without any class that these rows lack."""
        target, _ = self.dataset.target.standardised()
        if not target.n_classes:
            return target
        present, codes = np.unique(target.values, return_inverse=True)
        return replace(target, values=codes, classes=tuple(target.classes[code] for code in present))

    @cached_property
    def weights(self) -> np.ndarray:
        return self.dataset.row_weights

    @cached_property
    def guess_loss(self) -> float:
        return self.target.guess_loss(self.weights)

    @cached_property
    def splits(self) -> list[Split]:
        try:
            return self.dataset.rows.folds(10, generator(self.seed, "leak folds"))
        except InputError:
            return []

    def beats_chance(self, skill: float, n_columns: int, log_n_tried: float, rival_skill: float = 0) -> bool:
        """Whether so good a fit of that many columns is unlikely among that many fits.

        Classes that an honest column predicts with `rival_skill` leave luck that much less to do.
        """
        n_rows = self.dataset.n_rows
        log_likelihood_ratio = -(n_rows - n_columns - 1) / 2 * np.log(max(1 - skill, 1e-16))
        # Even a perfect fit picks only one of the ways to arrange the target's values, which are few for
        # classes. Noise can part the rows in about 2 * n_rows ** (n_columns - 1) of those ways.
        _, counts = np.unique(self.target.values, return_counts=True)
        log_arrangements = gammaln(n_rows + 1) - gammaln(counts + 1).sum()
        log_lucky_arrangements = (n_columns - 1) * np.log(n_rows) + np.log(2)
        share_settled = skill**1.5
        if self.target.n_classes:
            share_settled -= max(rival_skill, 0) ** 1.5
        evidence = min(log_likelihood_ratio, share_settled * log_arrangements - log_lucky_arrangements)
        return self.is_beyond_chance(evidence, log_n_tried)

    @staticmethod
    def is_beyond_chance(log_likelihood_ratio: float, log_n_tried: float) -> bool:
        return bool(log_likelihood_ratio >= log_n_tried - np.log(FALSE_ALARM_CHANCE))

    @property
    def independent_share(self) -> float:
        """The rows of one group count as one."""
        groups = self.dataset.rows.groups
        return 1.0 if groups is None else (groups.max() + 1) / len(groups)

    def level_skill(self, values: np.ndarray) -> float:
        """Of the mean target for each distinct value, gaps being one."""
        _, levels = np.unique(values, return_inverse=True)
        return self._skill(partial(level_losses, self.target, self.weights, levels), self.splits)

    def curve_skill(self, values: np.ndarray) -> float:
        """Of any relation to one quantity. Narrow bins follow a steep curve, and wide ones a noisy one."""
        n_rows = len(values)
        _, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks = np.cumsum(counts)[levels]
        splits = self._splits_without_repeats(values, levels, counts)
        skills = []
        for rows_per_bin in (1, int(np.sqrt(n_rows) / 3) + 1):
            bins = np.where(np.isnan(values), n_rows + 1, ranks // rows_per_bin)
            skills.append(self._skill(partial(curve_losses, self.target, self.weights, values, bins), splits))
        return max(skills)

    def linear_skill(self, features: Sequence[int]) -> float:
        """Of least squares, or of logistic regression for classes. Gaps take the mean."""
        if self.target.n_classes > MOST_LINEAR_CLASSES or self.guess_loss == 0:
            return 0.0
        loss, terms, weights = LOSSES[self.target.linear_loss], self._terms(features), self.weights
        targets = self.target.outputs().T
        if self.target.positive_class is not None:
            targets = targets[1:]

        def row_losses(coefs: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
            predictions = loss.as_target_outputs(loss.predict(coefs @ terms[:, rows]))
            return self.target.take(rows).row_losses(predictions)

        whole_fit = fit_unpenalised(loss, terms, targets, weights)
        training_loss = np.average(row_losses(whole_fit, slice(None)), weights=weights)
        if 1 - training_loss / self.guess_loss < LEAST_TRAINING_SKILL:
            return 0.0

        def held_out_losses(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            coefs = fit_unpenalised(loss, terms[:, train], targets[:, train], weights[train], whole_fit)
            return row_losses(coefs, test)

        return self._skill(held_out_losses, self.splits)

    def _terms(self, features: Sequence[int]) -> np.ndarray:
        """Terms by rows: a constant, then standardised quantities and indicators of levels."""
        parts = []
        for feature, values in zip(features, self.dataset.values.dense(list(features)), strict=True):
            if self.dataset.feature_levels[feature] > 2:
                parts.append((values == np.unique(values)[:, None]).astype(np.float64))
            else:
                parts.append(values[None])
        n_rows = self.dataset.n_rows
        return np.vstack([np.ones(n_rows), normalised_rows(np.vstack(parts)) * np.sqrt(n_rows)])

    def _splits_without_repeats(
        self, values: np.ndarray, levels: np.ndarray, counts: np.ndarray
    ) -> list[Split]:
        """Without the training rows whose rare measurement recurs in the test rows.

        Equal measurements come from related rows, such as one patient's. Looking one up proves no relation.
        """
        most_levels = 50
        is_measurement = len(counts) > most_levels and (np.floor(values) < values).any()
        if not is_measurement:
            return self.splits
        is_rare = (counts[levels] < len(values) / most_levels) & ~np.isnan(values)
        splits = []
        for train, test in self.splits:
            recurs = is_rare[train] & np.isin(levels[train], levels[test])
            splits.append((train[~recurs], test))
        return splits

    def _skill(
        self, held_out_losses: Callable[[np.ndarray, np.ndarray], np.ndarray], splits: list[Split]
    ) -> float:
        splits = [(train, test) for train, test in splits if len(train)]
        loss_of_guessing = self.guess_loss * sum(self.weights[test].sum() for _, test in splits)
        if loss_of_guessing == 0:
            return 0.0
        skill = 1.0
        for train, test in splits:
            skill -= held_out_losses(train, test) @ self.weights[test] / loss_of_guessing
            # Later folds can only lower it, and it is already far from any leak's.
            if skill < 0.5:
                break
        return float(skill)


def trial_of(dataset: Dataset, features: tuple[int, ...], seed: int) -> tuple[HeldOutSkill, list[int]]:
    """Those features' columns on enough rows to know every level and class, and their positions there."""
    columns = dataset.column_of_feature[list(features)]
    narrow = dataset.keep_columns(columns)
    positions = np.searchsorted(np.flatnonzero(np.isin(dataset.column_of_feature, columns)), features)
    n_levels = max(int(narrow.feature_levels.max()), dataset.target.n_classes)
    sample = narrow.sample(int(np.clip(100 * n_levels, 10_000, 200_000)), generator(seed, "leak rows"))
    return HeldOutSkill(sample, seed), positions.tolist()
