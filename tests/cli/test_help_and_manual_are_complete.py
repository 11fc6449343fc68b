import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

import featsift
from featsift.cli.commands import app

MANUAL = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
PROGRAM = get_command(app)
COMMANDS = PROGRAM.commands


def flags(command):
    return {flag for option in command.params for flag in option.opts if flag.startswith("-")}


def test_the_manual_has_every_command_and_option_and_no_other():
    documented = set(re.findall(r"`(--?[a-z][a-z-]*)", MANUAL))
    assert documented == {"--help", "-h"}.union(*map(flags, [PROGRAM, *COMMANDS.values()]))
    assert set(re.findall(r"`featsift (\w+)", MANUAL)) == set(COMMANDS)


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
