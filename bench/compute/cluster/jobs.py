"""The client's side: it keeps each worker supplied with one share, and gathers the results."""

import pickle
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any, Generic

from bench.compute.cluster.workers import Workers  # first: it explains a missing Dask

# isort: split
from distributed import Future, KilledWorker

from bench.compute.cluster.errors import ClusterError
from bench.compute.cluster.parcels import Parcel, pack
from bench.compute.cluster.tasks import forget, run_share
from bench.compute.cluster.versions import versions
from bench.compute.machine import State
from bench.compute.shares import Hardware, Load, Shares, one_turn
from bench.compute.threads import Item, Result

SECONDS_BETWEEN_LOOKS = 1


class ClusterJob(Generic[State]):
    """It connects only once there is work."""

    def __init__(self, address: str, prepare: Callable[[], State], gpus: bool) -> None:
        self._address, self._prepare, self._gpus = address, prepare, gpus
        self._name = uuid.uuid4().hex
        self._running: dict[Future[Any], str] = {}  # each with the worker that it was sent to
        self._setting_up: Future[Parcel] | None = None
        self._connection: Workers | None = None

    def run(
        self,
        work: Callable[[State, Sequence[Item]], Iterable[Result]],
        items: Sequence[Item],
        load: Load[Item] = one_turn,
    ) -> Iterator[Result]:
        shares = Shares(items, load)
        finished: SimpleQueue[tuple[Future[Any], Any]] = SimpleQueue()

        def fetch(future: "Future[Any]") -> None:
            """On a thread, since it waits for ever if the last worker dies holding the answer."""
            try:
                finished.put((future, future.result()))
            except BaseException as error:
                finished.put((future, error))

        def supply() -> None:
            workers = self._hardware()
            devices = sum(len(each.devices) for each in workers.values())
            for address, own in workers.items():
                if shares and address not in self._running.values():
                    share = [item for _ in own.devices for item in shares.take(own, devices)]
                    sent = self._send(pack((work, share, load)), address)
                    threading.Thread(target=fetch, args=[sent], daemon=True).start()

        if shares:
            supply()
        while self._running:
            try:
                future, answer = finished.get(timeout=SECONDS_BETWEEN_LOOKS)
            except Empty:
                supply()
                continue
            del self._running[future]
            results = self._results(answer)
            if shares:  # first, so that the worker does not wait while its results are saved
                supply()
            yield from results

    def device_count(self) -> int:
        return sum(len(each.devices) for each in self._hardware().values())

    def close(self) -> None:
        """Stops what still runs. Dask does the same for a client that is killed."""
        if self._connection is None:
            return
        with closing(self._connection) as workers, suppress(ClusterError), workers.in_touch():
            if self._setting_up and workers.client.status == "running":
                workers.client.cancel([*self._running, self._setting_up])
                workers.client.run(forget, self._name, wait=False, on_error="ignore")
        self._running, self._setting_up, self._connection = {}, None, None

    @property
    def _workers(self) -> Workers:
        self._connection = self._connection or Workers(self._address)
        return self._connection

    def _hardware(self) -> dict[str, Hardware]:
        present = self._workers.present()
        return present if self._gpus else {at: Hardware(each.cores) for at, each in present.items()}

    def _send(self, share: Parcel, address: str) -> "Future[Any]":
        client = self._workers.client
        if self._setting_up is None:
            # A task's result, so that it travels once to each worker, and outlives any of them.
            parcel = pack((self._prepare, self._gpus))
            self._setting_up = client.submit(Parcel, *parcel, key=f"set-up-{self._name}")
        future = client.submit(
            run_share,
            *(self._name, versions(), self._setting_up, share),
            key=f"share-{uuid.uuid4().hex}",
            workers=[address],
            allow_other_workers=True,  # if this one dies
        )
        self._running[future] = address
        return future

    def _results(self, answer: bytes | BaseException) -> list[Any]:
        if isinstance(answer, KilledWorker):
            raise ClusterError(
                f"Several workers died on one share, the last at {answer.last_worker.address}. "
                "Their logs give the cause, which is most often too little memory."
            )
        if isinstance(answer, BaseException):
            with self._workers.in_touch():
                raise answer
        return pickle.loads(answer)
