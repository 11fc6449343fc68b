"""What every benchmark shares: timing in turn, running R peers, and printing ratios."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from featsift.runtime.jit import on_first_compile
from featsift.runtime.parallel import thread_count

THREADS = thread_count(None)
DATA = Path(os.environ.get("FEATSIFT_DATA", Path(__file__).parents[2] / "shared" / "data"))
QUICK = "--quick" in sys.argv


def timed(work, budget=2.0):
    """(best seconds, last result) of up to five runs; slow work runs once, compiling aside."""
    best, spent = float("inf"), 0.0
    for _ in range(1 if QUICK else 5):
        compiled = [True]
        while compiled:
            compiled.clear()
            with on_first_compile(partial(compiled.append, True)):
                start = time.perf_counter()
                result = work()
                seconds = time.perf_counter() - start
        best, spent = min(best, seconds), spent + seconds
        if spent > budget:
            break
    return best, result


def run_parts(*parts):
    """Those that the command line names, or all."""
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        part()


def has_python_peer(module):
    found = importlib.util.find_spec(module) is not None
    if not found:
        print(f"skipped: {module} is not installed")
    return found


def has_r_peer(package):
    found = shutil.which("Rscript") is not None and (
        subprocess.run(["Rscript", "-e", f"library({package})"], capture_output=True).returncode == 0
    )
    if not found:
        print(f"skipped: R's {package} is not installed")
    return found


def run_r(script, **arrays):
    """Run `script` with each array as a variable, and return the numbers that it puts in `result`.

    Inside, `seconds(expression)` times an expression and `threads` is the thread count.
    """
    with tempfile.TemporaryDirectory() as folder:
        lines = [f"threads <- {THREADS}", "seconds <- function(e) system.time(e)[['elapsed']]"]
        for name, array in arrays.items():
            array = np.asarray(array, float)
            array.ravel("F").tofile(Path(folder, name))
            lines.append(f"{name} <- readBin('{name}', 'double', {array.size})")
            if array.ndim > 1:
                lines.append(f"dim({name}) <- c({', '.join(map(str, array.shape))})")
        lines += [script, "writeBin(as.double(result), 'result')"]
        Path(folder, "script.R").write_text("\n".join(lines))
        subprocess.run(["Rscript", "script.R"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return np.fromfile(Path(folder, "result"))


def print_ratio(work, ours, peer, theirs, target=None, accuracy=""):
    """One row of a speed table. Returns the ratio."""
    ratio = theirs / ours
    verdict = "" if target is None else f"target {target:g}x {'met' if ratio >= target else 'MISSED'}"
    cells = [
        f"{work:44}",
        f"{ours:8.3f} s",
        f"{peer:22}",
        f"{theirs:8.3f} s",
        f"{ratio:6.1f}x",
        verdict,
        accuracy,
    ]
    print(" | ".join(cells), flush=True)
    return ratio


def print_check(work, figure, target, met):
    """One row for a target that is not a ratio of times."""
    print(f"{work:60} | {figure} | target {target} {'met' if met else 'MISSED'}", flush=True)
