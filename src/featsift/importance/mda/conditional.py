"""Out-of-bag MDA in which a column loses only what the other columns do not tell about it."""

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.binning.codes import Codes, SparseCodes
from featsift.importance.forest.scores import Estimate, default_forest_settings, run_forest
from featsift.models.trees.out_of_bag import Replacements
from featsift.models.trees.settings import ForestSettings
from featsift.results import Notice
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.screening.related.conditional import Conditioning, conditional_donors, fit_conditioning

MAX_ROWS = 30_000  # donors are held in 16 bits
N_SHUFFLES = 8


def conditional_mda(
    dataset: Dataset,
    units: FeatureGroups,
    wanted: np.ndarray,
    settings: ForestSettings | None,
    seed: int,
    runner: Runner,
    n_repeats: int = 1,
) -> tuple[Estimate, list[Notice]]:
    """Of each of the `wanted` units. Related columns compete freely: the question is which the trees need."""
    sample = dataset.sample(MAX_ROWS, generator(seed, "conditional rows"))
    conditioning = fit_conditioning(sample, units, runner, seed)
    position = np.full(len(units.names), -1, np.int32)
    position[wanted] = np.arange(len(wanted))
    forest = run_forest(
        sample,
        settings or default_forest_settings(sample),
        seed,
        runner,
        feature_group_of_column=position[units.of_column],
        n_repeats=n_repeats,
        replacements=_replacements(sample, conditioning, wanted, max(N_SHUFFLES, n_repeats), seed, runner),
        stage="Shuffling conditionally",
    )
    message = f"Conditional importance used {sample.n_rows:,} of the {dataset.n_rows:,} rows."
    return forest.estimate(forest.mda), [] if sample is dataset else [Notice("rows_sampled", message)]


def _replacements(
    dataset: Dataset,
    conditioning: Conditioning,
    wanted: np.ndarray,
    n_shuffles: int,
    seed: int,
    runner: Runner,
) -> list[Replacements]:
    """Several copies of the codes in which each wanted unit has its donors' values."""
    binned, rng = dataset.binned(runner), generator(seed, "conditional donors")
    high_byte = binned.bins.high_byte
    shuffled: list[dict[int, np.ndarray]] = [{} for _ in range(n_shuffles)]
    # A tree can recognise a rare level, or any value of a subject or period, that was in its bag.
    has_levels = [(dataset.feature_levels[conditioning.features_of_unit[unit]] > 2).any() for unit in wanted]
    is_listed = np.array(has_levels) | (not dataset.rows.independent)
    listing = np.where(is_listed, np.cumsum(is_listed) - 1, -1).astype(np.int32)
    listed_donors = np.empty((n_shuffles, is_listed.sum(), dataset.n_rows), np.uint16)
    for unit, place in zip(wanted, listing, strict=True):
        own = conditioning.features_of_unit[unit]
        features = [*own, *high_byte[own][high_byte[own] >= 0]]
        columns = [binned.feature_codes(feature) for feature in features]
        for copy, listed in zip(shuffled, listed_donors, strict=True):
            donors = conditional_donors(conditioning, unit, rng)
            if place >= 0:
                listed[place] = donors
            copy.update((feature, column[donors]) for feature, column in zip(features, columns, strict=True))
    return [
        Replacements(_stored_like(binned.codes, copy), listed, listing)
        for copy, listed in zip(shuffled, listed_donors, strict=True)
    ]


def _stored_like(codes: Codes, columns: dict[int, np.ndarray]) -> Codes:
    """Only the given features are filled in; no others are ever read."""
    if isinstance(codes, np.ndarray):
        dense = np.zeros(codes.shape, np.uint8)
        dense[list(columns)] = list(columns.values())
        return dense
    features = sorted(columns)
    rows = [np.flatnonzero(columns[feature] != codes.zero_codes[feature]) for feature in features]
    counts = np.zeros(len(codes.starts), np.int64)
    counts[np.add(features, 1)] = [len(listed) for listed in rows]
    values = [columns[feature][listed] for feature, listed in zip(features, rows, strict=True)]
    return SparseCodes(
        np.cumsum(counts), np.concatenate(rows).astype(np.uint32), np.concatenate(values), codes.zero_codes
    )
