"""A verdict and a reason for each column."""

from dataclasses import replace
from math import isnan

import numpy as np

from featsift.dataset import Dataset
from featsift.errors import quoted
from featsift.importance.ranking.direction import leading_directions
from featsift.importance.ranking.profiles import PROFILED_COLUMNS, leading_profiles
from featsift.results import ColumnResult
from featsift.results.records import Verdict
from featsift.screening.related.covering import Cover, cover_columns
from featsift.selection.choosing import Choice
from featsift.selection.plan import Plan

# Some columns replace another if they predict this share of its variation. Below it, much is its own.
REPLACED = 0.7
MOST_STAND_INS = 5

NEEDED = "Carries signal that the model needs."
NEEDED_BUT_FAINT = "Too faint to tell from noise alone, but the model needs it and its like."


def with_verdicts(
    columns: list[ColumnResult],
    dataset: Dataset,
    plan: Plan,
    choice: Choice,
    chosen_shares: np.ndarray | None,
    seed: int,
) -> list[ColumnResult]:
    """`columns`, in the same order, each with its verdict, reason, q-value and stand-ins."""
    names = dataset.names
    covers = _covers(dataset, plan, choice, seed)
    stand_ins = _stand_ins(dataset, plan, covers, seed)
    position_of = {name: position for position, name in enumerate(names)}
    order = [position_of[column.name] for column in columns]
    kept_first = sorted(order, key=lambda position: not choice.kept[position])
    profiles = leading_profiles(dataset, kept_first, seed)
    directions = leading_directions(dataset, kept_first[: max(PROFILED_COLUMNS, choice.kept.sum())], seed)
    course_of = {effect.column: effect.course for effect in choice.effects}
    judged = []
    for column, position in zip(columns, order, strict=True):
        cover = covers.get(position, Cover(0.0, []))
        covered_by = [names[other] for other in cover.columns]
        verdict, reason = _verdict(
            position, plan, choice, cover.r2, covered_by, course_of.get(column.name, "stable")
        )
        chosen_share = None if chosen_shares is None else float(chosen_shares[position])
        if reason in (NEEDED, NEEDED_BUT_FAINT) and chosen_share is not None and chosen_share < 0.5:
            reason = "Helps on these rows, but on other rows the selection mostly did without it."
        if column.telling_words and verdict != "no_evidence":
            reason += f" Telling words: {quoted(column.telling_words)}."
        q_value = float(choice.q_values[position])
        # Among many columns of noise, the leading ones show a trend by chance.
        direction = 0 if verdict == "no_evidence" else directions.get(position, column.direction)
        judged.append(
            replace(
                column,
                verdict=verdict,
                reason=reason,
                q_value=None if isnan(q_value) else q_value,
                covered_by=covered_by,
                stand_ins=[names[other] for other in stand_ins.get(position, [])],
                chosen_share=chosen_share,
                profile=profiles.get(position),
                direction=direction,
            )
        )
    return judged


def _covers(dataset: Dataset, plan: Plan, choice: Choice, seed: int) -> dict[int, Cover]:
    """For each relevant column that the kept ones can replace: which do, and how well (R2)."""
    covers, others = {}, []
    for column in np.flatnonzero(choice.relevant & ~choice.kept & ~plan.suspect).tolist():
        twin = int(plan.twin_of[column])
        if choice.kept[twin]:
            covers[column] = Cover(1.0, [twin])
        else:
            others.append(column)
    kept = np.flatnonzero(choice.kept & ~plan.suspect)
    for column, cover in zip(others, cover_columns(dataset, others, kept, seed), strict=True):
        if cover.r2 >= REPLACED:
            covers[column] = cover
    return covers


def _stand_ins(dataset: Dataset, plan: Plan, covers: dict[int, Cover], seed: int) -> dict[int, list[int]]:
    """For each kept column, the redundant ones that alone would replace it in turn, the closest first."""
    candidates: dict[int, list[int]] = {}
    for column in sorted(covers, key=lambda column: (len(covers[column].columns), -covers[column].r2)):
        candidates.setdefault(covers[column].columns[0], []).append(column)
    stand_ins = {}
    for kept, columns in candidates.items():
        shares = {}
        for column in columns[:MOST_STAND_INS]:
            is_twin = plan.twin_of[column] == kept
            shares[column] = 1.0 if is_twin else _share_predicted(dataset, kept, column, seed)
        closest_first = sorted(shares, key=shares.__getitem__, reverse=True)
        stand_ins[kept] = [column for column in closest_first if shares[column] >= REPLACED]
    return stand_ins


def _share_predicted(dataset: Dataset, column: int, by: int, seed: int) -> float:
    pair = dataset.keep_columns([column, by])
    position = 0 if column < by else 1
    return cover_columns(pair, [position], [1 - position], seed)[0].r2


def _verdict(
    column: int, plan: Plan, choice: Choice, r2: float, covered_by: list[str], course: str
) -> tuple[Verdict, str]:
    """And its reason. `course` is how the effect goes over time; `r2` is how well `covered_by` predict it."""
    if plan.suspect[column]:
        return "suspect", "May give the answer away; drop it if it is not known at the time of prediction."
    if plan.forced[column]:
        return "keep", "Kept on request."
    if choice.kept[column] and plan.n_columns is not None:
        return "keep", f"Among the best {plan.n_columns:,} that were asked for."
    if choice.kept[column] and choice.relevant[column]:
        return "keep", NEEDED
    if choice.kept[column]:
        return "keep", NEEDED_BUT_FAINT
    if course != "stable":
        return "weak", f"Carried signal in earlier rows, but its effect {course} in later ones."
    if covered_by:
        return (
            "redundant",
            f"Carries signal, but {quoted(covered_by)} can stand in ({r2:.0%} of its variation).",
        )
    if choice.relevant[column] and choice.is_capped:
        return "weak", "Carries signal, but stronger columns fill the allowed number."
    if choice.relevant[column]:
        return "weak", "Carries signal, but adds too little to the kept columns."
    if plan.forced.any():
        return "no_evidence", "No sign that it adds to the columns kept on request."
    return "no_evidence", "Cannot be told from noise."
