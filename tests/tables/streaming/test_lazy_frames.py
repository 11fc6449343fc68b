import polars as pl
import pytest

from featsift.runtime.parallel import Runner
from featsift.tables.containers import as_table
from featsift.tables.source import Source
from featsift.tables.streaming.frames import lazy_source


@pytest.mark.parametrize(("memory", "is_streamed"), [("1MB", True), ("1GB", False)])
def test_a_query_that_shuffles_keeps_its_rows_together(memory, is_streamed):
    shuffled = pl.LazyFrame({"a": range(50_000)}).select(pl.col("a").shuffle())
    source = lazy_source(shuffled.with_columns(b=-pl.col("a")), Runner.create(1, None, memory=memory))
    assert isinstance(source, Source) == is_streamed
    table = as_table(source)
    assert table.series(0).sort().to_list() == list(range(50_000))
    assert (table.series(0) == -table.series(1)).all()
