"""A study for each target that `y` holds: usually one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.loading import as_source
from featsift.dataset.resampling import Rows
from featsift.dataset.roles import Role, is_given, related_rows
from featsift.dataset.target_lists import ListedTarget, for_each_target, may_be_several, split_targets
from featsift.errors import InputError
from featsift.results import Exclusion
from featsift.results.disclosure import without_cells
from featsift.runtime.randomness import as_seed
from featsift.study import SharedOptions, Study
from featsift.tables.containers import HandedOver, Table, as_table
from featsift.tables.naming import column_names

# The task to load a target with, from its name if it is listed, the target itself, and the user's task.
TaskRule = Callable[[str | None, Any, str | None], str | None]


def _given_task(name: str | None, y: Any, task: str | None) -> str | None:
    return task


@dataclass(frozen=True, eq=False)
class Studies:
    """Each has the rows in which its target is known, and none has another's target among its columns."""

    each: list[Study]
    # With several targets: the rows of the user's table that have any, and their given groups and times.
    input_rows: np.ndarray | None = None
    rows: Rows | None = None

    @classmethod
    def load(
        cls, X: Any, y: Any, options: SharedOptions, task_of: TaskRule = _given_task, **how: bool
    ) -> "Studies":
        """As `Study.load`, which takes `how`. The table is read once."""

        def load_one(table: Any, target: Any, own: SharedOptions, name: str | None = None) -> Study:
            return Study.load(table, target, replace(own, task=task_of(name, target, own.task)), **how)

        if not may_be_several(y):
            return cls([load_one(X, y, options)])
        runner = options.runner()
        # All targets share one seed and one connection.
        options = replace(options, random_state=as_seed(options.random_state), client=runner.client)
        if isinstance(X, HandedOver):
            X = X.take()
        source, notices, labels = as_source(X, runner, _names_in(y))
        table = as_table(source)
        targets = split_targets(table, y)
        if targets:
            each = _load_each(source, table, targets, options, load_one)
        else:
            each = [load_one(source, y, options)]
        for study in each:
            study.dataset.notices += map(without_cells, notices)
            study.dataset.column_labels = study.dataset.column_labels | labels
        if len(each) == 1:
            return cls(each)
        return cls(each, *_rows_with_any_target(table, each, options))

    @property
    def names(self) -> list[str]:
        return [study.dataset.target.name for study in self.each]

    @property
    def n_rows(self) -> int:
        """How many have any target."""
        return self.each[0].dataset.n_rows if self.rows is None else self.rows.count

    def positions(self) -> list[np.ndarray]:
        """Of each of several targets' rows, among those that have any."""
        assert self.input_rows is not None
        return [np.searchsorted(self.input_rows, input_rows_of(study.dataset)) for study in self.each]

    def screened(self, include: Any) -> "Studies":
        """All keep the same columns: those that vary in any target's rows, and label the rows of none."""
        each = [study.screened(include) for study in self.each]
        if len(each) == 1:
            return replace(self, each=each)
        scored = {name for study in each for name in study.dataset.names}
        labels: dict[str, Exclusion] = {}
        for study in each:
            carried = set(study.dataset.carried)
            labels |= {found.name: found for found in study.dataset.excluded if found.name in carried}
        wanted = scored.difference(labels) or scored
        for position, whole in enumerate(self.each):
            lacking = wanted.difference(each[position].dataset.names)
            if lacking:
                included = whole.dataset.scored_names(include, "column to include")
                each[position] = whole.screened([*included, *lacking])
        unwanted = {name: found for name, found in labels.items() if name not in wanted}
        return replace(self, each=[_without_columns(study, unwanted) for study in each])


def input_rows_of(dataset: Dataset) -> np.ndarray:
    """Where each row was in the user's table."""
    return np.arange(dataset.n_rows) if dataset.input_rows is None else dataset.input_rows


def _names_in(y: Any) -> list[str]:
    """Names that may be those of targets, by which a workbook's sheet is chosen."""
    if not isinstance(y, list | tuple) or not all(isinstance(member, str) for member in y):
        return []
    return list(y) if len(set(y)) == len(y) else []


def _load_each(
    source: Any,
    table: Table,
    targets: Sequence[ListedTarget],
    options: SharedOptions,
    load_one: Callable[..., Study],
) -> list[Study]:
    names = [target.name for target in targets]
    tasks = for_each_target(options.task, names, "task")
    scorings = for_each_target(options.scoring, names, "score")
    dropped = column_names(options.drop, table.names, "column to drop")
    of_targets = [name for target in targets for name in target.columns]
    studies: list[Study] = []
    for target, task, scoring in zip(targets, tasks, scorings, strict=True):
        others = [name for name in of_targets if name not in target.columns]
        own_options = replace(options, task=task, scoring=scoring, drop=[*dropped, *others])
        try:
            study = load_one(source, target.y, own_options, target.name)
        except InputError as error:
            if len(targets) == 1 or repr(target.name) in str(error):
                raise
            raise InputError(f"For the target {target.name!r}: {error}") from error
        dataset = study.dataset
        dataset.excluded = [found for found in dataset.excluded if found.name not in others]
        if dataset.target.name != target.name:
            dataset.target = replace(dataset.target, name=target.name)
        _share_values(dataset, [earlier.dataset for earlier in studies])
        studies.append(study)
    return studies


def _share_values(dataset: Dataset, earlier: list[Dataset]) -> None:
    """Targets that are known in the same rows need only one copy of the encoded table."""
    if dataset.is_streamed:
        return
    for other in earlier:
        has_same_rows = np.array_equal(input_rows_of(other), input_rows_of(dataset))
        if has_same_rows and other.names == dataset.names and other.values.shape == dataset.values.shape:
            dataset.values = other.values
            return


def _rows_with_any_target(table: Table, each: list[Study], options: SharedOptions) -> tuple[np.ndarray, Rows]:
    has_any = np.zeros(table.n_rows, bool)
    for study in each:
        has_any[input_rows_of(study.dataset)] = True
    input_rows = np.flatnonzero(has_any)
    cells = {}
    for role, given in ("group", options.groups), ("time", options.time):
        if is_given(given):
            cells[role] = Role.find(table, given, role).cells.gather(input_rows)
    return input_rows, related_rows(len(input_rows), None, cells.get("group"), cells.get("time"))


def _without_columns(study: Study, unwanted: dict[str, Exclusion]) -> Study:
    dataset = study.dataset
    kept = [position for position, name in enumerate(dataset.names) if name not in unwanted]
    if len(kept) == len(dataset.names):
        return study
    left_out = [name for name in dataset.names if name in unwanted]
    smaller = replace(
        dataset.keep_columns(kept),
        excluded=dataset.excluded + [unwanted[name] for name in left_out],
        carried=dataset.carried + left_out,
    )
    feature_groups = study.feature_groups.keep_columns(dataset.names, smaller.names)
    return replace(study, dataset=smaller, feature_groups=feature_groups)
