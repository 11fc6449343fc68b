import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX terminals and signals")
RANK = ["rank", "homes.csv", "--target", "price"]


@pytest.fixture
def on_terminal(start):
    def transcript(*words, **options):
        ours, theirs = os.openpty()
        process = start(*words, stdout=theirs, stderr=theirs, **options)
        os.close(theirs)
        output = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                output += chunk
        os.close(ours)
        assert process.wait() == 0, output
        return output.decode()

    return transcript


def test_standard_input_is_ranked_without_the_slow_libraries(start, homes):
    program = ["-X", "importtime", "-m", "featsift"]
    process = start("rank", "-", "--target", "price", "--json", program=program, stdin=subprocess.PIPE)
    out, imports = process.communicate(homes.write_csv().encode())
    assert json.loads(out)["n_rows"] == 200
    loaded = set(re.findall(r"\| +([\w.]+)", imports.decode()))
    assert "numba" in loaded
    assert not loaded & {"sklearn", "pandas", "scipy.stats", "matplotlib"}


def test_a_terminal_gets_colour_the_leading_rows_and_one_warning(on_terminal, run):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(80, 30)))
    frame = frame.rename({"column_0": "\x1b]0;title\x07"}).with_columns(y=pl.nth(0).round(3) * 2)
    frame.write_csv("wide.csv")
    Path("result.json").write_text(run("rank", "wide.csv", "-t", "y", "--json").stdout, encoding="utf-8")
    shown = on_terminal("report", "result.json")
    assert "\x1b[1m" in shown and "10 more columns" in shown
    assert shown.count("Warning:") == 1
    assert "\x1b]" not in shown and "\x07" not in shown
    assert "\x1b" not in on_terminal("report", "result.json", env={"NO_COLOR": "1"})


def test_long_work_shows_progress_on_a_terminal_only(on_terminal, start):
    script = """
import time
from featsift.cli.console import opened_console
with opened_console(quiet=False) as console, console.stage("Waiting"):
    time.sleep(1.5)
"""
    piped = start(program=["-c", script])
    assert "\rWaiting... 1 s" in on_terminal(program=["-c", script])
    assert piped.communicate() == (b"", b"")


def test_a_closed_pipe_loses_no_file(start, homes):
    process = start(*RANK, "--report", "page.html", "--quiet")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert Path("page.html").read_text(encoding="utf-8").endswith("</html>")


def test_a_stream_that_cannot_encode_a_name_still_gets_it(run, homes):
    homes.rename({"size": "面积"}).write_csv("homes.csv")
    assert rb"\u9762\u79ef" in run(*RANK, charset="ascii").stdout_bytes
    stored = json.loads(run(*RANK, "--json", charset="ascii").stdout_bytes)
    assert "面积" in [column["name"] for column in stored["columns"]]


# Like a kernel, the hash releases the interpreter and cannot be interrupted; it would run for many minutes.
STUCK = """
import hashlib, time
from featsift.cli.interrupts import stopping_promptly
from featsift.tables.writing.atomic import replacing
from featsift.runtime.parallel import Runner

def stuck(_):
    print("working", flush=True)
    hashlib.pbkdf2_hmac("sha256", b"a", b"b", 2**31 - 1)

with stopping_promptly(), replacing("out.csv") as scratch:
    scratch.write_text("half")
    list(Runner({threads}).map(stuck, [1, 2]))
"""


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_compiled_code_and_leaves_no_file(start, threads, number):
    process = start(program=["-c", STUCK.format(threads=threads)])
    process.stdout.readline()
    with suppress(subprocess.TimeoutExpired):
        process.wait(0.2)
    process.send_signal(number)
    assert process.communicate(timeout=30)[1] == b""
    assert process.returncode == 128 + number
    assert os.listdir() == []


def test_ctrl_c_during_a_run_leaves_no_traceback(start):
    pl.DataFrame(np.random.default_rng(0).normal(size=(20_000, 50))).write_parquet("big.parquet")
    process = start("rank", "big.parquet", "--target", "last", "--report", "page.html")
    assert process.stderr.readline().startswith(b"Read")
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=30) == (b"", b"")
    assert process.returncode == 130
    assert os.listdir() == ["big.parquet"]
