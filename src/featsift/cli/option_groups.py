"""Options that are declared once, as a dataclass, and shared by commands."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand

Command = Callable[..., None]


def with_option_groups(command: Command) -> Command:
    """Show Typer the fields of each dataclass parameter as options, and hand the command the dataclass."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        for name, group in groups.items():
            members = {field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            values[name] = group(**members)
        command(**values)

    # Only among keywords may a required parameter follow one that has a default.
    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    expanded.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


def section_of(parameter: Any) -> str:
    """The heading of the help under which it stands."""
    default = "Arguments" if parameter.param_type_name == "argument" else "Options"
    return getattr(parameter, "rich_help_panel", None) or default


class SectionedCommand(TyperCommand):
    """Plain help under headings. Typer's own headings need Rich, which doubles the time of `--help`."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx)
            if record:
                sections.setdefault(section_of(parameter), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=22)


def option(section: str, flags: str, metavar: str | None, help: str, **more: Any) -> Any:
    return typer.Option(*flags.split(), metavar=metavar, help=help, rich_help_panel=section, **more)
