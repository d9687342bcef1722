"""A real Dask scheduler and worker processes, on ports of the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import time

from bench.compute.place import stop_if_cancelled
from tests.support import CHECKOUT

SET = "timm-test_resnet-r160_in1k-"  # and a view: the feature sets of the `registered` workspace
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
QUIET = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "5s",
}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def outputs(folder):
    files = [*folder.glob("store/features/*/*"), *folder.glob("leaderboard/predictions/*/*")]
    return {file.relative_to(folder): file.read_bytes() for file in files}


def closed_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


def until_cancelled(folder, items):
    """Leaves a file while it runs."""
    (note := folder / f"running-{items[0]}").touch()
    try:
        while True:
            stop_if_cancelled()
            time.sleep(0.01)
    finally:
        note.unlink()


class Cluster:
    def __init__(self, folder):
        from distributed import Client

        self.folder, self.processes = folder, {}
        note = folder / "scheduler.json"
        self._start("scheduler", ["scheduler", "--port", "0", "--scheduler-file", note])
        wait_until(lambda: note.exists() and note.read_text().endswith("}"))
        self.address = json.loads(note.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def add_worker(self, name, threads=1, **variables):
        options = ["--name", name, "--nthreads", threads, "--no-nanny", "--memory-limit", 0]
        self._start(name, ["worker", self.address, *options], **variables)
        wait_until(lambda: name in self.workers())
        return self.workers()[name]

    def workers(self):
        """Addresses by name."""
        listed = self.client.scheduler_info(n_workers=-1)["workers"]
        return {each["name"]: address for address, each in listed.items()}

    def kill(self, name):
        self.processes[name].kill()
        self.processes.pop(name).wait()
        if name != "scheduler":
            wait_until(lambda: name not in self.workers())

    def shares_done(self):
        """By worker's name, since the last call."""
        counts = self.client.run(_count_shares)
        return {name: counts[address] for name, address in self.workers().items()}

    def clients(self):
        return set(self.client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.clients]))

    def jobs_held(self):
        return sum(self.client.run(_jobs_held).values())

    def doom(self, name, share):
        """The worker is killed outright as it starts that share from now, counting from 1."""
        self.client.run(_doom, share, workers=[self.workers()[name]])

    def close(self):
        self.client.close()
        for process in self.processes.values():
            process.kill()
            process.wait()

    def _start(self, name, arguments, **variables):
        paths = [variables.pop("PYTHONPATH", CHECKOUT), CHECKOUT]
        variables |= {"PYTHONPATH": os.pathsep.join(map(str, paths)), **QUIET}
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK],
                cwd=self.folder,
                env=os.environ | variables | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)},
                stdout=log,
                stderr=log,
            )


class _Watch:
    """A worker's plugin."""

    def __init__(self):
        self.started, self.last = 0, None

    def transition(self, key, start, finish, **more):
        if key.startswith("share-") and finish == "executing":
            self.started += 1
            if self.started == self.last:
                os.kill(os.getpid(), 9)


def _count_shares(dask_worker):
    before, dask_worker.plugins["watch"] = dask_worker.plugins.get("watch"), _Watch()
    return before.started if before else 0


def _jobs_held():
    from bench.compute.cluster.tasks import _machines

    return len(_machines)


def _doom(share, dask_worker):
    dask_worker.plugins["watch"] = _Watch()
    dask_worker.plugins["watch"].last = share
