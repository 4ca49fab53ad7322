"""What `evaluate` varies between the drives of one test."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from pydantic import Field

from lanekeep.driving.geometry import Camera
from lanekeep.driving.profile import Method, Profile, Speed
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.scenario import Scenario
from lanekeep.settings import Settings

MAX_CONDITIONS = 1000
REACHED_SHARE = 0.98  # of a speed
STRENGTHS = ("soft", "medium", "hard")


class Remount(Settings):
    """How far the camera is from where the model takes it to be."""

    forward_m: float = 0.0
    up_m: float = 0.0
    pitch_deg: float = 0.0
    fov_deg: float = 0.0

    def of(self, camera: Camera) -> Camera:
        return camera.changed(**{key: getattr(camera, key) + change for key, change in self})


class Pushes(Settings):
    """On the steering, to the left and to the right in turn. Each starts a recovery."""

    lock: float = Field(0.0, ge=0, le=1)
    seconds: float = Field(1.0, gt=0)
    every_s: float = Field(8.0, ge=1)
    until_m: float = Field(1.1, gt=0)  # one ends early beyond this offset

    @classmethod
    def like(cls, strength: str, profile: Profile, every_s: float | None) -> "Pushes":
        """Those of a drunk method."""
        if (name := strength.strip().lower()) not in STRENGTHS:
            raise LanekeepError(f"a disturbance is one of {', '.join(STRENGTHS)}, not {strength!r}")
        drunk = Method.named(f"drunk-{name}", "method").applied_to(profile).arbiter
        pushes = cls(lock=drunk.disturbance_lock, seconds=drunk.disturbance_s, until_m=drunk.disturbance_offset_m)
        return pushes.changed(every_s=every_s)


class Condition(Settings):
    offset_m: float | None = None
    heading_deg: float | None = None
    speed_mps: Speed | None = Field(None, gt=0)
    delay_s: float | None = None
    mount: Remount = Remount()
    pushes: Pushes = Pushes()

    def applied_to(self, scenario: Scenario, profile: Profile) -> tuple[Scenario, Profile]:
        start = scenario.start.changed(offset_m=self.offset_m, heading_deg=self.heading_deg)
        profile.check_speed(start.speed_mps)
        profile = profile.at_speed(self.speed_mps or 0).changed(sim=profile.sim.changed(delay_s=self.delay_s))
        return scenario.changed(start=start), profile

    def fell_short(self, top_mps: float) -> bool:
        """Whether a car whose top speed was this never drove at the speed that was asked for."""
        return top_mps < REACHED_SHARE * (self.speed_mps or 0)

    def words(self, top_mps: float) -> str:
        """A name for a drive in this condition, by the speed that the car reached."""
        speed = f"{3.6 * self.speed_mps:.3g} km/h" if self.speed_mps else ""
        parts = [
            f"{self.offset_m:+g} m" if self.offset_m is not None else "",
            f"{self.heading_deg:+g} deg" if self.heading_deg is not None else "",
            f"{3.6 * top_mps:.3g} km/h ({speed.removesuffix(' km/h')} asked)" if self.fell_short(top_mps) else speed,
            f"delay {self.delay_s:g} s" if self.delay_s is not None else "",
            *(f"{key} {change:+g}" for key, change in self.mount if change),
        ]
        return ", ".join(filter(None, parts)) or "as it is"


USUAL = Condition()


def grid(choices: Mapping[str, Sequence[Any]]) -> list[Condition]:
    """Every combination. A key without choices is left as it is."""
    given, conditions = {key: values for key, values in choices.items() if values}, list[Condition]()
    for values in product(*given.values()):
        if len(conditions) == MAX_CONDITIONS:
            raise LanekeepError(f"these options make more than {MAX_CONDITIONS} combinations")
        conditions.append(Condition.parse(dict(zip(given, values, strict=True)), ""))
    return conditions
