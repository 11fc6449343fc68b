"""Tight clusters of columns that can stand in for one another."""

import numpy as np

from featsift.dataset import Dataset
from featsift.dataset.values import TILE_CELLS, Values
from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.parallel import Runner
from featsift.runtime.randomness import generator
from featsift.screening.related.association import Associations, Links
from featsift.screening.related.similar_pairs import may_be_incomplete

# The closest columns are joined first and then move as one, so two leaders never part near-copies.
THRESHOLDS = (0.97, 0.9, 0.8)
# The least that the links from a column to its leader may multiply to, so that a chain is cut.
WEAKEST_PATH = 0.75


def find_clusters(dataset: Dataset, runner: Runner, seed: int) -> np.ndarray:
    """A cluster number for each column, counted in order of first column. The target plays no part."""
    n_columns = len(dataset.columns)
    if n_columns < 2:
        return np.zeros(n_columns, np.int32)
    rng = generator(seed, "clusters")
    values = _sampled_columns(dataset, rng)
    with single_threaded_blas():
        associations = Associations.create(values, dataset.feature_levels[dataset.first_feature], runner)
        columns = np.arange(n_columns)
        links = associations.links(columns, THRESHOLDS[-1], runner, rng)
        clusters = _Leaders(n_columns, links)
        for threshold in THRESHOLDS:
            while clusters.join(links.take(links.strengths >= threshold)):
                if not may_be_incomplete(links.pairs, len(columns)):
                    break
                # Only the closest links were listed, so the leaders may have others.
                columns = np.unique(clusters.leader_of[links.pairs])
                links = associations.links(columns, THRESHOLDS[-1], runner, rng)
    _, first_columns, numbers = np.unique(clusters.leader_of, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_columns))[numbers].astype(np.int32)


def _sampled_columns(dataset: Dataset, rng: np.random.Generator) -> Values:
    """One feature for each column. A wide table gets fewer rows, unless it is sparse."""
    n_columns = len(dataset.columns)
    n_rows = 50_000 if dataset.is_sparse else int(np.clip(TILE_CELLS // n_columns, 1_000, 10_000))
    values = dataset.values.load(dataset.rows.draw(n_rows, rng))
    if values.shape[1] > n_columns:
        return values.keep_features(dataset.first_feature)
    return values


class _Leaders:
    """Clusters as they grow. Each is known by its leader, and only leaders' links can join two."""

    def __init__(self, n_columns: int, all_links: Links) -> None:
        self.leader_of = np.arange(n_columns)
        self._weakest_path = np.ones(n_columns)  # from each leader to a member
        # Both ends of a lone link are equally central. Their looser links decide, not the column order.
        self._tie_breaks = np.bincount(all_links.pairs.ravel(), np.tile(all_links.strengths, 2), n_columns)

    def join(self, links: Links) -> bool:
        """Let the best-linked leaders take in the clusters of their neighbours; say whether any did."""
        links = self._usable_directions(links)
        if len(links.strengths) == 0:
            return False
        stays_leader = self._central_leaders(links)
        offers = links.take(stays_leader[links.pairs[0]] & ~stays_leader[links.pairs[1]])
        offers = offers.take(np.argsort(-offers.strengths, kind="stable"))
        _, best_offer_of_follower = np.unique(offers.pairs[1], return_index=True)
        accepted = offers.take(best_offer_of_follower)

        leaders, followers = accepted.pairs
        np.minimum.at(self._weakest_path, leaders, accepted.strengths * self._weakest_path[followers])
        new_leader = np.arange(len(self.leader_of))
        new_leader[followers] = leaders
        self.leader_of = new_leader[self.leader_of]
        return len(followers) > 0

    def _usable_directions(self, links: Links) -> Links:
        """Each link between leaders as (leader, follower), in order of leader, where it stays tight."""
        pairs = np.hstack([links.pairs, links.pairs[::-1]])
        strengths = np.tile(links.strengths, 2)
        is_between_leaders = (self.leader_of[pairs] == pairs).all(axis=0)
        stays_tight = strengths * self._weakest_path[pairs[1]] >= WEAKEST_PATH
        usable = np.flatnonzero(is_between_leaders & stays_tight)
        return Links(pairs, strengths).take(usable[np.argsort(pairs[0, usable], kind="stable")])

    def _central_leaders(self, directions: Links) -> np.ndarray:
        """From the most central down, a column leads unless an earlier leader can take it in."""
        n_columns = len(self.leader_of)
        leaders, followers = directions.pairs
        starts = np.searchsorted(leaders, np.arange(n_columns + 1))
        centrality = np.bincount(leaders, directions.strengths, n_columns)
        leads = np.zeros(n_columns, bool)
        can_follow = np.zeros(n_columns, bool)
        for column in np.lexsort((-self._tie_breaks, -centrality))[: np.count_nonzero(centrality)]:
            if not can_follow[column]:
                leads[column] = True
                can_follow[followers[starts[column] : starts[column + 1]]] = True
        return leads
