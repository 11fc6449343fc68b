"""Reading and writing for the commands, with a line on stderr about each."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from featsift.cli.console import Console
from featsift.cli.options import ReadingFlags
from featsift.errors import InputError, counted, matching_name, quoted
from featsift.report.text import listed
from featsift.results import Selection
from featsift.runtime.parallel import Runner
from featsift.tables.reading import ReadOptions, TableFile
from featsift.tables.streaming.listing import list_files, names_many
from featsift.tables.streaming.opening import open_table
from featsift.tables.writing import output_form, write_columns
from featsift.tables.writing.atomic import check_output


def check_outputs(inputs: list[str | None], table: str | None = None, page: str | None = None) -> None:
    """Refuse now what would otherwise fail after the long work."""
    if table is None and page is None:
        return
    sources = _input_files(inputs)
    for path in table, page:
        if path in ("", "-"):
            raise InputError(f"{path!r} is not a file name. Name a file to write.")
        if path is not None:
            check_output(path, *sources)
    if table is not None:
        output_form(table)
        if page is not None and Path(table).expanduser().resolve() == Path(page).expanduser().resolve():
            raise InputError(f"-o and --report both name {table!r}. Give each its own file.")


def _input_files(inputs: list[str | None]) -> list[str]:
    """All that must not be written over, with the files of a folder or pattern."""
    files = []
    for path in inputs:
        if not path:
            continue
        source = "/dev/stdin" if path == "-" else os.path.expanduser(path)
        files.append(source)
        if names_many(source):
            files += [str(file) for file in list_files(source)]
    return files


def check_piped(path: str) -> None:
    if path == "-" and sys.stdin.isatty():
        raise InputError("Nothing is piped to standard input. Pipe a table in, or name its file.")


def read(
    path: str,
    reading: ReadingFlags,
    runner: Runner,
    console: Console,
    like: TableFile | None = None,
    wanted: Sequence[str] = (),
) -> TableFile:
    """`wanted` are columns that the file should have, which choose among a workbook's sheets."""
    check_piped(path)
    with console.stage("Reading"):
        file = open_table(path, ReadOptions(**vars(reading), wanted=tuple(wanted)), runner, like)
    console.say(file.description)
    return file


def named_targets(targets: Sequence[str]) -> list[str]:
    """Those that are not given by their position."""
    return [text for text in targets if not text.strip().isdecimal() and text.strip().lower() != "last"]


def check_targets_fit(targets: Sequence[str], out: str) -> None:
    if len(targets) > 1 and output_form(out) == "svmlight":
        raise InputError("svmlight holds only one target. End the name in .csv, .parquet or .xlsx.")


def write_kept(result: Selection, file: TableFile, out: str, console: Console) -> str:
    """Write the kept columns and whichever of the target and the carried ones the file has.

    Returns a message that says what was written.
    """
    present = list(file.table.columns)
    _check_numbered_columns(result, present)
    kept = matching_names(result.kept, present)
    unmentioned = [name for name in result.kept if name not in kept]
    if unmentioned and not file.leaves_out_zero_columns:
        noun = "column" if len(unmentioned) == 1 else "columns"
        raise InputError(
            f"The file lacks the kept {noun} {quoted(unmentioned, most=20)}. "
            "Check that it is the right file, and that its header was read (--header)."
        )
    targets = list(matching_names(result.targets, present).values())
    check_targets_fit(targets, out)
    carried = [name for name in matching_names(result.carried, present).values() if name not in kept.values()]
    wanted = {*kept.values(), *carried, *targets}
    with console.stage("Writing"):
        names = [name for name in present if name in wanted] + unmentioned
        as_text = write_columns(file, names, out, target=targets[0] if targets else None)

    contents = counted(len(result.kept), "kept column")
    if targets:
        contents += (
            " and the target" if len(result.targets) == 1 else f" and {counted(len(targets), 'target')}"
        )
    message = f"Wrote {out}: {counted(file.table.shape[0], 'row')} of {contents}."
    if carried:
        message += f" Carried along, not for training: {listed(carried)}."
    if as_text:
        message += f" Written as text, to lose nothing: {quoted(as_text)}."
    return message


def matching_names(wanted: list[str], present: list[str]) -> dict[str, str]:
    """The file's own spelling of each name that it has."""
    exact = set(present)
    found = {name: name for name in wanted if name in exact}
    absent = [name for name in wanted if name not in exact]
    # Only the first few are looked for loosely: each such search reads every name.
    for name in absent[:100]:
        spelling = matching_name(name, present)
        if spelling is not None:
            found[name] = spelling
    return found


def _check_numbered_columns(result: Selection, present: list[str]) -> None:
    """Without a header, a name is only a position, which shifts if the file lacks an earlier column."""
    original = {*result.targets, *result.names, *(exclusion.name for exclusion in result.excluded)}
    if not all(re.fullmatch(r"x\d+", name) for name in original):
        return
    numbered = present == [f"x{position}" for position in range(len(present))]
    lacking = original - set(present)
    lacks_only_the_last = lacking == set(result.targets) and len(present) == len(original) - len(lacking)
    if numbered and len(present) != len(original) and not lacks_only_the_last:
        raise InputError(
            f"The file has no header and {counted(len(present), 'column')}, where the selection's had "
            f"{len(original):,}, so positions may have shifted. Give it the same columns, or a header."
        )
