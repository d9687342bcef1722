"""A user's own encoder as an extractor. It is imported only once there is something to encode."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.compute.files import digest, file_digest
from bench.compute.numbers import as_array
from bench.compute.plugins.code import Code
from bench.compute.plugins.seeding import seeded
from bench.features.crops import End, stream_crops
from bench.features.cutting import Work, preprocess
from bench.features.encoders import Preprocessing
from bench.features.store import Entry
from bench.images.sources import Source, is_litter
from bench.images.views import Perturb
from bench.spec.errors import BenchError
from bench.spec.view import View
from bench.stats.arrays import Floats, Integers

# A batch never spans samples, so nothing of one patient can reach another's features.
BATCH_SIZE = 16
_NO_WEIGHTS = re.compile(r"(^|/)(\.|__pycache__/)")
Encode = Callable[[list[Integers]], Any]


def weight_files(path: Path) -> dict[str, Path]:
    """The file itself, or all that is in the folder but hidden files and system litter."""
    if not path.is_dir():
        return {"": path}
    found = {file.relative_to(path).as_posix(): file for file in path.rglob("*") if file.is_file()}
    return {
        name: file
        for name, file in found.items()
        if not (_NO_WEIGHTS.search(name) or any(map(is_litter, name.split("/"))))
    }


def weights_digest(path: Path, hash_of: Callable[[Path], str] = file_digest) -> str:
    hashes = {name: hash_of(file) for name, file in weight_files(path).items()}
    return hashes.get("") or digest(hashes)


@dataclass(frozen=True)
class OwnExtractor:
    code: Code
    source_sha256: str
    options: dict[str, Any]
    weights: Path | None = None
    weights_sha256: str | None = None
    precision: str = "float32"

    @property
    def name(self) -> str:
        return self.code.name

    def description(self) -> dict[str, Any]:
        return self.what_changes_features() | {"training_data": None, "trained_on_tcga": None}

    def what_changes_features(self) -> dict[str, Any]:
        own = {"name": self.name, "source": self.source_sha256, "options": self.options}
        return own | {"weights": {"sha256": self.weights_sha256}}

    def extract(
        self, sources: Iterable[Source], view: View, perturb: Perturb | None
    ) -> Iterator[tuple[Source, Entry | BenchError]]:
        prepare, encode = self._built
        batch: list[Integers] = []
        bag: list[Floats] = []
        width = 0
        for item in stream_crops(sources, view, prepare, perturb):
            if not isinstance(item, End):
                batch.append(item)
            if batch and (isinstance(item, End) or len(batch) == BATCH_SIZE):
                if not width:
                    width = self._tried(encode, batch[0])
                bag.extend(self._encoded(encode, batch, width))
                batch = []
            if isinstance(item, End):
                finite = all(np.isfinite(vector).all() for vector in bag)
                broken = BenchError(f"{self.name} gave NaN or infinity for it")
                yield item.source, item.entry(bag) if finite else broken
                bag = []

    def _tried(self, encode: Encode, crop: Integers) -> int:
        """Its width, once it has given the same features twice."""
        first, second = (self._encoded(encode, [crop], 0) for _ in range(2))
        tolerance = 1e-3 * np.abs(np.nan_to_num(first)).max()
        if not np.allclose(first, second, rtol=0, atol=tolerance, equal_nan=True):
            raise self.code.fault(
                "it gives one image other features each time. Turn off dropout and augmentation."
            )
        return first.shape[1]

    def _encoded(self, encode: Encode, crops: list[Integers], width: int) -> Floats:
        import torch

        with self._code.blamed(), torch.no_grad():
            given = encode(crops)
        try:
            features = as_array(given).astype(np.float32)
        except (ValueError, TypeError):
            raise self.code.fault("it must give numbers, as many for every image.") from None
        if features.ndim == 3 and features.shape[1] == 1:  # each was a batch of one
            features = features[:, 0]
        if features.ndim != 2 or len(features) != len(crops) or not features.size:
            raise self.code.fault(
                f"it gives the shape {features.shape[1:]} for an image. Give one vector."
            )
        if width not in (0, features.shape[1]):
            raise self.code.fault(
                f"it gives {width} values for one image, and {features.shape[1]} for another."
            )
        return features

    @property
    def _code(self) -> Code:
        """A model that it caches in a global must not serve other weights or options."""
        return self.code.apart(digest([self.options, self.weights_sha256]))

    @cached_property
    def _built(self) -> tuple[Work, Encode]:
        import torch

        arguments = self.options | ({"weights": self._checked_weights()} if self.weights else {})
        found = self._code.load()
        with self._code.blamed(), seeded(0):
            if not isinstance(found, torch.nn.Module):
                found = _called(found, arguments)
            elif arguments:
                raise self.code.fault(
                    f"a finished module takes no `{min(arguments)}`. Name what builds it."
                )
            if isinstance(found, torch.nn.Module):
                return self._of_module(found)
        if not callable(found):
            raise self.code.fault(
                f"it gives a {type(found).__name__}. Return a torch module, or a function that "
                "turns an image into a vector."
            )
        return np.asarray, lambda crops: [as_array(found(Image.fromarray(c))).copy() for c in crops]

    def _of_module(self, module: Any) -> tuple[Work, Encode]:
        import torch

        from bench.compute.devices import pick_device

        given = getattr(module, "preprocessing", None)
        if not isinstance(given, Preprocessing):
            raise self.code.fault(
                "say how this module's input is made, since that is never guessed: "
                "`module.preprocessing = bench.Preprocessing(resize=256, crop=224)`."
            )
        device = pick_device()
        module.to(device).float().eval()
        mean, std = (
            255 * torch.tensor(each, device=device)[:, None, None]
            for each in (given.mean, given.std)
        )

        def encode(crops: list[Integers]) -> Any:
            pixels = torch.from_numpy(np.stack(crops)).to(device).permute(0, 3, 1, 2)
            return module(((pixels - mean) / std).contiguous())

        return partial(preprocess, recipe=given), encode

    def _checked_weights(self) -> Path:
        path = Path(str(self.weights))
        if not path.exists() or weights_digest(path) != self.weights_sha256:
            state = (
                "holds other weights than" if path.exists() else "is not here, and held those that"
            )
            raise self.code.fault(
                f"there are images to encode, but {path} {state} this version was submitted with "
                f"(SHA-256 {self.weights_sha256!s:.12}). Put those back, or remove the version "
                "with `bench withdraw --purge`."
            )
        return path


def _called(found: Any, arguments: dict[str, Any]) -> Any:
    """What still needs an argument takes the image. Anything else builds the encoder."""
    if not callable(found):
        return found
    parameters = inspect.signature(found).parameters.values()
    open_ = [p for p in parameters if p.default is p.empty and p.name not in arguments]
    needed = [p.name for p in open_ if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    takes_image = len(needed) == 1 and needed != ["weights"] and not inspect.isclass(found)
    return partial(found, **arguments) if takes_image else found(**arguments)
