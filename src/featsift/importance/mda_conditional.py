"""Out-of-bag MDA in which a column loses only what the other columns do not tell about it."""

import numpy as np

from featsift.dataset import Dataset, Units
from featsift.forest.settings import ForestSettings
from featsift.importance.conditional import Conditioning, conditional_donors, fit_conditioning
from featsift.importance.forest_scores import Estimate, importance_settings, run_forest
from featsift.parallel import Runner
from featsift.randomness import generator
from featsift.results import Notice
from featsift.trees import Codes, SparseCodes

MAX_ROWS = 30_000
N_SHUFFLES = 8


def conditional_mda(
    dataset: Dataset,
    units: Units,
    wanted: np.ndarray,
    settings: ForestSettings | None,
    seed: int,
    runner: Runner,
) -> tuple[Estimate, list[Notice]]:
    """Of each of the `wanted` units. Related columns compete freely: the question is which the trees need."""
    sample = dataset.sample(MAX_ROWS, generator(seed, "conditional rows"))
    conditioning = fit_conditioning(sample, units, runner, seed)
    position = np.full(len(units.names), -1, np.int32)
    position[wanted] = np.arange(len(wanted))
    forest = run_forest(
        sample,
        settings or importance_settings(sample),
        seed,
        runner,
        unit_of_column=position[units.of_column],
        replacements=_replacements(sample, conditioning, wanted, seed, runner),
        stage="Shuffling conditionally",
    )
    message = f"Conditional importance used {sample.n_rows:,} of the {dataset.n_rows:,} rows."
    return forest.estimate(forest.mda), [] if sample is dataset else [Notice("rows_sampled", message)]


def _replacements(
    dataset: Dataset, conditioning: Conditioning, wanted: np.ndarray, seed: int, runner: Runner
) -> list[Codes]:
    """Several copies of the codes in which each wanted unit has its donors' values."""
    binned, rng = dataset.binned(runner), generator(seed, "conditional donors")
    high_byte = binned.bins.high_byte
    shuffled: list[dict[int, np.ndarray]] = [{} for _ in range(N_SHUFFLES)]
    for unit in wanted:
        own = conditioning.features_of_unit[unit]
        features = [*own, *high_byte[own][high_byte[own] >= 0]]
        columns = [binned.feature_codes(feature) for feature in features]
        for copy in shuffled:
            donors = conditional_donors(conditioning, unit, rng)
            copy.update((feature, column[donors]) for feature, column in zip(features, columns, strict=True))
    return [_stored_like(binned.codes, copy) for copy in shuffled]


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
