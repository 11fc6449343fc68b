"""The page's table of the best set of each size."""

from itertools import takewhile
from typing import NamedTuple

from featsift.report.advice import share_of_gain
from featsift.report.text import score_format
from featsift.results import Selection


class SizeRow(NamedTuple):
    columns: list[str]
    added: list[str]  # against the row above
    removed: list[str]
    score: str
    loss: str  # against all columns
    share_lost: str  # of the gain over guessing, where that is known
    is_kept: bool


def smaller_set_looks_as_good(result: Selection, rows: list[SizeRow]) -> bool:
    """Whether the reader will wonder why the search did not stop sooner."""
    if result.settings.get("n_columns") or not any(row.is_kept for row in rows):
        return False
    smaller = takewhile(lambda row: not row.is_kept, rows)
    return any(row.loss == "none" for row in smaller)


def size_rows(result: Selection) -> list[SizeRow]:
    """Without possible leaks, which the scores leave out too."""
    suspects = {column.name for column in result.columns if column.verdict == "suspect"}
    points = [point for point in result.path if set(point.columns) - suspects]
    if len(points) < 2:
        return []
    shown = score_format([point.score for point in points])
    everything = points[-1].score
    proof = result.proof_without_suspects or result.proof
    kept = set(result.kept) - suspects
    rows: list[SizeRow] = []
    for point in points:
        columns = [name for name in point.columns if name not in suspects]
        before = rows[-1].columns if rows else []
        in_this, in_before = set(columns), set(before)
        loss = everything - point.score
        has_loss = loss > 0 and shown(loss) != shown(0)
        share_lost = ""
        if has_loss and proof and proof.metric == result.curve_metric:
            share_lost = share_of_gain(loss, everything, proof.guess)
        rows.append(
            SizeRow(
                columns=columns,
                added=[name for name in columns if name not in in_before],
                removed=[name for name in before if name not in in_this],
                score=shown(point.score),
                loss=shown(loss) if has_loss else "none",
                share_lost=share_lost,
                is_kept=in_this == kept,
            )
        )
    return rows
