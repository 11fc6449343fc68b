"""`rank` and `select`: read the file, call the library, and deliver the result."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import typer

from featsift.cli.combined_roles import combine_roles
from featsift.cli.console import Console, opened_console
from featsift.cli.files import check_outputs, read, write_kept
from featsift.cli.option_groups import section_of
from featsift.cli.options import NOT_RECORDED, OUTPUT, Output, Problem, Reading, Running
from featsift.errors import InputError
from featsift.report.text import printable
from featsift.results import Analysis, Notice
from featsift.results.disclosure import without_cells
from featsift.runtime.parallel import Runner
from featsift.tables.containers import HandedOver
from featsift.tables.reading import TableFile, find_target
from featsift.tables.writing import write_table
from featsift.tables.writing.columns import check_rows_fit, results_form

_COMPILING = "Compiling for this machine. This happens once; later runs skip it."


@dataclass
class Job:
    context: typer.Context
    path: str
    targets: list[str]
    problem: Problem
    reading: Reading
    running: Running
    output: Output
    out: str | None
    test_path: str | None = None
    reader_notices: list[Notice] = field(default_factory=list)
    runner: Runner = field(default_factory=Runner)

    def rank(self, **options: Any) -> None:
        def write_scores(result: Analysis, out: str) -> str:
            write_table(result.to_frame(), out)
            return f"Wrote {out}."

        with opened_console(self.output.quiet) as console:
            if self.out:
                results_form(self.out)
            analyse = self._call_for(self._read(console), options)
            from featsift.importance.ranking import rank

            self._deliver(analyse(rank, console), write_scores, console)

    def select(self, **options: Any) -> None:
        with opened_console(self.output.quiet) as console:
            if self.test_path is not None and not options["proof"]:
                raise InputError(
                    "--test gives the rows for the proof, which --no-proof skips. Leave one out."
                )
            file = self._read(console)
            if self.out is not None:
                check_rows_fit(file, find_target(self.targets[0], file.table.columns), self.out)
            if self.test_path is not None:
                options["test"] = self._read_part(self.test_path, console, like=file).table
            analyse = self._call_for(file, options)
            to_cut = [file] if self.out is not None else []
            del file
            from featsift.selection import select

            self._deliver(
                analyse(select, console),
                lambda result, out: write_kept(result, to_cut[0], out, console),
                console,
            )

    def _read(self, console: Console) -> TableFile:
        if len(set(self.targets)) > 1:
            raise InputError(
                "--target is given more than once. Run one target at a time, and --drop the rest."
            )
        check_outputs([self.path, self.test_path], table=self.out, page=self.output.report)
        running = self.running
        self.runner = Runner.create(running.n_jobs, running.client, console.progress, running.memory)
        # One connection serves both the reading and the analysis.
        running.client = self.runner.client
        return self._read_part(self.path, console)

    def _read_part(self, path: str, console: Console, like: TableFile | None = None) -> TableFile:
        file = read(path, self.reading, self.runner, console, like)
        where = "" if like is None else "In the test file: "
        notices = [replace(notice, message=where + notice.message) for notice in file.notices]
        # Said before the long work, as they may call for another option.
        console.notify(notices)
        self.reader_notices += map(without_cells, notices)
        return file

    def _call_for(self, file: TableFile, own_options: dict[str, Any]) -> Callable[..., Analysis]:
        """The library call, holding no reference that would keep the table alive once it is encoded."""
        target = find_target(self.targets[0], file.table.columns)
        given = vars(self.problem) | vars(self.running) | own_options
        options = {name: value for name, value in given.items() if value is not None}
        combined = combine_roles(file.table, options)
        table = HandedOver(file.table)

        def analyse(function: Callable[..., Analysis], console: Console) -> Analysis:
            with console.stage(f"{function.__name__}ing"):
                from featsift.runtime.jit import on_first_compile

                with on_first_compile(lambda: console.say(_COMPILING)):
                    result = function(table, target, progress=console.progress, **options)
            result.excluded = [
                replace(each, reason=combined.get(each.name, each.reason)) for each in result.excluded
            ]
            result.carried += combined
            result.warnings += self.reader_notices
            result.command = repeatable_command(self.context)
            return result

        return analyse

    def _deliver(self, result: Analysis, write: Callable[[Any, str], str], console: Console) -> None:
        """Files first, so that a pager cannot hold them up; the result is printed even if they fail."""
        written = []
        try:
            if self.out is not None:
                written.append(write(result, self.out))
            if self.output.report is not None:
                result.to_html(self.output.report)
                written.append(f"Wrote {self.output.report}.")
        except InputError:
            console.show(result, self.output.top, self.output.json, self.reader_notices)
            raise
        console.show(result, self.output.top, self.output.json, self.reader_notices)
        for message in written:
            console.say(message)


def repeatable_command(context: typer.Context) -> str:
    """The options that decide the result. Outputs are left out, so that repeating it overwrites nothing."""
    words = ["featsift", context.info_name or ""]
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if section_of(parameter) == OUTPUT or parameter.name in NOT_RECORDED or value == parameter.default:
            continue
        if parameter.param_type_name == "argument":
            words.append(f"./{value}" if value != "-" and str(value).startswith("-") else str(value))
        elif value is True:
            words.append(parameter.opts[0])
        else:
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [parameter.opts[0], str(item)]
    return printable(shlex.join(words))
