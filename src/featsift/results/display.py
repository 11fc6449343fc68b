"""What every result can do: become a table, a text, a chart."""

from os import PathLike
from typing import Any


class Displayable:
    """Drawing lives in `featsift.report`, which loads only when something is drawn."""

    frame_library: str

    def _table(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_frame(self) -> Any:
        """One row for each column, in the kind of table that was given (otherwise polars)."""
        import narwhals

        return narwhals.from_dict(self._table(), backend=self.frame_library).to_native()  # type: ignore[arg-type]

    def plot(self, ax: Any = None) -> Any:
        """Draw on Matplotlib axes, new ones unless `ax` is given, and return them."""
        from featsift.report.plots import plot

        return plot(self, ax)

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """One self-contained page, which is also written to `path` if that is given."""
        from featsift.report.page import page, write_page

        html = page(self)
        if path is not None:
            write_page(html, path)
        return html

    def __repr__(self) -> str:
        from featsift.report.terminal import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from featsift.report.page import notebook_cell

        return notebook_cell(self)
