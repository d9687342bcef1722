"""Where torch runs, and in which precision."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator

import torch

from bench.compute.threads import Item, Result, core_count, threaded_map
from bench.spec.errors import SettingsError


def pick_device() -> torch.device:
    """CUDA or MPS where present, unless BENCH_DEVICE names another. Sizes torch's thread pool."""
    if threading.current_thread() is threading.main_thread():  # a stream keeps its share
        torch.set_num_threads(core_count())
    if chosen := os.environ.get("BENCH_DEVICE"):
        try:
            return torch.empty(0, device=chosen).device
        except (RuntimeError, AssertionError):
            raise SettingsError(
                f'BENCH_DEVICE: "{chosen}" is not available here. Unset it, or use cpu.'
            ) from None
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def device_with_float64() -> torch.device:
    """Where heads train. MPS has no float64."""
    device = pick_device()
    return device if device.type == "cuda" else torch.device("cpu")


def fastest_precision(device: torch.device) -> str:
    """bfloat16 where the hardware has it. float16 can overflow, so it is never chosen."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def in_streams(
    work: Callable[[Item], Result], items: Iterable[Item], streams: int
) -> Iterator[Result]:
    """Maps torch work over threads that divide the cores between them.

    One thread's Python then runs during another's arithmetic, and no core waits at a barrier.
    """
    cores = core_count()
    streams = max(1, min(streams, cores))

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call sets its pool up, from the shared default
        torch.set_num_threads(cores // streams)

    try:
        yield from threaded_map(work, items, streams, take_share)
    finally:
        torch.set_num_threads(cores)
