"""The reference pages, from the numpydoc docstrings and from `--help`."""

import inspect
import os
import re
import textwrap
from pathlib import Path
from typing import Any
from unittest.mock import patch

from typer.main import get_command
from typer.testing import CliRunner

import featsift as fs
from featsift.cli.commands import app

FOLDER = Path(__file__).resolve().parents[1] / "reference"
HEADER = "<!-- Written by docs/regenerate.py. Edit the docstrings or the options' help instead. -->"
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
# The sections that list entries, with the heading of their first column.
TABLES = {"Parameters": "Parameter", "Attributes": "Attribute", "Returns": "Returns", "Raises": "Raises"}


def reference_pages() -> dict[Path, str]:
    names = sorted(name for name in fs.__all__ if not name.startswith("_"))
    functions = [name for name in names if not inspect.isclass(getattr(fs, name))]
    classes = [name for name in names if name not in functions]
    pages = {
        "index.md": index(functions, classes),
        "functions.md": ["# Functions", *map(function_entry, functions)],
        "classes.md": ["# Classes", *map(class_entry, classes)],
        "commands.md": commands(),
    }
    return {FOLDER / name: "\n\n".join([HEADER, *parts]) + "\n" for name, parts in pages.items()}


def index(functions: list[str], classes: list[str]) -> list[str]:
    rows = ["| Name | What it is for |", "|---|---|"]
    for page, names in ("functions.md", functions), ("classes.md", classes):
        for name in names:
            summary = inspect.getdoc(getattr(fs, name)).split("\n\n")[0]
            rows.append(f"| [`{name}`]({page}#{name.lower()}) | {cell(summary)} |")
    return [
        "# Reference",
        "[Commands](commands.md) has every option of the command line. In Python, `import featsift as fs`\n"
        "gives the names below, and `fs.__version__`. Only the names in this manual are public.",
        "\n".join(rows),
    ]


def function_entry(name: str) -> str:
    function = getattr(fs, name)
    return "\n\n".join([f"## `{name}`", signature(f"fs.{name}", function), *markdown(function)])


def class_entry(name: str) -> str:
    kind = getattr(fs, name)
    parts = [f"## `{name}`"]
    if "Parameters" in SECTION.findall(inspect.getdoc(kind)):
        parts.append(signature(f"fs.{name}", kind))
    parts += markdown(kind)
    for method_name, method in inspect.getmembers(kind, inspect.isfunction):
        is_ours = method.__module__.startswith("featsift")
        if is_ours and not re.fullmatch(r"_.*|set_\w+_request", method_name):
            parts += [f"### `{name}.{method_name}`", signature(method_name, method), *markdown(method)]
    return "\n\n".join(parts)


def signature(name: str, function: Any) -> str:
    """Without annotations, since the table of parameters says the same in words."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    line = name + str(inspect.Signature(parameters))
    return f"```text\n{textwrap.fill(line, 84, subsequent_indent='    ')}\n```"


def markdown(documented: Any) -> list[str]:
    introduction, *sections = SECTION.split(inspect.getdoc(documented))
    parts = [introduction.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in TABLES:
            parts.append(table(TABLES[title], body))
        elif title == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```")
        else:
            parts.append(f"**{title}.** {body.strip()}")
    return parts


def table(heading: str, section: str) -> str:
    rows = [f"| {heading} | Meaning |", "|---|---|"]
    for entry in re.split(r"\n(?=\S)", section.strip()):
        first_line, _, meaning = entry.partition("\n")
        name, _, kind = first_line.partition(" : ")
        if kind:
            meaning = f"*{kind}.* {meaning}"
        rows.append(f"| `{name}` | {cell(meaning)} |")
    return "\n".join(rows)


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def commands() -> list[str]:
    parts = ["# Commands", "This is what `--help` prints. `python -m featsift` is the same program."]
    for words in [[], *([name] for name in get_command(app).commands)]:
        with patch.dict(os.environ, COLUMNS="80"):
            text = CliRunner().invoke(app, [*words, "--help"], prog_name="featsift").stdout
        parts += [f"## `{' '.join(['featsift', *words])}`", f"```text\n{text.rstrip()}\n```"]
    return parts
