import pickle
import subprocess
import sys
from pathlib import Path

import featsift as fs

SCRIPT = """
import pickle, sys
result = pickle.load(sys.stdin.buffer)
assert "featsift.report" not in sys.modules
assert "<h1>" in result.to_html()
print(repr(result))
assert not {"matplotlib", "numba"} & set(sys.modules)
"""


def test_an_unpickled_result_draws_itself_in_a_fresh_process():
    result = fs.load_result(Path(__file__).with_name("released") / "select-1.json")
    assert isinstance(result, fs.Selection)
    command = [sys.executable, "-X", "utf8", "-c", SCRIPT]
    printed = subprocess.run(command, input=pickle.dumps(result), stdout=subprocess.PIPE, check=True).stdout
    assert printed.decode().splitlines() == repr(result).splitlines()
