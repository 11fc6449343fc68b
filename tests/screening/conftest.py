import warnings

import pytest

from featsift.dataset import prepare
from featsift.tables.reading import read_table


@pytest.fixture(scope="session")
def real(data):
    def load(file, target, **options):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return prepare(read_table(data / file), target, **options)

    return load
