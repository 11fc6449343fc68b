"""How long work tells its caller where it is, and the bar that shows it."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

# Called with (stage, steps done, steps in all). A stage ends with done equal to all.
ProgressCallback = Callable[[str, int, int], None]
Progress = bool | ProgressCallback | None


def progress_callback(progress: Progress) -> ProgressCallback | None:
    if callable(progress):
        return progress
    return ProgressBar() if progress else None


class _Stage(NamedTuple):
    done: int
    total: int
    started: float
    first_step: tuple[int, float] | None = None  # the steps done at the first advance, and its time
    end: float | None = None  # as last estimated

    def advanced(self, done: int, total: int, now: float) -> "_Stage":
        if not done:
            return self
        # The first step may include compiling. It counts until enough others have evened out their bursts.
        if self.first_step and done >= max(8, total / 10):
            done_before, since = self.first_step
        else:
            done_before, since = 0, self.started
        seconds_per_step = (now - since) / max(done - done_before, 1)
        end = now + seconds_per_step * (total - done)
        return _Stage(done, total, self.started, self.first_step or (done, now), end)


class ProgressBar:
    """One line on stderr with the stage and its time left, wiped when no stage is open.

    It needs only a carriage return, so it also works in notebooks, and a killed process
    leaves the terminal as it was.
    """

    def __init__(self, delay: float = 0.0) -> None:
        self._shown_from = time.monotonic() + delay
        self._stages: dict[str, _Stage] = {}
        self._lock = threading.RLock()
        self._drawn_width = 0
        self._ticking = False

    def __call__(self, stage: str, done: int, total: int) -> None:
        with self._lock:
            now = time.monotonic()
            if done >= total:
                self._stages.pop(stage, None)
                if not self._stages:
                    self._wipe()
                return
            self._stages[stage] = self._stages.get(stage, _Stage(0, total, now)).advanced(done, total, now)
            if not self._drawn_width:
                self._draw()
            if not self._ticking:
                self._ticking = True
                threading.Thread(target=self._tick, name="featsift progress", daemon=True).start()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Work that has no steps to count."""
        self(name, 0, 1)
        try:
            yield
        finally:
            self(name, 1, 1)

    @contextmanager
    def wiped(self) -> Iterator[None]:
        """Keep the line free while something else is printed."""
        with self._lock:
            self._wipe()
            yield

    def close(self) -> None:
        """Draw no more, even if stages were left open."""
        with self.wiped():
            self._stages.clear()
            self._shown_from = float("inf")

    def _tick(self) -> None:
        while True:
            time.sleep(0.1)
            with self._lock:
                if not self._stages:
                    self._ticking = False
                    return
                self._draw()

    def _draw(self) -> None:
        now = time.monotonic()
        if now < self._shown_from:
            return
        # The outermost stage that has steps knows the most about the time left.
        with_steps = [name for name, stage in self._stages.items() if stage.total > 1]
        name = with_steps[0] if with_steps else list(self._stages)[-1]
        line = _describe(name, self._stages[name], now).ljust(self._drawn_width)
        line = line[: shutil.get_terminal_size().columns - 1]
        self._drawn_width = len(line)
        print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def _wipe(self) -> None:
        if self._drawn_width:
            print(f"\r{' ' * self._drawn_width}\r", end="", file=sys.stderr, flush=True)
            self._drawn_width = 0


def _describe(name: str, stage: _Stage, now: float) -> str:
    title = name[:1].upper() + name[1:]
    if stage.total == 1:
        return f"{title}... {_clock(now - stage.started)}"
    share = stage.done / stage.total
    width = 20
    cells = ("#" * int(share * width)).ljust(width, ".")
    bar = f"{title} [{cells}] {share:4.0%}"
    if stage.end is None or now > stage.end + 1:
        return f"{bar}  {_clock(now - stage.started)} so far"
    return f"{bar}  {_clock(max(1, stage.end - now))} left"


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds:02} s" if minutes else f"{seconds} s"
