"""The result of `permutation_importance`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.importance.permutation.summary import standard_deviation
from featsift.results import Importance

_SCIKIT_LEARN_FIELDS = ("importances_mean", "importances_std", "importances")


@dataclass(kw_only=True, repr=False, eq=False)
class PermutationImportance(Importance):
    """An `Importance` that also has the three fields of scikit-learn's result, by attribute or by key.

    Attributes
    ----------
    importances : ndarray of shape (n_columns, n_repeats)
        The fall in score for each shuffle. With `cv`, the repeats of each fold in turn.
    importances_mean : ndarray of shape (n_columns,)
        Their mean, which is also `values`.
    importances_std : ndarray of shape (n_columns,)
        Their standard deviation.
    baseline : float
        The score before shuffling.
    path : str
        "trees", "linear" or "general", after "pipeline + " if the table was transformed only once.
    path_reason : str
        Why the general path ran, if it did.
    classes : list or None
        A classifier's classes.
    per_class : ndarray of shape (n_columns, n_classes) or None
        With `per_class=True`, the fall in each class's score.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> result = fs.permutation_importance(Ridge().fit(X, y), X, y, random_state=0)
    >>> result.importances.shape, result.path
    ((10, 5), 'linear')
    >>> list(dict(result))
    ['importances_mean', 'importances_std', 'importances']
    """

    importances: np.ndarray
    baseline: float
    path: str
    path_reason: str = ""
    classes: list[Any] | None = None
    per_class: np.ndarray | None = None

    @property
    def importances_mean(self) -> np.ndarray:
        """The mean fall in score of each column."""
        return self.values

    @property
    def importances_std(self) -> np.ndarray:
        """The standard deviation of each column's falls."""
        return standard_deviation(self.importances)

    def __getitem__(self, key: str) -> Any:
        if key not in _SCIKIT_LEARN_FIELDS and key not in vars(self):
            raise KeyError(key)
        return getattr(self, key)

    def __iter__(self) -> Iterator[str]:
        return iter(_SCIKIT_LEARN_FIELDS)

    def keys(self) -> list[str]:
        """The names of scikit-learn's three fields."""
        return list(_SCIKIT_LEARN_FIELDS)

    def items(self) -> list[tuple[str, np.ndarray]]:
        """The name and value of each of scikit-learn's three fields."""
        return [(key, self[key]) for key in _SCIKIT_LEARN_FIELDS]

    def get(self, key: str, default: np.ndarray | None = None) -> np.ndarray | None:
        """One of scikit-learn's three fields, or `default` for any other key."""
        return self[key] if key in _SCIKIT_LEARN_FIELDS else default

    def _table(self) -> dict[str, Any]:
        table = super()._table() | {"std": self.importances_std}
        if self.classes and self.per_class is not None:
            for label, falls in zip(self.classes, self.per_class.T, strict=True):
                table[f"class_{label}"] = falls
        return table
