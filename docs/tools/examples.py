"""Runs a page's examples in order, in an empty folder that holds a copy of `examples/`.

| In the page | What happens |
|---|---|
| A `console` block | Each line that starts with `$ ` is run, and what it prints is put below it |
| A `python` block | It is run. What it prints is put in the `text` block that follows, if one does |
| Any other block, such as `sh` | It is not run |
| `<!-- paragraphs: 1 2 4 -->` | The next block shows only those paragraphs of each output |
| `<!-- check: EXPRESSION -->` | What the prose claims must be true. `printed` is the last block's output |
| A picture `NAME.png` | It is a screenshot of `NAME.html` if an example wrote that, or else the open figure |
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from matplotlib import pyplot

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = {"COLUMNS": "88", "NO_COLOR": "1", "PYTHONUTF8": "1"}
PROGRAMS = {"featsift": [sys.executable, "-m", "featsift"], "python": [sys.executable]}
PARTS = re.compile(
    r"^```(?P<language>\w*)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?"
    r"|^<!-- paragraphs: (?P<paragraphs>[\d ]+) -->"
    r"|^<!-- check: (?P<claim>.*?) -->"
    r"|^!\[[^\]]*\]\((?P<picture>[^)]*)\)",
    re.DOTALL | re.MULTILINE,
)


def example_pages() -> list[Path]:
    """The reference is not among them: its examples are the docstrings', which have their own test."""
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    return sorted(page for page in pages if page.parent.name != "reference")


def rerun(page: Path, save_pictures: bool = False) -> str:
    """The page's text with fresh output. An example that fails, or a claim that is false, raises."""
    pyplot.switch_backend("agg")
    with TemporaryDirectory() as folder, chdir(folder), patch.dict(os.environ, ENVIRONMENT):
        shutil.copytree(ROOT / "examples", "examples")
        text = PARTS.sub(PageRun(page, save_pictures).run, page.read_text("utf-8"))
    pyplot.close("all")
    return text


class PageRun:
    def __init__(self, page: Path, save_pictures: bool) -> None:
        self.page = page
        self.save_pictures = save_pictures
        self.names: dict[str, object] = {}
        self.printed = ""
        self.paragraphs: list[int] = []

    def run(self, part: re.Match[str]) -> str:
        if part["paragraphs"]:
            self.paragraphs = [int(number) for number in part["paragraphs"].split()]
        elif part["claim"]:
            self.check(part["claim"])
        elif part["picture"]:
            self.draw(self.page.parent / part["picture"])
        elif part["language"] in ("console", "python"):
            text = self.run_commands(part) if part["language"] == "console" else self.run_python(part)
            self.paragraphs = []
            return text
        return part[0]

    def run_commands(self, block: re.Match[str]) -> str:
        commands = re.findall(r"^\$ (.*)", block["code"], re.MULTILINE)
        outputs = [output_of(command) for command in commands]
        self.printed = "".join(outputs)
        transcript = ""
        for command, output in zip(commands, outputs, strict=True):
            transcript += f"$ {command}\n{self.shortened(output)}"
        return replaced(block, "code", transcript)

    def run_python(self, block: re.Match[str]) -> str:
        with redirect_stdout(io.StringIO()) as stdout:
            exec(compile(block["code"], self.page.name, "exec"), self.names)
        self.printed = stdout.getvalue()
        if block["output"] is None:
            return block[0]
        return replaced(block, "output", self.shortened(self.printed))

    def shortened(self, output: str) -> str:
        for folder in Path.cwd(), ROOT, Path(sys.prefix):
            if str(folder) in output:
                raise ValueError(f"An example in {self.page.name} prints a path of this machine: {folder}")
        output = re.sub(r" +\n", "\n", output)
        if not self.paragraphs:
            return output
        shown = ""
        for number, paragraph in enumerate(output.rstrip("\n").split("\n\n"), start=1):
            if number in self.paragraphs:
                gap = "\n" if number - 1 in self.paragraphs else ""
                shown += f"{gap}{paragraph}\n"
            elif not shown.endswith("...\n"):
                shown += "...\n"
        return shown

    def check(self, claim: str) -> None:
        printed = " ".join(self.printed.split())
        if not eval(claim, {**self.names, "printed": printed}):
            raise AssertionError(f"{self.page.name} claims that {claim}, after:\n{self.printed}")

    def draw(self, picture: Path) -> None:
        report = Path(picture.stem + ".html")
        if self.save_pictures and report.exists():
            screenshot(report, picture)
        elif self.save_pictures and pyplot.get_fignums():
            pyplot.savefig(picture, dpi=100, metadata={"Software": None})
        pyplot.close("all")


def replaced(block: re.Match[str], group: str, text: str) -> str:
    start, end = block.span(group)
    return block.string[block.start() : start] + text + block.string[end : block.end()]


def output_of(command: str) -> str:
    """What a terminal would show. Of a shell's syntax, only quotes and `> FILE` are understood."""
    command, _, destination = command.partition(" > ")
    program, *arguments = shlex.split(command)
    finished = subprocess.run(
        [*PROGRAMS[program], *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if destination else subprocess.STDOUT,
        encoding="utf-8",
    )
    shown = finished.stderr if destination else finished.stdout
    if finished.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{shown}")
    if destination:
        Path(destination).write_text(finished.stdout, "utf-8")
    return shown


def screenshot(report: Path, picture: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1100, "height": 600}, offline=True)
        tab.goto(report.resolve().as_uri())
        tab.screenshot(path=picture)
