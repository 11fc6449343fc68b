"""The relevant columns of several targets, with the false share held over all of them together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from featsift.dataset import Dataset
from featsift.runtime.parallel import Runner
from featsift.selection.choosing import gather_evidence, has_nothing_to_learn, judged_grouping
from featsift.selection.plan import Plan
from featsift.selection.relevance.common import monotone_q_values
from featsift.selection.relevance.evidence import Evidence


def gather_evidence_for_all(
    parts: Sequence[Dataset], plans: Sequence[Plan], seed: int, runner: Runner
) -> tuple[list[Evidence], np.ndarray]:
    """Each target's evidence on the judged columns, which `parts` hold, and the pooled q-values."""
    plan, n_targets = plans[0], len(plans)
    found = []
    for part, own_plan in zip(parts, plans, strict=True):
        if has_nothing_to_learn(part, own_plan):
            found.append(Evidence.none(len(part.columns)))
        else:
            # The lowest rate that pooling can ask of one target, which its q-values must be able to resolve.
            strict = replace(own_plan, fdr=plan.fdr / n_targets)
            found.append(gather_evidence(part, strict, plan.judged, seed, runner))
    own_q_values = np.array([evidence.q_values for evidence in found])
    if plan.strategy.name != "shadow":
        # The others do not cut by q-value, so their lists are united. The q-values are Bonferroni's.
        return found, np.minimum(1, n_targets * np.fmin.reduce(own_q_values))

    of_column = judged_grouping(plan, plan.judged).of_column
    _, first_members = np.unique(of_column, return_index=True)
    q_values = pooled_q_values(own_q_values[:, first_members])[of_column]
    is_relevant = q_values <= plan.fdr
    return [replace(own, relevant=is_relevant & (own.q_values <= plan.fdr)) for own in found], q_values


def pooled_q_values(q_values: np.ndarray) -> np.ndarray:
    """From targets by feature groups: the false share of the union of the targets' lists.

    At a cut-off q, a list of r holds about q * r false ones, and an empty list had the chance q of one. The
    lists share their true members and not their false ones, so the union's false share is that sum over its
    own size. It is q where the targets use different columns, and q times their number where they use the
    same ones or none.
    """
    least = q_values.min(axis=0)
    cutoffs, cutoff_of_group = np.unique(least, return_inverse=True)
    n_listed = np.array([np.searchsorted(np.sort(own), cutoffs, "right") for own in q_values])
    n_in_union = np.searchsorted(np.sort(least), cutoffs, "right")
    false_shares = cutoffs * np.maximum(n_listed, 1).sum(axis=0) / n_in_union
    weakest_first = np.arange(len(cutoffs))[::-1]
    return monotone_q_values(false_shares[weakest_first], weakest_first)[cutoff_of_group]
