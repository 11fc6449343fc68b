"""The one object that knows which rows belong together."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from featsift.dataset.resampling.bags import BagPlan
from featsift.dataset.resampling.buckets import Buckets
from featsift.errors import InputError

Split = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows

TIME_BLOCKS = 20
# A group takes its shuffled values from one of about this many groups nearest to it in size.
SWAP_POOL = 10
# Past this many rows, arrays with an entry for each are kept narrow.
MANY_ROWS = 1 << 20


@dataclass(frozen=True, eq=False)
class Rows:
    """Each array holds a whole number for each row. `groups` and `time` count from 0 without gaps."""

    count: int
    strata: np.ndarray | None = None  # the class
    groups: np.ndarray | None = None
    time: np.ndarray | None = None  # tied times share a number
    is_held: np.ndarray | None = None  # in a long table, marks the sample whose exact values are at hand

    def __getstate__(self) -> dict[str, object]:
        """What is cached is quicker to work out again than to send to another machine."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def independent(self) -> bool:
        return self.groups is None and self.time is None

    def take(self, rows: np.ndarray) -> "Rows":
        strata = None if self.strata is None else self.strata[rows]
        groups, time = (None if ids is None else dense_ranks(ids[rows]) for ids in (self.groups, self.time))
        return Rows(len(rows), strata, groups, time, None if self.is_held is None else self.is_held[rows])

    def time_blocks(self, count: int = TIME_BLOCKS) -> np.ndarray:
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
        ways = [] if self.groups is None else [self.groups]
        ways += [] if self.time is None else [self.time_blocks()]
        units = np.array(ways, np.int32).reshape(len(ways), self.count)
        return BagPlan(units, np.array([way.max() + 1 for way in ways], np.int64))

    def buckets(self, most: int = 256) -> Buckets:
        """Independent sets of rows, for standard errors."""
        units, n_blocks = self.bag_plan
        if len(units) == 0:
            # Scattered by the golden ratio, so that a period in the rows' order cannot match it.
            count = min(most, self.count)
            turns = (np.arange(-(-self.count // count)) * 0.6180339887 % 1 * count).astype(np.int32)
            of_row = np.add.outer(turns, np.arange(count, dtype=np.int32)).ravel()[: self.count]
            return Buckets(np.remainder(of_row, count, out=of_row), (count,))
        limit = most if len(units) == 1 else int(np.sqrt(most))
        shape = tuple(int(min(size, limit)) for size in n_blocks)
        merged = [
            unit.astype(np.int64) * kept // size
            for unit, kept, size in zip(units, shape, n_blocks, strict=True)
        ]
        return Buckets(np.ravel_multi_index(tuple(merged), shape).astype(np.int32), shape)

    def folds(self, count: int, rng: np.random.Generator) -> list[Split]:
        """Up to `count` splits. With time, each trains on the past and holds out what comes next."""
        splits = self._forward_folds(count, rng) if self.time is not None else self._dealt_folds(count, rng)
        splits = [(train, test) for train, test in splits if len(train) > 1 and len(test) > 0]
        if not splits:
            raise InputError("No rows can be held out from training; give more rows, groups or times.")
        return splits

    def _dealt_folds(self, count: int, rng: np.random.Generator) -> list[Split]:
        """Deal rows or groups to the folds in turn, class by class and the largest groups first."""
        if self.groups is None and self.count > MANY_ROWS:
            folds, dealt = np.empty(self.count, np.min_scalar_type(count)), 0
            for members in self._class_members or [np.arange(self.count)]:
                turns = np.roll(np.arange(count, dtype=folds.dtype), -dealt)
                folds[members] = rng.permuted(np.tile(turns, -(-len(members) // count))[: len(members)])
                dealt += len(members)
        else:
            folds = self._folds_of_groups(count, rng)
        return [(_marked(folds != fold), _marked(folds == fold)) for fold in range(count)]

    def _folds_of_groups(self, count: int, rng: np.random.Generator) -> np.ndarray:
        groups = np.arange(self.count) if self.groups is None else self.groups
        sizes = np.bincount(groups)
        classes = np.zeros(len(sizes), np.int64)
        if self.strata is not None:
            classes[groups] = self.strata
        order = np.lexsort((rng.random(len(sizes)), -sizes, classes))
        fold_of_group = np.empty(len(sizes), np.int32)
        fold_of_group[order] = np.arange(len(sizes)) % count
        return fold_of_group[groups]

    def _forward_folds(self, count: int, rng: np.random.Generator) -> list[Split]:
        """The later half of the rows, cut into `count` periods."""
        blocks = self.time_blocks(2 * count)
        splits = []
        for block in range(max(1, blocks.max() + 1 - count), blocks.max() + 1):
            train, test = blocks < block, blocks == block
            if self.groups is not None:
                present = np.unique(self.groups[test])
                unseen = np.isin(self.groups, rng.choice(present, -(-len(present) // 3), replace=False))
                train, test = train & ~unseen, test & unseen
            splits.append((_marked(train), _marked(test)))
        return splits

    def draw(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `most` rows in random order, whatever their class; in a long table, ones that are held."""
        among = self.count if self.is_held is None or not len(self._held) else self._held
        return rng.choice(among, min(most, among if isinstance(among, int) else len(among)), replace=False)

    def sample(
        self, most: int, rng: np.random.Generator, prefer_held: bool = False
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """About `most` ascending rows from the whole table, and the weights that undo any imbalance.

        Rare classes are sampled more heavily, so that none is lost. `prefer_held` draws among the held
        rows, if they are at least half as many as are wanted.
        """
        if self.count <= most:
            return np.arange(self.count), None
        if prefer_held and self.is_held is not None and 2 * len(self._held) >= most:
            return self._sample_held(most, rng)
        members = self._class_members
        if members is None:
            return np.sort(rng.choice(self.count, most, replace=False, shuffle=False)), None
        sizes = np.array([len(rows) for rows in members])
        return self._by_class(members, sizes, most, rng)

    def _sample_held(self, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray | None]:
        held, most = self._held, min(most, len(self._held))
        if self.strata is None:
            return np.sort(rng.choice(held, most, replace=False, shuffle=False)), None
        members = [held[rows] for rows in _members(self.strata[held])]
        sizes = self._class_sizes
        return (
            self._by_class(members, sizes, most, rng)
            if len(members) == len(sizes)
            else self.sample(most, rng)
        )

    def _by_class(
        self, members: list[np.ndarray], sizes: np.ndarray, most: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """From these members of each class, whose whole `sizes` the weights restore."""
        even = np.round(sizes * (most / self.count)).astype(np.int64)
        taken = np.maximum(even, max(1, most // (10 * len(sizes)))).clip(max=[len(rows) for rows in members])
        picks = [
            rng.choice(rows, size, replace=False, shuffle=False)
            for rows, size in zip(members, taken, strict=True)
        ]
        rows = np.concatenate(picks)
        order = np.argsort(rows)
        return rows[order], None if (taken == even).all() else np.repeat(sizes / taken, taken)[order]

    @cached_property
    def _class_members(self) -> list[np.ndarray] | None:
        return None if self.strata is None else _members(self.strata)

    @cached_property
    def _class_sizes(self) -> np.ndarray:
        assert self.strata is not None
        sizes = np.bincount(self.strata)
        return sizes[sizes > 0]

    @cached_property
    def _held(self) -> np.ndarray:
        assert self.is_held is not None
        return np.flatnonzero(self.is_held)

    def shuffle(self, rng: np.random.Generator) -> np.ndarray:
        """A donor for each row, such that a column keeps its own structure but not its link to others.

        Plain rows are permuted. Time is shifted in a circle. A group takes the rows of another of
        about its size, in order, stretched to fit.
        """
        if self.independent:
            return rng.permutation(self.count)
        groups = np.zeros(self.count, np.int32) if self.groups is None else self.groups
        order = np.lexsort((groups,) if self.time is None else (self.time, groups))
        sizes = np.bincount(groups)
        starts = np.cumsum(sizes) - sizes
        by_size = np.lexsort((rng.random(len(sizes)), sizes))
        pools = np.arange(len(sizes)) * max(1, len(sizes) // SWAP_POOL) // len(sizes)
        donor_of_group = np.empty(len(sizes), np.int64)
        donor_of_group[by_size] = by_size[np.lexsort((rng.random(len(sizes)), pools))]

        own = groups[order]
        donor = donor_of_group[own]
        place = (np.arange(self.count) - starts[own] + 0.5) / sizes[own]
        if self.time is not None:
            place = (place + rng.uniform(0.1, 0.9)) % 1
        else:
            # A group that drew itself would otherwise keep its own link.
            place = (place + (donor == own) * rng.uniform(0.1, 0.9)) % 1
        donors = np.empty(self.count, np.int64)
        donors[order] = order[starts[donor] + (place * sizes[donor]).astype(np.int64)]
        return donors


def _members(classes: np.ndarray) -> list[np.ndarray]:
    """The ascending rows of each class that has any."""
    ends = np.cumsum(np.bincount(classes))
    order = np.argsort(classes.astype(np.min_scalar_type(len(ends))), kind="stable").astype(np.uint32)
    return [rows for rows in np.split(order, ends) if len(rows)]


def _marked(marks: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(marks)
    return rows.astype(np.int32) if MANY_ROWS < len(marks) < 2**31 else rows


def dense_ranks(values: np.ndarray) -> np.ndarray:
    if len(values) > MANY_ROWS and values.dtype.kind == "i" and 0 <= values.min() <= values.max() < 2**26:
        # Marking the values that occur needs no sort.
        occurs = np.zeros(values.max() + 1, bool)
        occurs[values] = True
        return (np.cumsum(occurs, dtype=np.int32) - 1)[values]
    return np.unique(values, return_inverse=True)[1].astype(np.int32)
