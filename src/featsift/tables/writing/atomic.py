"""Output that is written whole or not at all."""

import errno
import os
import shutil
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from featsift.errors import InputError


def check_output(path: str | os.PathLike[str], *inputs: str | os.PathLike[str] | None) -> None:
    """Refuse an output path that is one of `inputs` or cannot be written. Call it before long work."""
    with _errors_named(path):
        _check_place(path, inputs)
        _try_writing(Path(path).expanduser())


def _check_place(path: str | os.PathLike[str], inputs: tuple[str | os.PathLike[str] | None, ...]) -> None:
    target = Path(path).expanduser()
    for source in inputs:
        if source is not None and target.exists() and os.path.exists(source) and target.samefile(source):
            raise InputError(
                f"{str(path)!r} is an input file, which is never written over. Choose another name."
            )
    if target.is_dir() or str(path).endswith(("/", os.sep)):
        raise InputError(f"{str(path)!r} is a folder. Name a file to write.")
    if not target.resolve().parent.is_dir():
        raise InputError(f"The folder {str(target.parent)!r} does not exist. Create it, or choose another.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"There is no permission to write {str(path)!r}. Choose another place.")


def _try_writing(target: Path) -> None:
    """Only trying shows a name that the system refuses, a closed folder, or a file that Excel holds open."""
    if target.is_file():
        os.close(os.open(target, os.O_WRONLY))
    elif target.exists():
        return
    target = target.resolve()
    # Not tempfile, which on Windows tries name after name in a folder that it may not write to.
    folder = target.with_name(f".{os.urandom(3).hex()}")
    folder.mkdir()
    try:
        (folder / target.name).touch()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _errors_named(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _cannot_write(path, error) from error


def _cannot_write(path: str | os.PathLike[str], error: OSError) -> InputError:
    if isinstance(error, PermissionError):
        remedy = "Close it if another program has it open, or choose a place where you have permission."
    elif error.errno in (errno.ENOSPC, None):
        remedy = "Free some space, or choose another place."
    else:
        remedy = "Choose another name or place."
    return InputError(f"Could not write {str(path)!r}: {error.strerror or error}. {remedy}")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path to write to. It replaces `path` if the block succeeds, and is removed if not."""
    check_output(path)
    target = Path(path).expanduser()
    # A pipe or a device cannot be replaced, and holds nothing to lose.
    if target.exists() and not target.is_file():
        with _errors_named(path):
            yield target
        return
    target = target.resolve()
    scratch = target.with_name(f".{os.urandom(6).hex()}.partial{target.suffix}")
    # Also runs at exit, for a process that is stopped while the writer holds the main thread.
    remove_scratch = weakref.finalize(replacing, scratch.unlink, missing_ok=True)
    try:
        with _errors_named(path):
            scratch.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, scratch)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
    finally:
        remove_scratch()
