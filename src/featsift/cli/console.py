"""Results to stdout; progress, notices and errors to stderr."""

import errno
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TextIO

import typer

from featsift.errors import InputError
from featsift.report.lines import Line, Screen, plain
from featsift.report.terminal import notice_lines, result_lines
from featsift.report.text import json_escaped
from featsift.report.vocabulary import ALERTS
from featsift.results import Analysis, Notice
from featsift.runtime.progress import ProgressBar

_ROWS_ON_A_TERMINAL = 20
_WIDEST = 110
_NOT_ASCII = re.compile(r"[^\x00-\x7e]")


class Console:
    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        draws = not quiet and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self.progress = ProgressBar(delay=1.0) if draws else None

    def stage(self, name: str) -> AbstractContextManager[None]:
        return self.progress.stage(name) if self.progress else nullcontext()

    def say(self, text: str) -> None:
        if not self.quiet:
            self.to_stderr(_messages().paragraph(text, "dim"))

    def notify(self, notices: list[Notice]) -> None:
        if not self.quiet:
            self.to_stderr([line for notice in notices for line in notice_lines(notice, _messages())])

    def show(self, result: Analysis, top: int | None, as_json: bool, already_told: list[Notice]) -> None:
        # An alert heads the printed result, and is repeated only if stderr goes elsewhere.
        heads_result = ALERTS if not as_json and _streams_meet() else {}
        told = set(map(id, already_told))
        self.notify(
            [each for each in result.warnings if each.code not in heads_result and id(each) not in told]
        )
        if as_json:
            # JSON is UTF-8, and only its ASCII part means the same in other encodings.
            text = json_escaped(result.to_json())
            _write(sys.stdout, text if _encoding(sys.stdout) == "utf-8" else json_escaped(text, _NOT_ASCII))
            return
        on_terminal = sys.stdout.isatty()
        width = min(shutil.get_terminal_size().columns, _WIDEST)
        top = top if top is not None else _ROWS_ON_A_TERMINAL if on_terminal else 0
        lines = result_lines(result, Screen(width, _encoding(sys.stdout)), top)
        _write(sys.stdout, _styled([[], *lines] if on_terminal and not self.quiet else lines, sys.stdout))

    def to_stderr(self, lines: list[Line]) -> None:
        if lines:
            with self.progress.wiped() if self.progress else nullcontext(), suppress(InputError):
                _write(sys.stderr, _styled(lines, sys.stderr))


@contextmanager
def opened_console(quiet: bool) -> Iterator[Console]:
    """Inside, bad input becomes a short message and exit status 2."""
    console = Console(quiet)
    try:
        yield console
    except (InputError, MemoryError) as error:
        message = str(error) if isinstance(error, InputError) else "Out of memory. Use fewer rows or columns."
        console.to_stderr(_messages().entry("Error:", message, style="bold red"))
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    finally:
        if console.progress:
            console.progress.close()


def _messages() -> Screen:
    """In a log, each message stays on one line."""
    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stderr.isatty() else sys.maxsize
    return Screen(width, _encoding(sys.stderr))


def _encoding(stream: TextIO) -> str:
    return (stream.encoding or "utf-8").lower()


def _streams_meet() -> bool:
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except OSError:
        return False


def _styled(lines: list[Line], stream: TextIO) -> str:
    if os.environ.get("NO_COLOR") or not (stream.isatty() or os.environ.get("FORCE_COLOR")):
        return plain(lines)
    from rich.console import Console as RichConsole
    from rich.segment import Segment, Segments
    from rich.style import Style

    spans = (span for line in lines for span in [*line, ("\n", "")])
    console = RichConsole(file=stream)
    if console.legacy_windows:
        # The old Windows console prints escape codes as they are.
        return plain(lines)
    with console.capture() as captured:
        console.print(Segments(Segment(text, Style.parse(style)) for text, style in spans), crop=False)
    return captured.get().removesuffix("\n")


def _write(stream: TextIO, text: str) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        # Or the interpreter would fail again, as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # A reader such as `head` that has seen enough is no fault. Windows reports that as EINVAL.
        if error.errno != errno.EPIPE and not (os.name == "nt" and error.errno == errno.EINVAL):
            raise InputError(f"Could not print the result: {error.strerror}. Send it elsewhere.") from error
