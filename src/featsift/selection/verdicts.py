"""A verdict and a reason for each column."""

from dataclasses import replace
from math import isnan

import numpy as np

from featsift.dataset import Dataset
from featsift.errors import quoted
from featsift.importance.ranking.profiles import leading_profiles
from featsift.results import ColumnResult
from featsift.results.records import Verdict
from featsift.screening.related.covering import Cover, cover_columns
from featsift.selection.choosing import Choice, Plan

# A dropped column is redundant if the kept ones predict this share of its variation.
COVERED = 0.3


def with_verdicts(
    columns: list[ColumnResult],
    dataset: Dataset,
    plan: Plan,
    choice: Choice,
    chosen_shares: np.ndarray | None,
    seed: int,
) -> list[ColumnResult]:
    """`columns` keep their order."""
    dropped = np.flatnonzero(choice.relevant & ~choice.kept & ~plan.suspect).tolist()
    covers = {at: Cover(1.0, [int(plan.twin_of[at])]) for at in dropped if choice.kept[plan.twin_of[at]]}
    others = [at for at in dropped if at not in covers]
    candidates = np.flatnonzero(choice.kept & ~plan.suspect)
    covers |= zip(others, cover_columns(dataset, others, candidates, seed), strict=True)
    position_of, q_values = {name: at for at, name in enumerate(dataset.names)}, choice.q_values.tolist()
    order = [position_of[column.name] for column in columns]
    profiles = leading_profiles(dataset, sorted(order, key=lambda at: not choice.kept[at]), seed)
    judged = []
    for column in columns:
        at = position_of[column.name]
        cover = covers.get(at, Cover(0.0, []))
        covered_by = [dataset.names[other] for other in cover.columns] if cover.r2 >= COVERED else []
        verdict, reason = _verdict(at, plan, choice, cover.r2, covered_by)
        q_value = None if isnan(q_values[at]) else q_values[at]
        share = None if chosen_shares is None else float(chosen_shares[at])
        judged.append(
            replace(
                column,
                verdict=verdict,
                reason=reason,
                q_value=q_value,
                covered_by=covered_by,
                chosen_share=share,
                profile=profiles.get(at),
            )
        )
    return judged


def _verdict(at: int, plan: Plan, choice: Choice, r2: float, covered_by: list[str]) -> tuple[Verdict, str]:
    if plan.suspect[at]:
        return "suspect", "May give the answer away; drop it if it is not known at the time of prediction."
    if plan.forced[at]:
        return "keep", "Kept on request."
    if choice.kept[at] and choice.relevant[at]:
        return "keep", "Carries signal that the model needs."
    if choice.kept[at]:
        return "keep", "Too faint to tell from noise alone, but the model needs it and its like."
    if covered_by:
        return (
            "redundant",
            f"Carries signal, but {quoted(covered_by)} can stand in ({r2:.0%} of its variation).",
        )
    if choice.relevant[at] and choice.is_capped:
        return "weak", "Carries signal, but stronger columns fill the allowed number."
    if choice.relevant[at]:
        return "weak", "Carries signal, but adds too little to the kept columns."
    if plan.forced.any():
        return "no_evidence", "No sign that it adds to the columns kept on request."
    return "no_evidence", "Cannot be told from noise."
