"""What every result can do: become a table, a text, a chart or a page."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from featsift.drawing import drawer

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from matplotlib.axes import Axes


class Displayable:
    """The methods that all results share. A subclass says what its table holds."""

    frame_library: str

    def _table(self) -> dict[str, Any]:
        """The columns of `to_frame`, by name."""
        raise NotImplementedError

    def to_frame(self) -> "pl.DataFrame | pd.DataFrame | pa.Table":
        """The scores as a table, with one row for each column.

        Returns
        -------
        DataFrame
            The kind of table that was analysed; polars for an array or a file.

        Examples
        --------
        >>> import featsift as fs
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> table = fs.rank(X, y, method="mda").to_frame()
        >>> table.columns[:5]
        ['name', 'kind', 'mda', 'mda_low', 'mda_high']
        """
        import narwhals

        return narwhals.from_dict(self._table(), backend=self.frame_library).to_native()  # type: ignore[arg-type]

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str | None = None,
        column: str | None = None,
        method: str | None = None,
    ) -> "Axes":
        """Draw any chart of the page with Matplotlib.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.
        kind : str, optional
            "scores" (the default), "profile" for the target by bin, "sizes" for the score against the number
            of columns, "periods", "clusters", "gini_bias", "lasso_path" or "lasso_loss".
        column : str, optional
            The column of a "profile", which it implies, or of "periods".
        method : str, optional
            The key of the score to draw, such as "lasso". By default, Mean Decrease Accuracy.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import featsift as fs
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> from matplotlib.figure import Figure
        >>> ax = fs.rank(X, y, method="mda").plot(Figure().subplots())
        >>> ax.get_title()
        'Mean Decrease Accuracy'
        """
        return drawer("plot")(self, ax, kind, column, method)

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """The result as one self-contained page, which needs no network.

        Parameters
        ----------
        path : str or path, optional
            A file to write the page to.

        Returns
        -------
        str
            The page's HTML.

        Examples
        --------
        >>> import featsift as fs
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> "How much each column matters" in fs.rank(X, y, method="mda").to_html()
        True
        """
        return drawer("page")(self, path)

    def __repr__(self) -> str:
        return drawer("text")(self)

    def _repr_html_(self) -> str:
        return drawer("notebook_cell")(self)
