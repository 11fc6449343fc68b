"""Tables that a library computes on demand: polars LazyFrames and Dask DataFrames."""

import io
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import polars as pl

from featsift.runtime.blas import single_threaded_blas
from featsift.runtime.memory import ScratchBytes
from featsift.runtime.parallel import Runner, spans
from featsift.tables.containers import Table, as_table
from featsift.tables.source import Source, changed_table, part_rows, reading_runner


def lazy_source(frame: pl.LazyFrame, runner: Runner) -> pl.DataFrame | Source:
    """The query's result: in memory if it is small, and otherwise in a scratch file.

    A query runs only once, because one that joins or samples need not give the same rows twice.
    """
    schema = frame.collect_schema()
    batches = frame.collect_batches(chunk_size=part_rows(len(schema)))
    held: list[pl.DataFrame] = []
    n_bytes = 0.0
    for batch in batches:
        held.append(batch)
        n_bytes += batch.estimated_size()
        if n_bytes > runner.budget // 4:
            return _SpooledSource(chain(_emptying(held), batches), schema)
    return pl.concat([pl.DataFrame(schema=schema), *held])


def _emptying(batches: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Let go of each batch as it is handed on."""
    while batches:
        yield batches.pop(0)


class FrameSource(Source):
    """Its parts are polars frames with one schema."""

    def set_schema(self, schema: dict[str, Any]) -> None:
        self.names = list(schema)
        self.is_number = [dtype.is_numeric() for dtype in schema.values()]


class _SpooledSource(FrameSource):
    """Batches that were written to a scratch file."""

    is_remote = False

    def __init__(self, batches: Iterator[pl.DataFrame], schema: pl.Schema) -> None:
        self._store = ScratchBytes(0, on_disk=True)
        self._spans: list[slice] = []
        sizes = []
        for batch in batches:
            if batch.height:
                self._spans.append(self._store.append(batch.write_ipc(None).getbuffer()))
                sizes.append(batch.height)
        self.set_schema(schema)
        self.set_sizes(sizes)

    def read(self, part: int, positions: list[int]) -> Table:
        content = io.BytesIO(self._store.view(self._spans[part]).tobytes())
        return as_table(pl.read_ipc(content)[:, positions])


class DaskSource(Source):
    """Its parts are the frame's partitions. Dask computes each where the task on it runs."""

    library = "pandas"

    def __init__(self, frame: Any, runner: Runner) -> None:
        empty = as_table(frame._meta)
        self.names = empty.names
        self.is_number = empty.is_number
        self.runner = runner
        self._partitions = frame.to_delayed()
        every = dict.fromkeys(range(len(self._partitions)), ())
        self._fingerprints = list(self._compute(_fingerprint, every, (), "Counting rows"))
        self.set_sizes([n_rows for n_rows, _ in self._fingerprints])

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
        jobs = {part: (self._fingerprints[part], item) for part, item in self.listed(items)}
        return self._compute(_on_partition, jobs, (positions, task, shared), stage)

    def _compute(self, task: Any, jobs: dict[int, tuple], shared: tuple, stage: str) -> Iterator[Any]:
        """A few partitions at a time, so that results do not pile up."""
        import dask

        dask_run = self.runner.client
        if dask_run is None:
            n_threads = reading_runner(self.runner).n_threads
            scheduling: dict[str, Any] = {"num_workers": n_threads}
        else:
            n_threads = dask_run.n_threads()
            scheduling = {"scheduler": dask_run.client.get}
        report = self.runner.report if stage else None
        parts = list(jobs)
        call = dask.delayed(_call)
        for span in spans(len(parts), 4 * n_threads):
            if report:
                report(stage, span.start, len(parts))
            common = dask.delayed(_Opaque(shared))
            calls = [call(task, self._partitions[part], _Opaque(jobs[part]), common) for part in parts[span]]
            yield from dask.compute(*calls, **scheduling)
        if report:
            report(stage, len(parts), len(parts))


class _Opaque:
    """Keeps Dask from searching the arguments for tasks of its own."""

    def __init__(self, arguments: tuple) -> None:
        self.arguments = arguments


def _call(task: Any, partition: Any, own: _Opaque, shared: _Opaque) -> Any:
    with single_threaded_blas():
        return task(partition, *own.arguments, *shared.arguments)


def _fingerprint(partition: Any) -> tuple[int, int]:
    """The number of rows, and a checksum of a few cells that changes with their order."""
    cells = partition.iloc[:: max(1, len(partition) // 32), :8].to_numpy(object).tolist()
    return len(partition), zlib.crc32(repr(cells).encode())


def _on_partition(
    partition: Any, fingerprint: tuple, item: Any, positions: list[int], task: Any, shared: tuple
) -> Any:
    if _fingerprint(partition) != fingerprint:
        raise changed_table()
    return task(as_table(partition.iloc[:, positions]), item, *shared)
