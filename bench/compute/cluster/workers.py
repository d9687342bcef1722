"""The connection to a scheduler, and the workers that have been checked."""

import asyncio
import socket
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager

from bench.compute.cluster.errors import ClusterError
from bench.compute.shares import Hardware
from bench.spec.errors import BenchError, SettingsError
from bench.spec.phrases import how_to_install

try:
    import dask.config
    from distributed import Client, Security
    from distributed.comm.addressing import get_address_host_port
    from distributed.comm.core import connect
except ImportError:
    raise SettingsError(
        f"BENCH_SCHEDULER needs Dask, which is in the `cluster` extra. {how_to_install('cluster')}"
    ) from None

from bench.compute.cluster.tasks import describe
from bench.compute.cluster.versions import versions

SECONDS_TO_CONNECT = 5
# Long enough for Dask to restart a worker that has died.
SECONDS_WITHOUT_WORKERS = 10
_OR_LOCALLY = "or unset BENCH_SCHEDULER to run on this machine"


class Workers:
    """A connection lasts for one job, so none is left open between stages."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._checked: dict[str, Hardware] = {}
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})
        try:
            get_address_host_port(address)
        except ValueError:
            raise SettingsError(
                f'BENCH_SCHEDULER: "{address}" is no address of a Dask scheduler. '
                "Give the one that it prints, such as tcp://head-node:8786."
            ) from None
        try:
            with ThreadPoolExecutor(1) as pool:  # a notebook's own thread has a loop already
                pool.submit(asyncio.run, _greet(address)).result()
            self.client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
        # Another program's greeting, read as Dask's, can fail in any way.
        except Exception as error:
            cause = str(error.__cause__ or error).rpartition(": ")[2] or _why_silent(address)
            cause = cause if isinstance(error, OSError) else "another program has that port"
            raise ClusterError(
                f"BENCH_SCHEDULER: no Dask scheduler answers at {address} "
                f"({cause}). Start it, {_OR_LOCALLY}."
            ) from None

    def close(self) -> None:
        self.client.close()

    def present(self, patience: float | None = None) -> dict[str, Hardware]:
        """By address, and never empty. A worker is checked when it is first seen."""
        deadline = time.monotonic() + (SECONDS_WITHOUT_WORKERS if patience is None else patience)
        while not (present := self._look()):
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"The scheduler at {self.address} has no workers. Start some, {_OR_LOCALLY}."
                )
            time.sleep(0.2)
        if len(kinds := {each.kind: address for address, each in present.items()}) > 1:
            listed = " and ".join(f"{kind} ({address})" for kind, address in sorted(kinds.items()))
            raise ClusterError(
                f"The workers mix {listed}, so results would depend on which took a share. "
                "Start them on one kind of device."
            )
        return present

    @contextmanager
    def in_touch(self) -> Iterator[None]:
        try:
            yield
        except (OSError, CancelledError):
            raise ClusterError(
                f"The connection to the scheduler at {self.address} was lost. Finished work is "
                f"kept. Start it again, {_OR_LOCALLY}."
            ) from None

    def _look(self) -> dict[str, Hardware]:
        with self.in_touch():
            if self.client.status != "running":
                raise ConnectionError
            addresses = list(self.client.nthreads())
            new = [each for each in addresses if each not in self._checked]
            answers = {}
            if new:
                answers = self.client.run(describe, versions(), workers=new, on_error="return")
        for address, answer in answers.items():
            if isinstance(answer, Hardware):
                self._checked[address] = answer
            elif isinstance(answer, BenchError):
                raise answer
            elif not isinstance(answer, OSError):  # which means that it has just left
                raise ClusterError(
                    f"The worker {address} cannot run this version of Foldwise ({answer!r}). "
                    "Start the workers again, from the environment that runs `bench`."
                )
        return {each: self._checked[each] for each in addresses if each in self._checked}


def _why_silent(address: str) -> str:
    """Dask reports only its last try, which may have had no time left to be refused."""
    try:
        socket.create_connection(get_address_host_port(address), timeout=1).close()
    except OSError as error:
        return error.strerror or "timed out"
    return "timed out"


async def _greet(address: str) -> None:
    """Dask's client waits for ever on a port that is open but silent, such as the dashboard's."""
    options = Security().get_connection_args("client")
    greeting = connect(address, SECONDS_TO_CONNECT, **options)
    await (await asyncio.wait_for(greeting, 2 * SECONDS_TO_CONNECT)).close()
