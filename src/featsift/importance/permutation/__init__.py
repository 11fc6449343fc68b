"""Permutation importance for a fitted model of any library."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from featsift.importance.permutation.api import permutation_importance as permutation_importance


def __getattr__(name: str) -> Any:
    # The function needs scikit-learn; the rest of this package also serves runs that never import it.
    if name != "permutation_importance":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from featsift.importance.permutation.api import permutation_importance

    return permutation_importance
