"""Our own forests, which are in the flat format already."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from featsift.dataset.binning.codes import Codes
from featsift.dataset.columns import Column, encode_columns
from featsift.models.imported.models import Link, TreeModel, Unsupported
from featsift.models.trees.forest import Forest
from featsift.runtime.parallel import Runner
from featsift.tables.containers import as_table


def read_own_forest(estimator: Any) -> TreeModel:
    if estimator.forest_.n_classes == 1:
        raise Unsupported("it was fitted on one class")
    return forest_model(estimator.forest_, estimator.columns_)


def forest_model(forest: Forest, columns: Sequence[Column]) -> TreeModel:
    column_of_feature = np.repeat(np.arange(len(columns)), [column.n_features for column in columns])
    # A feature of very many levels has a second code, which comes after all the first ones.
    has_second_code = forest.bins.high_byte >= 0
    n_trees = len(forest.trees.roots)
    return TreeModel(
        trees=forest.trees,
        node_weights=forest.node_weights,
        encode=partial(_encode, forest, columns),
        column_of_feature=np.concatenate([column_of_feature, column_of_feature[has_second_code]]),
        start=np.zeros(forest.trees.values.shape[1]),
        link=Link(),
        first_output=np.zeros(n_trees, np.int32),
        divisor=n_trees,
    )


def _encode(forest: Forest, columns: Sequence[Column], X: Any) -> Codes:
    return forest.encode(encode_columns(as_table(X), range(len(columns)), columns), Runner())
