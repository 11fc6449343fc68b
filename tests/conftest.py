import os
from pathlib import Path

import pytest

pytest_plugins = ["streaming_fixtures"]


@pytest.fixture(scope="session")
def data():
    """The folder of real public tables; tests that need it are skipped where it is absent."""
    folder = Path(os.environ.get("FEATSIFT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no folder of real tables; set FEATSIFT_DATA")
    return folder
