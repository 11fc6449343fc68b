"""`apply` and `report`: using a result that was stored as JSON."""

from featsift.cli.console import opened_console
from featsift.cli.files import check_outputs, read, write_kept
from featsift.cli.options import Reading
from featsift.errors import InputError
from featsift.parallel import Runner
from featsift.results import Selection, load_result


def apply_result(
    result_path: str, path: str, reading: Reading, memory: str | None, out: str, quiet: bool
) -> None:
    with opened_console(quiet) as console:
        check_outputs([result_path, path], table=out)
        result = load_result(result_path)
        if not isinstance(result, Selection):
            raise InputError(
                f"{result_path} is a ranking, which keeps nothing. Use `featsift select --json`."
            )
        file = read(path, reading, Runner.create(progress=console.progress, memory=memory), console)
        console.notify(file.notices)
        console.say(write_kept(result, file, out, console))


def draw_result(result_path: str, out: str | None, top: int | None, quiet: bool) -> None:
    with opened_console(quiet) as console:
        check_outputs([result_path], page=out)
        result = load_result(result_path)
        if out is None:
            console.show(result, top, as_json=False, already_told=[])
        else:
            result.to_html(out)
            console.say(f"Wrote {out}.")
