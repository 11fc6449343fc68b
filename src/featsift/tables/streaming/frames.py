"""Tables that a library computes on demand: polars LazyFrames and Dask DataFrames."""

import io
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import polars as pl

from featsift.runtime.memory import ScratchBytes
from featsift.runtime.parallel import Runner, single_threaded_blas, spans
from featsift.tables.containers import Table, as_table
from featsift.tables.source import Source, changed_table, part_spans, reading_runner


def lazy_source(frame: pl.LazyFrame, runner: Runner) -> Any:
    """A query that filters, joins or sorts runs once, as it need not give its rows in one order twice."""
    schema = frame.collect_schema()
    if _reads_slices(frame):
        return _SlicedSource(frame, schema)
    size = part_spans(1 << 20, len(schema))[0].stop
    batches, first, n_bytes = frame.collect_batches(chunk_size=size), [], 0.0
    for batch in batches:
        first.append(batch)
        n_bytes += batch.estimated_size()
        if n_bytes > runner.budget // 4:
            return _SpooledSource(chain((first.pop(0) for _ in range(len(first))), batches), schema)
    return pl.concat([pl.DataFrame(schema=schema), *first])


def _reads_slices(frame: pl.LazyFrame) -> bool:
    """Whether polars can fetch any run of rows straight from the files."""
    plan = frame.slice(7, 3).explain()
    is_direct = (
        "SLICE: Positive { offset: 7, len: 3 }" in plan and "SLICE[" not in plan and "JOIN" not in plan
    )
    return is_direct and plan.count(" SCAN ") == 1 and ("Parquet SCAN" in plan or "Ipc SCAN" in plan)


class FrameSource(Source):
    """Its parts are polars frames with one schema."""

    def set_schema(self, schema: dict[str, Any]) -> None:
        self.names, self.is_number = list(schema), [dtype.is_numeric() for dtype in schema.values()]


class _SlicedSource(FrameSource):
    def __init__(self, frame: pl.LazyFrame, schema: pl.Schema) -> None:
        self._frame = frame
        self.set_schema(schema)
        n_rows = frame.select(pl.len()).collect().item()
        self.set_sizes([span.stop - span.start for span in part_spans(n_rows, len(schema))])

    def read(self, part: int, positions: list[int]) -> Table:
        start, stop = self.starts[part : part + 2].tolist()
        return as_table(self._frame.select(pl.nth(positions)).slice(start, stop - start).collect())


class _SpooledSource(FrameSource):
    """Batches that were written to a scratch file."""

    is_remote = False

    def __init__(self, batches: Iterator[pl.DataFrame], schema: pl.Schema) -> None:
        self._store, self._places, sizes = ScratchBytes(0, on_disk=True), [], []
        for batch in filter(len, batches):
            self._places.append(self._store.append(batch.write_ipc(None).getbuffer()))
            sizes.append(batch.height)
        self.set_schema(schema)
        self.set_sizes(sizes)

    def read(self, part: int, positions: list[int]) -> Table:
        content = io.BytesIO(self._store.view(self._places[part]).tobytes())
        return as_table(pl.read_ipc(content)[:, positions])


class DaskSource(Source):
    """Its parts are the frame's partitions. Dask computes each where the task on it runs."""

    library = "pandas"

    def __init__(self, frame: Any, runner: Runner) -> None:
        empty = as_table(frame._meta)
        self.names, self.is_number, self.runner = empty.names, empty.is_number, runner
        self._partitions = frame.to_delayed()
        every = dict.fromkeys(range(len(self._partitions)), ())
        self._marks = list(self._compute(_mark, every, (), "Counting rows"))
        self.set_sizes([n_rows for n_rows, _ in self._marks])

    def read(self, part: int, positions: list[int]) -> Table:
        return next(self.map(lambda table, _: table, {part: None}, positions))

    def map(
        self,
        task: Callable[..., Any],
        items: dict[int, Any] | None,
        positions: list[int],
        *shared: Any,
        stage: str = "",
    ) -> Iterator[Any]:
        jobs = {part: (self._marks[part], item) for part, item in self.listed(items)}
        return self._compute(_on_partition, jobs, (positions, task, shared), stage)

    def _compute(self, task: Any, jobs: dict[int, tuple], shared: tuple, stage: str) -> Iterator[Any]:
        """A few partitions at a time, so that results do not pile up."""
        import dask

        cluster, n_threads = self.runner.client, reading_runner(self.runner).n_threads
        where = {"num_workers": n_threads} if cluster is None else {"scheduler": cluster.client.get}
        common, listed = _Opaque(shared), list(jobs.items())
        report = self.runner.report if stage else None
        for span in spans(len(listed), 4 * (n_threads if cluster is None else cluster.n_threads())):
            if report:
                report(stage, span.start, len(listed))
            boxed, call = dask.delayed(common), dask.delayed(_call)
            calls = [call(task, self._partitions[part], _Opaque(job), boxed) for part, job in listed[span]]
            yield from dask.compute(*calls, **where)
        if report:
            report(stage, len(listed), len(listed))


class _Opaque:
    """Keeps Dask from searching the arguments for tasks of its own."""

    def __init__(self, arguments: tuple) -> None:
        self.arguments = arguments


def _call(task: Any, partition: Any, own: _Opaque, shared: _Opaque) -> Any:
    with single_threaded_blas():
        return task(partition, *own.arguments, *shared.arguments)


def _mark(partition: Any) -> tuple[int, int]:
    """The number of rows, and a checksum of a few cells that changes with their order."""
    cells = partition.iloc[:: max(1, len(partition) // 32), :8].to_numpy(object).tolist()
    return len(partition), zlib.crc32(repr(cells).encode())


def _on_partition(
    partition: Any, mark: tuple, item: Any, positions: list[int], task: Any, shared: tuple
) -> Any:
    if _mark(partition) != mark:
        raise changed_table()
    return task(as_table(partition.iloc[:, positions]), item, *shared)
