"""What this machine, and the cluster if one is named, can do. It needs no workspace."""

import platform
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module
from importlib.metadata import version
from typing import Literal, NamedTuple

from bench.compute.executor import scheduler_address
from bench.compute.shares import Hardware, common_precision
from bench.compute.threads import core_count
from bench.features.access import access_to
from bench.features.catalogue import ENCODERS
from bench.spec.errors import BenchError
from bench.spec.phrases import counted, how_to_install

# Each extra's modules, with the distributions that they come from.
EXTRAS = {
    "slides": {"openslide": "openslide-python", "pyvips": "pyvips"},
    "cluster": {"distributed": "distributed", "dask_jobqueue": "dask-jobqueue"},
}


class Finding(NamedTuple):
    check: str
    name: str
    status: Literal["pass", "warn", "fail"]  # only a wrong setting fails
    detail: str


def examine() -> list[Finding]:
    # The hub is asked about every encoder at once, and answers while torch loads.
    with ThreadPoolExecutor(len(ENCODERS)) as pool:
        weights = pool.map(_weights, ENCODERS)
        return [_software(), *_devices(), *map(_extra, EXTRAS), *_cluster(), *weights]


def _software() -> Finding:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "timm", "dvc"))
    detail = f"{version('foldwise')}, on Python {platform.python_version()} with {libraries}"
    return Finding("version", "foldwise", "pass", detail)


def _devices() -> Iterator[Finding]:
    import psutil
    import torch

    try:
        hardware = Hardware.here()
    except BenchError as error:
        yield Finding("device", "BENCH_DEVICE", "fail", str(error))
        return
    for name in hardware.devices:
        memory = psutil.virtual_memory().total
        if hardware.kind == "cuda":
            gpu = torch.cuda.get_device_properties(name)
            about, memory = gpu.name, gpu.total_memory
        elif hardware.kind == "mps":
            about = "for extraction (heads train on the CPU)"
        else:
            about = f"{counted(core_count(), 'core')}, {torch.backends.cpu.get_cpu_capability()}"
        yield Finding("device", name, "pass", f"{about}, {memory / 2**30:.0f} GiB")
    if shutil.which("nvidia-smi") and not torch.cuda.is_available():
        cause = "sees no GPU" if torch.version.cuda else "was built without CUDA"
        detail = f"an NVIDIA driver is installed, but torch {torch.__version__} {cause}"
        yield Finding("device", "cuda", "warn", detail)
    yield _precision(hardware.precision, "here")


def _precision(precision: str, where: str) -> Finding:
    why = "; bfloat16 is not native on every device" if precision == "float32" else ""
    return Finding("precision", precision, "pass", f"for new feature sets made {where}{why}")


def _extra(name: str) -> Finding:
    try:
        for module in EXTRAS[name]:
            import_module(module)
    except (ImportError, OSError) as error:  # OSError: a module that lacks its C library
        return Finding("extra", name, "warn", f"missing ({error}). {how_to_install(name)}")
    installed = ", ".join(f"{each} {version(each)}" for each in EXTRAS[name].values())
    return Finding("extra", name, "pass", f"installed: {installed}")


def _cluster() -> Iterator[Finding]:
    if not (address := scheduler_address()):
        yield Finding("scheduler", "none", "pass", "BENCH_SCHEDULER is not set, so work runs here")
        return
    try:
        from bench.compute.cluster.workers import Workers

        with closing(Workers(address)) as connection:
            workers = connection.present(patience=0)
    except BenchError as error:
        yield Finding("scheduler", address, "fail", str(error))
        return
    yield Finding("scheduler", address, "pass", f"{counted(len(workers), 'worker')}, same version")
    for worker, own in sorted(workers.items()):
        detail = f"{', '.join(own.devices)}, {counted(own.cores, 'core')}, {own.precision}"
        yield Finding("worker", worker, "pass", detail)
    precision = common_precision([each.precision for each in workers.values()])
    yield _precision(precision, "on the workers")


def _weights(encoder: str) -> Finding:
    state, detail = access_to(ENCODERS[encoder].weights)
    usable = state in ("cached", "downloadable")
    return Finding("weights", encoder, "pass" if usable else "warn", f"{state}: {detail}")
