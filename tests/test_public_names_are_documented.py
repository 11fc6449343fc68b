import doctest
import inspect
import re
from typing import Any

import pytest

import featsift as fs

NAMES = [name for name in fs.__all__ if not name.startswith("_")]


def own_methods(kind):
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        is_ours = method.__module__.startswith("featsift") and not name.startswith("_")
        if is_ours and not re.fullmatch(r"set_\w+_request", name):
            yield method


def section(documented, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+\n|\Z)", inspect.getdoc(documented), re.M | re.S)
    return found and found[1]


def described_parameters(documented):
    headings = re.findall(r"^(\S.*?)(?: :.*)?$", section(documented, "Parameters") or "", re.M)
    return [name.lstrip("*") for heading in headings for name in heading.split(", ")]


def check_function(function):
    signature = inspect.signature(function)
    assert described_parameters(function) == [name for name in signature.parameters if name != "self"]
    assert section(function, "Returns")
    assert signature.return_annotation not in (Any, "Any", inspect.Signature.empty)


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_is_complete(name):
    public = getattr(fs, name)
    assert ">>>" in section(public, "Examples")
    if not inspect.isclass(public):
        check_function(public)
        return
    if hasattr(public, "fit"):
        assert described_parameters(public) == list(inspect.signature(public).parameters)
    for method in own_methods(public):
        check_function(method)


@pytest.mark.parametrize("name", NAMES)
def test_the_examples_print_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = getattr(fs, name)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for documented in [public, *(own_methods(public) if inspect.isclass(public) else ())]:
        runner.run(doctest.DocTestParser().get_doctest(inspect.getdoc(documented), {}, name, None, None))
    assert runner.tries > 0
    assert runner.failures == 0
