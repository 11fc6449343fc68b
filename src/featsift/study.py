"""One table on its way to an answer. Every public analysis starts here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from featsift.dataset import Dataset, FeatureGroups, FeatureGroupsLike
from featsift.dataset.loading import load
from featsift.dataset.metrics import scores_numbers
from featsift.dataset.prewhitening import LONG_MEMORY, prewhiten
from featsift.dataset.target_kind import with_settled_kind
from featsift.results import Notice
from featsift.results.records import without_repeats
from featsift.runtime.memory import Memory
from featsift.runtime.parallel import Runner
from featsift.runtime.progress import Progress
from featsift.runtime.randomness import RandomState, as_seed
from featsift.screening.duplicates import tie_duplicates
from featsift.screening.follow_up import follow_up_notices
from featsift.screening.leaks.finding import find_leaks
from featsift.screening.odd_rows.leaving_out import without_odd_rows
from featsift.screening.related.clusters import find_clusters
from featsift.screening.screen import screen
from featsift.screening.subjects_and_times import find_hints, with_hints

Found = TypeVar("Found")


@dataclass(frozen=True, kw_only=True, eq=False)
class SharedOptions:
    """The options that mean the same in every function. `featsift.docstrings` describes them."""

    task: str | None = None
    drop: Any = None
    keep_codes: bool = False
    sample_weight: Any = None
    groups: Any = None
    time: Any = None
    feature_groups: FeatureGroupsLike | None = None
    scoring: Any = None
    random_state: RandomState = 0
    n_jobs: int | None = None
    client: Any = None
    memory: Memory = None
    progress: Progress = None

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> "SharedOptions":
        """Pick them out of a public function's `locals()`. One that it does not offer keeps its default."""
        offered = [option.name for option in fields(cls) if option.name in arguments]
        return cls(**{name: arguments[name] for name in offered})

    def settle_kind(self, dataset: Dataset) -> Dataset:
        if self.task is not None:
            return dataset
        return with_settled_kind(dataset, scores_numbers(self.scoring))

    def runner(self) -> Runner:
        return Runner.create(self.n_jobs, self.client, self.progress, self.memory)


@dataclass(eq=False)
class Study:
    """What is slow to find, such as the clusters, is found when it is first asked for, and only once."""

    dataset: Dataset
    feature_groups: FeatureGroups  # the user's, and each other column by itself
    seed: int
    runner: Runner
    scoring: Any = None  # None unless the user chose one
    # What is asked of the importance methods: their keys, and any score that MDA is to use.
    methods: tuple[str, ...] = ()
    mda_scoring: Any = None
    is_brief: bool = False  # the scores only stand beside another answer, so smaller models will do
    _found: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    @classmethod
    def load(
        cls,
        X: Any,
        y: Any,
        options: SharedOptions,
        *,
        for_trees: bool = True,
        keep_odd_rows: bool = False,
        keep_date: bool = True,
        in_own_units: bool = False,
    ) -> "Study":
        """Read, check and encode the table. Without `for_trees`, one that is in memory is never streamed.

        `keep_odd_rows` is for the textbook forms, which must match other libraries on the same rows.
        `keep_date` is for a study that will be screened, which reduces a time column of dates to its cycles.
        A skewed target goes on a log scale, unless `in_own_units` or a chosen score needs it as it is.
        """
        seed, runner = as_seed(options.random_state), options.runner()
        dataset = load(
            X,
            y,
            runner,
            for_trees=for_trees,
            task=options.task,
            sample_weight=options.sample_weight,
            groups=options.groups,
            time=options.time,
            drop=options.drop,
            keep_date=keep_date,
            keep_codes=options.keep_codes,
        )
        if keep_odd_rows:
            dataset = options.settle_kind(dataset)
        else:
            dataset = without_odd_rows(dataset, options.settle_kind)
        if options.scoring is not None:
            dataset.target.check_scoring(options.scoring)
        elif not in_own_units:
            dataset = dataset.with_target(dataset.target.on_suitable_scale())
        dataset.notices += follow_up_notices(dataset, seed)
        if for_trees:
            dataset = _with_pilot_fit(dataset, seed, runner)
        return cls(dataset, dataset.feature_groups(options.feature_groups), seed, runner, options.scoring)

    def screened(self, include: Any) -> "Study":
        """Without identifiers and constants, but for those that `include` names."""
        dataset = screen(self.dataset, include, self.seed)
        feature_groups = self.feature_groups
        if dataset.names != self.dataset.names:
            feature_groups = feature_groups.keep_columns(self.dataset.names, dataset.names)
            dataset = _with_pilot_fit(dataset, self.seed, self.runner)
        return replace(self, dataset=dataset, feature_groups=feature_groups)

    def with_related_rows(self) -> "Study":
        """With every column, but acting on subjects or a time that are clear though nobody named them."""
        hints = find_hints(self.dataset, self.seed).clear()
        return replace(self, dataset=with_hints(self.dataset, hints))

    @cached_property
    def leaks(self) -> list[Notice]:
        """A notice for each set of columns that may give the target away."""
        notices = []
        for target, rows in self.dataset.target.for_leak_checks():
            dataset = self.dataset.with_target(target)
            notices += find_leaks(dataset if rows is None else dataset.take(rows), self.runner, self.seed)
        return without_repeats(notices)

    @cached_property
    def clusters(self) -> np.ndarray:
        """For each column, a number that it shares with its near-copies."""
        return find_clusters(self.dataset, self.runner, self.seed)

    @cached_property
    def prewhitened(self) -> Dataset:
        """The dataset on which held-out rows really are unseen.

        Copies of a row are held out together, and a target that wanders in time is reduced to its changes.
        """
        self.dataset.binned(self.runner)
        dataset = prewhiten(tie_duplicates(self.dataset, self.clusters), LONG_MEMORY)
        dataset.binned(self.runner)
        return dataset

    def once(self, work: Callable[["Study"], Found]) -> Found:
        """`work(self)`, remembered, so that methods can share a forest."""
        if work not in self._found:
            self._found[work] = work(self)
        return self._found[work]


def _with_pilot_fit(dataset: Dataset, seed: int, runner: Runner) -> Dataset:
    if not dataset.target.needs_pilot_fit:
        return dataset
    # Imported here, since most analyses by trees need no linear solver.
    from featsift.models.pilot import with_pilot_fit

    return with_pilot_fit(dataset, seed, runner)
