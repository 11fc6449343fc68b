"""Which reader serves which estimator."""

from collections.abc import Callable
from typing import Any

from featsift.models.imported.boosters import BoosterClassifier, BoosterRegressor, library_of
from featsift.models.imported.catboost_trees import read_catboost
from featsift.models.imported.lightgbm_trees import read_lightgbm
from featsift.models.imported.linear import read_linear
from featsift.models.imported.models import ImportedLinear, TreeModel, Unsupported
from featsift.models.imported.own_forest import read_own_forest
from featsift.models.imported.sklearn_trees import (
    read_forest,
    read_gradient_boosting,
    read_histogram_boosting,
)
from featsift.models.imported.xgboost_trees import read_xgboost

# By library and by the class's name without "Classifier" or "Regressor". A user's subclass may predict
# otherwise on rows that no check meets, so it does not match.
_READERS: dict[tuple[str, str], Callable[[Any], TreeModel]] = {
    ("sklearn", "DecisionTree"): read_forest,
    ("sklearn", "ExtraTree"): read_forest,
    ("sklearn", "RandomForest"): read_forest,
    ("sklearn", "ExtraTrees"): read_forest,
    ("sklearn", "Bagging"): read_forest,
    ("sklearn", "GradientBoosting"): read_gradient_boosting,
    ("sklearn", "HistGradientBoosting"): read_histogram_boosting,
    ("catboost", "CatBoost"): read_catboost,
    ("catboost", "CatBoostRanker"): read_catboost,
    ("featsift", "Forest"): read_own_forest,
    ("lightgbm", "LGBM"): read_lightgbm,
    ("lightgbm", "LGBMRanker"): read_lightgbm,
    ("lightgbm", "Booster"): read_lightgbm,
    ("xgboost", "Booster"): read_xgboost,
    ("xgboost", "XGB"): read_xgboost,
    ("xgboost", "XGBRanker"): read_xgboost,
    ("xgboost", "XGBRF"): read_xgboost,
}


def read_model(estimator: Any) -> TreeModel | ImportedLinear:
    """Raises Unsupported for a model of no known kind."""
    if isinstance(estimator, BoosterClassifier | BoosterRegressor):
        estimator = estimator.booster
    kind = type(estimator)
    library = library_of(estimator)
    if {"predict", "predict_proba", "decision_function"} & set(getattr(estimator, "__dict__", ())):
        raise Unsupported("its prediction method has been replaced")
    name = kind.__name__.removesuffix("Classifier").removesuffix("Regressor")
    if (library, name) in _READERS:
        return _READERS[library, name](estimator)
    if library == "sklearn" and hasattr(estimator, "coef_") and hasattr(estimator, "intercept_"):
        return read_linear(estimator)
    raise Unsupported(f"{kind.__name__} is not a known kind of trees or linear model")
