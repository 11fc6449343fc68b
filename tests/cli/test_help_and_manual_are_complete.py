import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

import featsift
from featsift.cli.commands import app

DOCS = Path(__file__).parents[2] / "docs"
PROGRAM = get_command(app)
COMMANDS = PROGRAM.commands


def flags(command):
    return {flag for option in command.params for flag in option.opts if flag.startswith("-")}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_has_every_option_of_every_command(name):
    reference = (DOCS / "reference" / "commands.md").read_text("utf-8")
    section = reference.split(f"## `featsift {name}`")[1].split("\n## ")[0]
    assert flags(COMMANDS[name]) <= set(re.findall(r"--?[a-z][a-z-]*", section))


def test_the_manual_names_no_command_or_option_that_does_not_exist():
    # The benchmarks' scripts have options of their own.
    pages = [page for page in DOCS.rglob("*.md") if page.name != "benchmarks.md"]
    manual = "".join(page.read_text("utf-8") for page in pages)
    options = {"--help", "-h"}.union(*map(flags, [PROGRAM, *COMMANDS.values()]))
    assert set(re.findall(r"`(--[a-z][a-z-]*|-[a-z]\b)", manual)) <= options
    assert set(re.findall(r"`featsift (\w+)", manual)) == set(COMMANDS)


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_help_fits_and_its_examples_parse(run, command):
    text = run(*command, "--help").stdout
    assert max(map(len, text.splitlines())) <= 80
    examples = [shlex.split(line.split(">")[0]) for line in text.split("Examples:")[1].strip().splitlines()]
    assert examples
    for _, name, *words in examples:
        COMMANDS[name].make_context(name, words)


def test_version(run):
    assert run("--version").stdout == f"featsift {featsift.__version__}\n"


def test_help_loads_no_numerical_library(start):
    _, imports = start("select", "--help", program=["-X", "importtime", "-m", "featsift"]).communicate()
    loaded = set(re.findall(r"\| +(\w+)", imports.decode()))
    assert "typer" in loaded
    assert not loaded & {"numpy", "polars", "numba", "rich", "jinja2", "pydantic"}


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("se", "select"),
        ("rank --meth", "--method"),
        ("select x --strategy bo", "boruta"),
        ("rank x --method la", "lasso"),
        ("rank x --task reg", "regression"),
    ],
)
def test_the_shell_completes(run, line, offered):
    words = f"featsift {line}"
    env = {"_FEATSIFT_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert run(env=env).stdout.split() == [offered]


def test_a_registered_method_is_in_the_help(start):
    script = """
from dataclasses import replace
from featsift.importance.methods import METHODS
METHODS.append(replace(METHODS[0], key="novel", option="novel", is_default=False))
from featsift.cli import main
main()
"""
    text = start("rank", "--help", program=["-c", script]).communicate()[0].decode()
    assert " ".join(text.split()).count("novel") == 1 and "novel; can repeat" in " ".join(text.split())
