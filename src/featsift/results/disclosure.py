"""The rules that keep single rows out of a result, which is made to be shared."""

from collections.abc import Sequence

import numpy as np

from featsift.errors import quoted
from featsift.results.records import Notice

# No level, bin, class or edge is shown on the strength of fewer rows than this.
LEAST_ROWS = 5

# These notices quote cells, which helps whoever reads the file. Each has a wording that quotes none.
_WITHOUT_CELLS = {
    "stray_text": (
        "Some cells of {columns} are text among numbers or dates, and were read as missing. "
        "To keep the text, pass --categorical, or in a data frame make the column a category."
    ),
    "footer_rows": "Totals or notes at the foot were left out.",
    "header_guessed": "Which row is the header, if any, was guessed. If the guess is wrong, pass --header.",
    "units_row": (
        "The row under the header holds units or labels, and was left out. "
        "To read it as data, give the header's line number with --header."
    ),
    "annotation_columns": "The file's columns of text beside its samples of numbers were left out.",
    "encoding_guessed": "Little of the text shows its encoding. If names are garbled, pass --encoding.",
}


def without_cells(notice: Notice) -> Notice:
    """The notice in words that quote no cell of the table."""
    if notice.code not in _WITHOUT_CELLS:
        return notice
    message = _WITHOUT_CELLS[notice.code].format(columns=quoted(notice.columns, most=4))
    return Notice(notice.code, message, notice.columns)


def unused_label(word: str, labels: Sequence[str]) -> str:
    """`other` or `missing`, in brackets where a real level has that name."""
    return f"({word})" if word in labels else word


def pool_levels(
    counts: np.ndarray, names: Sequence[str], shown: Sequence[int]
) -> tuple[np.ndarray, list[str]]:
    """A bin for each level, and the bins' labels. Rare levels and those not in `shown` share the last."""
    named = [level for level in shown if counts[level] >= LEAST_ROWS]
    bins = np.full(len(counts), len(named))
    bins[named] = np.arange(len(named))
    labels = [names[level] for level in named]
    if counts[named].sum() < counts.sum():
        labels.append(unused_label("other", labels))
    return bins, labels


def join_small_bins(counts: np.ndarray, labels: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """A new bin for each bin, and the new labels, once each small bin has joined the next smallest.

    Hiding it would not do: its mean is the total, which any other column gives, less the bins that are shown.
    """
    bins = np.arange(len(labels))
    sizes = dict(enumerate(counts.tolist()))
    names = list(labels)
    while len(sizes) > 1 and min(sizes.values()) < LEAST_ROWS:
        small, larger = sorted(sizes, key=sizes.__getitem__)[:2]
        sizes[larger] += sizes.pop(small)
        names[larger] = f"{names[larger]}, or {names[small]}"
        bins[bins == small] = larger
    return np.searchsorted(list(sizes), bins), [names[kept] for kept in sizes]


def pool_classes(
    counts: np.ndarray, names: Sequence[str], shown: Sequence[int]
) -> tuple[np.ndarray, list[str]]:
    """As for levels: the shares of a class of one row would give that row's bin in every column."""
    pooled, labels = pool_levels(counts, names, shown)
    present = counts > 0
    joined, labels = join_small_bins(np.bincount(pooled[present], counts[present]), labels)
    bins = np.zeros(len(counts), np.int64)
    bins[present] = joined[pooled[present]]
    return bins, labels


def run_starts(counts: np.ndarray) -> np.ndarray:
    """Where each run of ordered bins starts, once each small bin has joined its smaller neighbour."""
    starts = list(range(len(counts)))
    sizes = counts.tolist()
    while len(sizes) > 1 and min(sizes) < LEAST_ROWS:
        small = sizes.index(min(sizes))
        neighbours = [other for other in (small - 1, small + 1) if 0 <= other < len(sizes)]
        left, right = sorted([small, min(neighbours, key=sizes.__getitem__)])
        sizes[left] += sizes[right]
        del sizes[right], starts[right]
    return np.array(starts)
