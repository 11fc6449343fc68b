"""The two recipes of the architecture page, run as they are printed, and the rules on names."""

import ast
import re
import sys
from collections import Counter
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import featsift as fs
from featsift.dataset.targets import kinds
from featsift.importance import methods

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")


@pytest.fixture
def recipe(monkeypatch):
    def load(module_name):
        path = module_name.replace(".", "/")
        (code,) = re.findall(rf"```python\n# src/{path}.py\n(.*?)```", PAGE, re.S)
        module = ModuleType(module_name)
        monkeypatch.setitem(sys.modules, module_name, module)
        package, _, name = module_name.rpartition(".")
        monkeypatch.setattr(sys.modules[package], name, module, raising=False)
        exec(code, vars(module))
        return module

    return load


def test_a_new_kind_of_target_is_one_file_and_one_line(recipe, monkeypatch, tmp_path):
    ranks = recipe("featsift.dataset.targets.ranks")
    monkeypatch.setattr(kinds, "KINDS", [*kinds.KINDS, ranks.Ranks])
    X = np.random.default_rng(0).normal(size=(200, 3))
    selection = fs.select(X, np.exp(9 * X[:, 1]), task="rank", cv=2, include=[1])
    assert selection.kept == ["x1"]
    assert selection.proof.kept > 0.9
    (tmp_path / "result.json").write_text(selection.to_json(), encoding="utf-8")
    loaded = fs.load_result(tmp_path / "result.json")
    assert loaded.task == "rank"
    assert "x1" in str(loaded) and "x1" in loaded.to_html()


def test_a_new_importance_method_is_one_file_and_one_entry(recipe):
    recipe("featsift.importance.correlation")
    (entry,) = re.findall(r"^Method\(\n.*?^\)", PAGE, re.M | re.S)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = X[:, 1] + rng.normal(size=200)
    methods.METHODS.append(eval(entry, vars(methods)))
    try:
        ranking = fs.rank(X, y, method=["correlation", "lasso"])
        assert "Correlation" in str(ranking) and "Correlation" in ranking.to_html()
    finally:
        methods.METHODS.pop()
    assert ranking.columns[0].scores["correlation"].value == pytest.approx(np.corrcoef(X[:, 1], y)[0, 1])


def test_no_two_classes_share_a_name():
    trees = [ast.parse(file.read_text(encoding="utf-8")) for file in (ROOT / "src").rglob("*.py")]
    names = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
