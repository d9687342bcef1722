"""Copies of each kind, and cheap distinct images to hide them among."""

import io
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

Random = np.random.Generator
Turn = Image.Transpose


def saved_again(image: Image.Image, random: Random) -> Image.Image:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=int(random.integers(30, 91)))
    return Image.open(content).convert("RGB")


def resized(image: Image.Image, random: Random) -> Image.Image:
    factor = 2 ** random.uniform(-1.3, 1)
    return image.resize((round(image.width * factor), round(image.height * factor)))


def stretched(image: Image.Image, random: Random) -> Image.Image:
    """Resized to other proportions, as when a field is made square for a network."""
    return image.resize((round(image.width * random.uniform(0.55, 0.85)), image.height))


def flipped(image: Image.Image, random: Random) -> Image.Image:
    ways = Turn.FLIP_LEFT_RIGHT, Turn.FLIP_TOP_BOTTOM, Turn.TRANSPOSE, Turn.TRANSVERSE
    return image.transpose(ways[random.integers(4)])


def quarter_turned(image: Image.Image, random: Random) -> Image.Image:
    return image.rotate(90 * int(random.integers(1, 4)), expand=True)


def rotated(image: Image.Image, random: Random) -> Image.Image:
    """The corners are cut off or the frame grows, and what is missing is black or white."""
    grow, fill = random.random() < 0.5, str(random.choice(["black", "white"]))
    return image.rotate(random.uniform(0, 360), Image.Resampling.BICUBIC, grow, fillcolor=fill)


def refocused(image: Image.Image, random: Random) -> Image.Image:
    """By 1 to 3 pixels in an image of 224."""
    return image.filter(ImageFilter.GaussianBlur(random.uniform(1, 3) * image.width / 224))


def cropped(image: Image.Image, random: Random) -> Image.Image:
    """Keeps 50 to 90% of the area."""
    area = random.uniform(0.5, 0.9)
    across = area ** random.uniform(0.25, 0.75)
    width, height = round(image.width * across), round(image.height * area / across)
    left, top = random.integers([image.width - width + 1, image.height - height + 1]).tolist()
    return image.crop((left, top, left + width, top + height))


def combined(image: Image.Image, random: Random) -> Image.Image:
    for change in (cropped, flipped, resized, saved_again):
        image = change(image, random)
    return ImageEnhance.Brightness(image).enhance(random.uniform(0.8, 1.1))


KINDS: dict[str, Callable[[Image.Image, Random], Image.Image]] = {
    "saved again": saved_again,
    "resized": resized,
    "stretched": stretched,
    "flipped": flipped,
    "quarter turn": quarter_turned,
    "any angle": rotated,
    "refocused": refocused,
    "cropped": cropped,
    "cropped, flipped, resized, saved and dimmed": combined,
}


def texture(seed: int, side: int = 224) -> Image.Image:
    """Purple blotches of several sizes, different for every seed."""
    random = np.random.default_rng(seed)
    layers = (random.standard_normal((cells, cells), np.float32) for cells in (10, 22, 48))
    depth = sum(cv2.resize(each, (side, side), interpolation=cv2.INTER_CUBIC) for each in layers)
    grey = cv2.convertScaleAbs(np.maximum(150 + 28 * depth, 0))
    return Image.fromarray(cv2.merge([cv2.add(grey, 30), grey, cv2.add(grey, 50)]))


def marked(image: Image.Image, mark: str) -> Image.Image:
    """With what a microscope or its software adds to every field."""
    width, height = image.size
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    light = {"vignette": 1 - 0.35 * (x**2 + y**2), "field stop": x**2 + y**2 < 0.9}.get(mark, 1)
    image = Image.fromarray((np.asarray(image) * np.atleast_3d(light)).astype(np.uint8))
    pen = ImageDraw.Draw(image)
    if mark in ("scale bar", "border"):
        pen.rectangle((0.6 * width, 0.92 * height, 0.94 * width, 0.94 * height), "black")
        pen.text((0.62 * width, 0.82 * height), "100 um", "black", font_size=height // 12)
        pen.text((0.06 * width, 0.05 * height), "H&E 400x", "black", font_size=height // 12)
    if mark == "border":
        pen.rectangle((0, 0, width - 1, height - 1), outline="black", width=width // 25)
    return image


MARKS = ("none", "scale bar", "border", "vignette", "field stop")
