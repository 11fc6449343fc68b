"""The results of `rank` and `select`, and their JSON form."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from featsift.docstrings import shared_parameters
from featsift.errors import InputError, find_column
from featsift.results.consistency import inconsistencies
from featsift.results.display import Displayable
from featsift.results.path import best_columns
from featsift.results.periods import EffectOverTime
from featsift.results.records import (
    Cluster,
    ColumnResult,
    CurvePoint,
    Exclusion,
    LassoCurve,
    ModelScore,
    Notice,
    PathPoint,
    Proof,
    Task,
)
from featsift.version import __version__

FORMAT_VERSION = 1

AnyTable = TypeVar("AnyTable")

_SHARED_ATTRIBUTES = """format_version : int
    The version of the JSON format.
package_version : str
    The version of featsift that made the result.
task : str
    The kind of target, such as "regression".
target : str
    The target's name.
target_description : str
    How the target was understood, in plain words.
profile_measure : str
    What the `means` of the columns' profiles are, unless the target has classes.
n_rows : int
    The rows that were used.
classes : list of str
    The class labels, if the target has classes.
positive_class : str or None
    With two classes, the one that signs refer to.
columns : list of ColumnResult
    Every scored column, in rank order.
names : list of str
    Their names.
excluded : list of Exclusion
    The columns that were not scored, and why.
warnings : list of Notice
    What you should know about the table or the answer.
units : dict of str
    The unit of each key of the columns' `scores`.
order : str
    How the order of `columns` was reached.
model : ModelScore or None
    How well all columns together predict unseen rows.
clusters : list of Cluster
    Related columns, with their joint scores.
lasso_path : LassoCurve or None
    The Lasso's path and its cross-validation curve.
carried : list of str
    Identifiers, groups, times and weights: they travel with the rows but are not for training.
column_labels : dict of str
    What the file says of its columns, by name, such as the variable labels of SPSS.
seed : int
    The seed that repeats the run.
settings : dict
    The options that repeat it.
command : str or None
    The command line that repeats it, if one was used.
frame_library : str
    The kind of table that `to_frame` returns.
by_target : dict
    Of several targets, a result of this kind for each, by name. Empty for one target.
targets : list of str
    The name of each target."""


class UnknownColumnError(InputError, KeyError):
    """A KeyError, as any lookup raises, whose message is printed without quotes around it."""

    __str__ = InputError.__str__


@dataclass(kw_only=True, repr=False)
class Analysis(Displayable):
    """What `rank` and `select` have in common. The fields are the keys of the JSON format."""

    format_version: int = FORMAT_VERSION
    package_version: str = __version__
    task: Task
    target: str
    target_description: str = ""
    profile_measure: str = "mean"
    n_rows: int
    classes: list[str] = field(default_factory=list)
    positive_class: str | None = None
    columns: list[ColumnResult]
    excluded: list[Exclusion] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    order: str = ""
    model: ModelScore | None = None
    clusters: list[Cluster] = field(default_factory=list)
    lasso_path: LassoCurve | None = None
    carried: list[str] = field(default_factory=list)
    column_labels: dict[str, str] = field(default_factory=dict)
    seed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    command: str | None = None
    frame_library: str = "polars"
    by_target: Mapping[str, "Analysis"] = field(default_factory=dict)

    @property
    def targets(self) -> list[str]:
        """The name of each target."""
        return list(self.by_target) or [self.target]

    @property
    def names(self) -> list[str]:
        """The names of the scored columns, in rank order."""
        return [column.name for column in self.columns]

    def __getitem__(self, name: str) -> ColumnResult:
        """What was found about the column of that name."""
        name = str(name)
        for column in self.columns:
            if column.name == name:
                return column
        for exclusion in self.excluded:
            if exclusion.name == name:
                raise UnknownColumnError(f"The column {name!r} was not scored: {exclusion.reason}.")
        if name in self.targets:
            raise UnknownColumnError(f"The column {name!r} is the target, which is not scored.")
        try:
            return self[find_column(name, self.names)]
        except InputError as error:
            raise UnknownColumnError(*error.args) from None

    def __contains__(self, name: object) -> bool:
        return str(name) in self.names

    # Without this, Python would iterate by asking for the columns 0, 1, 2 and so on.
    __iter__ = None

    def to_dict(self) -> dict[str, Any]:
        """The result as plain Python values.

        Returns
        -------
        dict
            The same keys and values as `to_json` writes.

        Examples
        --------
        >>> import featsift as fs
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> fs.rank(X, y, method="mda").to_dict()["task"]
        'classification'
        """
        return msgspec.to_builtins(self)

    def to_json(self) -> str:
        """The result as strict JSON, which `load_result` reads back.

        Returns
        -------
        str
            The JSON text. It holds summaries of the table, and no rows.

        Examples
        --------
        >>> import featsift as fs
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> import json
        >>> json.loads(fs.rank(X, y, method="mda").to_json())["n_rows"]
        150
        """
        return msgspec.json.format(msgspec.json.encode(self), indent=1).decode()

    def _table(self) -> dict[str, Any]:
        table: dict[str, Any] = {"name": self.names, "kind": [column.kind for column in self.columns]}
        for method in self.units:
            scores = [column.scores.get(method) for column in self.columns]
            table[method] = [score.value if score else None for score in scores]
            table[f"{method}_low"] = [score.low if score else None for score in scores]
            table[f"{method}_high"] = [score.high if score else None for score in scores]
        for target, own in self.by_target.items():
            scores_of = {column.name: column.scores for column in own.columns}
            for method in own.units:
                scores = [scores_of.get(name, {}).get(method) for name in self.names]
                table[f"{method} for {target}"] = [score.value if score else None for score in scores]
        return table | self._column_fields(
            "lasso_sign", "cluster", "missing_share", "direction", "direction_level"
        )

    def _column_fields(self, *names: str) -> dict[str, Any]:
        return {name: [getattr(column, name) for column in self.columns] for name in names}


@dataclass(kw_only=True, repr=False)
@shared_parameters(attributes=_SHARED_ATTRIBUTES)
class Ranking(Analysis):
    """What `rank` returns: the importances side by side.

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> ranking = fs.rank(X, y)
    >>> sorted(ranking.names[:2])
    ['x2', 'x3']
    """

    by_target: Mapping[str, "Ranking"] = field(default_factory=dict)


@dataclass(kw_only=True, repr=False)
@shared_parameters(attributes=_SHARED_ATTRIBUTES)
class Selection(Analysis):
    """What `select` returns: a verdict for every column, and the held-out proof.

    Attributes
    ----------
    relevant : list of str
        The columns that carry signal, in input order.
    kept : list of str
        The columns to keep, in input order.
    summary : str
        The answer in a sentence or two.
    proof : Proof or None
        The kept columns against all columns, on unseen rows.
    proof_without_suspects : Proof or None
        The same without possible leaks, if there are any.
    curve : list of CurvePoint
        The held-out score for each number of columns that was tried.
    curve_metric : str
        The name of that score.
    proof_on_known_groups, proof_on_new_groups : Proof or None
        Both, where the score depends on whether a group such as a shop was seen in training. One is `proof`.
    effects_over_time : list of EffectOverTime
        With a time: each kept column's effect by period, and that of any left out for not lasting.
    path : list of PathPoint
        The best set of each size, with that score, from the smallest up to all columns.
    $attributes

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> selection = fs.select(X, y, proof=False)
    >>> "x3" in selection.relevant
    True
    >>> set(selection.kept) <= set(selection.relevant)
    True
    """

    relevant: list[str]
    kept: list[str]
    summary: str = ""
    proof: Proof | None = None
    proof_without_suspects: Proof | None = None
    curve: list[CurvePoint] = field(default_factory=list)
    curve_metric: str = ""
    proof_on_known_groups: Proof | None = None
    proof_on_new_groups: Proof | None = None
    effects_over_time: list[EffectOverTime] = field(default_factory=list)
    path: list[PathPoint] = field(default_factory=list)
    by_target: Mapping[str, "Selection"] = field(default_factory=dict)

    def best(self, n_columns: int) -> list[str]:
        """The best set of so many columns, at once, from `path`.

        Parameters
        ----------
        n_columns : int
            How many columns.

        Returns
        -------
        list of str
            Their names, the most important first.

        Examples
        --------
        >>> import featsift as fs
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> len(fs.select(X, y, proof=False).best(3))
        3
        """
        if not self.path and n_columns == len(self.kept) > 0:
            return sorted(self.kept, key=lambda name: self.names.index(name) if name in self else 0)
        if not self.path:
            raise InputError(
                f"This result holds only its {len(self.kept):,} kept columns, and no sets of other sizes, "
                "as those of release 0.1.0 do. Run select again."
            )
        most = len(self.path[-1].columns)
        if not (isinstance(n_columns, Integral) and 1 <= n_columns <= most):
            raise InputError(
                f"The number of columns is {n_columns!r}; give a whole number from 1 to {most:,}."
            )
        feature_group_of = {}
        for cluster in self.clusters:
            if cluster.name is not None:
                feature_group_of |= dict.fromkeys(cluster.members, cluster.name)
        names = best_columns([point.columns for point in self.path], n_columns, feature_group_of)
        if len(names) != n_columns:
            raise InputError(
                f"Whole feature groups do not add up to {n_columns:,} columns; ask for another size."
            )
        return names

    def transform(self, X: AnyTable) -> AnyTable:
        """Cut a table down to the kept columns.

        Parameters
        ----------
        X : table, array or sparse matrix
            A table must have the kept columns, by name. An array must have all the columns, in order.

        Returns
        -------
        table, array or sparse matrix
            The same kind of table, with its values untouched.

        Examples
        --------
        >>> import featsift as fs
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> selection = fs.select(X, y, max_columns=1, proof=False)
        >>> selection.transform(X).shape
        (150, 1)
        """
        from featsift.results.subsetting import take_named

        return take_named(X, self.kept, len(self.columns) + len(self.excluded))

    def _table(self) -> dict[str, Any]:
        table = super()._table() | self._column_fields("verdict", "q_value", "reason", "chosen_share")
        for target in self.by_target:
            table[f"serves {target}"] = [target in column.serves for column in self.columns]
        return table


def load_result(path: str | PathLike[str]) -> Ranking | Selection:
    """Read the JSON that `--json` or `.to_json()` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path
        The JSON file.

    Returns
    -------
    Ranking or Selection
        The result, as it was when it was stored.

    Examples
    --------
    >>> import featsift as fs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> import pathlib, tempfile
    >>> ranking = fs.rank(X, y, method="mda")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "result.json")
    ...     _ = path.write_text(ranking.to_json(), encoding="utf-8")
    ...     fs.load_result(path).names == ranking.names
    True
    """
    try:
        data = Path(path).read_bytes()
        stored = msgspec.json.decode(data.decode(json.detect_encoding(data)), type=dict[str, Any])
        version = stored.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}; upgrade featsift to read it.")
        kind: type[Ranking | Selection] = Selection if "kept" in stored else Ranking
        result = msgspec.convert(stored, kind)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not a featsift result ({error}); write one with --json.") from error
    for part in result, *result.by_target.values():
        fault = next(inconsistencies(part.columns, part.clusters, part.lasso_path), None)
        if fault:
            raise InputError(f"{path} is damaged: {fault}. Write it again with --json.")
    return result
