"""The centre of the lane that the car should keep, as evenly spaced points."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.geometry import Car, Floats, Pose

POINT = np.dtype(
    [
        (name, "<f8")
        for name in (
            "x",
            "y",
            "z",
            "station_m",  # distance along the route
            "heading_rad",  # unwrapped
            "width_m",
            "divider_m",  # to the line that oncoming traffic is behind, left positive; NaN without one
            "limit_mps",
            "turn",
            "side",
            "junction",  # 1 inside one
            "lane_left",  # 1 beside another lane of the same direction
            "lane_right",
        )
    ]
)


class Route:
    def __init__(self, points: NDArray[Any]) -> None:
        self.points = points
        self.length_m = float(points["station_m"][-1])
        self.step_m = self.length_m / (len(points) - 1)
        self._last = len(points) - 1
        # Indexing a memoryview gives Python floats, several times faster than indexing an array.
        self._x, self._y, self._heading = (
            memoryview(points[name].tobytes()).cast("d") for name in ("x", "y", "heading_rad")
        )

    def index(self, station_m: float) -> int:
        return min(max(round(station_m / self.step_m), 0), self._last)

    def pose(self, station_m: float) -> Pose:
        """Beyond its ends the route goes straight on."""
        steps = station_m / self.step_m
        i = min(max(int(steps), 0), self._last - 1)
        part = steps - i
        x, y, heading = self._x, self._y, self._heading
        return Pose(
            x[i] + part * (x[i + 1] - x[i]),
            y[i] + part * (y[i + 1] - y[i]),
            heading[i] + min(max(part, 0.0), 1.0) * (heading[i + 1] - heading[i]),
        )

    def locate(self, x_m: float, y_m: float, near_m: float) -> tuple[float, float]:
        """Station and offset (left is positive) of a point.

        The search walks from `near_m`, because in a junction the nearest lane is often another one.
        """
        x, y = self._x, self._y
        i = self.index(near_m)
        best = math.hypot(x[i] - x_m, y[i] - y_m)
        for way in (1, -1):
            while 0 <= i + way <= self._last:
                distance = math.hypot(x[i + way] - x_m, y[i + way] - y_m)
                if not distance < best:
                    break
                i, best = i + way, distance
        along_m, offset_m = Pose(x[i], y[i], self._heading[i]).sees(x_m, y_m)
        return i * self.step_m + along_m, offset_m

    def curvature(self, window_m: float) -> Floats:
        heading, station = self.points["heading_rad"], self.points["station_m"]
        ahead = np.interp(station + window_m / 2, station, heading)
        return np.asarray((ahead - np.interp(station - window_m / 2, station, heading)) / window_m)

    def speed_plan_mps(self, car: Car) -> Floats:
        """The speed to aim for at each point: slow in bends, and slowing in time for them."""
        bend = np.abs(self.curvature(car.wheelbase_m)).clip(min=1e-9)
        top = np.minimum(self.points["limit_mps"], car.cruise_mps)
        squared = np.minimum(top**2, car.lateral_mps2 / bend)
        reach = 2 * car.accel_mps2 * self.points["station_m"]
        return np.asarray(np.sqrt(np.minimum.accumulate((squared + reach)[::-1])[::-1] - reach))
