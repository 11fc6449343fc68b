"""Which leading steps of a pipeline work column by column, and where each of their outputs comes from."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import compose, impute, pipeline, preprocessing
from sklearn.feature_extraction import text
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV

from featsift.models.imported.encoding import column_names, require_fitted_order
from featsift.models.imported.models import Unsupported

_ONE_TO_ONE = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


class SplitPipeline(NamedTuple):
    steps: list[Any]  # those that work column by column
    column_of_output: np.ndarray
    rest: Any  # the model that takes their output


def split_pipeline(estimator: Any, sample: Any) -> SplitPipeline:
    """Nested pipelines and fitted searches are opened too. Any other model has no steps.

    `sample` holds a few rows of the table that will be given, whose columns need not be those of the fit.
    """
    steps = []
    column_of_output = np.arange(sample.shape[1])
    rest = _unwrapped(estimator)
    while type(rest) is pipeline.Pipeline:
        first = rest[0]
        if len(rest) == 1:
            rest = _unwrapped(first)
            continue
        if first not in (None, "passthrough"):
            try:
                column_of_output = column_of_output[_sources(first, len(column_of_output), sample)]
            except Unsupported:
                break
            steps.append(first)
            sample = _sample_after(first, sample)
        rest = rest[1:]
    return SplitPipeline(steps, column_of_output, rest)


def _unwrapped(estimator: Any) -> Any:
    """The model that answers for a fitted search or a frozen model."""
    while True:
        if isinstance(estimator, BaseSearchCV) and hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        elif type(estimator) is FrozenEstimator:
            estimator = estimator.estimator
        else:
            return estimator


def _sample_after(step: Any, sample: Any) -> Any:
    """What the next step is given, or None once its columns can only be in the order of the fit."""
    if step in (None, "passthrough"):
        return sample
    if column_names(sample) is None or type(step) is compose.ColumnTransformer:
        return None
    return step.transform(sample)


def _sources(step: Any, n_inputs: int, sample: Any) -> np.ndarray:
    """For each output column, the one input column that it depends on."""
    kind = type(step)
    inputs = np.arange(n_inputs)
    if step in (None, "passthrough"):
        return inputs
    if kind is preprocessing.FunctionTransformer and (step.func is None or isinstance(step.func, np.ufunc)):
        return inputs
    if kind is pipeline.Pipeline:
        for _, part in step.steps:
            inputs = inputs[_sources(part, len(inputs), sample)]
            sample = _sample_after(part, sample)
        return inputs
    if kind is pipeline.FeatureUnion:
        return np.concatenate(
            [_sources(part, n_inputs, sample) for _, part in step.transformer_list if part != "drop"]
        )
    if kind is compose.ColumnTransformer:
        return _column_transformer_sources(step, column_names(sample))
    require_fitted_order(step, sample)
    return _fitted_sources(step, n_inputs)


def _fitted_sources(step: Any, n_inputs: int) -> np.ndarray:
    """Of a single transformer, whose input has the columns of its fit."""
    kind = type(step)
    inputs = np.arange(n_inputs)
    if kind in _ONE_TO_ONE:
        return inputs
    if kind is preprocessing.OneHotEncoder:
        return np.repeat(inputs, step._n_features_outs)
    if kind is preprocessing.KBinsDiscretizer:
        return inputs if step.encode == "ordinal" else np.repeat(inputs, step.n_bins_)
    if kind in (preprocessing.SplineTransformer, preprocessing.TargetEncoder):
        return np.repeat(inputs, len(step.get_feature_names_out()) // n_inputs)
    if kind is impute.MissingIndicator:
        return step.features_
    if kind is impute.SimpleImputer:
        has_values = step.statistics_ == step.statistics_  # an empty column's is NaN, even among text
        kept = inputs[has_values | step.keep_empty_features]
        return np.concatenate([kept, step.indicator_.features_]) if step.add_indicator else kept
    if isinstance(step, SelectorMixin) and kind.__module__.partition(".")[0] in ("sklearn", "featsift"):
        return step.get_support(indices=True)
    if kind in (text.CountVectorizer, text.TfidfVectorizer) and n_inputs == 1:
        return np.zeros(len(step.vocabulary_), int)
    raise Unsupported(f"{kind.__name__} is not known to work column by column")


def _column_transformer_sources(step: Any, names: list[Any] | None) -> np.ndarray:
    """Fitted on named columns and given named ones, it finds them by name, even those chosen by position."""
    position_of = {name: position for position, name in enumerate(names or [])}
    by_name = names is not None and hasattr(step, "feature_names_in_")
    if names is not None and len(position_of) < len(names):
        raise Unsupported("several columns have the same name")
    sources = []
    for name, part, _ in step.transformers_:
        outputs = step.output_indices_[name]
        if outputs.stop > outputs.start:
            inputs = np.array(step._transformer_to_input_indices[name])
            if by_name:
                inputs = np.array([position_of[column] for column in step.feature_names_in_[inputs]])
            sources.append(inputs[_sources(part, len(inputs), None)])
    return np.concatenate(sources)
