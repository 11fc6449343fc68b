"""Corrected Gini and out-of-bag MDA from one forest, safe from twins, copied rows and wandering series."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset import Dataset, FeatureGroups
from featsift.dataset.prewhitening import LONG_MEMORY, prewhiten
from featsift.importance.forest.scores import Estimate, ForestScores, run_forest
from featsift.importance.forest.shared_scores import Families
from featsift.models.trees.settings import ForestSettings
from featsift.results import Cluster
from featsift.runtime.parallel import Runner
from featsift.screening.duplicates import tie_duplicates

UNITS = {
    "gini": "share of the trees' fall in impurity; sums to 1",
    "gini_corrected": "share of the target's impurity removed on unseen rows",
    "mda": "rise in a tree's squared error when shuffled, over the error of guessing",
    "mda_conditional": "rise in a tree's squared error, shuffling only what the other columns do not tell",
}


@dataclass(frozen=True, eq=False)
class UnbiasedScores:
    forest: ForestScores
    families: Families
    parts: np.ndarray
    whole: dict[str, Estimate]  # by method, of each family

    def by_column(self, method: str) -> Estimate:
        return self.families.by_column(self.whole[method], self.parts)

    def by_unit(self, method: str) -> Estimate:
        return self.families.by_unit(self.whole[method], self.parts)

    def clusters(self, names: list[str]) -> list[Cluster]:
        return self.families.described(names, self.parts, self.whole)


def steadied(dataset: Dataset, clusters: np.ndarray, runner: Runner) -> Dataset:
    """The rows and target on which unseen rows really are unseen."""
    dataset.binned(runner)
    steady = prewhiten(tie_duplicates(dataset, clusters), LONG_MEMORY)
    steady.binned(runner)
    return steady


def default_repeats(dataset: Dataset) -> int:
    """Shuffles for each tree. With few rows, one would add noise that shows in the intervals."""
    return 3 if dataset.n_rows <= 1_000 else 1


def unbiased_scores(
    dataset: Dataset,
    clusters: np.ndarray,
    units: FeatureGroups,
    settings: ForestSettings,
    seed: int,
    runner: Runner,
    *,
    n_repeats: int = 0,
    skill: bool = False,
) -> UnbiasedScores:
    """Corrected Gini, and with `n_repeats` shuffles for each tree also MDA."""
    families = Families.create(clusters, units)
    forest = run_forest(
        dataset,
        settings,
        seed,
        runner,
        pool_of_column=clusters,
        corrected=True,
        feature_group_of_column=families.of_column if n_repeats else None,
        n_repeats=n_repeats,
        skill=skill,
    )
    whole = {"gini_corrected": families.corrected_gini(forest)}
    if n_repeats:
        whole["mda"] = forest.estimate(forest.mda)
    return UnbiasedScores(forest, families, families.parts(forest.corrected_gini.sum(0)), whole)
