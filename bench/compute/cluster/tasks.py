"""What runs on a worker: one share at a time, on all of its threads and devices."""

import asyncio
import os
import threading
from typing import Any

from distributed import Worker, get_worker

from bench.compute.cluster.errors import ClusterError
from bench.compute.cluster.parcels import Parcel, pack
from bench.compute.cluster.versions import require_versions, versions
from bench.compute.formats import DamagedError
from bench.compute.machine import Machine
from bench.compute.place import Cancelled, placed, stop_if_cancelled
from bench.compute.shares import Hardware
from bench.spec.errors import BenchError
from bench.spec.phrases import first_few

_TURN = threading.Lock()
# The latest job alone, since its model or its features may fill a device.
_machines: dict[str, Machine[Any]] = {}


async def describe(clients: dict[str, str], dask_worker: Worker) -> Hardware | BenchError:
    def look() -> Hardware | BenchError:
        try:
            require_versions(dask_worker.address, versions(), clients)
            with placed(cores=dask_worker.state.nthreads):
                return Hardware.here()
        except BenchError as error:
            return _naming(dask_worker, error)

    # Dask pauses a worker near its limit until results spill to disk, which a model never does.
    dask_worker.memory_manager.memory_pause_fraction = False
    return await asyncio.to_thread(look)  # loading torch would hold up the worker's heartbeat


def run_share(
    job: str, clients: dict[str, str], setting_up: Parcel, share: Parcel
) -> bytes | BenchError | None:
    """The packed results; None if the client no longer wants them."""
    worker = get_worker()
    key = worker.get_current_task()

    def is_cancelled() -> bool:
        return getattr(worker.state.tasks.get(key), "state", None) in (None, "cancelled")

    try:
        # Again, since a lost worker's share may pass to one that has only just joined.
        require_versions(worker.address, versions(), clients)
        with _TURN, placed(cores=worker.state.nthreads, is_cancelled=is_cancelled):
            stop_if_cancelled()
            if not (machine := _machines.get(job)):
                _drop(*_machines)
                machine = _machines[job] = Machine(*_opened(setting_up, worker))
            return pack(list(machine.run(*_opened(share, worker)))).content
    except Cancelled:
        _drop_in_turn(job)
        return None
    except OSError as error:  # which the client would take for a lost connection
        return ClusterError(f"On the worker {worker.address}: {error}")
    except BenchError as error:
        return _naming(worker, error)


async def forget(job: str) -> None:
    await asyncio.to_thread(_drop_in_turn, job)


def _drop_in_turn(job: str) -> None:
    with _TURN:
        _drop(job)


def _drop(*jobs: str) -> None:
    for job in _machines.keys() & jobs:
        _machines.pop(job).close()


def _opened(parcel: Parcel, worker: Worker) -> Any:
    if missing := [path for path in parcel.paths if not os.access(path, os.R_OK)]:
        raise ClusterError(
            f"The worker {worker.address} cannot read {first_few(missing)}. Every worker needs "
            "the workspace and the images at the same paths as here, on a shared file system."
        )
    return parcel.opened()


def _naming(worker: Worker, error: BenchError) -> BenchError:
    if isinstance(error, ClusterError | DamagedError):  # a new one would lack the file's path
        return error
    return type(error)(f"On the worker {worker.address}: {error}")
