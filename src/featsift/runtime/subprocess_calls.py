"""Calls made in a new process for a forked child, with their results, warnings and progress sent back."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

from featsift.errors import InputError

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from featsift.runtime.subprocess_calls import serve; serve(int(sys.argv[1]))"
)


class UnsendableError(InputError):
    """The arguments or the result cannot pass between processes."""


def _unsendable(reason: object) -> UnsendableError:
    return UnsendableError(
        "polars cannot run in a process that was forked after it was used, and this call could not be "
        f"handed to a new process ({reason}). Start the children with "
        'multiprocessing.get_context("spawn"), or use joblib.'
    )


class _Subprocess:
    """A new Python process that runs `serve`."""

    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        # multiprocessing would refuse: a pool's workers may not have children.
        with theirs:
            command = [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *map(str, sys.path)]
            self.process = subprocess.Popen(command, pass_fds=[theirs.fileno()])

    def ask(self, question: bytes, progress: Any) -> tuple[str, Any]:
        self.connection.send_bytes(question)
        while True:
            kind, content = self.connection.recv()
            if kind != "progress":
                return kind, content
            progress(*content)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


# By the process that started them, since a further fork inherits this too.
_idle_workers: dict[int, list[_Subprocess]] = {}


def call_in_subprocess(function: Callable[..., Any], arguments: tuple, options: dict[str, Any]) -> Any:
    """`function(*arguments, **options)`. A `fit` leaves its fitted attributes on the caller's estimator."""
    progress = options.get("progress")
    if callable(progress):
        options = options | {"progress": _send_progress}
    try:
        question = cloudpickle.dumps((os.getcwd(), function, arguments, options))
    except Exception as error:  # An object may raise anything when it is pickled.
        raise _unsendable(error) from error

    kind, content = _ask_a_worker(question, progress)
    if kind == "unsendable":
        raise _unsendable(content)
    result, raised_warnings = content
    for warning in raised_warnings:
        warnings.warn(warning, stacklevel=3)
    if kind == "error":
        raise result
    if function.__name__ == "fit":
        _copy_fitted_attributes(result, arguments[0])
        return arguments[0]
    return result


def _copy_fitted_attributes(fitted: Any, estimator: Any) -> None:
    """The parameters are left alone, so that they stay the caller's own objects."""
    parameters = fitted.get_params(deep=False)
    for name in vars(estimator).keys() - vars(fitted).keys():
        delattr(estimator, name)
    for name, value in vars(fitted).items():
        if name not in parameters:
            vars(estimator)[name] = value


def _ask_a_worker(question: bytes, progress: Any) -> tuple[str, Any]:
    idle = _idle_workers.setdefault(os.getpid(), [])
    try:
        worker = idle.pop()
    except IndexError:
        worker = _Subprocess()
    try:
        answer = worker.ask(question, progress)
    except BaseException as error:
        # An interrupted call would otherwise answer the next one.
        worker.stop()
        if isinstance(error, EOFError | ConnectionError):
            raise InputError(
                "The process that ran this call for a forked child ended early. Check that memory is "
                'enough, or start the children with multiprocessing.get_context("spawn").'
            ) from error
        raise
    idle.append(worker)
    return answer


# The rest runs in the new process.

_caller: Connection
_sending = threading.Lock()


def serve(descriptor: int) -> None:
    global _caller
    _caller = Connection(descriptor)
    # Ctrl-C reaches the caller too, which then decides.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            _send(_answer(_caller.recv_bytes()))


def _answer(question: bytes) -> bytes:
    try:
        folder, function, arguments, options = pickle.loads(question)
    except Exception as error:
        return cloudpickle.dumps(("unsendable", repr(error)))
    with warnings.catch_warnings(record=True) as caught:
        # The caller's own filters choose among them.
        warnings.simplefilter("always")
        try:
            os.chdir(folder)
            kind, result = "result", function(*arguments, **options)
        except Exception as error:
            if not isinstance(error, InputError):
                error.add_note(traceback.format_exc())
            kind, result = "error", error
    try:
        return cloudpickle.dumps((kind, (result, [warning.message for warning in caught])))
    except Exception as error:
        return cloudpickle.dumps(("unsendable", repr(error)))


def _send_progress(stage: str, done: int, total: int) -> None:
    _send(pickle.dumps(("progress", (stage, done, total))))


def _send(message: bytes) -> None:
    with _sending:
        _caller.send_bytes(message)


def _exit_with_parent(parent: int) -> None:
    """A pool kills its workers without warning, and their calls must not run on."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)
