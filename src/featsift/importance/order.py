"""The one order of the columns that several methods make together."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from featsift.importance.methods import METHODS
from featsift.study import Study


class Order(NamedTuple):
    strength: np.ndarray  # of each column; the greatest comes first
    sentence: str  # on how it was reached


def combine_evidence(study: Study, keys: Collection[str]) -> Order:
    methods = [method for method in METHODS if method.key in keys]
    all_evidence = [method.score(study).evidence for method in methods]
    averaged = [evidence for evidence in all_evidence if evidence and not evidence.is_added]
    added = [evidence for evidence in all_evidence if evidence and evidence.is_added]
    if not averaged and not added:
        return Order(methods[0].score(study).by_column.values, f"By {methods[0].title} alone.")

    strength = np.zeros(len(study.dataset.columns))
    phrases = []
    if averaged:
        strength += np.mean([evidence.strength for evidence in averaged], axis=0)
        phrase = " and ".join(evidence.described for evidence in averaged)
        if len(averaged) + len(added) > 1:
            phrase += ", measured against their typical noise"
        phrases.append(phrase)
    for evidence in added:
        strength += evidence.strength
        phrases.append(evidence.described)
    return Order(strength, f"By {', plus '.join(phrases)}.")
