"""Tell the user of the leaks that were found."""

from dataclasses import dataclass

from featsift.dataset import Dataset
from featsift.errors import quoted
from featsift.results.records import Notice
from featsift.screening.phrases import option

# From this held-out skill, columns all but give the target away. Strong honest columns stay below it.
LEAK_SKILL = 0.99

_FINDINGS = {
    "value": "{columns} alone all but gives away {target} (held-out {skill}).",
    "ranks": "{columns} alone all but gives away the order of {target} ({skill} on ranks).",
    "copy": "{columns} is nearly a copy of {target} ({skill}).",
    "equal": "{columns} equals {target} in at least {share} of the rows that have it.",
    "bands": "Each value of {columns} is one band of {target}, as if it were cut from it.",
    "ahead": "{columns} alone largely gives away {target} (held-out {skill}), far ahead of any other column.",
    "gaps": "Whether {columns} is missing largely gives away {target} (held-out {skill}).",
    "present": "{columns} is filled in for {share} of the rows of {outcome}, and hardly ever otherwise.",
    "missing": "{columns} is missing in {share} of the rows of {outcome}, and hardly ever otherwise.",
    "nonzero": "{columns} hardly ever leaves one value, except in {share} of the rows of {outcome}.",
    "unusual": "{columns} hardly ever leaves one value, except in {share} of the rows of {outcome}.",
    "linear": "A linear fit on {columns} all but gives away {target} (held-out {skill}).",
    "product": "A product or ratio of {columns} all but gives away {target} (held-out {skill} on logs).",
}


@dataclass(frozen=True)
class Leak:
    columns: tuple[int, ...]
    skill: float  # or the share of rows, where the finding speaks of one
    kind: str  # a key of `_FINDINGS`


def leak_notices(dataset: Dataset, singles: list[Leak], subsets: list[Leak]) -> list[Notice]:
    """One for each leak; the last of very many columns, and subsets that overlap, share a notice."""
    n_separate = 4
    notices = [_notice(dataset, [leak]) for leak in singles[:n_separate]]
    if len(singles) > n_separate:
        notices.append(_notice(dataset, singles[n_separate:]))
    return notices + [_notice(dataset, leaks) for leaks in _overlapping(subsets)]


def _overlapping(subsets: list[Leak]) -> list[list[Leak]]:
    """The leaks in lists that have no column in common."""
    lists: list[list[Leak]] = []
    for leak in subsets:
        apart, joined = [], []
        for earlier in lists:
            if set(leak.columns).isdisjoint(_columns(earlier)):
                apart.append(earlier)
            else:
                joined.extend(earlier)
        lists = [*apart, [*joined, leak]]
    return lists


def _columns(leaks: list[Leak]) -> list[int]:
    return list(dict.fromkeys(column for leak in leaks for column in leak.columns))


def _notice(dataset: Dataset, leaks: list[Leak]) -> Notice:
    """Describes the first leak, and names the columns of all."""
    names = [dataset.names[column] for column in _columns(leaks)]
    first, target = leaks[0], dataset.target
    message = _FINDINGS[first.kind].format(
        columns=quoted(names[: len(first.columns)]),
        target=repr(target.name),
        skill=f"{target.skill_name} {first.skill:.2f}",
        share=f"{first.skill:.0%}",
        outcome=f"one class of {target.name!r}" if target.n_classes else f"one side of {target.name!r} = 0",
    )
    others = names[len(first.columns) :]
    if others:
        message += f" {quoted(others)} can serve in the same way."
    pronoun = "it" if len(names) == 1 else "they"
    shown = names[:20]
    message += (
        f" Would {pronoun} be known at the time of prediction? If not, add "
        f"{option('--drop', shown)} (drop={shown!r} in Python)"
    )
    if len(shown) < len(names):
        message += f", and likewise the other {len(names) - len(shown):,} columns of this notice"
    return Notice("possible_leak", message + ".", names)
