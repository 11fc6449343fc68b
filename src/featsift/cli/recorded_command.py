"""The command line that a result records: writing it, and reading its reading options back."""

import re
import shlex
from dataclasses import fields
from typing import Any

import typer

from featsift.cli.option_groups import section_of
from featsift.cli.options import NOT_RECORDED, OUTPUT, ReadingFlags
from featsift.report.text import printable

# Values by the name of a field of `ReadingFlags`.
Options = dict[str, Any]

REPEATING_OPTIONS = {"na", "categorical", "numeric"}
_SWITCHES = {field.name for field in fields(ReadingFlags) if field.default is False}
_FLAG_OF = {field.name: "--" + field.name.replace("_", "-") for field in fields(ReadingFlags)}


def repeatable_command(context: typer.Context) -> str:
    """The options that decide the result. Outputs are left out, so that repeating it overwrites nothing."""
    words = ["featsift", context.info_name or ""]
    for parameter in context.command.params:
        value: Any = context.params.get(parameter.name or "")
        if section_of(parameter) == OUTPUT or parameter.name in NOT_RECORDED or value == parameter.default:
            continue
        if parameter.param_type_name == "argument":
            looks_like_option = value.startswith("-") and value != "-"
            words.append(f"./{value}" if looks_like_option else value)
        else:
            words += _option_words(parameter.opts[0], value)
    return printable(shlex.join(words))


def as_flags(options: Options) -> str:
    """Reading options as they are typed."""
    words = []
    for name, value in options.items():
        words += _option_words(_FLAG_OF[name], value)
    return shlex.join(words)


def _option_words(flag: str, value: object) -> list[str]:
    if value is True:
        return [flag]
    if not isinstance(value, list | tuple):
        return [flag, str(value)]
    words = []
    for item in value:
        words += [flag, str(item)]
    return words


def reading_options_in(command: str) -> Options:
    try:
        words = iter(shlex.split(command))
    except ValueError:
        return {}
    name_of = {flag: name for name, flag in _FLAG_OF.items()}
    options: Options = {}
    for word in words:
        if word not in name_of:
            continue
        name = name_of[word]
        if name in _SWITCHES:
            options[name] = True
            continue
        value = _with_controls_restored(next(words, ""))
        if name in REPEATING_OPTIONS:
            options.setdefault(name, []).append(value)
        else:
            options[name] = value
    return options


def _with_controls_restored(text: str) -> str:
    """Undo `printable` for control characters, such as a tab that was given as the delimiter."""
    return re.sub(r"\\x([01][0-9a-f])", lambda code: chr(int(code[1], 16)), text)
