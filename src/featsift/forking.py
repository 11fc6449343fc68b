"""A forked child inherits polars' thread pool without its threads, and would wait on them for ever.

Numbers are therefore prepared with NumPy. Work that needs polars asks here first, and where the threads are
gone, the user's call is made again in a new process.
"""

import io
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import polars as pl

from featsift.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PATIENCE_SECONDS = 1
_IMPORTED_BY = os.getpid()
_ANSWER = "import sys; sys.path[:] = sys.argv[1:]; from featsift.forking import _answer; _answer()"


class LostThreadsError(InputError):
    def __init__(self, *_: object) -> None:
        super().__init__(
            "Files, text and dates are read by polars, which cannot run in a process forked after it was "
            'used; start the children with multiprocessing.get_context("spawn"), or use joblib.'
        )


def require_polars_threads() -> None:
    if os.getpid() != _IMPORTED_BY and not _has_threads(os.getpid()):
        raise LostThreadsError


@cache
def _has_threads(_process: int) -> bool:
    probe = threading.Thread(target=lambda: pl.Series([2.0, 1.0]).fill_nan(None).sort(), daemon=True)
    probe.start()
    probe.join(PATIENCE_SECONDS)
    return not probe.is_alive()


def survives_fork(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **options)
        except LostThreadsError:
            return _call_in_new_process(call, arguments, options)

    return call


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # Pickling these needs the lost threads too.
        if isinstance(value, pl.DataFrame | pl.LazyFrame | pl.Series):
            raise LostThreadsError
        return NotImplemented


def _call_in_new_process(function: Callable[..., Any], arguments: tuple, options: dict[str, Any]) -> Any:
    question = io.BytesIO()
    try:
        _Pickler(question, 5).dump((function, arguments, options))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise LostThreadsError from error
    # multiprocessing would refuse: a pool's workers may not have children.
    done = subprocess.run(
        [sys.executable, "-c", _ANSWER, *sys.path], input=question.getvalue(), stdout=subprocess.PIPE
    )
    if done.returncode:
        raise LostThreadsError
    answer = pickle.loads(done.stdout)
    if isinstance(answer, Exception):
        raise answer
    if type(answer) is type(next(iter(arguments), None)) and hasattr(answer, "fit"):
        vars(arguments[0]).update(vars(answer))
        return arguments[0]
    return answer


def _answer() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    function, arguments, options = pickle.load(sys.stdin.buffer)
    try:
        answer = function(*arguments, **options)
    except Exception as error:
        answer = error
    pickle.dump(answer, answers, 5)
    answers.flush()
