"""A PiCar as the vehicle. With the board `none`, nothing is driven."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from sensor_msgs.msg import BatteryState

from lanekeep.data import topics
from lanekeep.driving.profile import Profile
from lanekeep.driving.records import Fault, Reason, Verdict
from lanekeep.errors import LanekeepError, one_line
from lanekeep.picar.motors import Motors, open_motors
from lanekeep_nodes.bare import this_car
from lanekeep_nodes.messages import header
from lanekeep_nodes.parameters import PicarParameters
from lanekeep_nodes.picar.adapter import RealCarNode

GIVE_UP_S = 3.0  # a bus that fails for this long ends the run


class PicarNode(RealCarNode[PicarParameters]):
    def __init__(self) -> None:
        super().__init__("picar", PicarParameters)
        self._publish_fault, self._batteries = self.record_publisher(topics.FAULT), self.publisher(topics.BATTERY)
        self._fault = Reason.NONE  # holds the motors until the guard has answered with a stop
        self._failing_since_s: float | None = None
        self._battery_v: float | None = None
        self._stack, hardware = ExitStack(), self.settings.picar
        self._motors = None if hardware.board == "none" else self._stack.enter_context(open_motors(hardware))
        self.every(1.0, lambda: self._try(self._read_battery))

    def completed(self, given: PicarParameters) -> PicarParameters:
        if given.is_whole:
            return given
        profile = this_car(Profile(picar=given.picar), given.picar.board)
        saved = PicarParameters(car=profile.car, picar=profile.picar, top_speed_mps=profile.guard.top_speed_mps)
        return given.over(saved).changed(picar=given.picar.changed(board=profile.picar.board).over(profile.picar))

    def figures(self) -> dict[str, Any]:
        return {**self.counts, **({} if self._battery_v is None else {"battery_v": round(self._battery_v, 2)})}

    def apply(self, verdict: Verdict) -> None:
        def write(motors: Motors) -> None:
            car = self.settings.car
            if self.verdict.reason and not verdict.reason:
                motors.prepare()
            if verdict.speed_mps and not self._fault:
                motors.drive(*motors.hardware.duties(car, verdict.curvature, verdict.speed_mps))
            else:
                motors.stop()
            motors.steer(car.lock_fraction(verdict.curvature))

        self._try(write)
        if verdict.reason and self._failing_since_s is None:
            self._fault = Reason.NONE

    def tick(self) -> None:
        super().tick()
        if self._motors and not self._motors.watchdog.beat():
            self._fault = self._fault or Reason.DRIVER_STALLED
        if self._fault:
            if self._try(Motors.stop):
                self._failing_since_s = None
            self._publish_fault(0, Fault(self._fault))

    def close(self, failed: bool) -> None:
        with self._stack:
            super().close(failed)

    def _try(self, action: Callable[[Motors], None]) -> bool:
        try:
            if self._motors:
                action(self._motors)
        except OSError as error:
            self._fault, self._failing_since_s = Reason.I2C_FAULT, self._failing_since_s or time.monotonic()
            self.counts["i2c errors"] += 1
            self.problem = f"I2C fault: {one_line(error)}"
            self.get_logger().error(self.problem, throttle_duration_sec=1.0)
            if time.monotonic() - self._failing_since_s > GIVE_UP_S:
                raise LanekeepError(f"{self.problem}; if the wheels still turn, switch the car off") from None
            return False
        return True

    def _read_battery(self, motors: Motors) -> None:
        self._battery_v = volts = motors.chip.battery_v()
        low = volts is not None and volts < motors.hardware.low_battery_v
        self.problem = f"the battery is down to {volts:.1f} V" if low else ""
        if low:
            self.get_logger().warning(self.problem, throttle_duration_sec=30.0)
        if volts is not None:
            unknown = dict.fromkeys(("temperature", "current", "charge", "capacity", "percentage"), float("nan"))
            stamp = header(self.get_clock().now().nanoseconds)
            self._batteries.publish(BatteryState(header=stamp, voltage=volts, present=True, **unknown))


NODE = PicarNode
