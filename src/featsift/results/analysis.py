"""The results of `rank` and `select`, and their JSON form."""

import json
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from featsift.errors import InputError
from featsift.results.consistency import inconsistencies
from featsift.results.display import Displayable
from featsift.results.records import (
    Cluster,
    ColumnResult,
    CurvePoint,
    Exclusion,
    LassoCurve,
    ModelScore,
    Notice,
    Proof,
    Task,
)
from featsift.version import __version__

FORMAT_VERSION = 1


@dataclass(kw_only=True, repr=False)
class Analysis(Displayable):
    """What `rank` and `select` have in common. `columns` is in rank order."""

    format_version: int = FORMAT_VERSION
    package_version: str = __version__
    task: Task
    target: str
    n_rows: int
    classes: list[str] = field(default_factory=list)
    positive_class: str | None = None
    columns: list[ColumnResult]
    excluded: list[Exclusion] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)  # of each key of the columns' `scores`
    order: str = ""  # how the order of `columns` was reached
    model: ModelScore | None = None
    clusters: list[Cluster] = field(default_factory=list)
    lasso_path: LassoCurve | None = None
    # Identifiers, groups, times and weights: they travel with the rows but are not for training.
    carried: list[str] = field(default_factory=list)
    seed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    command: str | None = None  # the command line that repeats the run
    frame_library: str = "polars"

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def to_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)

    def to_json(self) -> str:
        """Strict JSON, which `load_result` reads back."""
        return msgspec.json.format(msgspec.json.encode(self), indent=1).decode()

    def _table(self) -> dict[str, Any]:
        table: dict[str, Any] = {"name": self.names, "kind": [column.kind for column in self.columns]}
        for method in self.units:
            scores = [column.scores.get(method) for column in self.columns]
            for part, suffix in ("value", ""), ("low", "_low"), ("high", "_high"):
                table[method + suffix] = [score and getattr(score, part) for score in scores]
        return table | self._fields("lasso_sign", "cluster", "missing_share")

    def _fields(self, *names: str) -> dict[str, Any]:
        return {name: [getattr(column, name) for column in self.columns] for name in names}


@dataclass(kw_only=True, repr=False)
class Ranking(Analysis):
    """The importances side by side."""


@dataclass(kw_only=True, repr=False)
class Selection(Analysis):
    """A verdict for every column, and the held-out proof."""

    relevant: list[str]
    kept: list[str]
    summary: str = ""  # the answer as a sentence or two
    proof: Proof | None = None
    proof_without_suspects: Proof | None = None
    curve: list[CurvePoint] = field(default_factory=list)
    curve_metric: str = ""

    def transform(self, X: Any) -> Any:
        """`X` cut to the kept columns, in the same kind of table."""
        from featsift.results.subsetting import take_named

        return take_named(X, self.kept, len(self.columns) + len(self.excluded))

    def _table(self) -> dict[str, Any]:
        return super()._table() | self._fields("verdict", "q_value", "reason", "chosen_share")


def load_result(path: str | PathLike[str]) -> Ranking | Selection:
    """Read the JSON that `--json` or `.to_json()` wrote."""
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
    if fault := next(inconsistencies(result.columns, result.clusters, result.lasso_path), None):
        raise InputError(f"{path} is damaged: {fault}. Write it again with --json.")
    return result
