"""Finds the places where a lane bends more than a car can follow.

A radius alone does not tell: CARLA's towns have corners tighter than a saloon's lock, which it takes by cutting them a
little. So the scripted expert tries each bend that looks tight.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.expert import RouteExpert
from lanekeep.driving.geometry import Car
from lanekeep.driving.records import Progress
from lanekeep.driving.route import POINT, Route

RUN_UP_M = 12.0  # before and after a bend
STEP_M = 0.5
EASY_SHARE = 0.7  # of the curvature at full lock
MAX_OFFSET_M = 0.9  # an intervention begins at 1 m


def too_tight_m(points: NDArray[Any], car: Car) -> Iterator[tuple[float, float]]:
    """The bends in a line of points that `car` cannot follow: how far along it each begins and ends."""
    x, y = points["x"], points["y"]
    run_m = np.concatenate([[0], np.cumsum(np.hypot(np.diff(x), np.diff(y)))])
    station_m = np.arange(0, run_m[-1], STEP_M)
    if len(station_m) < 3:
        return
    x, y = np.interp(station_m, run_m, x), np.interp(station_m, run_m, y)
    steps = np.diff(x + 1j * y)
    turns_rad = np.angle(steps[1:] * steps[:-1].conj())
    # Steps are short where a line doubles back on itself.
    tight = (np.abs(turns_rad) > EASY_SHARE * car.max_curvature * STEP_M) | (np.abs(steps[1:]) < STEP_M / 2)
    if not tight.any():
        return

    line = np.zeros(len(station_m), POINT)
    line["x"], line["y"], line["station_m"], line["limit_mps"] = x, y, station_m, np.inf
    line["heading_rad"] = np.unwrap(np.arctan2(np.gradient(y), np.gradient(x)))
    route = Route(line)
    expert, bends_m = RouteExpert(route, car), station_m[1:-1][tight]
    # One try goes on through bends that follow each other closely.
    for bend_m in np.split(bends_m, np.flatnonzero(np.diff(bends_m) > RUN_UP_M) + 1):
        if not _follows(expert, route, car, max(bend_m[0] - RUN_UP_M, 0), min(bend_m[-1] + RUN_UP_M, route.length_m)):
            yield float(bend_m[0]), float(bend_m[-1])


def _follows(expert: RouteExpert, route: Route, car: Car, from_m: float, to_m: float) -> bool:
    pose, station_m = route.pose(from_m).moved(-car.wheelbase_m / 2), from_m
    for _ in range(round(2 * (to_m - from_m) / STEP_M) + 2):
        middle = pose.moved(car.wheelbase_m / 2)
        station_m, offset_m = route.locate(middle.x_m, middle.y_m, station_m)
        if abs(offset_m) > MAX_OFFSET_M:
            return False
        if station_m >= to_m:
            return True
        turn_rad = expert.step(pose, Progress(station_m, 0))[0].curvature * STEP_M
        pose = pose.moved(STEP_M, STEP_M * turn_rad / 2, turn_rad)
    return False
