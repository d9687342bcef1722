"""Where torch runs, and in which precision."""

import gc
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch

from bench.compute.place import current_place, placed
from bench.compute.threads import Item, Result, core_count, threaded_map
from bench.spec.errors import SettingsError

# Held by code that seeds or draws from torch's one global generator, since devices are threads.
GLOBAL_RANDOM = threading.RLock()
# More than the scratch space that a GPU's libraries keep. A collection costs tenths of a second.
BYTES_WORTH_COLLECTING = 512 << 20


def all_devices() -> list[torch.device]:
    """Every CUDA device, or else MPS or the CPU, unless BENCH_DEVICE lists others."""
    if not (chosen := os.environ.get("BENCH_DEVICE", "").strip()):
        if torch.cuda.is_available():
            return _named("cuda")
        return [torch.device("mps" if torch.backends.mps.is_available() else "cpu")]
    names = chosen.lower().replace(",", " ").split() or [chosen]
    devices = list(dict.fromkeys(device for name in names for device in _named(name)))
    if len({device.type for device in devices}) > 1:
        raise SettingsError(f'BENCH_DEVICE: "{chosen}" mixes kinds of device. List one kind.')
    return devices


def _named(name: str) -> list[torch.device]:
    gpus = [torch.device("cuda", at) for at in range(torch.cuda.device_count())]
    try:
        device = torch.device(name)
        if device.type == "cuda":
            found = [gpu for gpu in gpus if device.index in (None, gpu.index)]
        else:
            present = device.type == "cpu" or (name == "mps" and torch.backends.mps.is_available())
            found = [device] * present
    except RuntimeError:
        found = []
    if not found:
        choices = ", ".join(["cpu", *map(str, gpus), *["mps"] * torch.backends.mps.is_available()])
        raise SettingsError(
            f'BENCH_DEVICE: "{name}" is not available here. Unset it, or use {choices}.'
        )
    return found


def pick_device() -> torch.device:
    """The one that the executor gave this thread, or else the first. Sizes torch's thread pool."""
    _settle()
    given = current_place().device
    device = torch.device(given) if given else all_devices()[0]
    if device.type == "cuda":
        # By default, float32 convolutions keep 10 of their 23 bits, and differ from run to run.
        torch.backends.cudnn.allow_tf32, torch.backends.cudnn.deterministic = False, True
    return device


def device_with_float64() -> torch.device:
    """Where heads train. MPS has no float64."""
    device = pick_device()
    return device if device.type == "cuda" else torch.device("cpu")


def fastest_precision(device: torch.device) -> str:
    """bfloat16 where the hardware has it. float16 can overflow, so it is never chosen."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def free_bytes(device: torch.device) -> int:
    import psutil

    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available


def release_gpus() -> None:
    """Torch keeps freed memory, which `free_bytes` and other processes would see as taken."""
    if torch.cuda.is_initialized():
        held = map(torch.cuda.memory_allocated, range(torch.cuda.device_count()))
        if max(held) > BYTES_WORTH_COLLECTING:
            gc.collect()
        torch.cuda.empty_cache()


@contextmanager
def on_one_core() -> Iterator[None]:
    """Threads split a sum between them, so its rounding would depend on the machine's cores."""
    try:
        with placed(cores=1):
            _settle()
            yield
    finally:
        _settle()


def in_streams(
    work: Callable[[Item], Result], items: Iterable[Item], streams: int
) -> Iterator[Result]:
    """Maps torch work over threads that have one core each.

    One thread's Python then runs during another's arithmetic, and no core waits at a barrier.
    """

    def on_its_core(item: Item) -> Result:
        with placed(cores=1):
            _settle()
            return work(item)

    try:
        yield from threaded_map(on_its_core, items, streams)
    finally:
        torch.set_num_threads(core_count())  # which is also the default for new threads


def _settle() -> None:
    """Torch keeps both settings for each thread."""
    if torch.get_num_threads() != core_count():
        torch.set_num_threads(core_count())
    if (device := current_place().device) and device.startswith("cuda"):
        torch.cuda.set_device(device)
