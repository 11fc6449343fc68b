import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.metrics import fbeta_score, make_scorer

import featsift as fs

xgboost = pytest.importorskip("xgboost")
pytestmark = pytest.mark.filterwarnings("ignore")

FEW = {"n_estimators": 8, "random_state": 0}
LIGHT = FEW | {"verbose": -1, "n_jobs": 1, "min_child_samples": 5}
XGB = FEW | {"n_jobs": 1}
SCORING = {
    0: ["r2", "neg_median_absolute_error"],
    2: ["accuracy", "f1", "roc_auc", "average_precision", "neg_log_loss"],
    3: ["accuracy", "f1_macro", "roc_auc_ovr", "neg_brier_score"],
}
MODELS = [
    tree.DecisionTreeClassifier(max_depth=4, random_state=0),
    tree.ExtraTreeRegressor(random_state=0),
    ensemble.RandomForestClassifier(**FEW),
    ensemble.RandomForestClassifier(max_depth=2, class_weight="balanced", **FEW),
    ensemble.ExtraTreesClassifier(min_samples_split=5, **FEW),
    ensemble.RandomForestRegressor(**FEW),
    ensemble.BaggingClassifier(max_features=0.8, bootstrap_features=True, **FEW),
    ensemble.GradientBoostingClassifier(max_depth=2, **FEW),
    ensemble.GradientBoostingRegressor(loss="huber", n_iter_no_change=1, tol=0.01, random_state=0),
    ensemble.HistGradientBoostingClassifier(max_iter=8),
    ensemble.HistGradientBoostingRegressor(loss="poisson", early_stopping=True, max_iter=15, random_state=0),
    LGBMClassifier(**LIGHT),
    LGBMClassifier(boosting_type="dart", zero_as_missing=True, **LIGHT),
    LGBMClassifier(boosting_type="rf", subsample=0.7, subsample_freq=1, **LIGHT),
    LGBMRegressor(objective="tweedie", **LIGHT),
    LGBMRegressor(reg_sqrt=True, **LIGHT),
    xgboost.XGBClassifier(max_depth=2, **XGB),
    xgboost.XGBClassifier(booster="dart", rate_drop=0.3, **XGB),
    xgboost.XGBRFClassifier(**XGB),
    xgboost.XGBRegressor(objective="reg:gamma", tree_method="exact", gamma=0.3, **XGB),
    xgboost.XGBRegressor(missing=0, **XGB),
    fs.ForestClassifier(**FEW),
    fs.ForestClassifier(max_depth=2, **FEW),
    fs.ForestRegressor(**FEW),
]


def precision(model):
    return 2e-6 if "XGB" in type(model).__name__ else 1e-9


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [(model, count) for model in MODELS for count in ([2, 3] if is_classifier(model) else [0])],
    ids=lambda value: value if isinstance(value, int) else type(value).__name__,
)
def test_every_kind_of_trees(model, n_classes, table, same_as_scikit_learn):
    takes_gaps = not type(model).__name__.startswith("GradientBoosting") and getattr(model, "missing", 1) != 0
    X, y, X_test, y_test = table(n_classes, gaps=takes_gaps)
    model = clone(model).fit(X, y)
    same_as_scikit_learn(
        model, X_test, y_test, "trees", precision(model), scoring=SCORING[n_classes], n_repeats=2
    )


@pytest.mark.parametrize(
    "options", [{"n_repeats": 19}, {"max_samples": 0.4}, {"max_samples": 70, "n_jobs": 1}]
)
def test_weights_subsamples_and_many_repeats(options, table, same_as_scikit_learn):
    X, y, X_test, y_test = table(2)
    model = ensemble.GradientBoostingClassifier(loss="exponential", **FEW).fit(X, y)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    scoring = ["balanced_accuracy", "neg_log_loss"]
    same_as_scikit_learn(model, X_test, y_test, "trees", scoring=scoring, sample_weight=weights, **options)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.HistGradientBoostingRegressor(max_iter=8),
        LGBMRegressor(min_data_per_group=3, cat_smooth=1, **LIGHT),
        xgboost.XGBRegressor(enable_categorical=True, **XGB),
        fs.ForestRegressor(**FEW),
    ],
    ids=lambda model: type(model).__name__,
)
def test_categories_that_are_missing_unseen_or_in_another_order(model, same_as_scikit_learn):
    rng = np.random.default_rng(0)
    n_levels = 400 if isinstance(model, fs.ForestRegressor) else 90
    level, size = rng.integers(n_levels, size=2000), rng.integers(3, size=2000)
    y = np.sin(level) + size + rng.normal(size=2000)
    X = pd.DataFrame({"x": rng.normal(size=2000), "town": [f"t{at}" for at in level], "size": size * 10})
    X.loc[::11, "town"] = None
    train, test = X[:1500].astype({"town": "category", "size": "category"}), X[1500:].copy()
    if "XGB" not in type(model).__name__:  # which refuses them
        test.loc[::13, "town"] = "new"
    test = test.astype({"town": "category", "size": "category"})
    test["town"] = test["town"].cat.reorder_categories(test["town"].cat.categories[::-1])
    model = clone(model).fit(train, y[:1500])
    assert same_as_scikit_learn(model, test, y[1500:], "trees", precision(model)).values[1] > 0.02


def test_early_stopping_uses_only_the_best_iterations(table, same_as_scikit_learn):
    X, y, X_test, y_test = table(3)
    long = {"n_estimators": 200, "learning_rate": 0.5}
    stopped = xgboost.XGBClassifier(early_stopping_rounds=5, **XGB | long)
    stopped.fit(X, y, eval_set=[(X_test, y_test)], verbose=False)
    light = LGBMClassifier(**LIGHT | long)
    light.fit(X, y, eval_set=[(X_test, y_test)], callbacks=[early_stopping(5, verbose=False)])
    for model in stopped, light:
        same_as_scikit_learn(model, X_test, y_test, "trees", precision(model), scoring="neg_log_loss")


def test_text_labels_and_scorers_that_we_do_not_compute(table, same_as_scikit_learn):
    X, y, X_test, y_test = table(2)
    names = np.array(["yes", "no"])
    model = ensemble.RandomForestClassifier(min_samples_leaf=3, **FEW).fit(X, names[y])
    scoring = {"f2": make_scorer(fbeta_score, beta=2, pos_label="no"), "rand": "rand_score", "auc": "roc_auc"}
    same_as_scikit_learn(model, X_test, names[y_test], "trees", scoring=scoring)


def test_the_label_1_is_the_positive_class_even_when_it_comes_first(table, same_as_scikit_learn):
    X, y, X_test, y_test = table(2)
    model = LGBMClassifier(**LIGHT).fit(X, y + 1)
    same_as_scikit_learn(
        model, X_test, y_test + 1, "trees", scoring=["f1", "average_precision", "neg_brier_score"]
    )


def test_a_class_that_training_never_saw(table, same_as_scikit_learn):
    X, y, X_test, y_test = table(3)
    model = ensemble.RandomForestClassifier(**FEW).fit(X[y > 0], y[y > 0])
    same_as_scikit_learn(model, X_test, y_test, "trees", scoring=["accuracy", "f1_macro"])


def test_several_targets(table, same_as_scikit_learn):
    X, y, X_test, y_test = table()
    model = ensemble.RandomForestRegressor(**FEW).fit(X, np.c_[y, X[:, 3]])
    same_as_scikit_learn(model, X_test, np.c_[y_test, X_test[:, 3]], "trees")


def test_values_that_float32_rounds_across_a_threshold(same_as_scikit_learn):
    rng = np.random.default_rng(0)
    X = 1 + rng.integers(40, size=(400, 2)) * 2.0**-23 + rng.normal(size=(400, 2)) * 3e-8
    y = np.sin(X[:, 0] * 2**23)
    for model in ensemble.RandomForestRegressor(**FEW), xgboost.XGBRegressor(**XGB), LGBMRegressor(**LIGHT):
        same_as_scikit_learn(model.fit(X, y), X, y, "trees", precision(model))


@pytest.mark.slow  # compiles the kernels again for four-byte codes
def test_more_thresholds_than_two_bytes_can_number(same_as_scikit_learn):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 2)), rng.normal(size=1500)
    model = ensemble.ExtraTreesRegressor(100, random_state=0).fit(X, y)
    assert sum((member.tree_.feature == 0).sum() for member in model.estimators_) > 2**16
    same_as_scikit_learn(model, X[:200], y[:200], "trees", n_repeats=1)


def test_trees_without_splits(table, same_as_scikit_learn):
    X, y, _, _ = table()
    for model in tree.DecisionTreeRegressor(), LGBMRegressor(**LIGHT):
        assert not same_as_scikit_learn(model.fit(X * 0, y), X, y, "trees").importances.any()


@pytest.mark.parametrize("dense_code_bytes", [0, 2**23])
def test_sparse_input_scores_as_the_dense_table_does(dense_code_bytes, monkeypatch):
    monkeypatch.setattr("featsift.models.imported.encoding.DENSE_CODE_BYTES", dense_code_bytes)
    X = sparse.random_array((400, 30), density=0.1, format="csr", rng=0)
    y = X @ np.arange(30.0)
    dense = X.toarray()
    for model in ensemble.RandomForestRegressor(**FEW), LGBMRegressor(**LIGHT), xgboost.XGBRegressor(**XGB):
        model.fit(X, y)
        same = np.where(dense == 0, np.nan, dense) if "XGB" in type(model).__name__ else dense
        found, expected = (fs.permutation_importance(model, given, y, random_state=0) for given in (X, same))
        assert found.path == "trees"
        assert np.array_equal(found.importances, expected.importances)
