"""One self-contained HTML page, and the shorter form that notebooks show."""

from dataclasses import replace
from functools import cache
from os import PathLike
from typing import Any

import jinja2
from markupsafe import Markup

from featsift.errors import counted
from featsift.report import curves, explanations, page_charts, text, vocabulary
from featsift.report.advice import has_signal
from featsift.report.overview import Overview, Result, overview
from featsift.report.page_periods import period_pictures
from featsift.report.page_profiles import Profiles, target_profiles
from featsift.report.page_sizes import size_rows, smaller_set_looks_as_good
from featsift.report.page_table import every_column
from featsift.results import Analysis, ColumnResult, Selection
from featsift.results.disclosure import without_cells
from featsift.results.explanation import Explanation, Reasons
from featsift.version import __version__


class Contents:
    """The sections that the page turned out to have, for its navigation."""

    def __init__(self) -> None:
        self.labels: dict[str, str] = {}

    def entry(self, anchor: str, label: str | None) -> Markup:
        """Note a section, unless it has no label, and give its `id` attribute."""
        if label:
            self.labels[anchor] = label
        return Markup('id="{}"').format(anchor)


def page(result: Result, path: str | PathLike[str] | None = None, reasons: Reasons | None = None) -> str:
    """The page's HTML, which is also written to `path` if that is given."""
    view = overview(result)
    analysis = result if isinstance(result, Analysis) else None
    selection = result if isinstance(result, Selection) else None
    explanation = result if isinstance(result, Explanation) else None
    to_compare = selection if selection and has_signal(selection) else None
    html = _render(
        "page.html",
        view=view,
        analysis=analysis,
        selection=selection,
        explanation=explanation,
        reasons=reasons,
        contents=Contents(),
        curve=curves.score_curve(to_compare) if to_compare else None,
        sizes=size_rows(to_compare) if to_compare else [],
        periods=period_pictures(view.effects_over_time),
        profiled=_profiled(analysis, view) if analysis else [],
        table=every_column(view, has_kinds=bool(analysis or explanation)),
        verdict_of={column.name: column.verdict for column in view.columns},
        version=analysis.package_version if analysis else __version__,
    )
    if path is not None:
        _write(html, path)
    return html


def _profiled(analysis: Analysis, view: Overview) -> list[tuple[Analysis, Profiles]]:
    """The result with its pictures, or each of its first targets with a few."""
    if not analysis.by_target:
        return [(analysis, target_profiles(analysis, view))]
    first = list(analysis.by_target.values())[:12]
    return [(own, target_profiles(own, Overview(headline="", columns=_by_rank(own)), 6)) for own in first]


def _by_rank(own: Analysis) -> list[ColumnResult]:
    """Without verdicts, which would put the columns that are kept for other targets first."""
    return [replace(column, verdict=None) for column in own.columns if column.profile]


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
        counted=counted,
        charts=page_charts,
        curves=curves,
        explanations=explanations,
        text=text,
        words=vocabulary,
        without_cells=without_cells,
        smaller_set_looks_as_good=smaller_set_looks_as_good,
    )
    return templates
