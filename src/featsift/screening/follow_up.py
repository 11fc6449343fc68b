"""A yes/no target beside the time for which each row was followed is survival data."""

import re

import numpy as np

from featsift.dataset import Dataset
from featsift.results import Notice
from featsift.runtime.randomness import generator

# A quick first look, for tables of very many columns.
_ANY_CLUE = re.compile("time|day|week|month|year|surv|follow|duration|tenure|随访|生存|时长|天数|月数")
_SURE_NAME = r"follow ?up|fu ?time|surv.*(time|days|months|years)|time ?to|随访|生存(时间|期|天|月)"
_SURE_NAME += r"|\b(os|pfs|dfs|rfs) ?(time|days|months|years)|^(time|survival)$"
_LIKELY_NAME = r"^[a-z]{0,3}time$|\b(time|duration|tenure|days?|weeks?|months?)$|时长|天数|月数"
_OTHER_MEANING = r"\b(since|last|per|age|ago|of|in|over|life|full|part|start)\b|^(day|week|month|overtime)$"
_EVENT_NAME = r"status|event|dea[td]|died|censor|relaps|recur|churn|fail|arrest|死亡|复发|结局|状态|流失"


def follow_up_notices(dataset: Dataset, seed: int) -> list[Notice]:
    """By the names of the target and the column, and by whether the column's values could be durations."""
    target = dataset.target
    if target.n_classes != 2:
        return []
    is_event = re.search(_EVENT_NAME, target.name.casefold()) is not None
    for position, column in enumerate(dataset.columns):
        if column.kind != "numeric" or not _is_named_as_follow_up(column.name, is_event):
            continue
        sample = dataset.keep_columns([position]).sample(5_000, generator(seed, "follow-up"))
        values = sample.feature(0)
        distinct = np.unique(values[np.isfinite(values)])
        if len(distinct) >= 10 and distinct[0] >= 0:
            message = (
                f"{column.name!r} looks like the time for which {target.name!r} was followed up. If so, "
                "it is part of the outcome, and rows that were followed briefly are censored: give "
                f"--target {column.name} --event {target.name}, or y=Survival({column.name!r}, "
                f"{target.name!r})."
            )
            return [Notice("possible_survival", message, [column.name])]
    return []


def _is_named_as_follow_up(name: str, is_event: bool) -> bool:
    if not _ANY_CLUE.search(name.casefold()):
        return False
    words = re.sub(r"[\W_]+", " ", re.sub("(?<=[a-z])(?=[A-Z])", " ", name)).casefold().strip()
    if re.search(_SURE_NAME, words):
        return True
    return is_event and bool(re.search(_LIKELY_NAME, words)) and not re.search(_OTHER_MEANING, words)
