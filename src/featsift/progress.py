"""How long work tells its caller where it is."""

from collections.abc import Callable

# Called with (stage, steps done, steps in all). A stage ends with done equal to all.
ProgressCallback = Callable[[str, int, int], None]
Progress = bool | ProgressCallback | None


def progress_callback(progress: Progress) -> ProgressCallback | None:
    return progress if callable(progress) else None
