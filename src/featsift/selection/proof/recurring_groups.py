"""A second proof, where later rows may come from known groups or from new ones, as with shops."""

from dataclasses import replace

import numpy as np

from featsift.dataset import Dataset
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.selection.plan import Plan
from featsift.selection.proof.conclusions import NO_BETTER_THAN_GUESSING
from featsift.selection.proof.proving import Proven, proof_splits, prove_by_folds


def with_second_group_proof(
    proven: Proven, dataset: Dataset, plan: Plan, kept: np.ndarray, seed: int, runner: Runner
) -> Proven:
    """Prove again, with whole groups held out if they were not, or the reverse. Report it if it differs."""
    recurring = dataset.recurring_groups
    if recurring is None or dataset.rows.time is not None:
        return proven
    rows = replace(dataset.rows, groups=None if recurring.are_held_out else recurring.codes)
    splits = proof_splits(replace(dataset, rows=rows), None, seed)._replace(rows=rows)
    other = prove_by_folds(dataset, plan, kept, splits, seed, runner).proof
    known, new = (other, proven.proof) if recurring.are_held_out else (proven.proof, other)
    if known.conclusion == new.conclusion == NO_BETTER_THAN_GUESSING:
        return proven
    if known.kept - new.kept <= 0.1 * (known.kept - known.guess):
        return proven
    name = recurring.column
    message = (
        f"The score depends on whether {name!r} is new: {known.kept:.3g} on unseen rows of values that were "
        f"seen in training, and {new.kept:.3g} on unseen values, where guessing scores {new.guess:.3g}."
    )
    notices = [*proven.notices, Notice("groups_matter", message, [name])]
    return replace(proven, notices=notices, on_known_groups=known, on_new_groups=new)
