import numpy as np
import pytest
from scipy import sparse

from featsift.dataset.binning.codes import MISSING, SparseCodes
from featsift.models.trees.format import LEAF, MISSING_GO_LEFT, SUBSET, WIDE_SUBSET, Trees
from featsift.models.trees.routing.walk import BLOCK_ROWS, find_leaves, find_moves, sum_leaves


def random_trees(rng, n_features, n_splits, chain=False):
    """Two trees with every rule. The last feature is the high byte of the one before it."""
    nodes, roots = [], []
    for _ in range(2):
        roots.append(len(nodes))
        tips = [len(nodes)]
        nodes.append([LEAF, 0, 0, 0])
        for _ in range(n_splits):
            node = tips.pop(-1 if chain else rng.integers(len(tips)))
            feature, rule = rng.integers(n_features - 1), rng.integers(2 if chain else 3)
            if feature == n_features - 2 and not chain:
                rule = WIDE_SUBSET + n_features - 1
            threshold = 0 if chain else rng.integers(8)
            nodes[node] = [feature, threshold, len(nodes), rule]
            tips += [len(nodes), len(nodes) + 1]
            nodes += [[LEAF, 0, 0, 0], [LEAF, 0, 0, 0]]
    subsets = rng.integers(0, 2**64, 1100, dtype=np.uint64)
    values = rng.normal(size=(len(nodes), 2))
    return Trees(np.array(nodes, np.int32), subsets, values, np.array(roots, np.int32), MISSING)


def naive_leaf(trees, node, row):
    while trees.nodes[node, 0] != LEAF:
        feature, threshold, left, rule = trees.nodes[node].tolist()
        code = int(row[feature])
        if rule >= WIDE_SUBSET:
            code += 256 * int(row[rule - WIDE_SUBSET])
        if rule >= SUBSET:
            goes_left = int(trees.subsets[threshold + code // 64]) >> code % 64 & 1
        else:
            goes_left = rule == MISSING_GO_LEFT if code == MISSING else code <= threshold
        node = left if goes_left else left + 1
    return node


def as_sparse(codes):
    matrix = sparse.csr_array(codes)
    zero_codes = np.zeros(len(codes), np.uint8)
    return SparseCodes(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data, zero_codes
    )


@pytest.mark.parametrize("layout", [np.asarray, as_sparse])
@pytest.mark.parametrize(
    ("n_features", "n_splits", "chain"), [(6, 0, False), (6, 80, False), (150, 400, False), (150, 60, True)]
)
def test_leaves_sums_and_moves_match_a_naive_walk(layout, n_features, n_splits, chain):
    rng = np.random.default_rng(n_splits)
    trees = random_trees(rng, n_features, n_splits, chain)
    codes, donor_codes = rng.choice([*range(9), MISSING], (2, n_features, 700)).astype(np.uint8)
    if chain:  # rows follow the whole chain, and their donors fork off at every other node
        codes[:], donor_codes = 1, donor_codes % 2
    rows, donors = rng.integers(700, size=(2, BLOCK_ROWS + 30), dtype=np.uint32)
    units = rng.integers(-1, n_features, n_features, dtype=np.int32)
    units[-1] = units[-2]
    own = np.array([[naive_leaf(trees, root, codes[:, row]) for row in rows] for root in trees.roots])
    root = int(trees.roots[1])

    leaves, totals = np.empty(len(rows), np.int32), np.zeros((len(rows), 2))
    find_leaves(trees, root, layout(codes), rows, leaves)
    sum_leaves(trees, layout(codes), rows, totals)
    assert np.array_equal(leaves, own[1])
    assert np.array_equal(totals, trees.values[own].sum(0))

    leaves[:] = -1
    found = [
        tuple(move)
        for start in range(0, len(rows), BLOCK_ROWS)
        for move in find_moves(
            trees, root, layout(codes), layout(donor_codes), rows, donors, units, leaves, start
        ).tolist()
    ]
    assert np.array_equal(leaves, own[1])
    checked = range(0, len(rows), 9)
    expected = []
    for position in checked:
        for unit in np.unique(units[units >= 0]):
            mixed = np.where(units == unit, donor_codes[:, donors[position]], codes[:, rows[position]])
            if (leaf := naive_leaf(trees, root, mixed)) != own[1, position]:
                expected.append((position, unit, leaf))
    assert sorted(move for move in found if move[0] in checked) == expected
