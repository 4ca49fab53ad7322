"""A frame as it would look from a moved pose, and the expert's label there. Exact for a flat, evenly bent road."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.expert import LOOK_AHEAD_PER_OFFSET, LOOK_AHEAD_S, LOOK_AHEAD_WHEELBASES
from lanekeep.driving.geometry import TO_OPENCV, Camera, Car, Floats, Pixels


class Viewpoint:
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


def moved_curvature(labels: NDArray[Any], car: Car, left_m: Floats, turn_rad: Floats) -> Floats:
    """The road's bend is the one for which pure pursuit gives the label. An unknown pose is the lane's centre."""
    curvature = labels["curvature"].astype(float)
    bend_mps = np.minimum(car.cruise_mps, np.sqrt(car.lateral_mps2 / np.abs(curvature).clip(min=1e-9)))
    speed_mps = np.where(np.isnan(labels["speed_mps"]), bend_mps, labels["speed_mps"])
    reach_m = np.maximum(LOOK_AHEAD_WHEELBASES * car.wheelbase_m, LOOK_AHEAD_S * speed_mps)
    heading = np.nan_to_num(labels["heading_error_rad"])
    offset_m = np.nan_to_num(labels["offset_m"]) - car.wheelbase_m / 2 * np.sin(heading)  # of the rear axle

    def pursuit(bend: Floats, aside_m: Floats, yaw: Floats) -> Floats:
        run_m = np.hypot(reach_m, LOOK_AHEAD_PER_OFFSET * (aside_m + car.wheelbase_m / 2 * np.sin(yaw)))
        target = run_m * np.sinc(bend * run_m / math.tau) * np.exp(0.5j * bend * run_m)
        seen = (target - 1j * aside_m) * np.exp(-1j * yaw)
        return 2 * seen.imag / np.abs(seen) ** 2

    bend = curvature
    for _ in range(4):  # pursuit follows the bend nearly one for one
        bend = (bend + curvature - pursuit(bend, offset_m, heading)).clip(-car.max_curvature, car.max_curvature)
    change = pursuit(bend, offset_m + left_m * np.cos(heading), heading + turn_rad) - pursuit(bend, offset_m, heading)
    return (curvature + change).clip(-car.max_curvature, car.max_curvature)
