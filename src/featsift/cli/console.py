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


class Console:
    """All that a command prints. When quiet, that is only the result and errors."""

    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        can_redraw = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self.progress = ProgressBar(delay=1.0) if can_redraw and not quiet else None

    def stage(self, name: str) -> AbstractContextManager[None]:
        return self.progress.stage(name) if self.progress else nullcontext()

    def say(self, text: str) -> None:
        if not self.quiet:
            self._to_stderr(_message_screen().paragraph(text, "dim"))

    def notify(self, notices: list[Notice]) -> None:
        if not self.quiet:
            screen = _message_screen()
            self._to_stderr([line for notice in notices for line in notice_lines(notice, screen)])

    def show(self, result: Analysis, top: int | None, as_json: bool, already_told: list[Notice]) -> None:
        notices = [notice for notice in result.warnings if notice not in already_told]
        if not as_json and _streams_meet():
            # An alert heads the printed result, and is repeated only if stderr goes elsewhere.
            notices = [notice for notice in notices if notice.code not in ALERTS]
        self.notify(notices)
        if as_json:
            _write(sys.stdout, _json_text(result))
        else:
            _write(sys.stdout, self._table_text(result, top))

    def _table_text(self, result: Analysis, top: int | None) -> str:
        on_terminal = sys.stdout.isatty()
        lines = result_lines(result, Screen(_width(), _encoding(sys.stdout)), top)
        if on_terminal and not self.quiet:
            # An empty line parts the result from the messages above it.
            lines.insert(0, [])
        return _styled(lines, sys.stdout)

    def fail(self, message: str) -> None:
        self._to_stderr(_message_screen().entry("Error:", message, style="bold red"))

    def _to_stderr(self, lines: list[Line]) -> None:
        if not lines:
            return
        without_bar = self.progress.wiped() if self.progress else nullcontext()
        # If stderr cannot be written, there is nowhere to say so.
        with without_bar, suppress(InputError):
            _write(sys.stderr, _styled(lines, sys.stderr))


@contextmanager
def opened_console(quiet: bool) -> Iterator[Console]:
    """Inside, bad input becomes a short message and exit status 2."""
    console = Console(quiet)
    try:
        yield console
    except InputError as error:
        console.fail(str(error))
        raise typer.Exit(2) from None
    except MemoryError:
        console.fail("Out of memory. Use fewer rows or columns.")
        raise typer.Exit(1) from None
    finally:
        if console.progress:
            console.progress.close()


def _json_text(result: Analysis) -> str:
    text = json_escaped(result.to_json())
    if _encoding(sys.stdout) == "utf-8":
        return text
    # JSON is UTF-8, and only its ASCII part means the same in other encodings.
    return json_escaped(text, re.compile(r"[^\x00-\x7e]"))


def _width() -> int:
    """The terminal's, up to the longest line that is easy to read."""
    return min(shutil.get_terminal_size().columns, 110)


def _message_screen() -> Screen:
    """In a log, each message stays on one line."""
    width = _width() if sys.stderr.isatty() else sys.maxsize
    return Screen(width, _encoding(sys.stderr))


def _encoding(stream: TextIO) -> str:
    return (stream.encoding or "utf-8").lower()


def _streams_meet() -> bool:
    """Whether stdout and stderr go to the same terminal or file."""
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except OSError:
        return False


def _styled(lines: list[Line], stream: TextIO) -> str:
    shows_colour = stream.isatty() or os.environ.get("FORCE_COLOR")
    if os.environ.get("NO_COLOR") or not shows_colour:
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
        reader_has_left = error.errno == errno.EPIPE or (os.name == "nt" and error.errno == errno.EINVAL)
        if not reader_has_left:
            raise InputError(f"Could not print the result: {error.strerror}. Send it elsewhere.") from error
