"""CPU devices with an index stand in for a machine's GPUs."""

import gc
import subprocess
import sys
import threading
import time
import weakref
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bench.compute.devices import all_devices, in_streams, pick_device
from bench.compute.executor import open_executor, precision_for_new_features
from bench.compute.place import placed
from bench.compute.shares import Hardware, Shares
from bench.compute.threads import core_count
from bench.heads.learner import Learner
from bench.spec.errors import BenchError, SettingsError
from tests.compute import jobs
from tests.compute.cluster_support import closed_address, until_cancelled, wait_until

THREE = "cpu:0, cpu:1,cpu:2"


@given(
    st.lists(st.floats(0.01, 9), max_size=60),
    st.integers(1, 16),
    st.integers(1, 9),
    st.sampled_from(["cpu", "cuda:0"]),
)
def test_shares_hold_each_item_once_and_neither_starve_nor_overfill(loads, cores, devices, name):
    shares, taken = Shares(range(len(loads)), lambda at, kind: loads[at]), []
    while shares:
        taken.append(shares.take(Hardware(cores, (name,)), devices))
    assert [at for share in taken for at in share] == list(range(len(loads)))
    for share in taken:
        assert 0 < len(share) < len(loads) / devices + 1
        assert sum(loads[at] for at in share[:-1]) < (cores if name == "cpu" else 1) + 1e-9


def test_each_device_prepares_once_and_keeps_its_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("BENCH_DEVICE", THREE)
    prepared, together = [], threading.Barrier(3, timeout=60)

    def prepare():
        prepared.append(device := pick_device())
        together.wait()
        return device

    def work(own, items):
        nested = in_streams(lambda item: (pick_device(), torch.get_num_threads()), items, 2)
        return [(item, own, core_count(), *seen) for item, seen in zip(items, nested, strict=True)]

    with placed(cores=7), open_executor(prepare) as executor:
        results = [*executor.run(work, range(20)), *executor.run(work, range(20, 40))]
    assert sorted(map(str, prepared)) == ["cpu:0", "cpu:1", "cpu:2"]
    assert sorted(each[0] for each in results) == list(range(40))
    assert {each[1:] for each in results} == {(own, 2, own, 1) for own in prepared}


@pytest.mark.parametrize("fault", [BenchError, KeyboardInterrupt])
def test_a_failure_or_ctrl_c_stops_the_other_devices(monkeypatch, tmp_path, fault):
    monkeypatch.setenv("BENCH_DEVICE", THREE)

    def work(folder, items):
        if items != [2]:
            until_cancelled(folder, items)
        wait_until(lambda: len(list(folder.iterdir())) == 2)
        if fault is BenchError:
            raise BenchError("on a device")
        yield "done"

    with pytest.raises(fault), open_executor(lambda: tmp_path) as executor:
        for _ in executor.run(work, range(3)):
            raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("job", ["linear", "attention", "permutations", "sweep"])
def test_results_do_not_depend_on_the_cores_or_the_devices(job, monkeypatch, tmp_path):
    results = []
    for cores, devices in ((1, "cpu"), (5, "cpu"), (3, THREE)):
        monkeypatch.setenv("BENCH_DEVICE", devices)
        run = {
            "linear": partial(jobs.evaluation, jobs.LINEAR),
            "attention": partial(jobs.evaluation, jobs.ATTENTION),
            "permutations": partial(jobs.permutations, monkeypatch),
            "sweep": partial(jobs.sweep, tmp_path / str(cores), monkeypatch),
        }[job]
        with placed(cores=cores):
            results.append(run())
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("job", [jobs.LINEAR, jobs.ATTENTION])
def test_a_trainer_is_freed_as_its_job_ends(job, monkeypatch):
    made, make = [], Learner.trainer

    def watched(*given):
        made.append(weakref.ref(trainer := make(*given)))
        return trainer

    monkeypatch.setattr(Learner, "trainer", watched)
    gc.disable()
    try:
        jobs.evaluation(job)
        assert [each() for each in made] == [None]
    finally:
        gc.enable()
    assert torch.get_num_threads() == core_count()


def test_no_device_works_until_all_have_prepared_and_a_failure_to_is_told(monkeypatch):
    monkeypatch.setenv("BENCH_DEVICE", THREE)
    events = []

    def prepare():
        time.sleep(0.1 * pick_device().index)
        events.append("prepared")
        if pick_device().index == 1:
            raise BenchError("no room")

    with pytest.raises(BenchError, match="no room"), open_executor(prepare) as executor:
        list(executor.run(lambda *given: events.append("worked") or [], range(3)))
    assert events[:3] == ["prepared"] * 3


def test_a_sweep_of_seconds_stays_on_this_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("BENCH_SCHEDULER", closed_address())
    with placed(cores=1):
        assert len(jobs.sweep(tmp_path, monkeypatch, timed=True)) == 12


@pytest.mark.parametrize(
    ("typed", "indices"),
    [("", [0, 1, 2]), ("CUDA", [0, 1, 2]), (" cuda:2, cuda:0 cuda:2", [2, 0]), ("cuda:1", [1])],
)
def test_every_gpu_is_used_unless_some_are_listed(monkeypatch, typed, indices):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: (9 - gpu.index, 0))
    monkeypatch.setenv("BENCH_DEVICE", typed)
    assert all_devices() == [torch.device("cuda", at) for at in indices]
    assert precision_for_new_features() == ("float32" if 2 in indices else "bfloat16")


@pytest.mark.parametrize("typed", ["cuda:99", "gpu", "0,1", ",", "meta", "cpu,cuda:0"])
def test_a_wrong_device_is_refused(monkeypatch, typed):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("BENCH_DEVICE", typed)
    with pytest.raises(SettingsError, match=r"BENCH_DEVICE: .*(use cpu, cuda:0|mixes kinds)"):
        all_devices()


def test_a_local_run_loads_no_dask_and_stain_measures_no_torch():
    code = """if True:
        import sys, bench.workspace.stages.features
        from bench.compute.executor import open_executor
        with open_executor(int, gpus=False) as executor:
            print(*executor.run(lambda zero, items: items, "ab"))
        print({"dask", "distributed", "cloudpickle", "torch"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "a b\nset()\n"
