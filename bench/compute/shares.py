"""Deals a job's items out to devices, a share at a time."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple

from bench.compute.threads import Item, core_count

# The part of one core's turn, or one GPU's, that an item fills. It is told the kind of device.
Load = Callable[[Item, str], float]


def one_turn(item: object, kind: str) -> float:
    return 1


def whole_device(item: object, kind: str) -> float:
    return math.inf


class Hardware(NamedTuple):
    """One machine's, or one worker's."""

    cores: int
    devices: tuple[str, ...] = ("cpu",)
    precision: str = "float32"  # the fastest that all of them have

    @classmethod
    def here(cls, gpus: bool = True) -> "Hardware":
        """Without `gpus`, torch is not loaded."""
        if not gpus:
            return cls(core_count())
        from bench.compute.devices import all_devices, fastest_precision

        devices = all_devices()
        precision = common_precision([fastest_precision(each) for each in devices])
        return cls(core_count(), tuple(map(str, devices)), precision)

    @property
    def kind(self) -> str:
        return self.devices[0].partition(":")[0]

    @property
    def cores_a_device(self) -> int:
        return max(1, self.cores // len(self.devices))


def common_precision(precisions: Sequence[str]) -> str:
    return precisions[0] if len(set(precisions)) == 1 else "float32"


class Shares(Generic[Item]):
    def __init__(self, items: Sequence[Item], load: Load[Item]) -> None:
        self._waiting, self._total, self._load = deque(items), len(items), load

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def take(self, hardware: Hardware, devices_in_all: int) -> list[Item]:
        """A turn's work for one device, but never so much that another would get none."""
        room: float = hardware.cores_a_device if hardware.kind == "cpu" else 1
        share: list[Item] = []
        while self._waiting and room > 0 and len(share) < self._total / devices_in_all:
            share.append(self._waiting.popleft())
            room -= self._load(share[-1], hardware.kind)
        return share
