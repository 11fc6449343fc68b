"""The result of `permutation_importance`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.importance.permutation.summary import standard_deviation
from featsift.results import Importance

_KEYS = ("importances_mean", "importances_std", "importances")


@dataclass(kw_only=True, repr=False, eq=False)
class PermutationImportance(Importance):
    """Our result, which also has the three fields of scikit-learn's, by attribute or by key."""

    importances: np.ndarray  # (columns, repeats); with cv, the repeats of each fold in turn
    baseline: float  # the score before shuffling
    path: str  # "trees", "linear" or "general", after "pipeline + " if the table was transformed once
    path_reason: str = ""  # why the general path ran
    classes: list[Any] | None = None
    per_class: np.ndarray | None = None  # (columns, classes)

    @property
    def importances_mean(self) -> np.ndarray:
        return self.values

    @property
    def importances_std(self) -> np.ndarray:
        return standard_deviation(self.importances)

    def __getitem__(self, key: str) -> Any:
        if key not in _KEYS and key not in vars(self):
            raise KeyError(key)
        return getattr(self, key)

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def keys(self) -> list[str]:
        return list(_KEYS)

    def items(self) -> list[tuple[str, np.ndarray]]:
        return [(key, self[key]) for key in _KEYS]

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in _KEYS else default

    def _table(self) -> dict[str, Any]:
        table = super()._table() | {"std": self.importances_std}
        if self.classes and self.per_class is not None:
            table |= {
                f"class_{label}": falls for label, falls in zip(self.classes, self.per_class.T, strict=True)
            }
        return table
