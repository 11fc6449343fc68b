import re
import time
from types import SimpleNamespace

import pytest

from featsift.runtime.parallel import Runner
from featsift.runtime.progress import ProgressBar


def test_true_draws_the_stage_and_its_time_left_and_wipes_it(capsys):
    list(Runner.create(1, progress=True).map(time.sleep, [0.1] * 5, stage="growing trees"))
    out, drawn = capsys.readouterr()
    assert out == ""
    assert "Growing trees [#" in drawn and "1 s left" in drawn
    assert drawn.endswith(" \r") and "\n" not in drawn


@pytest.mark.parametrize("progress", [None, False, ProgressBar(delay=86_400)])
def test_short_or_unwatched_work_is_silent(progress, capsys):
    list(Runner.create(1, progress=progress).map(time.sleep, [0.06] * 3, stage="growing trees"))
    assert capsys.readouterr() == ("", "")


def test_an_outer_stage_is_shown_over_its_parts(capsys):
    bar = ProgressBar()
    with bar.stage("selecting"):
        bar("proof", 1, 5)
        bar("rounds", 3, 30)
        time.sleep(0.5)
        bar.close()
    drawn = capsys.readouterr().err
    assert "Proof" in drawn and "20%" in drawn and "Rounds" not in drawn


def test_a_slow_first_step_does_not_inflate_the_time_left(capsys, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(
        "featsift.runtime.progress.time", SimpleNamespace(monotonic=lambda: clock[0], sleep=time.sleep)
    )
    bar = ProgressBar()
    for done, clock[0] in (0, 0.0), (1, 20.0), (2, 20.0), (11, 40.0):
        with bar.wiped():
            bar("trees", done, 51)
    bar.close()
    *_, after_a_burst, settled = re.findall(r"% +([\w ]+) left", capsys.readouterr().err)
    assert (after_a_burst, settled) == ("8 min 10 s", "1 min 20 s")
