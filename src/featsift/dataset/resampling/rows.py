"""The one object that knows which rows belong together."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from featsift.dataset.resampling.bags import BagPlan
from featsift.dataset.resampling.buckets import Buckets
from featsift.dataset.resampling.folds import (
    MANY_ROWS,
    Split,
    dealt_folds,
    forward_folds,
    stratum_members,
    stratum_sizes,
)
from featsift.dataset.resampling.shuffles import related_donors
from featsift.errors import InputError


@dataclass(frozen=True, eq=False)
class Rows:
    """Each array holds a whole number for each row. `groups` and `time` count from 0 without gaps."""

    count: int
    strata: np.ndarray | None = None  # the class
    groups: np.ndarray | None = None
    time: np.ndarray | None = None  # tied times share a number
    is_held: np.ndarray | None = None  # in a streamed table, marks the sample whose exact values are at hand
    are_replicates: bool = False  # the groups were inferred from nearly equal values

    def __getstate__(self) -> dict[str, object]:
        """What is cached is quicker to work out again than to send to another machine."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def independent(self) -> bool:
        return self.groups is None and self.time is None

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(
            len(rows),
            None if self.strata is None else self.strata[rows],
            None if self.groups is None else dense_ranks(self.groups[rows]),
            None if self.time is None else dense_ranks(self.time[rows]),
            None if self.is_held is None else self.is_held[rows],
            self.are_replicates,
        )

    def time_blocks(self, count: int = 20) -> np.ndarray:
        """Contiguous blocks of about equal size that never part tied times."""
        assert self.time is not None
        sizes = np.bincount(self.time)
        middles = np.cumsum(sizes) - sizes / 2
        return dense_ranks((middles * count / self.count).astype(np.int32))[self.time]

    @property
    def sets(self) -> np.ndarray | None:
        """For each row its group, or failing that its block of time; None for independent rows."""
        return self.time_blocks() if self.groups is None and self.time is not None else self.groups

    @cached_property
    def bag_plan(self) -> BagPlan:
        ways = []
        if self.groups is not None:
            ways.append(self.groups)
        if self.time is not None:
            ways.append(self.time_blocks())
        blocks = np.array(ways, np.int32).reshape(len(ways), self.count)
        return BagPlan(blocks, np.array([way.max() + 1 for way in ways], np.int64))

    def buckets(self, most: int = 256) -> Buckets:
        """Independent sets of rows, for standard errors."""
        if self.independent:
            return Buckets.of_independent_rows(self.count, most)
        return Buckets.of_blocks(self.bag_plan.blocks, self.bag_plan.n_blocks, most)

    def folds(self, count: int, rng: np.random.Generator, n_last: int | None = None) -> list[Split]:
        """Up to `count` splits. With time, they hold out the later half of the rows, a period at a time.

        `n_last` keeps only the last few, as each split of a long table is large.
        """
        splits: Iterable[Split]
        if self.time is None:
            splits = dealt_folds(self.count, self.strata, self.groups, count, rng)
        else:
            splits = forward_folds(self.time_blocks(2 * count), self.groups, count, rng)
        usable = deque(((train, test) for train, test in splits if len(train) > 1 and len(test) > 0), n_last)
        if not usable:
            raise InputError("No rows can be held out from training; give more rows, groups or times.")
        return list(usable)

    def shuffle(self, rng: np.random.Generator, keep_order: bool = False) -> np.ndarray:
        """A donor for each row, from which it takes a shuffled column's value.

        With `keep_order`, groups only trade places. That leaves a schedule which they share as it was.
        """
        if self.independent:
            return rng.permutation(self.count)
        groups = np.zeros(self.count, np.int32) if self.groups is None else self.groups
        return related_donors(groups, self.time, keep_order, rng)

    def draw(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `most` rows in random order, whatever their class; of a streamed table, held ones."""
        if len(self._held):
            return rng.choice(self._held, min(most, len(self._held)), replace=False)
        return rng.choice(self.count, min(most, self.count), replace=False)

    def sample(
        self, most: int, rng: np.random.Generator, prefer_held: bool = False
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """About `most` ascending rows from the whole table, and the weights that undo any imbalance.

        Rare classes are sampled more heavily, so that none is lost. `prefer_held` draws among the held
        rows, if they are at least half as many as are wanted.
        """
        if self.count <= most:
            return np.arange(self.count), None
        use_held = prefer_held and 2 * len(self._held) >= most
        if use_held:
            most = min(most, len(self._held))
        if self.strata is None:
            candidates = self._held if use_held else self.count
            return np.sort(rng.choice(candidates, most, replace=False, shuffle=False)), None
        if use_held:
            members = [self._held[rows] for rows in stratum_members(self.strata[self._held])]
            if len(members) == len(self._stratum_sizes):
                return self._stratified_sample(members, most, rng)
        return self._stratified_sample(self._stratum_members, most, rng)

    def class_factors(self, rows: np.ndarray) -> np.ndarray | None:
        """Weights for those rows that restore each class's share; None if they have it already."""
        if self.strata is None:
            return None
        sizes = stratum_sizes(self.strata)
        n_taken = np.bincount(self.strata[rows], minlength=len(sizes))
        if np.allclose(n_taken / len(rows), sizes / self.count, rtol=1e-3, atol=0):
            return None
        return (sizes / np.maximum(n_taken, 1))[self.strata[rows]]

    def _stratified_sample(
        self, members: list[np.ndarray], most: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """From these members of each stratum. Each gets its share, and at least a tenth of an even part."""
        sizes = self._stratum_sizes
        in_proportion = np.round(sizes * (most / self.count)).astype(np.int64)
        n_taken = np.maximum(in_proportion, max(1, most // (10 * len(sizes))))
        n_taken = np.minimum(n_taken, [len(rows) for rows in members])
        picks = [
            rng.choice(rows, size, replace=False, shuffle=False)
            for rows, size in zip(members, n_taken, strict=True)
        ]
        rows = np.concatenate(picks)
        order = np.argsort(rows)
        if (n_taken == in_proportion).all():
            return rows[order], None
        return rows[order], np.repeat(sizes / n_taken, n_taken)[order]

    @cached_property
    def _stratum_members(self) -> list[np.ndarray]:
        assert self.strata is not None
        return stratum_members(self.strata)

    @cached_property
    def _stratum_sizes(self) -> np.ndarray:
        assert self.strata is not None
        sizes = stratum_sizes(self.strata)
        return sizes[sizes > 0]

    @cached_property
    def _held(self) -> np.ndarray:
        return np.arange(0) if self.is_held is None else np.flatnonzero(self.is_held)


def dense_ranks(values: np.ndarray) -> np.ndarray:
    """0 for the least value, 1 for the next, and so on."""
    if len(values) > MANY_ROWS and values.dtype.kind == "i" and 0 <= values.min() <= values.max() < 2**26:
        # Marking the values that occur needs no sort.
        occurs = np.zeros(values.max() + 1, bool)
        occurs[values] = True
        return (np.cumsum(occurs, dtype=np.int32) - 1)[values]
    return np.unique(values, return_inverse=True)[1].astype(np.int32)
