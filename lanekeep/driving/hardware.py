"""How a model car is wired and calibrated. config/boards/ has the values of each kit."""

import math
from typing import Literal

from pydantic import Field

from lanekeep.driving.geometry import Car
from lanekeep.errors import LanekeepError
from lanekeep.settings import Settings

Board = Literal["auto", "picar-v", "hat-v4", "hat-v5", "twist", "none"]
MIN_PULSE_US, MAX_PULSE_US = 500.0, 2500.0
_CENTRE = Field(1500.0, ge=MIN_PULSE_US, le=MAX_PULSE_US, description="The pulse that points straight ahead")


class SteeringServo(Settings):
    """The limits only clip, so that a share of full lock is the same servo angle, calibrated or not."""

    channel: int = Field(0, ge=0, le=15, description="PWM channel")
    centre_us: float = _CENTRE
    lock_us: float = Field(-450.0, ge=-1000, le=1000, description="Added for full left lock; its sign is the direction")
    left_limit: float = Field(1.0, gt=0, le=1, description="Share of full lock that the linkage allows to the left")
    right_limit: float = Field(1.0, gt=0, le=1, description="... and to the right")

    def pulse_us(self, lock_fraction: float) -> float:
        return self.centre_us + self.lock_us * min(max(lock_fraction, -self.right_limit), self.left_limit)


class CameraServo(Settings):
    channel: int = Field(-1, ge=-1, le=15, description="PWM channel; -1 is no servo")
    centre_us: float = _CENTRE
    us_per_deg: float = Field(10.0, ge=-30, le=30, description="Added for each degree to the left, or down")
    angle_deg: float = Field(0.0, ge=-60, le=60, description="Where it is held; left and down are positive")

    @property
    def pulse_us(self) -> float:
        return self.centre_us + self.us_per_deg * self.angle_deg


class Motor(Settings):
    channel: int = Field(4, ge=0, le=15, description="PWM channel")
    back_channel: int = Field(-1, ge=-1, le=15, description="The PWM channel for the other direction, or -1")
    pin: int = Field(-1, ge=-1, le=27, description="The direction pin (BCM), which is low for forward, or -1")
    reversed: bool = Field(False, description="Swaps forward and back")


class Hardware(Settings):
    board: Board = Field("auto", description="auto, picar-v (also the S), hat-v4, hat-v5, twist, or none")
    bus: int = Field(1, ge=0, description="The number in /dev/i2c-N")
    address: int = Field(0, ge=0, le=0x77, description="Of the PWM chip; 0 looks for it")
    reset_pin: int = Field(-1, ge=-1, le=27, description="Resets the board's microcontroller (BCM), or -1")
    motor_hz: float = Field(60.0, ge=24, le=5000, description="PWM frequency of a Robot HAT's motors")
    min_duty: float = Field(0.2, ge=0, lt=1, description="The dead band: below this duty the wheels stand")
    top_mps: float = Field(0.7, gt=0, description="Speed at full duty")
    low_battery_v: float = Field(6.6, ge=0, description="Below this, the diagnostics warn")
    steering: SteeringServo = SteeringServo()
    pan: CameraServo = CameraServo()
    tilt: CameraServo = CameraServo()
    left_motor: Motor = Motor()
    right_motor: Motor = Motor(channel=5)

    def check(self) -> None:
        used = [part.channel for part in (self.steering, self.pan, self.tilt) if part.channel >= 0]
        used += self.motor_channels
        if twice := [channel for channel in used if used.count(channel) > 1]:
            raise LanekeepError(f"the profile gives PWM channel {twice[0]} to two parts")

    @property
    def motor_channels(self) -> list[int]:
        motors = self.left_motor, self.right_motor
        return [channel for motor in motors for channel in (motor.channel, motor.back_channel) if channel >= 0]

    def duties(self, car: Car, curvature: float, speed_mps: float) -> tuple[float, float]:
        """Left and right, negative for reverse. There is no differential, so the inner wheel is driven slower."""

        def duty(wheel_mps: float) -> float:
            share = min(abs(wheel_mps) / self.top_mps, 1.0)
            return math.copysign(self.min_duty + (1 - self.min_duty) * share, wheel_mps) if share > 1e-3 else 0.0

        inner = curvature * car.track_m / 2
        return duty(speed_mps * (1 - inner)), duty(speed_mps * (1 + inner))


class TwistOutput(Settings):
    topic: str = Field("/cmd_vel", description="Where another car's motor driver listens")
    stamped: bool = Field(False, description="It takes TwistStamped rather than Twist")


class Capture(Settings):
    source: str = Field("usb", description="usb, csi, a /dev/video device, a video file, or a topic")
    rate_hz: float = Field(20.0, ge=8, le=120, description="Most frames a second")
    jpeg_quality: int = Field(90, ge=30, le=100, description="Of the frames that are driven on and recorded")
