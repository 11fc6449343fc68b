"""Ctrl-C ends the process at once, even while compiled code holds the main thread."""

import atexit
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_SECONDS_TO_UNWIND = 0.4
# Only Windows has SIGBREAK, which is Ctrl-Break.
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]
# The main thread and the watchdog may both try to exit.
_exiting = threading.Lock()


@contextmanager
def stopping_promptly() -> Iterator[None]:
    """On a signal, the main thread unwinds and cleans up; if it cannot in time, a watchdog exits for it."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        if not received:
            received.append(number)
            # Python prints a traceback for an exception that lands in a finaliser or a C callback.
            sys.unraisablehook = lambda _: None
            raise KeyboardInterrupt

    # The interpreter writes to this socket from the C handler, which does not wait for the main thread.
    waiting, waking = socket.socketpair()
    waking.setblocking(False)
    signal.set_wakeup_fd(waking.detach())
    threading.Thread(target=_watch, args=[waiting], name="featsift watchdog", daemon=True).start()
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        if received:
            _exit(received[0])


def _watch(waiting: socket.socket) -> None:
    """Wait for a signal, give the main thread time to unwind, then exit."""
    number = 0
    while number not in _SIGNALS:
        number = waiting.recv(1)[0]
    time.sleep(_SECONDS_TO_UNWIND)
    _exit(number)


def _exit(signal_number: int) -> NoReturn:
    """Remove scratch files, but do not wait for worker threads as a normal exit would."""
    with _exiting:
        atexit._run_exitfuncs()
        os._exit(128 + signal_number)
