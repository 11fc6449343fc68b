"""Options that name several columns, where the library takes one argument."""

import re
from typing import Any

import polars as pl

from featsift.errors import InputError, find_column, quoted
from featsift.tables.source import Source

_ROLES = {"sample_weight": "weight", "groups": "group", "time": "time"}


def with_parts(target: str, options: dict[str, Any]) -> Any:
    """The library's `y`, with any `--exposure` or `--event`, which are taken out of `options`."""
    # Imported here, so that a file that cannot be read is refused before Numba loads.
    from featsift.dataset.targets.counts import Counts
    from featsift.dataset.targets.survival import Survival

    exposure = options.pop("exposure", None)
    event = options.pop("event", None)
    if exposure is not None and event is not None:
        raise InputError("--exposure is for counts and --event for survival. Give one of them.")
    if exposure is not None:
        return Counts(target, exposure)
    return target if event is None else Survival(target, event)


def split_by_target(options: dict[str, Any], targets: list[str]) -> None:
    """`--task` and `--scoring` may be given for some of several targets, as `COL=VALUE,COL=VALUE`."""
    for keyword in "task", "scoring":
        text = options.get(keyword, "")
        if "=" not in text:
            continue
        # A name may hold commas, but a value holds none.
        pairs = re.findall(r"(.+?)=([^,=]+)(?:,|$)", text)
        if ",".join(map("=".join, pairs)) != text:
            raise InputError(f"--{keyword} is {text!r}. Give one value, or COL=VALUE,COL=VALUE.")
        role = f"target in --{keyword}"
        options[keyword] = {find_column(name, targets, role): value.strip() for name, value in pairs}


def combine_roles(table: Any, options: dict[str, Any]) -> dict[str, str]:
    """Turn each role's names in `options` into one name or series. Returns why its parts are left out."""
    _decline_roles(options)
    reasons: dict[str, str] = {}
    for keyword, role in _ROLES.items():
        found = [find_column(name, table.columns, role) for name in options.get(keyword) or ()]
        names = list(dict.fromkeys(found))
        if len(names) == 1:
            options[keyword] = names[0]
        elif names:
            if not isinstance(table, pl.DataFrame | Source) or "test" in options:
                raise InputError(
                    f"--{role} cannot repeat with svmlight or --test. Combine its columns first."
                )
            options[keyword] = _combined(table[names], role).rename(" + ".join(names))
            unscored = _without_cycles(table[names]) if role == "time" else names
            options["drop"] = [*options.get("drop", ()), *unscored]
            reasons |= dict.fromkeys(names, f"a {role} column")
    return reasons


def _decline_roles(options: dict[str, Any]) -> None:
    """`--no-group` and `--no-time` become the library's False."""
    for keyword, role in ("groups", "group"), ("time", "time"):
        if options.pop(f"no_{role}", False):
            if options.get(keyword):
                raise InputError(f"--{role} and --no-{role} contradict each other. Leave one out.")
            options[keyword] = False


def _without_cycles(parts: pl.DataFrame) -> list[str]:
    """Of a time's parts, those that only ever rise, as a year does. The library finds a date's cycles."""
    in_order = parts.drop_nulls().sort(parts.columns)
    return [part.name for part in in_order if part.dtype not in (pl.Date, pl.Datetime) and part.is_sorted()]


def _combined(parts: pl.DataFrame, role: str) -> pl.Series:
    """Weights multiply; groups are each combination; times sort by the first column, then the next."""
    unfit = [name for name, dtype in parts.schema.items() if not _can_combine(dtype, role)]
    if unfit:
        raise InputError(f"--{role} cannot combine {quoted(unfit)}, which does not hold numbers. Convert it.")
    parts = parts.fill_nan(None)
    if role == "weight":
        # A negative weight stays negative, for the library to refuse.
        lowest = pl.min_horizontal(pl.all())
        product = pl.fold(pl.lit(1.0), lambda total, part: total * part, pl.all().cast(pl.Float64))
        combined = pl.when(lowest < 0).then(lowest).otherwise(product)
    else:
        is_complete = pl.all_horizontal(pl.all().is_not_null())
        combined = pl.when(is_complete).then(pl.struct(pl.all()).rank("dense"))
    return parts.select(combined).to_series()


def _can_combine(dtype: pl.DataType, role: str) -> bool:
    if role == "weight":
        return dtype.is_numeric()
    if role == "time":
        return dtype.is_numeric() or dtype.is_temporal()
    return True
