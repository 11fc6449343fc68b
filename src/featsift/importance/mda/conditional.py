"""Out-of-bag MDA in which a column loses only what the other columns do not tell about it."""

from collections.abc import Callable

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.binning.codes import Codes, SparseCodes
from featsift.importance.estimate import Estimate
from featsift.importance.forest.scores import run_forest
from featsift.models.trees.out_of_bag import Replacements
from featsift.models.trees.settings import ForestSettings
from featsift.results import Notice
from featsift.runtime.randomness import generator
from featsift.screening.related.conditional import conditional_donors, fit_conditioning
from featsift.study import Study

MAX_ROWS = 30_000  # donors are held in 16 bits
# The batches of trees take turns among this many conditional shuffles.
N_SHUFFLES = 8


def conditional_mda(
    study: Study, wanted: np.ndarray, settings_for: Callable[[Dataset], ForestSettings], n_repeats: int = 1
) -> tuple[Estimate, list[Notice]]:
    """Of the `wanted` feature groups. Related columns compete freely: which do the trees need?"""
    rng = generator(study.seed, "conditional rows")
    sample = study.prewhitened.sample(MAX_ROWS, rng, "Conditional importance")
    place_among_wanted = np.full(len(study.feature_groups.names), -1, np.int32)
    place_among_wanted[wanted] = np.arange(len(wanted))
    forest = run_forest(
        sample,
        settings_for(sample),
        study.seed,
        study.runner,
        feature_group_of_column=place_among_wanted[study.feature_groups.of_column],
        n_repeats=n_repeats,
        replacements=_conditional_shuffles(study, sample, wanted, max(N_SHUFFLES, n_repeats)),
        stage="Shuffling conditionally",
    )
    return forest.estimate(forest.mda), sample.notices


def _conditional_shuffles(
    study: Study, sample: Dataset, wanted: np.ndarray, n_shuffles: int
) -> list[Replacements]:
    """Copies of the codes in which each wanted feature group has its donors' values."""
    conditioning = fit_conditioning(sample, study.feature_groups, study.runner, study.seed)
    features_of = [conditioning.features_of_feature_group[feature_group] for feature_group in wanted]
    binned, rng = sample.binned(study.runner), generator(study.seed, "conditional donors")

    # A tree can recognise a rare level, or any value of a subject or period, that was in its bag. For
    # those, the donors are listed, so that a row counts only in trees that have not seen its donor.
    is_listed = np.array([(sample.feature_levels[features] > 2).any() for features in features_of])
    is_listed |= not sample.rows.independent
    listing = np.where(is_listed, np.cumsum(is_listed) - 1, -1).astype(np.int32)
    listed_donors = np.empty((n_shuffles, is_listed.sum(), sample.n_rows), np.uint16)

    shuffled_codes: list[dict[int, np.ndarray]] = [{} for _ in range(n_shuffles)]
    for feature_group, features, place in zip(wanted, features_of, listing, strict=True):
        high_bytes = binned.bins.high_byte[features]
        codes = {
            feature: binned.feature_codes(feature) for feature in [*features, *high_bytes[high_bytes >= 0]]
        }
        for shuffle in range(n_shuffles):
            donors = conditional_donors(conditioning, feature_group, rng)
            if place >= 0:
                listed_donors[shuffle, place] = donors
            for feature in codes:
                shuffled_codes[shuffle][feature] = codes[feature][donors]
    return [
        Replacements(_stored_like(binned.codes, shuffled_codes[shuffle]), listed_donors[shuffle], listing)
        for shuffle in range(n_shuffles)
    ]


def _stored_like(like: Codes, codes_by_feature: dict[int, np.ndarray]) -> Codes:
    """Only the given features are filled in; no others are ever read."""
    if isinstance(like, np.ndarray):
        dense = np.zeros(like.shape, np.uint8)
        dense[list(codes_by_feature)] = list(codes_by_feature.values())
        return dense
    counts = np.zeros(len(like.starts), np.int64)
    rows, codes = [], []
    for feature in sorted(codes_by_feature):
        rows.append(np.flatnonzero(codes_by_feature[feature] != like.zero_codes[feature]))
        codes.append(codes_by_feature[feature][rows[-1]])
        counts[feature + 1] = len(rows[-1])
    return SparseCodes(
        np.cumsum(counts), np.concatenate(rows).astype(np.uint32), np.concatenate(codes), like.zero_codes
    )
