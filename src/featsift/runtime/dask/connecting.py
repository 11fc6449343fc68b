"""Reaching a scheduler, and making sure that its workers can run our tasks."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from featsift.errors import InputError
from featsift.version import __version__

CONNECT_SECONDS = 5
# For the first worker, and for a new one after the last has gone.
WORKER_SECONDS = 20


def connect(client: Any) -> tuple[Any, bool]:
    """A client from itself, an address or a `LocalCluster` or its like, and whether it is ours to close."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "A scheduler needs Dask. Install featsift with its extra, featsift[dask]."
        ) from error
    if isinstance(client, Client):
        if client.asynchronous or client.status != "running":
            raise InputError("The Dask client is closed or asynchronous; give one that is open and blocking.")
        return client, False
    address = getattr(client, "scheduler_address", client)
    if not isinstance(address, str) or not address.strip():
        raise InputError(
            f"The scheduler is {client!r}; give a Dask client, or an address such as tcp://head:8786."
        )
    try:
        return Client(client, timeout=CONNECT_SECONDS, set_as_default=False, name="featsift"), True
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"Could not reach a Dask scheduler at {address!r} ({error}). "
            "Check the address, and that `dask scheduler` is running there."
        ) from error


def check_versions(client: Any, workers: list[str]) -> None:
    for worker, version in client.run(_version_probe(), workers=workers, on_error="ignore").items():
        if version != __version__:
            found = "no featsift" if version is None else f"featsift {version}"
            raise InputError(
                f"The worker {worker} has {found}, but this is featsift {__version__}. "
                "Install the same version on every worker, and restart them."
            )


def _version_probe() -> Callable[[], str | None]:
    # A nested function is sent whole, and so runs where featsift is missing or different.
    def installed() -> str | None:
        from importlib import import_module

        try:
            return getattr(import_module("featsift"), "__version__", None)
        except ImportError:
            return None

    return installed


def wait_for_workers(client: Any) -> dict[str, int]:
    """Each worker's number of threads, by its address. Dask itself would wait for ever for one to come."""
    deadline = time.monotonic() + WORKER_SECONDS
    while True:
        threads_by_worker = client.nthreads()
        if threads_by_worker:
            return threads_by_worker
        if time.monotonic() > deadline:
            raise InputError(
                f"The Dask scheduler has had no worker for {WORKER_SECONDS} seconds. "
                "Start some with `dask worker ADDRESS`."
            )
        time.sleep(0.2)


@contextmanager
def explained_failures(client: Any) -> Iterator[None]:
    """Turn the loss of workers or of the scheduler into an `InputError` with a remedy."""
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise InputError(
            "One task was under way each time that a worker died, most likely for want of memory. "
            "Give the workers more memory, or fewer threads."
        ) from error
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, CommClosedError | CancelledError) or client.status != "running":
            raise InputError(
                f"The connection to the Dask scheduler was lost ({type(error).__name__}). "
                "Check that it is still running, and run again."
            ) from error
        raise
