"""Shows what one camera sees as another would have seen it, exactly so for a flat road."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.geometry import TO_OPENCV, Camera, Pixels
from lanekeep.driving.model import ModelInfo
from lanekeep.driving.preprocess import fit, prepare
from lanekeep.errors import LanekeepError

MAX_SCALE = 4  # between the cameras' heights
UNSEEN = 112  # the grey that stands where the other camera does not see


def view_in(source: Camera, target: Camera) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """For each of the target's pixels: the x and y of the source's pixel, and whether it has one."""
    columns, rows = np.meshgrid(np.arange(target.width) + 0.5, np.arange(target.height) + 0.5)
    rays = np.stack([columns, rows, np.ones_like(rows)], axis=-1) @ np.linalg.inv(target.projection()).T
    # Rays above the horizon meet nothing nearby, so the step between the cameras does not move them.
    nearness = np.maximum(-rays[..., 2:], 0) / target.up_m
    step = np.array([target.forward_m - source.forward_m, 0, target.up_m - source.up_m])
    seen = (rays + nearness * step) @ source.projection().T
    xy = seen[..., :2] / np.maximum(seen[..., 2:], 1e-6)
    inside = ((xy >= 0) & (xy <= (source.width, source.height))).all(axis=-1) & (seen[..., 2] > 0)
    return np.ascontiguousarray(np.moveaxis(xy - 0.5, -1, 0).clip(-1, 1e4), np.float32), inside


class Warp:
    def __init__(self, source: Camera, model: ModelInfo) -> None:
        """Refuses a source that sees less of the model's view than the model has learnt to do with."""
        self._source = target = model.rig.camera
        if source.sensor != target.sensor:
            raise LanekeepError(f"the model needs a {target.sensor} camera, and this one is {source.sensor}")
        self._map, self._model = None, model
        # A model whose camera was never measured is taken to be back on that camera, wherever it is.
        if target.same_view(source) or model.rig.camera_known != "measured":
            if not target.has_aspect(source.width, source.height):
                raise LanekeepError(
                    f"the camera is {source.width}x{source.height}, and the model's was {target.width}x{target.height}"
                    "; the place of that one is unknown, so the frames cannot be warped"
                )
            return

        if not 1 / MAX_SCALE < source.up_m / target.up_m < MAX_SCALE:
            raise LanekeepError(
                f"the model is for a car of another size: its camera is {target.up_m:.2f} m up, "
                f"and this one {source.up_m:.2f} m"
            )
        # Shrinking first, to about the target's pixels per degree, keeps thin lines from aliasing.
        factor = max(int(source.focal_px / target.focal_px / 1.4), 1)
        self._source = source.changed(width=round(source.width / factor), height=round(source.height / factor))
        self._map, inside = view_in(self._source, target)
        self._unseen = ~inside
        coverage = inside[model.preprocessing.first_row(target) :].mean()
        if coverage < model.min_coverage:
            raise LanekeepError(
                f"the camera ({source.describe()}) sees {coverage:.0%} of the model's view ({target.describe()}), "
                f"and the model needs {model.min_coverage:.0%}; remount the camera, or train a model for it"
            )

    def prepared(self, rgb: Pixels) -> Pixels:
        """The model's input."""
        return prepare(rgb if self._map is None else self(rgb), self._model.rig.camera, self._model.preprocessing)

    def __call__(self, rgb: Pixels) -> Pixels:
        image = fit(rgb, self._source)
        if self._map is None:
            return image
        x, y = self._map
        method = cv2.INTER_NEAREST if self._source.sensor == "segmentation" else cv2.INTER_LINEAR
        warped: Pixels = np.asarray(cv2.remap(image, x, y, method, borderMode=cv2.BORDER_REPLICATE))
        warped[self._unseen] = UNSEEN
        return warped


class Viewpoint:
    """A frame as it would look from a moved pose."""

    def __init__(self, camera: Camera) -> None:
        self._planes = TO_OPENCV @ camera.projection(), TO_OPENCV @ camera.ground_to_pixels()
        self._back = [np.linalg.inv(plane) for plane in self._planes]
        self._horizon = round(camera.horizon_row)
        self._flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if camera.sensor == "rgb" else cv2.INTER_NEAREST)

    def view(self, frame: Pixels, left_m: float, turn_rad: float) -> Pixels:
        """The rear axle moves, and the car turns about it. What is above the horizon is too far away to move."""
        cos, sin, (height, width, _) = math.cos(turn_rad), math.sin(turn_rad), frame.shape
        moved = np.empty_like(frame)
        bands = (0, self._horizon, 0.0), (self._horizon, height, left_m)
        for plane, back, (top, bottom, aside_m) in zip(self._planes, self._back, bands, strict=True):
            if bottom > top:
                source = (
                    plane
                    @ [[cos, -sin, 0], [sin, cos, aside_m], [0, 0, 1]]
                    @ back
                    @ [[1, 0, 0], [0, 1, top], [0, 0, 1]]
                )
                size = width, bottom - top
                cv2.warpPerspective(frame, source, size, moved[top:bottom], self._flags, cv2.BORDER_REPLICATE)
        return moved
