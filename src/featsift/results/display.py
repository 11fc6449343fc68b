"""What every result can do: become a table, a text, a chart."""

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
