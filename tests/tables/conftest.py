import pytest

from featsift.tables.reading import ReadOptions, read_file


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it with these options."""
    saved = []

    def save_and_read(content, name="table.csv", like=None, **options):
        saved.append(tmp_path / f"{len(saved)}-{name}")
        saved[-1].write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(saved[-1], ReadOptions(**options), like)

    return save_and_read
