"""The expert's label at a moved pose. Exact for a flat, evenly bent road."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.expert import LOOK_AHEAD_PER_OFFSET, LOOK_AHEAD_S, least_reach_m
from lanekeep.driving.geometry import Car, Floats


def moved_curvature(labels: NDArray[Any], car: Car, left_m: Floats, turn_rad: Floats) -> Floats:
    """The road's bend is the one for which pure pursuit gives the label. An unknown pose is the lane's centre."""
    curvature = labels["curvature"].astype(float)
    bend_mps = np.minimum(car.cruise_mps, np.sqrt(car.lateral_mps2 / np.abs(curvature).clip(min=1e-9)))
    speed_mps = np.where(np.isnan(labels["speed_mps"]), bend_mps, labels["speed_mps"])
    reach_m = np.maximum(least_reach_m(car), LOOK_AHEAD_S * speed_mps)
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
