"""Which columns of a table matter, which to drop, and proof that the smaller model is as good."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from featsift.drawing import register_drawers
from featsift.errors import InputError as InputError
from featsift.version import __version__ as __version__

# Each name loads on first use, so that `featsift --help` imports no numerical library.
_MODULE_OF = {
    "Counts": "dataset.targets.counts",
    "Explanation": "results",
    "FeatureSelector": "estimators.selector",
    "ForestClassifier": "estimators.forest",
    "ForestRegressor": "estimators.forest",
    "Importance": "results",
    "Ranking": "results",
    "Selection": "results",
    "Survival": "dataset.targets.survival",
    "explain": "explanation.api",
    "gini_importance": "importance.gini.api",
    "lasso_importance": "importance.lasso.api",
    "lasso_path": "importance.lasso.api",
    "load_result": "results",
    "mda_importance": "importance.mda.api",
    "permutation_importance": "importance.permutation.api",
    "rank": "importance.ranking",
    "read_table": "tables.reading",
    "scan_table": "tables.streaming.opening",
    "select": "selection",
    "shap_values": "importance.shap.api",
}
__all__ = ["InputError", "__version__"]
__all__ += list(_MODULE_OF)

if TYPE_CHECKING:
    from featsift.dataset.targets.counts import Counts as Counts
    from featsift.dataset.targets.survival import Survival as Survival
    from featsift.estimators.forest import ForestClassifier as ForestClassifier
    from featsift.estimators.forest import ForestRegressor as ForestRegressor
    from featsift.estimators.selector import FeatureSelector as FeatureSelector
    from featsift.explanation.api import explain as explain
    from featsift.importance.gini.api import gini_importance as gini_importance
    from featsift.importance.lasso.api import lasso_importance as lasso_importance
    from featsift.importance.lasso.api import lasso_path as lasso_path
    from featsift.importance.mda.api import mda_importance as mda_importance
    from featsift.importance.permutation.api import permutation_importance as permutation_importance
    from featsift.importance.ranking import rank as rank
    from featsift.importance.shap.api import shap_values as shap_values
    from featsift.results import Explanation as Explanation
    from featsift.results import Importance as Importance
    from featsift.results import Ranking as Ranking
    from featsift.results import Selection as Selection
    from featsift.results import load_result as load_result
    from featsift.selection import select as select
    from featsift.tables.reading import read_table as read_table
    from featsift.tables.streaming.opening import scan_table as scan_table

register_drawers(
    text="featsift.report.terminal:as_text",
    page="featsift.report.page:page",
    notebook_cell="featsift.report.page:notebook_cell",
    plot="featsift.report.plots:plot",
    explanation_plot="featsift.report.explanation_plots:plot_explanation",
    reasons_text="featsift.report.explanations:reasons_text",
)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'featsift' has no attribute {name!r}")
    return getattr(import_module(f"featsift.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
