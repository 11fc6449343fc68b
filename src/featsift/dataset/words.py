"""A column of sentences as a bounded set of words, which are chosen without the target."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from featsift.results.disclosure import LEAST_ROWS
from featsift.tables.cells.text import fold

# Chinese, Japanese and Thai have no spaces, so each pair of neighbouring characters counts as a word.
_UNSPACED_RANGES = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_UNSPACED = f"[{_UNSPACED_RANGES}]"
_IS_UNSPACED = re.compile(_UNSPACED).match
_LETTER = rf"[\p{{L}}\p{{M}}--{_UNSPACED}]"
_WORD = rf"{_LETTER}(?:{_LETTER}|[0-9])+(?:'{_LETTER}+)?"

_ADDRESS_OR_NAME = (
    r"(?i)\b(?:mr|mrs|miss|ms|inc|ltd|llc|gmbh)\b"
    r"|[0-9].*\b(?:street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|pl|"
    r"apt|suite|rue)\b|(?:stra(?:ss|ß)e|str\.|\bcalle\b).*[0-9]"
    r"|[省市区县].*[路街道巷村镇号]|[路街道巷].*[0-9]+号|公司$"
)
# They would use up the places of telling words. Negations are not among them.
_STOP_WORDS = (
    "an the and or of to in on at by for from with as is are was were be been am it its this that these "
    "those he she we you they me him us them my his her our your their has have had do does did will would"
)


def most_words(n_rows: int) -> int:
    """A long table gets fewer, since each word is a feature of every row."""
    return int(np.clip(2**24 // n_rows, 64, 320))


def are_sentences(texts: pl.Series) -> bool:
    """Whether these distinct cells are prose, and not names, addresses or codes."""
    texts = fold(texts.gather_every(len(texts) // 500 + 1))
    n_words = _mean_count(texts, rf"(?:^|\s){_LETTER}")
    n_characters = _mean_count(texts, _UNSPACED)
    if n_words < 3 and n_characters < 5:
        return False
    # Longer than any address.
    if n_words >= 15 or n_characters >= 40:
        return True
    if texts.str.contains(_ADDRESS_OR_NAME).sum() > 0.6 * len(texts):
        return False
    if n_words >= 8 or n_characters >= 5:
        return True
    # Names and titles give a capital to nearly every word.
    n_with_capital = _mean_count(texts, r"\s\p{Lu}")
    if n_with_capital < 0.5 * (n_words - 1):
        return True
    is_all_capitals = _mean_count(texts, r"\p{Ll}") < 1
    return is_all_capitals and n_words >= 5


def _mean_count(texts: pl.Series, pattern: str) -> float:
    return float(texts.str.count_matches(pattern).to_numpy().mean())


def learn_words(texts: pl.Series, most: int) -> tuple[str, ...]:
    """The words that most rows hold, the commonest first. None is in all but a few rows, or in only a few."""
    texts = _normalised(texts)
    found = pl.concat([_spaced_words(texts), _character_pairs(texts)]).unique()
    words = (
        found.filter(~pl.col("word").is_in(_STOP_WORDS.split()))
        .group_by("word")
        .agg(n_rows=pl.len(), first_row=pl.col("row").min(), rows_hash=pl.col("row").hash(0).bitwise_xor())
        .filter(pl.col("n_rows").is_between(LEAST_ROWS, len(texts) - LEAST_ROWS))
        .sort("n_rows", "word", descending=[True, False])
        .head(4 * most)
    )
    chosen: list[str] = []
    for _, together in words.group_by("rows_hash", maintain_order=True):
        n_rows, first_row = together["n_rows"][0], together["first_row"][0]
        chosen += _joined_pairs(together["word"].to_list(), texts, n_rows, first_row)
        if len(chosen) >= most:
            break
    return tuple(chosen[:most])


def _joined_pairs(words: list[str], texts: pl.Series, n_rows: int, example_row: int) -> list[str]:
    """Of words that the same rows hold: pairs of characters that overlap are one longer word."""
    pairs = {word for word in words if _IS_UNSPACED(word)}
    if len(pairs) < 2:
        return words
    example = texts[example_row]
    letters = [" "] * len(example)
    for start in range(len(example) - 1):
        if example[start : start + 2] in pairs:
            letters[start : start + 2] = example[start : start + 2]
    phrases = list(dict.fromkeys("".join(letters).split()))
    if any(texts.str.contains(phrase, literal=True).sum() < n_rows for phrase in phrases):
        return words
    return [word for word in words if word not in pairs] + phrases


def mark_words(texts: pl.Series, words: Sequence[str], out: np.ndarray) -> None:
    """Fill `out`, which is rows by words, with 1 where the row holds the word and otherwise 0."""
    texts = _normalised(texts)
    found = _spaced_words(texts)
    unspaced = [word for word in words if _IS_UNSPACED(word)]
    if unspaced:
        found = pl.concat([found, _by_row(texts.str.extract_many(unspaced, overlapping=True))])
    position = pl.col("word").cast(pl.Enum(words), strict=False).to_physical()
    known = found.select("row", position).drop_nulls()
    out[:] = 0
    out[known["row"].to_numpy(), known["word"].to_numpy()] = 1


def _normalised(texts: pl.Series) -> pl.Series:
    """Only the start of a very long document is read."""
    return fold(texts.str.head(5_000)).str.to_lowercase().str.replace_all("’", "'", literal=True)


def _spaced_words(texts: pl.Series) -> pl.DataFrame:
    return _by_row(texts.str.extract_all(_WORD))


def _character_pairs(texts: pl.Series) -> pl.DataFrame:
    """Matches cannot overlap, so the pairs that start at odd places take a second pass."""
    runs = _by_row(texts.str.extract_all(f"{_UNSPACED}{{2,}}"))
    pairs = [runs.with_columns(pl.col("word").str.slice(start).str.extract_all("..")) for start in (0, 1)]
    return pl.concat(pairs).explode("word").drop_nulls()


def _by_row(lists: pl.Series) -> pl.DataFrame:
    return lists.alias("word").to_frame().with_row_index("row").explode("word").drop_nulls()
