"""What a cheap wide camera adds to the true picture of a shiny floor."""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.geometry import Floats, Pixels


class Lens(NamedTuple):
    barrel: float  # how much larger the middle is than a pinhole would show it
    vignette: float  # share of the light that the corners lose
    blur: float  # in 160ths of the width
    lamps: Floats  # rows of bearing, angle below the horizon, size (all in radians) and brightness of a reflection


def random_lens(rng: np.random.Generator) -> Lens:
    lamps = rng.uniform((0, 0.1, 0.02, 40), (math.tau, 0.8, 0.16, 260), (rng.choice([0, 0, 3, 6, 10]), 4))
    return Lens(max(rng.uniform(-0.15, 0.3), 0.0), rng.uniform(0, 0.45), max(rng.uniform(-0.6, 1.0), 0.0), lamps)


@lru_cache(maxsize=8)
def _maps(width: int, height: int, barrel: float, vignette: float) -> tuple[NDArray[np.float32], Pixels]:
    middle = np.array([width - 1, height - 1]) / 2
    offsets = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1) - middle
    squared = np.square(offsets).sum(axis=-1, keepdims=True) / np.square(middle).sum()
    source = middle + offsets * (1 + barrel * squared) / (1 + barrel)
    return source.astype(np.float32), np.repeat(255 * (1 - vignette * squared), 3, axis=-1).astype(np.uint8)


def through(lens: Lens, rgb: Pixels, to_pixels: Floats) -> Pixels:
    """`to_pixels` takes a direction on the map to homogeneous pixels."""
    height, width, _ = rgb.shape
    image: cv2.typing.MatLike = rgb
    for bearing, down, size, brightness in lens.lamps:
        x, y, depth = to_pixels @ (math.cos(bearing), math.sin(bearing), -math.tan(down))
        if depth > 0.5:
            across = np.exp(-np.square((np.arange(width) - x / depth) / (0.5 * size * width)))
            along = np.exp(-np.square((np.arange(height) - y / depth) / (0.6 * size * width)))
            glare = cv2.convertScaleAbs(np.outer(along, across * brightness))
            image = cv2.add(image, cv2.cvtColor(glare, cv2.COLOR_GRAY2RGB))
    source, gain = _maps(width, height, lens.barrel, lens.vignette)
    image = cv2.remap(image, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    if lens.blur > 0.3:
        image = cv2.GaussianBlur(image, (0, 0), lens.blur * width / 160)
    return np.asarray(cv2.multiply(image, gain, scale=1 / 255))
