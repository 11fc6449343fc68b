"""What a column's name suggests that it holds."""

import re

# Splits `orderNumber`, `HorseID` and `subject#` as well as `order_number`.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|#|[^\x00-\x7f]+")

# Rows of one of these are related whatever the values show.
_SUBJECTS = frozenset(
    {"subject", "subj", "patient", "participant", "person", "individual", "respondent", "student", "speaker"}
    | {"user", "customer", "client", "member", "player", "donor", "animal", "household", "device", "session"}
    | {"mouse", "rat", "cow", "pig", "chick", "child", "infant", "volunteer", "specimen"}
)
# These are as often ordinary predictors, so the target must also differ between them.
_GROUPINGS = frozenset(
    {"group", "site", "batch", "school", "hospital", "store", "shop", "machine", "account"}
    | {"branch", "outlet", "clinic", "centre", "center", "farm", "lab", "classroom", "firm", "company"}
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
    | {"listing"}
)
_WORDS_IN_ID = frozenset(
    {"aid", "bid", "did", "kid", "lid", "mid", "acid", "arid", "grid", "laid", "maid", "paid", "raid", "said"}
    | {"skid", "void", "avoid", "braid", "covid", "fluid", "humid", "lipid", "rapid", "rigid", "solid"}
    | {"squid", "valid", "quid"}
)
_ROW_NUMBERS = frozenset({"index", "row", "rowid", "rowname", "rownames", "instant", "obs"})
_MOMENTS = frozenset({"time", "timestamp", "date", "datetime", "t", "ts", "epoch", "timestep"})
_PERIODS = frozenset({"year", "yr", "quarter", "month", "week", "day", "hour", "period", "step", "wave"})
# A table with one row for each year, age or rank counts its rows with a real predictor.
_QUANTITIES = frozenset({"age", "count", "total", "rank", "score", "price", "amount", "size", "dose", "of"})


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def names_identifier(name: str) -> bool:
    words = _words(name)
    if not words:
        return not name.strip()
    first, last = words[0], words[-1]
    if first in _IDENTIFIERS or last in _IDENTIFIERS:
        return True
    if last in _LAST_IDENTIFIERS and not names_quantity(name):
        return True
    # A saved index of pandas is read back as "Unnamed: 0".
    if first == "unnamed" or (len(words) == 1 and first in _ROW_NUMBERS):
        return True
    # `patientid` and `pid` are, and `paid` is not.
    stem = last.removesuffix("id")
    if stem != last and stem in _SUBJECTS | _GROUPINGS | _NUMBERED:
        return True
    if stem != last and len(stem) <= 3 and last not in _WORDS_IN_ID:
        return True
    return last.endswith(("编号", "序号", "編號", "番号"))


def names_bare_number(name: str) -> bool:
    """`reynolds_number` and `NO` do, and may well be measurements; `order_number` and `id` do not."""
    words = _words(name)
    if not words or words[-1] not in _NUMBER_WORDS:
        return False
    return (_NUMBERED | _SUBJECTS | _GROUPINGS).isdisjoint(words)


def names_quantity(name: str) -> bool:
    words = _words(name)
    starts_as_count = words[:1] in (["n"], ["num"])
    return starts_as_count or not _QUANTITIES.isdisjoint(words) or names_time(name)


def names_subject(name: str) -> bool:
    """`patient` and `patient_id` do; `patient_age` does not."""
    return _is_named_after(name, _SUBJECTS)


def names_grouping(name: str) -> bool:
    """`site`, `store_name` and anything that ends in `id` do."""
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


def names_period(name: str) -> bool:
    """The name is nothing but a word such as `day` or `week`."""
    words = _words(name)
    return len(words) == 1 and words[0] in _PERIODS


def names_birth(name: str) -> bool:
    return any(word.startswith(("birth", "born", "dob")) for word in _words(name))
