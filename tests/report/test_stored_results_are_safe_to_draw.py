import copy
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from featsift import InputError, load_result
from featsift.report.stored_profiles import shareable_profile
from featsift.results import Notice, TargetProfile

RELEASED = Path(__file__).parents[1] / "results" / "released" / "select-1.json"


@pytest.fixture
def stored():
    return json.loads(RELEASED.read_bytes())


@pytest.fixture
def load(tmp_path):
    def write_and_load(stored, encoding="utf-8"):
        text = json.dumps(stored, indent=1, ensure_ascii=False).replace("\n", "\r\n")
        (tmp_path / "result.json").write_bytes(text.encode(encoding))
        return load_result(tmp_path / "result.json")

    return write_and_load


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_any_unicode_encoding_gives_the_same_result(stored, load, encoding):
    stored["target"] = "性别 é"
    assert load(stored, encoding) == load(stored)


@pytest.mark.parametrize("data", [b"", b"\xff\xfe{", b'{"a": "\xe9"}', b'{"a":' + b"[" * 100_000])
def test_other_bytes_are_refused(data, tmp_path):
    (tmp_path / "result.json").write_bytes(data)
    with pytest.raises(InputError, match="not a featsift result"):
        load_result(tmp_path / "result.json")


@pytest.mark.parametrize(
    ("shorten", "cause"),
    [
        (lambda stored: stored["clusters"], "not in `clusters`"),
        (lambda stored: stored["columns"][0]["profile"]["counts"], "differ in length"),
        (lambda stored: stored["columns"][0]["profile"]["means"][0], "does not match"),
        (lambda stored: stored["lasso_path"]["cv_error"], "differ in length"),
        (lambda stored: stored["lasso_path"]["coefficients"]["species"], "differ in length"),
    ],
)
def test_parts_that_disagree_are_named(stored, load, shorten, cause):
    shorten(stored).pop()
    with pytest.raises(InputError, match=cause):
        load(stored)


def test_an_edited_list_of_kept_columns_loads(stored, load):
    result = load(stored | {"kept": ["added by hand"]})
    assert result.kept == ["added by hand"] and "added by hand" in result.to_html()


def damage(stored, rng):
    parent, key = stored, rng.choice([*stored, *["columns"] * 15, *["lasso_path", "curve"] * 3])
    while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85:
        parent = parent[key]
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    if rng.random() < 0.3:
        del parent[key]
    elif isinstance(parent[key], int | float):
        parent[key] = rng.choice([0, -1, 99, 10**30, 1e308, -1e308, 5e-324])
    else:
        parent[key] = rng.choice([None, type(parent[key])()])


def test_a_damaged_result_is_drawn_or_refused(stored, load):
    for seed in range(100):
        damaged = copy.deepcopy(stored)
        damage(damaged, random.Random(seed))
        try:
            result = load(damaged)
        except InputError as error:
            assert "--json" in str(error) or "upgrade" in str(error)
        else:
            assert "<h1>" in result.to_html() and repr(result)


def with_profile(result, kind, profile):
    result.columns = [replace(result.columns[0], kind=kind, profile=profile, cluster=None)]
    return result


def test_a_released_level_of_one_row_loads_but_is_not_drawn(make, load):
    old = TargetProfile(["clerk", "manager", "chief"], [40, 19, 1], [[30.0], [60.0], [987.0]])
    stored = with_profile(make("ranking", 3), "categorical", old).to_dict()
    del stored["columns"][0]["profile"]["least_rows"]
    result = load(stored)
    assert result.columns[0].profile == old
    shown = shareable_profile(result, result.columns[0])
    assert shown.labels == ["clerk", "manager, or other"] and shown.counts == [40, 20]
    assert np.ravel(shown.means) == pytest.approx([30, (19 * 60 + 987) / 20])
    assert "chief" not in result.to_html() and "manager, or other" in result.to_html()
    result.settings["weighted"] = True
    assert "manager" not in result.to_html()


def test_released_edges_become_percentiles(make):
    old = TargetProfile(["0", "3 to 17", "18 to 44", "4321", "missing"], [50, 25, 24, 1, 2], [[1.0]] * 5)
    result = with_profile(make("ranking", 3), "numeric", old)
    shown = shareable_profile(result, result.columns[0])
    assert shown.labels == ["0", "p50 to p75, or missing", "p75 to p100"]
    assert "percentiles" in result.to_html()
    assert shown.counts == [50, 27, 25]


def test_a_released_class_of_one_row_is_pooled(make):
    old = TargetProfile(["p", "q"], [10, 10], [[0.8, 0.2, 0.0], [0.4, 0.5, 0.1]], ["a", "b", "rare"])
    result = replace(
        with_profile(make("ranking", 3), "categorical", old), task="classification", classes=old.classes
    )
    shown = shareable_profile(result, result.columns[0])
    assert shown.classes == ["a", "b, or other"]
    assert np.ravel(shown.means) == pytest.approx([0.8, 0.2, 0.4, 0.6])


@pytest.mark.parametrize(
    "code", ["stray_text", "header_guessed", "footer_rows", "units_row", "encoding_guessed"]
)
def test_a_page_quotes_no_cell(make, code):
    result = make("ranking", 3)
    result.warnings = [Notice(code, "It reads 'Ada Example'.", ["column_0"])]
    assert "Ada Example" not in result.to_html() + result._repr_html_()
