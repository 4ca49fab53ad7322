"""A kinematic bicycle whose commands arrive late, and whose steering lags and has a top rate."""

import math
from collections import deque

from lanekeep.driving.geometry import Car, Pose
from lanekeep.driving.profile import SimSettings

SUBSTEP_S = 0.0125
SPEED_LAG_S = 0.15


class SimCar:
    def __init__(self, car: Car, settings: SimSettings, pose: Pose, speed_mps: float = 0.0) -> None:
        self._car, self._settings = car, settings
        self._substeps = max(round(1 / settings.rate_hz / SUBSTEP_S), 1)
        self._dt_s = 1 / settings.rate_hz / self._substeps
        self.place(pose, speed_mps)

    def place(self, pose: Pose, speed_mps: float = 0.0) -> None:
        self.pose, self.speed_mps = pose, speed_mps
        self.wheel_rad = self.accel_mps2 = 0.0
        self._in_transit = deque([(0.0, speed_mps)] * round(self._settings.delay_s / self._dt_s))

    @property
    def curvature(self) -> float:
        return math.tan(self.wheel_rad) / self._car.wheelbase_m

    def step(self, curvature: float, speed_mps: float) -> None:
        """Advance by one frame."""
        car, settings, dt_s = self._car, self._settings, self._dt_s
        lock_rad, max_turn_rad = math.radians(car.lock_deg), math.radians(settings.steering_rate_dps) * dt_s
        follow = 1 - math.exp(-dt_s / settings.steering_lag_s) if settings.steering_lag_s else 1.0
        wanted = min(max(math.atan(curvature * car.wheelbase_m), -lock_rad), lock_rad), speed_mps
        x_m, y_m, yaw_rad = self.pose
        for _ in range(self._substeps):
            self._in_transit.append(wanted)
            wheel_rad, target_mps = self._in_transit.popleft()
            self.wheel_rad += min(max((wheel_rad - self.wheel_rad) * follow, -max_turn_rad), max_turn_rad)

            # A stop is the brake, which ends at zero rather than creeping towards it.
            accel = (target_mps - self.speed_mps) / (SPEED_LAG_S if target_mps else dt_s)
            most = car.brake_mps2 if accel * self.speed_mps < 0 else car.accel_mps2
            self.accel_mps2 = min(max(accel, -most), most)
            stopped = not target_mps and self.accel_mps2 == accel
            self.speed_mps = 0.0 if stopped else self.speed_mps + self.accel_mps2 * dt_s

            run_m = self.speed_mps * dt_s
            turn_rad = run_m * self.curvature
            x_m += run_m * math.cos(yaw_rad + turn_rad / 2)
            y_m += run_m * math.sin(yaw_rad + turn_rad / 2)
            yaw_rad += turn_rad
        self.pose = Pose(x_m, y_m, yaw_rad)
