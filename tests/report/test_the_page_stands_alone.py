import os
import random
import re
import shutil
from dataclasses import replace

import pytest

from featsift import InputError, load_result
from featsift.report.axis import Axis
from featsift.results import Notice

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
NO_BACKGROUND_TRAFFIC = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    if BROWSER is None:
        pytest.skip("Chromium is not installed")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=BROWSER, args=NO_BACKGROUND_TRAFFIC, chromium_sandbox=not is_root
        )


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result's page; afterwards, checks that it logged nothing and asked for nothing else."""
    complaints, requests, pages = [], [], []
    path = tmp_path / "report.html"

    def open_page(result, width=1200, **options):
        result.to_html(path)
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        pages.append(page)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert complaints == []
    assert set(requests) == {path.as_uri()}


def names(page):
    return page.locator("#table td.name").all_text_contents()


def sort_by(page, title):
    page.locator("#table th", has_text=title).click()
    return names(page)


def test_it_opens_with_the_answer_and_has_every_part(visit, make):
    result = make("selection", 12)
    result.warnings.append(Notice("possible_leak", "Is column_0 known in time?", ["column_0"]))
    page = visit(result)
    header = page.inner_text("header")
    for part in "Keep 3 of 12 columns", "Columns to keep", "At worst they lose 1.0%", "known in time":
        assert part in header
    assert "R²" not in header and "0.868" in page.inner_text("#proof")
    sections = page.locator("section").evaluate_all("all => all.map(section => section.id)")
    assert " ".join(sections) == "proof curve importances profiles periods clusters lasso columns run"
    assert all(page.locator(f"#{section} .reading").count() for section in sections[:-1])
    links = page.locator("nav a").evaluate_all("all => all.map(link => link.hash.slice(1))")
    assert links == ["answer", *sections]
    assert result.command in page.inner_text("#run")


def test_bars_are_as_long_as_their_scores(visit, make):
    result = make("importance", 6)
    widths = [bar.bounding_box()["width"] for bar in visit(result).locator(".score .bar").all()]
    assert [width / widths[0] for width in widths] == pytest.approx(result.values[::-1] / 0.4, abs=0.01)


def test_headings_sort_both_ways(visit, make):
    result = make("selection", 12)
    page = visit(result)
    by_lasso = [c.name for c in sorted(result.columns, key=lambda c: -round(c.scores["lasso"].value, 3))]
    assert sort_by(page, "Lasso") == by_lasso
    assert sort_by(page, "Corrected") == result.names
    assert sort_by(page, "Corrected") == result.names[::-1]
    assert sort_by(page, "Verdict")[:4] == ["column_0", "column_1", "column_3", "column_2"]
    assert sort_by(page, "Column") == result.names


@pytest.mark.parametrize("n_columns", [1200, pytest.param(20_000, marks=pytest.mark.slow)])
def test_search_and_sort_reach_every_column(visit, make, tmp_path, n_columns):
    page = visit(make("selection", n_columns))
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    assert len(names(page)) == 500
    page.click("#more")
    assert len(names(page)) == 1000
    assert sort_by(page, "Rank")[0] == f"column_{n_columns - 1}"
    page.fill("#search", f"COLUMN_{n_columns - 77}")
    assert names(page) == [f"column_{n_columns - 77}"]
    page.fill("#search", "redundant")
    assert names(page) == ["column_2"]
    page.fill("#search", "no such name")
    assert names(page) == []


def test_names_stay_text(visit, make, kind, awkward_names):
    page = visit(make(kind, [*awkward_names, "<!--<script>"]))
    assert page.evaluate("window.injected") is None
    assert page.locator("img, u").count() == 0
    assert set(filter(str.isprintable, awkward_names)) < set(names(page))


@pytest.mark.parametrize("width", [340, 700, 1200])
def test_nothing_spills_over_or_is_cut(visit, make, width):
    page = visit(make("selection"), width)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    spills = "all => all.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.textContent)"
    assert page.locator(".label, .card, .chips li, td.name, h1").evaluate_all(spills) == []


def test_in_print_the_whole_table_shows(visit, make):
    page = visit(make("selection", 80))
    page.emulate_media(media="print")
    assert page.locator(".scroll").evaluate("box => box.scrollHeight - box.clientHeight") <= 1
    assert not page.is_visible("#search")


def test_it_reads_without_scripts(visit, make):
    result = make("selection", 12)
    page = visit(result, java_script_enabled=False)
    assert names(page) == result.names
    assert not page.is_visible("#search")


def test_the_kept_names_can_be_copied(visit, make):
    page = visit(make("selection", 6), permissions=["clipboard-read", "clipboard-write"])
    page.click("#kept button")
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == '["column_0", "column_1", "column_3"]'
    page.locator("#sizes button").nth(1).click()
    page.locator("#sizes").get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == '["column_0", "column_1"]'
    assert page.get_by_text("Copied").count() == 1
    assert page.inner_text("#sizes .chosen .size").startswith("3")


def test_filters_and_searches_find_what_is_meant(visit, make):
    result = make("selection", ["age_group", "b", "c", "leak", "age", "e"])
    result.columns[3] = replace(result.columns[3], verdict="suspect")
    result.columns[4] = replace(result.columns[4], reason="adds little to the kept columns")
    page = visit(result)
    for word in "kept", "Keep":
        page.fill("#search", word)
        assert names(page) == ["age_group", "b", "leak"]
    page.fill("#search", "age")
    assert names(page) == ["age", "age_group", "c"]
    page.fill("#search", "<i>id")
    assert "Left out: a row number" in page.inner_text("#table tbody")
    page.fill("#search", "")
    page.click("[data-filter=kept]")
    page.click("[data-filter='left out']")
    assert names(page) == ["<i>Id</i>"]
    page.go_back()
    page.locator("[data-filter=kept][aria-pressed=true]").wait_for()
    page.click("nav a >> text=Answer")
    page.reload()
    assert names(page) == ["age_group", "b", "leak"]


def test_sorting_returns_to_the_top(visit, make):
    page = visit(make("selection", 80))
    page.locator(".scroll").evaluate("box => box.scrollTop = 900")
    sort_by(page, "Lasso")
    assert page.locator(".scroll").evaluate("box => box.scrollTop") == 0


def test_on_a_phone_the_table_does_not_scroll_sideways(visit, make):
    page = visit(make("selection"), 390)
    assert page.locator(".scroll").evaluate("box => box.scrollWidth - box.clientWidth") == 0


def test_the_theme_follows_the_system_until_it_is_switched(visit, make):
    page = visit(make("selection", 4), color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(20, 25, 31)"
    page.click("#theme")
    assert page.evaluate(background) == "rgb(255, 255, 255)"


@pytest.mark.parametrize("scale", [1e300, 1e-300, 0.0])
def test_extreme_scores_are_drawn(visit, make, scale):
    page = visit(make("selection", 6, scale))
    assert not re.search(r"\b(nan|inf)\b", page.inner_html("main"), re.IGNORECASE)


def test_an_empty_selection_has_a_page(make):
    result = make("selection", 2)
    result.columns = [replace(column, verdict="no_evidence", profile=None) for column in result.columns]
    result = replace(result, kept=[], relevant=[], curve=[], proof=None, lasso_path=None)
    assert "Keep none of 2 columns" in result.to_html()


@pytest.mark.parametrize("kind", ["ranking", "selection"])
def test_a_stored_result_gives_the_same_page(make, kind, tmp_path):
    result = make(kind)
    (tmp_path / "result.json").write_text(result.to_json(), encoding="utf-8")
    assert load_result(tmp_path / "result.json").to_html() == result.to_html()


def test_a_missing_folder_is_a_clear_error(make, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        make("ranking").to_html(tmp_path / "nowhere" / "report.html")


def test_a_notebook_cell_styles_only_itself(make, kind):
    cell = make(kind)._repr_html_()
    style = re.sub(r"/\*.*?\*/|@media[^{]*\{", "", re.search(r"<style>(.*)</style>", cell, re.DOTALL)[1])
    selectors = [each.strip() for rule in re.findall(r"([^{}]+)\{", style) for each in rule.split(",")]
    assert all(selector.startswith(".featsift") for selector in selectors)
    assert "<script" not in cell and "客户的年收入" in cell


def test_ticks_are_few_distinct_and_true():
    draw = random.Random(0)
    for _ in range(500):
        unit = 10.0 ** draw.choice([*range(-8, 9), -300, 300])
        centre = draw.choice([0, 1, 1e5]) * unit
        axis = Axis.around([centre + draw.uniform(-1, 1) * unit for _ in range(2)], 0.05)
        ticks = axis.ticks()
        assert 2 <= len(ticks) <= 7
        for value, label in ticks:
            assert abs(float(label.replace(",", "")) - value) <= (axis.high - axis.low) / 1000


@pytest.mark.parametrize("values", [[], [0], [5e-324, 0], [1, 1 + 2e-16], [-1.79e308, 1.79e308], [1.79e308]])
def test_an_axis_has_room_whatever_the_values(values):
    axis = Axis.around(values, 0.06)
    places = [axis.position(value) for value, _ in axis.ticks()]
    assert len(set(places)) == len(places) >= 2
