"""One self-contained HTML page, and the shorter form that notebooks show."""

from functools import cache
from os import PathLike
from typing import Any

import jinja2
from markupsafe import Markup

from featsift.report import curves, page_charts, text, vocabulary
from featsift.report.overview import Result, overview
from featsift.report.page_profiles import target_profiles
from featsift.report.page_table import every_column
from featsift.results import Analysis, Selection
from featsift.results.disclosure import without_cells
from featsift.version import __version__


def page(result: Result, path: str | PathLike[str] | None = None) -> str:
    """The page's HTML, which is also written to `path` if that is given."""
    view = overview(result)
    analysis = result if isinstance(result, Analysis) else None
    html = _render(
        "page.html",
        view=view,
        analysis=analysis,
        selection=result if isinstance(result, Selection) else None,
        profiles=target_profiles(analysis, view) if analysis else None,
        table=every_column(view, has_kinds=analysis is not None),
        verdict_of={column.name: column.verdict for column in view.columns},
        version=analysis.package_version if analysis else __version__,
    )
    if path is not None:
        _write(html, path)
    return html


def notebook_cell(result: Result) -> str:
    return _render("notebook.html", view=overview(result))


def _write(html: str, path: str | PathLike[str]) -> None:
    from featsift.tables.writing.atomic import replacing

    with replacing(path) as scratch:
        scratch.write_text(html, encoding="utf-8")


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def _visible(value: Any) -> Any:
    """Spell out control characters in whatever a template prints, other than its own markup."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return text.printable(value)
    return value


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("featsift.report"),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        charts=page_charts, curves=curves, text=text, words=vocabulary, without_cells=without_cells
    )
    return templates
