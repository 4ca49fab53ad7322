"""A person as the expert. They label only while in control: a released stick is no label, not "straight"."""

import math
from collections.abc import Sequence

from pydantic import Field

from lanekeep.driving.geometry import Car
from lanekeep.driving.records import NO_COMMAND, Command
from lanekeep.errors import LanekeepError
from lanekeep.settings import Settings


class GamepadSettings(Settings):
    """In the layout of ROS's joy node, where left and forward are positive."""

    steer_axis: int = Field(0, ge=0, description="The stick or wheel that steers")
    speed_axis: int = Field(1, ge=-1, description="The stick or pedal for speed; -1 always cruises")
    speed_rest: float = Field(
        0.0, ge=-1, le=1, description="That axis when released: 0 for a stick, 1 or -1 for a pedal"
    )
    dead_zone: float = Field(0.08, ge=0, lt=1, description="A stick this near its rest is released")
    takeover_button: int = Field(4, ge=0, description="Held, it keeps control with the stick at rest")
    stop_button: int = Field(1, ge=0, description="Emergency stop")
    arm_button: int = Field(7, ge=0, description="Arms the car")
    timeout_s: float = Field(0.25, gt=0, description="A gamepad that is silent for this long is lost")
    device: str = Field("/dev/input/js0", description="Read directly, until a joy node is heard")


# The dashboard sends steering, speed and one button in this layout.
BROWSER = GamepadSettings(takeover_button=0, timeout_s=0.3)


class Gamepad:
    def __init__(self, settings: GamepadSettings, car: Car) -> None:
        self._settings, self._car = settings, car
        self._command, self._heard_s = NO_COMMAND, -math.inf
        self._held: set[int] | None = None

    def hear(self, axes: Sequence[float], buttons: Sequence[int], steady_s: float) -> set[int]:
        """Returns the buttons that have just gone down. One that is held from the start has not."""
        pad = self._settings
        if max(pad.steer_axis, pad.speed_axis) >= len(axes) or not math.isfinite(sum(axes)):
            raise LanekeepError(f"the gamepad's {len(axes)} axes do not give steer_axis and speed_axis a number each")
        held = {number for number, down in enumerate(buttons) if down}
        pressed = held - (held if self._held is None else self._held)
        self._held, self._heard_s = held, steady_s

        steer, push = self._beyond_dead_zone(axes[pad.steer_axis]), 0.0
        if pad.speed_axis >= 0:
            value = axes[pad.speed_axis]
            push = self._beyond_dead_zone((1 - value * pad.speed_rest) / 2 if pad.speed_rest else value)
        self._command = NO_COMMAND
        if steer or push or pad.takeover_button in held:
            curvature = self._car.curvature(steer)
            speed_mps = push * self._car.cruise_mps if push else self._car.bend_speed_mps(curvature)
            self._command = Command(curvature, speed_mps)
        return pressed

    @property
    def was_heard(self) -> bool:
        return self._held is not None

    def sample(self, steady_s: float) -> Command:
        """The latest input."""
        return self._command if steady_s - self._heard_s <= self._settings.timeout_s else NO_COMMAND._replace(lost=True)

    def _beyond_dead_zone(self, value: float) -> float:
        zone = self._settings.dead_zone
        return math.copysign(min(max(abs(value) - zone, 0.0) / (1 - zone), 1.0), value) + 0.0
