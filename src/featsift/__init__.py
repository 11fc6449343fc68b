"""Which columns of a table matter, which to drop, and proof that the smaller model is as good."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from featsift.errors import InputError as InputError
from featsift.version import __version__ as __version__

# Each name loads on first use, so that `featsift --help` imports no numerical library.
_MODULE_OF = {
    "FeatureSelector": "estimators.selector",
    "ForestClassifier": "estimators.forest",
    "ForestRegressor": "estimators.forest",
    "gini_importance": "importance.gini",
    "lasso_importance": "importance.lasso",
    "lasso_path": "importance.lasso",
    "load_result": "results",
    "mda_importance": "importance.mda",
    "permutation_importance": "importance.permutation",
    "rank": "ranking",
    "read_table": "io",
    "select": "selection",
}
__all__ = ["InputError", "__version__"]
__all__ += list(_MODULE_OF)

if TYPE_CHECKING:
    pass


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'featsift' has no attribute {name!r}")
    return getattr(import_module(f"featsift.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
