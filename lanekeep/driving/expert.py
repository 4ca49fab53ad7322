"""The scripted expert: pure pursuit of a route, from the true pose."""

import math

from lanekeep.driving.geometry import Car, Pose, wrap_rad
from lanekeep.driving.records import Command, Guidance, Progress
from lanekeep.driving.route import Route

LOOK_AHEAD_S = 0.65
# Aiming further ahead when far off centre keeps the return gentle enough for real tyres.
LOOK_AHEAD_PER_OFFSET = 2.0


def least_reach_m(car: Car) -> float:
    """A model car's camera sees little that is nearer, and its commands come late."""
    return car.wheelbase_m * (2.1 if car.is_small else 1.6)


class RouteExpert:
    """Its command depends on the pose alone, not on the speed, which a single frame cannot show."""

    def __init__(self, route: Route, car: Car) -> None:
        self._route, self._car = route, car
        self._plan_mps = route.speed_plan_mps(car)

    def step(self, pose: Pose, progress: Progress) -> tuple[Command, Guidance]:
        route, car = self._route, self._car
        middle = pose.moved(car.wheelbase_m / 2)
        station_m, offset_m = route.locate(middle.x_m, middle.y_m, progress.station_m)
        rear_m, _ = route.locate(pose.x_m, pose.y_m, station_m - car.wheelbase_m / 2)
        index = route.index(station_m)
        speed_mps = float(self._plan_mps[index])

        reach_m = max(least_reach_m(car), LOOK_AHEAD_S * speed_mps)
        target = route.pose(rear_m + math.hypot(reach_m, LOOK_AHEAD_PER_OFFSET * offset_m))
        curvature = car.pursue(*pose.sees(target.x_m, target.y_m))

        point = route.points[index]
        guidance = Guidance(
            turn=float(point["turn"]),
            side=float(point["side"]),
            speed_limit_mps=float(point["limit_mps"]),
            offset_m=offset_m,
            heading_error_rad=wrap_rad(pose.yaw_rad - route.pose(rear_m).yaw_rad),
            teleports=progress.teleports,
        )
        return Command(curvature, speed_mps), guidance
