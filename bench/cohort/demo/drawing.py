"""Draws a field that looks like p53 immunohistochemistry of the fallopian tube.

Folds of stroma are lined by ribbons of blue nuclei, and one run of a ribbon is brown. Each stain is
drawn as a density map, and the two are mixed by the Beer-Lambert law.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from bench.cohort.demo.plan import Picture, plan_cohort
from bench.compute.progress import track
from bench.compute.threads import threaded_map
from bench.images.stains import DAB, HAEMATOXYLIN
from bench.stats.arrays import Floats

WIDTH, HEIGHT = 672, 448
OVERSAMPLING = 2
_CIRCLE = np.exp(2j * np.pi * np.arange(12) / 12)

Points = np.ndarray  # complex: x + iy


def write_cohort(folder: Path, seed: int) -> None:
    def write(picture: Picture) -> None:
        draw_field(picture).save(folder / picture.name, compress_level=1)

    pictures = plan_cohort(seed)
    for _ in track(threaded_map(write, pictures), len(pictures), "Drawing the synthetic cohort"):
        pass


def draw_field(picture: Picture) -> Image.Image:
    patient = np.random.default_rng(picture.patient_seed)
    random = np.random.default_rng(picture.field_seed)
    blue, brown = _Stain(), _Stain()
    scale, scatter = patient.uniform(0.85, 1.2), patient.uniform(0.01, 0.09)

    ribbons = [
        ribbon
        for height in (0.26, 0.74)
        for ribbon in _draw_fold(blue, height * HEIGHT, scale, picture.count, random)
    ]
    lesion = random.integers(len(ribbons))
    for number, ribbon in enumerate(ribbons):
        spare = len(ribbon) - picture.count
        start = int(spare * random.uniform(0.2, 0.8)) if number == lesion else len(ribbon)
        across = 1j * _heading(ribbon)
        for at, (centre, axis) in enumerate(zip(ribbon, across, strict=True)):
            centre += axis * random.normal(0, 1.8)
            axis *= np.exp(1j * random.normal(0, 0.15)) * scale * random.uniform(4.5, 6.5)
            in_run = start <= at < start + picture.count
            # Alike under brown and elsewhere, so that nothing but DAB shows the run.
            blue.nucleus(centre, axis, random.uniform(0.4, 0.65))
            if in_run:
                brown.nucleus(centre, axis, random.uniform(0.65, 1))
            elif random.random() < scatter:  # normal p53 stains a few nuclei, weakly
                brown.nucleus(centre, axis, random.uniform(0.1, 0.45))

    density = np.zeros((HEIGHT, WIDTH, 3), np.float32)
    for stain, colour, strength in ((blue, HAEMATOXYLIN, 1.5), (brown, DAB, 2.3)):
        cast = colour * patient.uniform(0.94, 1.06, 3) * strength * patient.uniform(0.7, 1.25)
        grain = 1 + 0.16 * random.standard_normal((HEIGHT, WIDTH), np.float32)
        density += stain.density(grain, 0.5 + picture.defocus)[..., None] * cast.astype(np.float32)
    glass = (patient.uniform(240, 248) + patient.uniform(-3, 3, 3)).astype(np.float32)
    return Image.fromarray((glass * np.exp(-density)).astype(np.uint8))


class _Stain:
    def __init__(self) -> None:
        self._map = Image.new("L", (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING))
        self._pen = ImageDraw.Draw(self._map)

    def fill(self, outline: Points, amount: float) -> None:
        self._pen.polygon((outline * OVERSAMPLING).view(np.float64).tolist(), int(255 * amount))

    def nucleus(self, centre: complex, long_axis: complex, amount: float) -> None:
        self.fill(centre + long_axis * (_CIRCLE.real + 0.46j * _CIRCLE.imag), amount)

    def density(self, grain: Floats, blur: float) -> Floats:
        grainy = np.clip(np.asarray(self._map.reduce(OVERSAMPLING)) * grain, 0, 255)
        blurred = Image.fromarray(grainy.astype(np.uint8)).filter(ImageFilter.GaussianBlur(blur))
        return np.asarray(blurred, np.float32) / 255


def _draw_fold(
    blue: _Stain, height: float, scale: float, count: int, random: np.random.Generator
) -> list[Points]:
    """Draws a fold's stroma. Returns the centres of the nuclei along its two edges."""
    x = np.linspace(0, WIDTH, 400)

    def wave(amplitude: float, shortest: float, longest: float) -> Floats:
        period = random.uniform(shortest, longest)
        return amplitude * np.sin(2 * np.pi * (x / period + random.random()))

    spine = height + wave(random.uniform(15, 32), 300, 600)
    upper, lower = (
        x + 1j * (spine + side * (48 + wave(random.uniform(12, 21), 85, 130) + wave(7, 170, 260)))
        for side in (-1, 1)
    )
    for margin, amount in ((12, 0.2), (-9, 0.11)):
        rim = [
            edge + 1j * side * margin * _heading(edge) for edge, side in ((upper, -1), (lower, 1))
        ]
        blue.fill(np.concatenate([rim[0], rim[1][::-1]]), amount)
    for at in random.integers(len(x), size=170):
        centre = upper[at] + (lower[at] - upper[at]) * random.uniform(0.2, 0.8)
        axis = np.exp(1j * random.normal(0, 0.6)) * random.uniform(2.5, 5)
        blue.nucleus(centre, axis, random.uniform(0.3, 0.6))
    return [_spaced_along(edge, 5.6 * scale, at_least=count + 8) for edge in (upper, lower)]


def _heading(curve: Points) -> Points:
    step = np.gradient(curve)
    return step / np.abs(step)


def _spaced_along(curve: Points, spacing: float, at_least: int) -> Points:
    travelled = np.concatenate([[0], np.cumsum(np.abs(np.diff(curve)))])
    stops = np.linspace(0, travelled[-1], max(at_least, int(travelled[-1] / spacing)))
    return np.interp(stops, travelled, curve)
