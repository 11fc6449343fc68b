"""It starts only when it can help, and never outlives the call."""

import subprocess
import sys

import numba
import numpy as np
import psutil
import pytest

import featsift as fs
from featsift.models import warm_up
from featsift.models.trees import out_of_bag
from featsift.runtime import side_by_side
from featsift.runtime.jit import kernel
from featsift.runtime.side_by_side import compiles_side_by_side


@pytest.fixture
def helpers_during(monkeypatch):
    """Runs a call, and returns the processes that were started for it. They only wait."""
    monkeypatch.setattr(side_by_side, "_PROGRAM", "import time; time.sleep(60)")
    before = psutil.Process().children()

    @compiles_side_by_side
    def call(declare=kernel, fails=False, n_jobs=None):
        # A closure is never cached.
        declare(lambda: fails)()
        started = [child for child in psutil.Process().children() if child not in before]
        if fails:
            raise KeyboardInterrupt(started)
        return started

    return call


def test_it_ends_with_the_call(helpers_during):
    (helper,) = helpers_during(n_jobs=2)
    assert not helper.is_running()
    with pytest.raises(KeyboardInterrupt) as raised:
        helpers_during(fails=True, n_jobs=2)
    (helper,) = raised.value.args[0]
    assert not helper.is_running()


def test_none_starts_on_one_thread_or_for_other_peoples_code(helpers_during):
    assert helpers_during(n_jobs=1) == []
    assert helpers_during(declare=numba.njit, n_jobs=2) == []


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (sys, "frozen", True),
        (sys, "executable", None),
        (sys, "executable", "/nowhere/server"),
        (sys, "executable", "/nowhere/python"),
        (side_by_side.os, "access", lambda *_: False),
    ],
)
def test_a_call_works_where_none_can_help(helpers_during, monkeypatch, owner, name, value):
    monkeypatch.setattr(owner, name, value, raising=False)
    assert helpers_during(n_jobs=2) == []


def test_it_ends_once_its_parent_is_gone(tmp_path):
    """The end of its input says so. This stand-in for the package would otherwise hold it for a minute."""
    (tmp_path / "featsift.py").write_text("import time; time.sleep(60)")
    command = [sys.executable, "-c", side_by_side._PROGRAM, str(tmp_path), *sys.path]
    subprocess.run(command, input=b"", timeout=30, check=True)


def test_the_warm_up_runs():
    warm_up.warm_up()
    assert warm_up.find_moves.inner.signatures


def test_the_warm_up_compiles_the_signatures_that_a_run_needs(monkeypatch):
    asked = {}
    monkeypatch.setattr(
        warm_up,
        "_compile_for_kernels",
        lambda called, *arguments: asked.update({called: tuple(map(numba.typeof, arguments))}),
    )
    warm_up.compile_out_of_bag_scores()
    X = np.random.default_rng(0).normal(size=(40, 3))
    fs.mda_importance(X, X[:, 0], n_estimators=2)
    dense = next(
        signature
        for signature in out_of_bag._score_trees.signatures
        if isinstance(signature[0][0], numba.types.Array)
    )
    # Typing the caller shows what it asks of each kernel, whatever the cache holds.
    caller = numba.core.compiler.run_frontend(out_of_bag._score_trees.py_func)
    context = out_of_bag._score_trees
    typed = numba.core.typed_passes.type_inference_stage(
        context.typingctx, context.targetctx, caller, dense, None
    )
    calls = {call.args for call in typed.calltypes.values() if call}
    assert len(asked) == 3
    assert set(asked.values()) <= calls
