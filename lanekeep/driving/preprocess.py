"""From a camera frame to the network's input. Training and driving both run this code."""

from typing import Literal

import cv2
import numpy as np
from pydantic import Field, model_validator

from lanekeep.driving.geometry import Camera, Pixels
from lanekeep.errors import LanekeepError
from lanekeep.settings import Settings

# CARLA's palette, in RGB.
ROAD_RGB = (128, 64, 128)
ROAD_LINE_RGB = (157, 234, 50)
_CONVERSIONS = {"bgr": cv2.COLOR_RGB2BGR, "yuv": cv2.COLOR_RGB2YUV, "grey": cv2.COLOR_RGB2GRAY}


class Preprocessing(Settings):
    crop: Literal["top", "road"] = Field("top", description="top cuts crop_top; road cuts at the camera's horizon")
    crop_top: float = Field(0.35, ge=0, le=0.9, description="Share of the rows that is cut from the top")
    crop_bottom: float = Field(0.0, ge=0, le=0.9, description="... and from the bottom")
    width: int = Field(160, ge=8, le=1024, description="Width of the network's input")
    height: int = Field(64, ge=8, le=1024, description="Height of the network's input")
    colour: Literal["rgb", "bgr", "yuv", "grey", "mask", "mask_lines"] = Field(
        "rgb", description="A mask is the road in white; mask_lines leaves the painted lines black"
    )

    @model_validator(mode="after")
    def _leaves_rows(self) -> "Preprocessing":
        if self.crop_top + self.crop_bottom > 0.9:
            raise ValueError("crop_top and crop_bottom must leave a tenth of the frame")
        return self

    def first_row(self, camera: Camera) -> int:
        if self.crop == "road":
            return round(min(camera.horizon_row, (0.9 - self.crop_bottom) * camera.height))
        return round(self.crop_top * camera.height)

    def rows(self, camera: Camera) -> slice:
        return slice(self.first_row(camera), round((1 - self.crop_bottom) * camera.height))

    @property
    def sensor(self) -> Literal["rgb", "segmentation"]:
        return "segmentation" if self.colour.startswith("mask") else "rgb"

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, 3 if self.colour in ("rgb", "bgr", "yuv") else 1


def fit(rgb: Pixels, camera: Camera, rows: slice = slice(None)) -> Pixels:
    """These rows of the frame at the camera's size. Another aspect is another view, and is refused."""
    if not isinstance(rgb, np.ndarray) or rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        found = f"{rgb.dtype} {rgb.shape}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
        raise LanekeepError(f"a frame must be a uint8 array of height x width x 3, not {found}")
    height, width = rgb.shape[:2]
    if (width, height) == (camera.width, camera.height):
        return rgb[rows]
    if not rgb.size or not camera.has_aspect(width, height):
        raise LanekeepError(
            f"a {width}x{height} frame does not have the aspect of the {camera.width}x{camera.height} camera"
        )
    # Blending would make colours that belong to no class.
    method = cv2.INTER_NEAREST_EXACT if camera.sensor == "segmentation" else cv2.INTER_AREA
    (top, bottom, _), factor = rows.indices(camera.height), height // camera.height
    if height == factor * camera.height:  # then rows that are cut need not be shrunk first
        return np.asarray(
            cv2.resize(rgb[top * factor : bottom * factor], (camera.width, bottom - top), interpolation=method)
        )
    return np.asarray(cv2.resize(rgb, (camera.width, camera.height), interpolation=method)[rows])


def prepare(rgb: Pixels, camera: Camera, steps: Preprocessing) -> Pixels:
    return prepare_cropped(fit(rgb, camera, steps.rows(camera)), steps)


def prepare_cropped(rgb: Pixels, steps: Preprocessing) -> Pixels:
    image: cv2.typing.MatLike = rgb
    if steps.sensor == "segmentation":
        road = cv2.inRange(image, np.array(ROAD_RGB), np.array(ROAD_RGB))
        if steps.colour == "mask":
            road = cv2.bitwise_or(road, cv2.inRange(image, np.array(ROAD_LINE_RGB), np.array(ROAD_LINE_RGB)))
        image = road
    # Linear is several times faster, but skips pixels once it shrinks by more than half.
    shrinks_much = image.shape[1] > 2 * steps.width or image.shape[0] > 2 * steps.height
    method = cv2.INTER_AREA if shrinks_much else cv2.INTER_LINEAR
    if image.shape[:2] != (steps.height, steps.width):
        image = cv2.resize(image, (steps.width, steps.height), interpolation=method)
    if steps.colour in _CONVERSIONS:
        image = cv2.cvtColor(image, _CONVERSIONS[steps.colour])
    return np.asarray(image, np.uint8).reshape(steps.shape)
