"""Forward steps and swaps among the smallest sets, where the choice of each column counts most."""

import numpy as np

from featsift.models.trees.boosting import BoostingCodes
from featsift.runtime.parallel import Runner
from featsift.selection.judges.comparison import Comparison, Trial
from featsift.selection.search.grouping import Grouping

# Sets of up to this many free feature groups are improved.
SMALL = 6
N_SUGGESTIONS = 2
# Among several rivals one wins by luck, so a rival must lead by this many standard errors.
LEAD_IN_ERRORS = 1.0


class ForwardSearch:
    """Sequential floating search (Pudil and others, 1994), against the sets that elimination left."""

    def __init__(
        self, comparison: Comparison, grouping: Grouping, candidates: np.ndarray, seed: int, runner: Runner
    ) -> None:
        self.comparison, self.grouping, self.seed, self.runner = comparison, grouping, seed, runner
        self.candidates = candidates
        dataset = comparison.dataset
        features = np.flatnonzero(candidates[dataset.column_of_feature])
        self.codes = BoostingCodes.create(dataset.binned(runner), features)
        self.tried: set[bytes] = set()

    def improve(self, best: dict[int, Trial]) -> None:
        """`best` has a set for each small number of free feature groups, from 0. Better ones replace them."""
        self.tried = {trial.columns.tobytes() for trial in best.values()}
        grouping = self.grouping
        for size in range(1, min(SMALL, max(best)) + 1):
            smaller = best[size - 1]
            present = grouping.free(smaller.columns)
            additions = self._suggestions(smaller)
            # What elimination kept longest may help in ways that the residuals do not show.
            additions += np.setdiff1d(grouping.free(best[size].columns), present).tolist()[:2]
            rivals = [grouping.columns([*present, added]) for added in additions]
            best[size] = self._winner(best[size], rivals)
            if size >= 3:
                # With the newcomer in, an earlier member may be the one to spare.
                trial = best[size]
                members = grouping.free(trial.columns)
                earlier = np.intersect1d(members, present)
                if len(earlier) > 0:
                    weakest = earlier[np.argmin(grouping.totals(trial.importance)[earlier])]
                    best[size - 1] = self._winner(smaller, [grouping.columns(members[members != weakest])])

    def _suggestions(self, trial: Trial) -> list[int]:
        """The absent feature groups that a few trees use most to predict the held-out residuals."""
        comparison, dataset = self.comparison, self.comparison.dataset
        rows = comparison.held_out_rows
        outputs = np.zeros((trial.predictions.shape[1], dataset.n_rows), np.float32)
        outputs[:, rows] = comparison.by_skill.residuals(trial.predictions).T
        weights = np.zeros(dataset.n_rows, np.float32)
        weights[rows] = dataset.row_weights[rows]
        gains = self.codes.quick_gains(outputs, weights, self.seed)
        owners = dataset.column_of_feature[self.codes.features]
        promise = self.grouping.totals(np.bincount(owners, gains, len(trial.columns)))
        absent = self.grouping.free(self.candidates & ~trial.columns)
        return absent[np.argsort(-promise[absent], kind="stable")[:N_SUGGESTIONS]].tolist()

    def _winner(self, holder: Trial, rivals: list[np.ndarray]) -> Trial:
        """The best of the untried `rivals` if it clearly beats `holder`, and otherwise `holder`."""
        untried = []
        for columns in rivals:
            if columns.tobytes() not in self.tried:
                self.tried.add(columns.tobytes())
                untried.append(columns)
        trials = map(self.comparison.trial, untried)
        leader = max(trials, key=lambda trial: trial.skill.value, default=holder)
        return leader if self.comparison.is_clearly_better(leader, holder, LEAD_IN_ERRORS) else holder
