"""What a column's name suggests that it holds."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|#|[^\x00-\x7f]+")

_SUBJECTS = frozenset(
    {"subject", "subj", "patient", "participant", "person", "individual", "respondent", "student", "speaker"}
    | {"user", "customer", "client", "member", "player", "donor", "animal", "household", "device", "session"}
)
_GROUPINGS = frozenset(
    {"group", "site", "batch", "school", "hospital", "store", "shop", "machine", "account"}
)
_IDENTIFIERS = frozenset({"id", "uid", "uuid", "guid", "pk", "identifier"})
# These name an identifier only as the last word: `order_number`, but not `number_of_orders`.
_CODE_WORDS = frozenset({"#", "code", "key", "idx", "serial"})
_NUMBER_WORDS = frozenset({"no", "nr", "num", "number"})
_LAST_IDENTIFIERS = _CODE_WORDS | _NUMBER_WORDS
# Things that are given a number, where other numbers (Reynolds, copy, wave) are measured.
_NUMBERED = frozenset(
    {"order", "invoice", "receipt", "ticket", "booking", "transaction", "policy", "claim", "contract", "loan"}
    | {"case", "record", "ref", "reference", "serial", "tracking", "registration", "application", "document"}
    | {"flight", "phone", "card", "passport", "licence", "license", "employee", "staff", "badge", "roll"}
    | {"item", "part", "product", "lot", "sample", "row", "line", "entry", "seq", "sequence", "id", "cust"}
)
_ROW_NUMBERS = frozenset({"index", "row", "rowid", "rowname", "rownames", "instant", "obs"})
_MOMENTS = frozenset({"time", "timestamp", "date", "datetime", "t", "ts", "epoch", "timestep"})
_PERIODS = frozenset({"year", "yr", "quarter", "month", "week", "day", "hour", "period", "step", "wave"})
_QUANTITIES = frozenset({"age", "count", "total", "rank", "score", "price", "amount", "size", "dose", "of"})


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def names_identifier(name: str) -> bool:
    words = _words(name)
    if not words:
        return not name.strip()
    return (
        not _IDENTIFIERS.isdisjoint((words[0], words[-1]))
        or (words[-1] in _LAST_IDENTIFIERS and not names_quantity(name))
        or words[0] == "unnamed"
        or (len(words) == 1 and words[0] in _ROW_NUMBERS)
        or (words[-1].endswith("id") and words[-1][:-2] in _SUBJECTS | _GROUPINGS)
        or words[-1].endswith(("编号", "序号", "編號", "番号"))
    )


def names_bare_number(name: str) -> bool:
    """`reynolds_number` and `NO` do, and may well be measurements; `order_number` and `id` do not."""
    words = _words(name)
    is_numbered = not (_NUMBERED | _SUBJECTS | _GROUPINGS).isdisjoint(words)
    return bool(words) and words[-1] in _NUMBER_WORDS and not is_numbered


def names_quantity(name: str) -> bool:
    words = _words(name)
    return not _QUANTITIES.isdisjoint(words) or words[:1] in (["n"], ["num"]) or names_time(name)


def names_subject(name: str) -> bool:
    """`patient` and `patient_id` do; `patient_age` does not."""
    return _is_named_after(name, _SUBJECTS)


def names_grouping(name: str) -> bool:
    return _is_named_after(name, _GROUPINGS) or not _IDENTIFIERS.isdisjoint(_words(name)[-1:])


def _is_named_after(name: str, things: frozenset[str]) -> bool:
    words = [word for word in _words(name) if word not in _IDENTIFIERS | _LAST_IDENTIFIERS | {"name"}]
    return len(words) == 1 and (words[0] in things or words[0].removesuffix("id") in things)


def names_time(name: str) -> bool:
    return not (_MOMENTS | _PERIODS).isdisjoint(_words(name)) or name.endswith(("时间", "日期"))


def names_moment(name: str) -> bool:
    """The name is nothing but a word for time."""
    words = _words(name)
    return len(words) == 1 and words[0] in _MOMENTS


def names_birth(name: str) -> bool:
    return any(word.startswith(("birth", "born", "dob")) for word in _words(name))
