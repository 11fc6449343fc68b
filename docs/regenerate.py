"""Rerun the manual's examples, and rewrite what they print, their pictures and the reference.

    python docs/regenerate.py                    every page
    python docs/regenerate.py docs/tutorial.md   some pages
    python docs/regenerate.py --check            write nothing; show what is out of date

`tools/examples.py` says how a page marks its examples.
"""

import argparse
import difflib
import sys
from pathlib import Path

from tools.examples import ROOT, example_pages, rerun
from tools.reference import reference_pages


def update(page: Path, text: str, check: bool) -> bool:
    """Whether the page already held this text."""
    old = page.read_text("utf-8") if page.exists() else ""
    if old == text:
        return True
    name = page.relative_to(ROOT).as_posix()
    if check:
        sys.stdout.writelines(difflib.unified_diff(old.splitlines(True), text.splitlines(True), name, name))
    else:
        page.write_text(text, "utf-8", newline="\n")
        print(f"Rewrote {name}")
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pages", nargs="*", type=Path)
    parser.add_argument("--check", action="store_true", help="compare the text; pictures are not compared")
    options = parser.parse_args()

    chosen = [page.resolve() for page in options.pages]
    reference = reference_pages()
    were_current = []
    for page in chosen or [*reference, *example_pages()]:
        if page in reference:
            text = reference[page]
        else:
            text = rerun(page, save_pictures=not options.check)
        were_current.append(update(page, text, options.check))
    if options.check and not all(were_current):
        sys.exit("The manual is out of date. Run python docs/regenerate.py, and reread the changed pages.")


if __name__ == "__main__":
    main()
