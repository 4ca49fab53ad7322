"""Reads image files, and the road masks among them."""

import os

import numpy as np

from lanekeep.driving.geometry import Pixels
from lanekeep.driving.images import decode_picture
from lanekeep.driving.preprocess import ROAD_LINE_RGB, ROAD_RGB
from lanekeep.errors import LanekeepError

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
MAX_FILE_BYTES = 64 * 2**20


def read_picture(file: str, mask: bool) -> Pixels:
    """An empty name is a file that was not found."""
    rgb = decode_picture(np.fromfile(file, np.uint8, min(os.stat(file).st_size, MAX_FILE_BYTES)), file)  # noqa: PTH116
    return _in_palette(rgb) if mask else rgb


def _in_palette(rgb: Pixels) -> Pixels:
    """From a white road on black, or from CARLA's colours, which JPEG may have blurred."""
    palette = np.zeros_like(rgb)
    if np.ptp(rgb[::4, ::4], axis=2).max() < 16:
        palette[rgb[..., 0] > (127 if rgb.max() > 1 else 0)] = ROAD_RGB
    else:
        for colour in (ROAD_RGB, ROAD_LINE_RGB):
            palette[np.abs(rgb - np.array(colour, np.int16)).max(axis=2) < 24] = colour
    if not palette.any():
        raise LanekeepError("the mask shows no road, in white or in CARLA's colour")
    return palette
