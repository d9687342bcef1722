"""Objects as they travel between the client and the workers. The scheduler sees only bytes."""

import io
import pickle
import sys
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle


class Parcel(NamedTuple):
    content: bytes
    paths: list[str]  # that it names, and that exist where it was packed

    def opened(self) -> Any:
        return pickle.loads(self.content)


def pack(value: Any) -> Parcel:
    packer = _Packer(content := io.BytesIO())
    packer.dump(value)
    return Parcel(content.getvalue(), sorted(str(each) for each in packer.paths if each.exists()))


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.paths: set[Path] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):
            self.paths.add(path := value.absolute())
            return Path, (str(path),)
        if (torch := sys.modules.get("torch")) and type(value) is torch.Tensor:
            # The other side may have no GPU, and a view would bring all of its storage along.
            return value.detach().cpu().clone().__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return super().reducer_override(value)
