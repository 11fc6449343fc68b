"""`rank` and `select`: read the file, call the library, and deliver the result."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl
import typer

from featsift.cli.combined_roles import combine_roles, split_by_target, with_parts
from featsift.cli.console import Console, opened_console
from featsift.cli.files import check_outputs, check_targets_fit, named_targets, read, write_kept
from featsift.cli.options import OutputFlags, ProblemFlags, ReadingFlags, RunningFlags
from featsift.cli.recorded_command import repeatable_command
from featsift.errors import InputError
from featsift.results import Analysis, Notice, Selection
from featsift.results.disclosure import without_cells
from featsift.runtime.parallel import Runner
from featsift.tables.containers import HandedOver
from featsift.tables.reading import TableFile, find_target
from featsift.tables.writing import write_table
from featsift.tables.writing.columns import check_rows_fit, results_form

_COMPILING = "Compiling for this machine. This happens once for each kind of work; later runs skip it."
# A shorter wait needs no explaining.
_SECONDS_OF_QUIET_COMPILING = 2


@dataclass
class _Arguments:
    """For `rank` or `select`. They do not keep the file's table alive once the library has encoded it."""

    table: HandedOver
    target: Any
    options: dict[str, Any]
    combined_columns: dict[str, str]  # those that were combined into one role, and why each is left out


@dataclass
class Job:
    """One run of a command. The analysis is imported only once the file is read, so that errors come fast."""

    context: typer.Context
    path: str
    targets: list[str]
    problem: ProblemFlags
    reading: ReadingFlags
    running: RunningFlags
    output: OutputFlags
    out: str | None  # the table to write
    test_path: str | None = None
    reader_notices: list[Notice] = field(default_factory=list, init=False)
    column_labels: dict[str, str] = field(default_factory=dict, init=False)
    runner: Runner = field(default_factory=Runner, init=False)
    file_to_cut: TableFile | None = field(default=None, init=False)  # held only for `select -o`

    def rank(self, **options: Any) -> None:
        with opened_console(self.output.quiet) as console:
            if self.out:
                results_form(self.out)
            self._start(console)
            arguments = self._arguments(self._read(self.path, console), options)
            from featsift.importance.ranking import rank

            with console.stage("ranking"):
                result = self._analyse(rank, arguments, console)
            self._deliver(result, console)

    def select(self, **options: Any) -> None:
        with opened_console(self.output.quiet) as console:
            if self.test_path is not None and not options["proof"]:
                raise InputError(
                    "--test gives the rows for the proof, which --no-proof skips. Leave one out."
                )
            self._start(console)
            arguments = self._read_for_selecting(options, console)
            from featsift.selection import select

            with console.stage("selecting"):
                result = self._analyse(select, arguments, console)
            self._deliver(result, console)

    def _start(self, console: Console) -> None:
        """Refuse what is wrong before any file is read, and set up the threads or the Dask cluster."""
        check_outputs([self.path, self.test_path], table=self.out, page=self.output.report)
        running = self.running
        self.runner = Runner.create(running.n_jobs, running.client, console.progress, running.memory)

    def _read(self, path: str, console: Console, like: TableFile | None = None) -> TableFile:
        """The table, or with `like` the test file that goes with it."""
        file = read(path, self.reading, self.runner, console, like, named_targets(self.targets))
        if like is None:
            self.column_labels = file.labels
        where = "" if like is None else "In the test file: "
        notices = [replace(notice, message=where + notice.message) for notice in file.notices]
        # Said before the long work, as they may call for another option.
        console.notify(notices)
        self.reader_notices += [without_cells(notice) for notice in notices]
        return file

    def _read_for_selecting(self, options: dict[str, Any], console: Console) -> _Arguments:
        file = self._read(self.path, console)
        if self.out is not None:
            targets = self._find_targets(file)
            check_targets_fit(targets, self.out)
            check_rows_fit(file, targets[0], self.out)
            self.file_to_cut = file
        if self.test_path is not None:
            options["test"] = self._read(self.test_path, console, like=file).table
        return self._arguments(file, options)

    def _arguments(self, file: TableFile, own_options: dict[str, Any]) -> _Arguments:
        first, *others = self._find_targets(file)
        given = vars(self.problem) | vars(self.running) | own_options
        # One connection serves both the reading and the analysis.
        given["client"] = self.runner.client
        options = {name: value for name, value in given.items() if value is not None}
        combined_columns = combine_roles(file.table, options)
        y = with_parts(first, options)
        if others:
            y = [y, *others]
            split_by_target(options, [first, *others])
        return _Arguments(HandedOver(file.table), y, options, combined_columns)

    def _find_targets(self, file: TableFile) -> list[str]:
        return list(dict.fromkeys(find_target(text, file.table.columns) for text in self.targets))

    def _analyse(
        self, function: Callable[..., Analysis], arguments: _Arguments, console: Console
    ) -> Analysis:
        """Call the library, and add to its result what only the command line knows."""
        from featsift.runtime.jit import on_first_compile

        with on_first_compile(lambda: console.say(_COMPILING), after_seconds=_SECONDS_OF_QUIET_COMPILING):
            result = function(
                arguments.table, arguments.target, progress=console.progress, **arguments.options
            )
        reasons = arguments.combined_columns
        result.excluded = [
            replace(exclusion, reason=reasons.get(exclusion.name, exclusion.reason))
            for exclusion in result.excluded
        ]
        result.carried = list(dict.fromkeys([*result.carried, *arguments.combined_columns]))
        result.warnings += [notice for notice in self.reader_notices if notice not in result.warnings]
        result.column_labels = self.column_labels
        result.command = repeatable_command(self.context)
        return result

    def _deliver(self, result: Analysis, console: Console) -> None:
        """Files first, so that a pager cannot hold them up; the result is printed even if they fail."""
        try:
            messages = self._write_files(result, console)
        except InputError:
            console.show(result, self.output.top, self.output.json, self.reader_notices)
            raise
        console.show(result, self.output.top, self.output.json, self.reader_notices)
        for message in messages:
            console.say(message)

    def _write_files(self, result: Analysis, console: Console) -> list[str]:
        """Returns a message about each."""
        messages = []
        if self.out is not None:
            if isinstance(result, Selection) and self.file_to_cut is not None:
                messages.append(write_kept(result, self.file_to_cut, self.out, console))
            else:
                write_table(pl.DataFrame(result.to_frame()), self.out)
                messages.append(f"Wrote {self.out}.")
        if self.output.report is not None:
            result.to_html(self.output.report)
            messages.append(f"Wrote {self.output.report}.")
        return messages
