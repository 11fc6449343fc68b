"""What each target needs, brought to agree: of two stand-ins, all targets use the same one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from featsift.dataset import Dataset
from featsift.runtime.parallel import Runner
from featsift.screening.related.covering import cover_columns
from featsift.selection.judges.comparison import Comparison, Trial
from featsift.selection.judges.criterion import Criterion
from featsift.selection.search.grouping import Grouping
from featsift.selection.search.size import holds_by_metric
from featsift.selection.verdicts import REPLACED


@dataclass(eq=False)
class Need:
    """One target's side of the search. Masks are over the judged columns, which `dataset` holds."""

    dataset: Dataset
    criterion: Criterion
    relevant: np.ndarray
    columns: np.ndarray  # those that are enough for it, the forced ones included
    seed: int
    runner: Runner
    _trials: dict[bytes, Trial] = field(default_factory=dict, init=False)

    @cached_property
    def comparison(self) -> Comparison:
        typical = self.relevant | self.columns
        return Comparison.create(self.dataset, self.criterion, typical, self.seed, self.runner)

    def trial(self, columns: np.ndarray) -> Trial:
        if columns.tobytes() not in self._trials:
            self._trials[columns.tobytes()] = self.comparison.trial(columns)
        return self._trials[columns.tobytes()]

    def stand_ins(self, offered: np.ndarray, grouping: Grouping) -> dict[int, list[int]]:
        """For each of its feature groups that `offered` columns can replace, the feature groups that do."""
        own = np.flatnonzero(self.columns & ~grouping.forced)
        covers = cover_columns(self.dataset, own, np.flatnonzero(offered & ~self.columns), self.seed)
        found: dict[int, list[int]] = {}
        irreplaceable = set()
        for feature_group, cover in zip(grouping.of_column[own].tolist(), covers, strict=True):
            found.setdefault(feature_group, []).extend(grouping.of_column[cover.columns].tolist())
            if cover.r2 < REPLACED:
                irreplaceable.add(feature_group)
        return {group: others for group, others in found.items() if group not in irreplaceable}

    def does_as_well(self, columns: np.ndarray, as_with: np.ndarray) -> bool:
        """`as_with` won a search on these same rows, so a lead within its standard error is no loss."""
        trial, chosen = self.trial(columns), self.trial(as_with)
        allowed = self.criterion.allowed_skill_loss(chosen.skill.value)
        if self.comparison.is_clearly_better(chosen, trial, 1, by=allowed):
            return False
        return holds_by_metric(self.comparison, trial, chosen)


def union_of(needs: Sequence[Need]) -> np.ndarray:
    """Marks the columns that any target needs."""
    return np.any([need.columns for need in needs], axis=0)


def share_stand_ins(needs: Sequence[Need], grouping: Grouping) -> None:
    """Spare each feature group for which all its targets can use columns that other targets need anyway."""
    # Each swap is measured against a target's first choice, so that small losses cannot add up.
    first_choice = {need: need.columns for need in needs}
    tried: set[int] = set()
    has_changed = True
    while has_changed:
        has_changed = False
        union = union_of(needs)
        stand_ins = {need: need.stand_ins(union, grouping) for need in needs}
        users: dict[int, list[Need]] = {}
        for need in needs:
            for feature_group in grouping.free(need.columns).tolist():
                users.setdefault(feature_group, []).append(need)
        # Those that few targets use go first, and of equals the later column.
        for feature_group in sorted(users.keys() - tried, key=lambda group: (len(users[group]), -group)):
            if not all(feature_group in stand_ins[need] for need in users[feature_group]):
                continue
            tried.add(feature_group)
            swapped = {}
            for need in users[feature_group]:
                rest = need.columns & (grouping.of_column != feature_group)
                swapped[need] = rest | grouping.columns(stand_ins[need][feature_group])
            if all(need.does_as_well(columns, first_choice[need]) for need, columns in swapped.items()):
                for need, columns in swapped.items():
                    need.columns = columns
                has_changed = True
                break
