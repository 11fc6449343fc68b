import re

import pytest
from tools.examples import ROOT, example_pages, rerun
from tools.reference import reference_pages

import featsift

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def marked(page):
    """Each command starts a process."""
    runs_commands = "```console" in page.read_text("utf-8")
    return pytest.param(page, marks=[pytest.mark.slow] if runs_commands else [], id=name_of(page))


@pytest.mark.parametrize("page", [marked(page) for page in example_pages()])
def test_examples_run_and_bear_out_the_prose(page):
    assert "```text\n```" not in rerun(page)


def test_output_is_rewritten_and_a_false_claim_fails(tmp_path):
    page = tmp_path / "page.md"
    example = '<!-- paragraphs: 1 3 -->\n```python\nprint("a\\n\\nb\\n\\nc")\n```\n\n```text\n{}\n```\n'
    page.write_text(example.format("stale") + '<!-- check: "b" in printed -->', "utf-8")
    assert rerun(page).startswith(example.format("a\n...\nc"))
    page.write_text(example.format("stale") + '<!-- check: "d" in printed -->', "utf-8")
    with pytest.raises(AssertionError, match="claims"):
        rerun(page)


def test_the_reference_is_current_and_has_every_name():
    pages = reference_pages()
    for page, text in pages.items():
        assert page.read_text("utf-8").split() == text.split(), (
            f"Run python docs/regenerate.py {name_of(page)}"
        )
    assert [name for name in featsift.__all__ if f"{name}`" not in "".join(pages.values())] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_site_lists_every_page_and_the_readme_leads_to_it():
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md")}
    assert set(re.findall(r"[\w/-]+\.md", (ROOT / "mkdocs.yml").read_text("utf-8"))) == pages

    linked = set()
    for name in "README.md", "docs/methods/index.md", "docs/reference/index.md":
        for path in re.findall(r"\]\(([^)#]+\.md)", (ROOT / name).read_text("utf-8")):
            linked.add((ROOT / name).parent.joinpath(path).resolve())
    assert {page for page in pages if ROOT / "docs" / page not in linked} <= {"index.md"}
