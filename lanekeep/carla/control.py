"""From curvature and speed to CARLA's steer, throttle and brake."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lanekeep.driving.geometry import Car
from lanekeep.errors import LanekeepError

GRAVITY_MPS2 = 9.81


class Control(NamedTuple):
    steer: float  # -1 to 1 of the inner wheel's lock, positive to the right
    throttle: float
    brake: float

    def equals(self, other: "Control") -> bool:
        """Whether they are the same but for the rounding to a message's 32 bits."""
        return math.dist(self, other) < 1e-6


BRAKE = Control(0.0, 0.0, 1.0)


class Chassis(NamedTuple):
    wheelbase_m: float
    track_m: float
    rear_axle_m: float  # ahead of the point that CARLA measures from, so negative
    lock_rad: float  # of the inner wheel

    @classmethod
    def from_wheels(cls, wheels: Sequence[tuple[float, float, float]]) -> "Chassis":
        """From each wheel's x, y and largest steering angle, as vehicle_info has them."""
        steered, fixed = ([wheel for wheel in wheels if (wheel[2] > 0) == steers] for steers in (True, False))
        if not steered or not fixed:
            raise LanekeepError("vehicle_info must have steered and unsteered wheels")
        front_m, rear_m = (sum(wheel[0] for wheel in axle) / len(axle) for axle in (steered, fixed))
        track_m = max(wheel[1] for wheel in wheels) - min(wheel[1] for wheel in wheels)
        chassis = cls(front_m - rear_m, track_m, rear_m, max(wheel[2] for wheel in steered))
        if not (0.5 < chassis.wheelbase_m < 15 and 0.3 < track_m < 4 and 0.05 < chassis.lock_rad < math.pi / 2):
            raise LanekeepError(f"vehicle_info does not describe a car in metres and radians: {chassis}")
        return chassis

    def inner_angle_rad(self, curvature: float) -> float:
        return math.atan2(curvature * self.wheelbase_m, 1 - abs(curvature) * self.track_m / 2)

    def curvature(self, inner_angle_rad: float) -> float:
        tangent = math.tan(inner_angle_rad)
        return tangent / (self.wheelbase_m + abs(tangent) * self.track_m / 2)


class Steering:
    """CARLA turns the wheels less at speed, by a curve that it does not publish.

    So the gain is fitted while driving, as a line over speed, from the steer that was applied and the yaw rate
    that followed.
    """

    PRIOR = np.array([1.0, -0.12])  # at rest, and for each 10 m/s
    PRIOR_WEIGHT = np.diag([2e-5, 2e-4])  # rad² s: a second of gentle steering outweighs it
    LAG_S = 0.12  # of the wheels and the body together, roughly
    SMOOTHING_S = 0.5  # of both signals, so that an error in that lag hardly matters
    MEMORY_S = 60.0
    MIN_SPEED_MPS = 1.0

    def __init__(self, chassis: Chassis) -> None:
        self._chassis = chassis
        self._gain = self.PRIOR
        self._normal, self._moment = np.zeros((2, 2)), np.zeros(2)
        self.reset()

    def reset(self) -> None:
        """After a teleport or a crash, which are no steering. What was learnt stays."""
        self._lagged_rad, self._asked, self._got_rad = 0.0, np.zeros(2), 0.0

    def gain(self, speed_mps: float) -> float:
        return min(max(float(self._gain[0] + self._gain[1] * speed_mps / 10), 0.2), 1.5)

    def steer(self, curvature: float, speed_mps: float) -> float:
        share = self._chassis.inner_angle_rad(curvature) / self._chassis.lock_rad / self.gain(speed_mps)
        return -min(max(share, -1.0), 1.0)

    def curvature(self, steer: float, speed_mps: float) -> float:
        return self._chassis.curvature(-steer * self._chassis.lock_rad * self.gain(speed_mps))

    def learn(self, steer: float, speed_mps: float, yaw_rate_rps: float, step_s: float) -> None:
        """`steer` was applied during the step that has just ended."""
        self._lagged_rad += (-steer * self._chassis.lock_rad - self._lagged_rad) * (1 - math.exp(-step_s / self.LAG_S))
        if speed_mps < self.MIN_SPEED_MPS:
            return
        smooth, keep = 1 - math.exp(-step_s / self.SMOOTHING_S), math.exp(-step_s / self.MEMORY_S)
        self._asked += (self._lagged_rad * np.array([1, speed_mps / 10]) - self._asked) * smooth
        self._got_rad += (self._chassis.inner_angle_rad(yaw_rate_rps / speed_mps) - self._got_rad) * smooth
        self._normal = keep * self._normal + np.outer(self._asked, self._asked) * step_s
        self._moment = keep * self._moment + self._asked * self._got_rad * step_s
        self._gain = np.linalg.solve(self._normal + self.PRIOR_WEIGHT, self._moment + self.PRIOR_WEIGHT @ self.PRIOR)


class Cruise:
    """Holds a speed. The slope is known from the pose, and an integral finds the drag of this car."""

    GAIN_PER_S = 2.5
    INTEGRAL_PER_S2 = 1.2
    FULL_THROTTLE_MPS2 = 4.5
    FULL_BRAKE_MPS2 = 8.0

    def __init__(self, car: Car) -> None:
        self._car, self._drag_mps2 = car, 0.5

    def pedals(self, wanted_mps: float, speed_mps: float, climb_rad: float, step_s: float) -> tuple[float, float]:
        """Throttle and brake."""
        if wanted_mps <= 0:
            return 0.0, 1.0
        error_mps = wanted_mps - speed_mps
        accel = min(max(self.GAIN_PER_S * error_mps, -self._car.brake_mps2), self._car.accel_mps2)
        # A large error is a change of speed rather than drag, so it counts only up to a point.
        learnt = self.INTEGRAL_PER_S2 * min(max(error_mps, -0.3), 0.3) * step_s
        self._drag_mps2 = min(max(self._drag_mps2 + learnt, -3.0), 4.0)
        push = accel + self._drag_mps2 + GRAVITY_MPS2 * math.sin(climb_rad)
        return min(max(push / self.FULL_THROTTLE_MPS2, 0.0), 1.0), min(max(-push / self.FULL_BRAKE_MPS2, 0.0), 1.0)
