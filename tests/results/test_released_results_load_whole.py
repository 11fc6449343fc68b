import json
from pathlib import Path

import pytest

import featsift as fs
from featsift.results import FORMAT_VERSION

FILES = sorted(Path(__file__).with_name("released").glob("*.json"))


def assert_holds(loaded, stored):
    """Later versions may add keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(loaded[key], value)
    elif isinstance(stored, list):
        for pair in zip(loaded, stored, strict=True):
            assert_holds(*pair)
    else:
        assert loaded == stored


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_stored_result_loads_whole_and_can_be_drawn(file):
    result = fs.load_result(file)
    assert_holds(json.loads(result.to_json()), json.loads(file.read_bytes()))
    assert result.names[0] in result.to_html()


def test_every_format_version_has_a_file():
    assert {json.loads(file.read_bytes())["format_version"] for file in FILES} == set(
        range(1, FORMAT_VERSION + 1)
    )


def test_a_result_without_a_path_answers_only_for_its_own_size():
    result = fs.load_result(FILES[-1])
    assert sorted(result.best(len(result.kept))) == sorted(result.kept)
    with pytest.raises(fs.InputError, match="Run select again"):
        result.best(len(result.kept) + 1)
