"""Exact SHAP values of a fitted tree or linear model, for the user's own columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from featsift.docstrings import shared_parameters
from featsift.errors import InputError
from featsift.importance.permutation.model_input import ModelInput, as_model_input
from featsift.importance.shap.linear import LinearExplainer
from featsift.importance.shap.outputs import ModelOutput, check_sums, refused_by_model
from featsift.importance.shap.result import ShapValues
from featsift.importance.shap.trees import TreeExplainer
from featsift.keywords import corrects_keywords
from featsift.models.imported.boosters import require_column_order
from featsift.models.imported.models import TreeModel, Unsupported
from featsift.models.imported.pipelines import SplitPipeline, split_pipeline
from featsift.models.imported.readers import read_model
from featsift.runtime.forking import survives_fork
from featsift.runtime.parallel import Runner, spans
from featsift.runtime.progress import Progress


@survives_fork
@corrects_keywords
@shared_parameters()
def shap_values(
    model: Any, X: Any, n_jobs: int | None = None, *, background: Any = None, progress: Progress = None
) -> ShapValues:
    """Each column's part in each row's prediction, exactly.

    For trees these are the numbers of `shap.TreeExplainer(model).shap_values(X)`. Every row is checked to add
    up to the model's own output.

    Parameters
    ----------
    model : estimator or Booster
        A fitted tree model of scikit-learn, LightGBM, XGBoost, CatBoost or featsift, a linear model of
        scikit-learn, or a pipeline that prepares each column by itself and ends in one of those.
    X : table, array or sparse matrix
        The rows to explain, as the model takes them.
    $n_jobs
    background : table, array or sparse matrix, optional
        For a linear model, the rows whose mean prediction is the base value; by default `X`. Trees always
        use their training rows.
    $progress

    Returns
    -------
    ShapValues
        With `values`, `base_values`, `names` and `to_explanation()`.

    Examples
    --------
    >>> import numpy as np
    >>> import featsift as fs
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.ensemble import RandomForestRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = RandomForestRegressor(20, random_state=0).fit(X, y)
    >>> result = fs.shap_values(model, X)
    >>> result.values.shape
    (442, 10)
    >>> np.allclose(result.values.sum(axis=1) + result.base_values, model.predict(X))
    True
    """
    require_fitted(model)
    runner = Runner.create(n_jobs, progress=progress)
    try:
        return _shap_values(model, as_model_input(X), background, runner)
    except Unsupported as error:
        raise InputError(
            f"There are no exact SHAP values for this model: {error}. "
            "featsift.permutation_importance takes any model."
        ) from error


def require_fitted(model: Any) -> None:
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise InputError(f"The model is a {type(model).__name__}; give a fitted model, and then X.")
    if hasattr(model, "__sklearn_tags__"):
        try:
            check_is_fitted(model)
        except NotFittedError as error:
            raise InputError(f"The {type(model).__name__} is not fitted; call its fit first.") from error


def _shap_values(model: Any, table: ModelInput, background: Any, runner: Runner) -> ShapValues:
    pipeline = _open_pipeline(model, table)
    imported = read_model(pipeline.rest)
    output = ModelOutput(pipeline.rest, imported)
    if not pipeline.steps:
        require_column_order(pipeline.rest, table.X)

    explainer: TreeExplainer | LinearExplainer
    if isinstance(imported, TreeModel):
        if background is not None:
            raise InputError("The background of a tree model is its training rows; leave out background.")
        if imported.column_of_feature.max(initial=0) >= len(pipeline.column_of_output):
            raise InputError(f"X has only {table.n_columns:,} columns; give all those of the model's fit.")
        explainer = TreeExplainer(imported, pipeline.column_of_output, output)
    else:
        batches = _background_batches(table, background, pipeline, output)
        explainer = LinearExplainer(imported, pipeline.column_of_output, batches)

    values = np.zeros((table.n_rows, table.n_columns, len(explainer.base_values)))
    batch_rows = min(explainer.rows_per_batch(table.n_rows, runner.n_threads), _most_rows(table, pipeline))
    shared = (table, pipeline, explainer, output, values)
    list(runner.map(_explain_batch, spans(table.n_rows, batch_rows), *shared, stage="SHAP values"))

    base_values = np.tile(explainer.base_values, (table.n_rows, 1))
    if values.shape[2] == 1:
        values, base_values = values[:, :, 0], base_values[:, 0]
    return ShapValues(
        values=values,
        base_values=base_values,
        names=table.names,
        output=output.name,
        classes=output.classes,
        data=table.X,
    )


def _open_pipeline(model: Any, table: ModelInput) -> SplitPipeline:
    try:
        pipeline = split_pipeline(model, table.take(np.arange(1)))
    except (ValueError, LookupError, TypeError) as error:
        raise refused_by_model(error) from error
    if isinstance(pipeline.rest, Pipeline):
        # Either the table is wrong, which the step itself says best, or the step mixes columns.
        _prepared(table, slice(0, 1), [*pipeline.steps, pipeline.rest[0]])
        raise Unsupported(f"its step {pipeline.rest.steps[0][0]!r} is not known to work column by column")
    return pipeline


def _most_rows(table: ModelInput, pipeline: SplitPipeline) -> int:
    """That a batch may hold, so that its copies stay small."""
    return max(2**20 // max(table.n_columns, len(pipeline.column_of_output)), 32)


def _prepared(table: ModelInput, rows: slice, steps: list[Any]) -> Any:
    """A copy of those rows, as the pipeline's last step takes them."""
    X = table.take(np.arange(rows.start, rows.stop))
    try:
        for step in steps:
            X = step.transform(X)
    except (ValueError, LookupError, TypeError) as error:
        raise refused_by_model(error) from error
    return X


def _background_batches(
    table: ModelInput, background: Any, pipeline: SplitPipeline, output: ModelOutput
) -> Iterator[Any]:
    if background is not None:
        names = table.names
        table = as_model_input(background)
        if table.names != names:
            raise InputError("background and X have different columns; give the same, in the same order.")
    elif table.n_rows == 1:
        raise InputError(
            "A linear model's SHAP values compare a row with the mean of X, which is that row itself; "
            "pass background=, such as the training rows."
        )
    for rows in spans(table.n_rows, _most_rows(table, pipeline)):
        X = _prepared(table, rows, pipeline.steps)
        output.ask(X)
        yield X


def _explain_batch(
    rows: slice,
    table: ModelInput,
    pipeline: SplitPipeline,
    explainer: TreeExplainer | LinearExplainer,
    output: ModelOutput,
    values: np.ndarray,
) -> None:
    """Write `values[rows]`, once they are seen to add up."""
    X = _prepared(table, rows, pipeline.steps)
    if X.shape[1] != len(pipeline.column_of_output):
        raise Unsupported("its steps gave other columns than expected")
    expected = output.ask(X)
    found = explainer.values(X)
    sums = np.einsum("rco->ro", found) + explainer.base_values
    check_sums(sums, expected, explainer.terms)
    if len(explainer.columns) == table.n_columns:
        values[rows] = found
    else:
        values[rows, explainer.columns] = found
