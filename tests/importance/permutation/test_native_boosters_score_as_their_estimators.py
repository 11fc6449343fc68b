import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import make_scorer, roc_auc_score

import featsift as fs

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "b", "c"])
NUMBER = X["a"] + X["b"] ** 2
AUC = make_scorer(roc_auc_score, response_method="predict_proba")


def fitted(library, n_classes, **options):
    """An estimator, the booster in it, and the target."""
    y = pd.qcut(NUMBER, n_classes, labels=False) if n_classes else NUMBER
    name = {"lightgbm": "LGBM", "xgboost": "XGB"}[library] + ("Classifier" if n_classes else "Regressor")
    kind = getattr(pytest.importorskip(library), name)
    model = kind(n_estimators=5, n_jobs=1, verbosity=-1 if library == "lightgbm" else 0, **options).fit(X, y)
    return model, model.booster_ if library == "lightgbm" else model.get_booster(), y


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize(("n_classes", "scoring"), [(0, None), (2, None), (2, AUC), (3, "neg_log_loss")])
def test_a_booster_gives_its_estimators_numbers(library, n_classes, scoring):
    model, booster, y = fitted(library, n_classes)
    expected = fs.permutation_importance(model, X, y, scoring=scoring, random_state=0)
    result = fs.permutation_importance(booster, X, y, scoring=scoring, random_state=0)
    assert (result.path, result.task) == (expected.path, expected.task)
    assert not result.path_reason
    np.testing.assert_allclose(result.importances, expected.importances, atol=1e-6)


def test_a_booster_is_not_given_the_target_column_and_cannot_be_fitted_again():
    _, booster, y = fitted("xgboost", 3, objective="multi:softmax")
    assert fs.permutation_importance(booster, X.assign(y=y), "y").names == ["a", "b", "c"]
    with pytest.raises(fs.InputError, match="leave out cv"):
        fs.permutation_importance(booster, X, y, cv=2)
