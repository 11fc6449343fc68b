"""`apply` and `report`: using a result that was stored as JSON."""

from contextlib import ExitStack
from pathlib import Path

from featsift.cli.console import Console, opened_console
from featsift.cli.files import check_outputs, check_piped, read, write_kept
from featsift.cli.options import ReadingFlags
from featsift.cli.recorded_command import Options, as_flags
from featsift.cli.stored_reading import read_fitting, readable_again, stored_options
from featsift.errors import InputError, counted
from featsift.report.text import listed
from featsift.results import Selection, load_result
from featsift.runtime.parallel import Runner


def apply_result(
    result_path: str,
    path: str,
    n_columns: int | None,
    reading: ReadingFlags,
    memory: str | None,
    out: str,
    quiet: bool,
) -> None:
    with opened_console(quiet) as console, ExitStack() as scratch:
        check_outputs([result_path, path], table=out)
        result = load_result(Path(result_path).expanduser())
        if not isinstance(result, Selection):
            raise InputError(
                f"{result_path} is a ranking, which keeps nothing. Use `featsift select --json`."
            )
        if n_columns is not None:
            result.kept = result.best(n_columns)
            console.say(f"The best {counted(n_columns, 'column')}: {listed(result.kept, 20)}.")
        runner = Runner.create(progress=console.progress, memory=memory)
        stored = stored_options(result, reading)
        if stored:
            check_piped(path)
            with console.stage("Reading"):
                path = scratch.enter_context(readable_again(path))
                file, used = read_fitting(path, reading, stored, result.kept, runner)
            console.say(file.description)
            _say_which_were_used(stored, used, console)
        else:
            file = read(path, reading, runner, console, wanted=result.kept)
        console.notify(file.notices)
        console.say(write_kept(result, file, out, console))


def _say_which_were_used(stored: Options, used: Options, console: Console) -> None:
    if used:
        console.say(f"As in the selection: {as_flags(used)}.")
    unused = {name: value for name, value in stored.items() if name not in used}
    if unused:
        console.say(f"The selection's {as_flags(unused)} does not fit this file, and was not used.")


def draw_result(result_path: str, out: str | None, top: int | None, quiet: bool) -> None:
    with opened_console(quiet) as console:
        check_outputs([result_path], page=out)
        result = load_result(Path(result_path).expanduser())
        if out is None:
            console.show(result, top, as_json=False, already_told=[])
        else:
            result.to_html(out)
            console.say(f"Wrote {out}.")
