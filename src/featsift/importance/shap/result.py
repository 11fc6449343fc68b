"""What `shap_values` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from shap import Explanation


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ShapValues:
    """Each column's part in each row's prediction. `values.sum(axis=1) + base_values` is the model's output.

    Attributes
    ----------
    values : ndarray of shape (rows, columns) or (rows, columns, outputs)
        The SHAP values. There is an output for each class of a forest, and of any model of three or more.
    base_values : ndarray of shape (rows,) or (rows, outputs)
        The model's mean output, repeated for each row.
    names : list of str
        The columns of `X`.
    output : str
        What the values add up to: "prediction", "probability", or "margin", the score before the model's
        link, such as the log-odds.
    classes : list or None
        A classifier's classes. Where two classes have one output, it speaks for the second.
    data : table, array or sparse matrix
        `X`, which is not copied.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> fs.shap_values(DecisionTreeRegressor().fit(X, [0, 2, 10, 12]), X)
    SHAP values of 4 rows and 2 columns, which add up to the prediction
    column  mean |SHAP|
    x0                5
    x1                1
    """

    values: np.ndarray
    base_values: np.ndarray
    names: list[str]
    output: str
    classes: list[Any] | None
    data: Any

    def to_explanation(self) -> "Explanation":
        """The same values for the plots of the shap package, which must be installed.

        Returns
        -------
        shap.Explanation
            With the rows' own values as its `data`.
        """
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_explanation() needs the shap package: pip install shap") from error
        output_names = None
        if self.classes is not None and self.values.ndim == 3:
            output_names = [str(label) for label in self.classes]
        return shap.Explanation(
            self.values,
            base_values=self.base_values,
            data=_as_array(self.data),
            feature_names=self.names,
            output_names=output_names,
        )

    def __repr__(self) -> str:
        n_rows, n_columns = self.values.shape[:2]
        sizes = np.abs(self.values).reshape(n_rows, n_columns, -1).mean(axis=(0, 2))
        shown = np.argsort(-sizes, kind="stable")[:10]
        # Escaped as Python would, so that a name cannot steer the terminal.
        names = [repr(self.names[column])[1:-1] for column in shown]
        width = max(len(name) for name in ["column", *names])
        rows = "1 row" if n_rows == 1 else f"{n_rows:,} rows"
        columns = "1 column" if n_columns == 1 else f"{n_columns:,} columns"
        lines = [f"SHAP values of {rows} and {columns}, which add up to the {self.output}"]
        lines.append(f"{'column':{width}}  mean |SHAP|")
        lines += [f"{name:{width}}  {sizes[column]:11.3g}" for name, column in zip(names, shown, strict=True)]
        if n_columns > len(shown):
            lines.append(f"and {n_columns - len(shown):,} more")
        return "\n".join(lines)


def _as_array(X: Any) -> np.ndarray:
    if sparse.issparse(X):
        return X.toarray()
    if nw.dependencies.is_into_dataframe(X):
        return nw.from_native(X, eager_only=True).to_numpy()
    return X
