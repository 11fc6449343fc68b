"""What `explain` says of the user's own model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

from featsift.drawing import drawer
from featsift.errors import InputError
from featsift.results.display import Displayable
from featsift.results.periods import EffectOverTime
from featsift.results.records import Cluster, ColumnResult, Notice, Task

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True)
class Effect:
    """How one column moves the model's output, in ranges or levels of at least five rows each.

    Attributes
    ----------
    shape : str
        In words, such as "rises", "falls, then rises" or "highest for monthly".
    labels : list of str
        The ranges or levels.
    counts : list of int
        The rows in each.
    means : list of float
        The column's mean contribution in each.
    n_ordered : int
        How many of them, from the first, run from low values to high.
    dots : list of list of float
        For each, the mean contributions of sets of five or more similar rows: the dots of the beeswarm.
    towards : str or None
        With three or more classes, the one that the column moves most, to which all of this refers.
    """

    shape: str
    labels: list[str]
    counts: list[int]
    means: list[float]
    n_ordered: int
    dots: list[list[float]]
    towards: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Reasons:
    """Why the model gives one row its output, which is `base_value + sum(contributions)`.

    Attributes
    ----------
    row : int
        Its position in `X`.
    names, cells : list of str
        The columns, the largest contribution first, and the row's value in each.
    contributions : list of float
        Their SHAP values.
    base_value : float
        The model's mean output.
    output : str
        What is added up, such as "log-odds of yes". With three or more classes, it is of the likeliest.
    probability : float or None
        Of that class, if the model gives one.
    """

    row: int
    names: list[str]
    cells: list[str]
    contributions: list[float]
    base_value: float
    output: str
    probability: float | None
    frame_library: str

    def to_frame(self) -> "pl.DataFrame | pd.DataFrame | pa.Table":
        """With the columns `name`, `value` and `shap`."""
        import narwhals

        table = {"name": self.names, "value": self.cells, "shap": self.contributions}
        return narwhals.from_dict(table, backend=self.frame_library).to_native()  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return drawer("reasons_text")(self)


@dataclass(kw_only=True, repr=False, eq=False)
class Explanation(Displayable):
    """What a fitted model relies on, and how.

    Attributes
    ----------
    model : str
        The model's class.
    columns : list of ColumnResult
        The most important first. Their `scores` are "permutation", given a target, and "shap"; a model
        without SHAP values has "effect" in its place.
    effects : dict of Effect
        By name, for the leading 200 columns.
    output : str
        What SHAP values and effects are measured in, such as "log-odds of yes".
    metric : str or None
        The score whose fall is the permutation importance.
    score : float or None
        The model's score on all the rows.
    clusters : list of Cluster
        Related columns, with their joint scores.
    effects_over_time : list of EffectOverTime
        With `time`, those of the ten leading columns.
    period_labels : list of str
        When each of their periods starts.
    warnings : list of Notice
        Such as "possible_leak" and "unstable_effect".
    task, positive_class, n_rows
        The problem.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> explanation = fs.explain(Ridge().fit(X, y), X)
    >>> explanation.effects["bmi"].shape
    'rises'
    >>> len(explanation.reasons(0).contributions)
    10
    """

    model: str
    columns: list[ColumnResult]
    effects: dict[str, Effect]
    output: str
    metric: str | None = None
    score: float | None = None
    clusters: list[Cluster] = field(default_factory=list)
    effects_over_time: list[EffectOverTime] = field(default_factory=list)
    period_labels: list[str] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    task: Task | None = None
    positive_class: str | None = None
    n_rows: int = 0
    frame_library: str = "polars"
    # It holds the model and the table, so that any row can be explained when it is asked for.
    _find_reasons: Callable[[int], Reasons] | None = None

    @property
    def names(self) -> list[str]:
        """The columns, the most important first."""
        return [column.name for column in self.columns]

    def reasons(self, row: int) -> Reasons:
        """Each column's part in one row's prediction.

        Parameters
        ----------
        row : int
            The row's position in `X`, from 0.

        Returns
        -------
        Reasons
            It prints as a table, and has `to_frame()`.
        """
        if self._find_reasons is None:
            raise InputError(
                f"One row's reasons are its SHAP values, which this {self.model} does not have; "
                "plot(column=...) shows a column's effect on all rows."
            )
        return self._find_reasons(row)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: str | None = None,
        column: str | None = None,
        method: str | None = None,
        row: int | None = None,
    ) -> "Axes":
        """Draw the beeswarm, or whichever one of `kind`, `column` and `row` is given, with Matplotlib.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.
        kind : {"beeswarm", "scores", "clusters", "periods"}, optional
            The leading columns' contributions, their scores with intervals, the scores of related columns
            together, or the importance over time.
        column : str, optional
            Draw the shape of this column's effect.
        method : str, optional
            The key of the score to draw, such as "shap". By default, the first.
        row : int, optional
            Draw the reasons for the row at this position.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return drawer("explanation_plot")(self, ax, kind, column, method, row)

    def to_html(self, path: str | PathLike[str] | None = None, *, row: int | None = None) -> str:
        """The explanation as one self-contained page, which shows no single row unless `row` asks for one.

        Parameters
        ----------
        path : str or path, optional
            A file to write the page to.
        row : int, optional
            Also give the reasons for the row at this position, with its values.

        Returns
        -------
        str
            The page's HTML.
        """
        return drawer("page")(self, path, None if row is None else self.reasons(row))

    def _table(self) -> dict[str, Any]:
        table: dict[str, Any] = {"name": self.names}
        for key in self.columns[0].scores:
            scores = [column.scores[key] for column in self.columns]
            table[key] = [score.value for score in scores]
            table[f"{key}_low"] = [score.low for score in scores]
            table[f"{key}_high"] = [score.high for score in scores]
        effects = [self.effects.get(name) for name in self.names]
        table["direction"] = [column.direction for column in self.columns]
        table["shape"] = [effect.shape if effect else None for effect in effects]
        if any(effect.towards for effect in self.effects.values()):
            table["towards"] = [effect.towards if effect else None for effect in effects]
        clusters = [
            None if column.cluster is None else self.clusters[column.cluster] for column in self.columns
        ]
        if self.clusters:
            table["cluster"] = [column.cluster for column in self.columns]
            for key in self.clusters[0].scores:
                table[f"{key}_together"] = [
                    cluster.scores[key].value if cluster else None for cluster in clusters
                ]
        if self.metric is not None:
            leaks = {
                name for notice in self.warnings if notice.code == "possible_leak" for name in notice.columns
            }
            table["possible_leak"] = [name in leaks for name in self.names]
        if self.effects_over_time:
            courses = {effect.column: effect.course for effect in self.effects_over_time}
            table["over_time"] = [courses.get(name) for name in self.names]
        return table
