"""The tests share one cluster, which two workers of different sizes serve."""

import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import partial

import pytest

from bench.compute.cluster import workers
from bench.compute.cluster.errors import ClusterError
from bench.compute.executor import open_executor, precision_for_new_features
from bench.compute.shares import Hardware
from bench.spec.errors import SettingsError
from bench.workspace.doctor import _cluster
from bench.workspace.layout import Workspace
from bench.workspace.stages import evaluate, features
from tests.compute import jobs
from tests.compute.cluster_support import SET, Cluster, closed_address, outputs, wait_until
from tests.support import CHECKOUT, Shell


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        yield cluster
    finally:
        cluster.close()


@pytest.fixture
def cluster(running, monkeypatch):
    for name, threads in (("small", 1), ("large", 2)):
        if name not in running.workers():
            running.add_worker(name, threads)
    running.shares_done()
    monkeypatch.setenv("BENCH_SCHEDULER", running.address)
    return running


def echo(state, items):
    return items


def test_sweeps_and_permutations_are_the_same_on_workers(cluster, tmp_path, monkeypatch):
    for job in (
        lambda _: jobs.permutations(monkeypatch),
        partial(jobs.sweep, monkeypatch=monkeypatch),
    ):
        spread = job(tmp_path / "spread")
        assert all(cluster.shares_done().values())
        with monkeypatch.context() as local:
            local.setenv("BENCH_SCHEDULER", " ")
            assert job(tmp_path / "local") == spread
        assert not any(cluster.shares_done().values())


def test_doctor_lists_the_workers_and_the_slowest_sets_the_precision(cluster, monkeypatch):
    found = {each.name: each for each in _cluster()}
    assert found[cluster.address][2:] == ("pass", "2 workers, same version")
    assert found[cluster.workers()["large"]].detail.startswith("cpu, 2 cores")
    small, large = (cluster.workers()[name] for name in ("small", "large"))
    checked = dict.fromkeys((small, large), Hardware(1))
    monkeypatch.setattr(workers.Workers, "_look", lambda connection: checked)
    for other, common in (("bfloat16", "bfloat16"), ("float32", "float32")):
        monkeypatch.setitem(checked, small, checked[small]._replace(precision="bfloat16"))
        monkeypatch.setitem(checked, large, checked[large]._replace(precision=other))
        assert precision_for_new_features() == common
    monkeypatch.setitem(checked, large, checked[large]._replace(devices=("cuda:0",)))
    with pytest.raises(ClusterError, match=r"mix cpu .* and cuda"):
        precision_for_new_features()


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_or_a_kill_stops_the_work_on_the_workers(cluster, tmp_path, sent):
    code = """if True:
        import pathlib, signal, sys
        from bench.compute.executor import open_executor
        from tests.compute.cluster_support import until_cancelled
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with open_executor(lambda folder=pathlib.Path(sys.argv[1]): folder) as executor:
            list(executor.run(until_cancelled, range(9)))
    """
    command = [sys.executable, "-c", code, tmp_path]
    with subprocess.Popen(command, cwd=CHECKOUT, stderr=subprocess.DEVNULL) as client:
        try:
            wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        finally:
            client.send_signal(sent)
    wait_until(lambda: not list(tmp_path.iterdir()), 30)
    assert cluster.shares_done() == {"small": 1, "large": 1}


def test_a_job_leaves_no_connection_here_and_nothing_on_the_workers(cluster):
    clients = cluster.clients()
    with open_executor(int) as executor:
        assert executor.device_count() == 2
        assert sorted(executor.run(echo, range(9))) == list(range(9))
        assert cluster.jobs_held() == 2
    wait_until(lambda: not cluster.jobs_held() and cluster.clients() <= clients, 30)


@pytest.mark.parametrize(("fault", "told"), [(SettingsError,) * 2, (OSError, ClusterError)])
def test_an_error_on_a_worker_names_it_and_keeps_its_exit_status(cluster, fault, told):
    def prepare():
        raise fault("the cause")

    with (
        pytest.raises(told, match=r"On the worker tcp://127.0.0.1:\d+: the cause"),
        open_executor(prepare) as executor,
    ):
        list(executor.run(echo, [1]))


def test_a_worker_that_lacks_a_file_is_named_and_finished_bags_are_kept(
    cluster, registered, tmp_path, monkeypatch, capsys
):
    if sys.platform != "linux":
        pytest.skip("uses /proc for a file that only this process can see")
    workspace = Workspace(shutil.copytree(registered, tmp_path / "study"))
    monkeypatch.chdir(tmp_path)
    last = workspace.root / "images/9.png"
    last.rename(tmp_path / "own disk.png")
    last.symlink_to("/proc/self/cwd/own disk.png")
    slug = SET + "whole"
    with pytest.raises(ClusterError, match=r"worker tcp://\S+ cannot read \S+images/9.png"):
        features.run(workspace, slug)
    (tmp_path / "own disk.png").replace(last)
    capsys.readouterr()
    features.run(workspace, slug)
    assert int(capsys.readouterr().err.split(" cached")[0].split()[-1]) >= 10


def test_a_worker_of_another_version_is_refused(cluster, tmp_path):
    shutil.copytree(CHECKOUT / "bench", tmp_path / "bench")
    with (tmp_path / "bench/heads/adam.py").open("a") as file:
        file.write("WARM_UP = 0.2\n")
    address = cluster.add_worker("other", PYTHONPATH=tmp_path)
    try:
        with pytest.raises(ClusterError) as refusal, open_executor(int) as executor:
            list(executor.run(echo, [1]))
        assert f"{address} runs another version: foldwise" in str(refusal.value)
    finally:
        cluster.kill("other")


def test_dvc_repro_stores_the_same_bytes_on_workers_even_if_one_is_killed(
    cluster, registered, tmp_path, monkeypatch
):
    spread = Shell(shutil.copytree(registered, tmp_path / "spread"))
    local = shutil.copytree(registered, tmp_path / "local")
    spread.repro("evaluate@linear")
    assert min(cluster.shares_done().values()) > 3
    cluster.doom("large", share=2)
    spread.repro("evaluate@attention")
    assert cluster.processes.pop("large").wait(60) == -signal.SIGKILL

    monkeypatch.delenv("BENCH_SCHEDULER")
    assert spread.repro("evaluate@linear", "evaluate@attention") == ["inventory"]
    for view in ("whole", "tiles"):
        features.run(Workspace(local), SET + view)
    for name in ("linear", "attention"):
        evaluate.run(Workspace(local), name)
    assert outputs(spread.folder) == outputs(local) and len(outputs(local)) > 15


def test_losing_every_worker_or_the_scheduler_is_an_error(running, monkeypatch):
    """The last test of this cluster."""
    monkeypatch.setenv("BENCH_SCHEDULER", running.address)
    monkeypatch.setattr(workers, "SECONDS_WITHOUT_WORKERS", 0.3)
    if not running.workers():
        running.add_worker("small")
    with open_executor(int) as executor:
        results = executor.run(echo, range(99))
        next(results)
        time.sleep(0.5)  # for the next share to finish unread
        for name in running.workers():
            running.kill(name)
        with pytest.raises(ClusterError, match="has no workers"):
            list(results)
        running.kill("scheduler")
        with pytest.raises(ClusterError, match=r"connection .* was lost"):
            list(executor.run(echo, range(9)))


def test_an_unreachable_scheduler_fails_the_stage_with_its_cause(registered, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_SCHEDULER", address := closed_address())
    shell = Shell(shutil.copytree(registered, tmp_path / "study"))
    said = shell.bench("stage", "features", SET + "whole", status=1).stderr
    assert f"no Dask scheduler answers at {address}" in said and "refused" in said
    assert "withdraw" not in said


def test_a_port_that_is_open_but_silent_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_TO_CONNECT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("BENCH_SCHEDULER", f"127.0.0.1:{server.getsockname()[1]}")
        with pytest.raises(ClusterError, match=r"no Dask scheduler answers .*timed out"):
            precision_for_new_features()


@pytest.mark.parametrize("typed", ["127.0.0.1:port", "htp://127.0.0.1:1"])
def test_what_is_no_address_is_refused(monkeypatch, typed):
    monkeypatch.setenv("BENCH_SCHEDULER", typed)
    with pytest.raises(SettingsError, match="no address of a Dask scheduler"):
        precision_for_new_features()
