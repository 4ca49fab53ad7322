"""How other people's data and models count steering."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from lanekeep.driving.geometry import Car, Floats
from lanekeep.errors import LanekeepError
from lanekeep.settings import Settings

SPEED_UNITS = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704}


class Unit(Settings):
    """Linear in the wheels' angle, but for a curvature."""

    name: str = "curvature"
    straight: float = 0.0
    full_left: float = 1.0  # of a curvature, only its sign counts

    def lock_fraction(self, values: Floats, car: Car) -> Floats:
        """Positive to the left."""
        if self.name == "curvature":
            return car.lock_fractions(values * np.sign(self.full_left))
        return (values - self.straight) / (self.full_left - self.straight)

    def value(self, lock_fractions: Floats, car: Car) -> Floats:
        if self.name == "curvature":
            return car.curvatures(lock_fractions) * np.sign(self.full_left)
        return self.straight + lock_fractions * (self.full_left - self.straight)

    @property
    def positive(self) -> Literal["left", "right"]:
        return "left" if self.full_left > self.straight else "right"

    def flipped(self) -> "Unit":
        return self.changed(full_left=2 * self.straight - self.full_left)

    def describe(self) -> str:
        way = f"larger is {self.positive}"
        if self.name == "curvature":
            return f"curvature in 1/m; {way}"
        return f"{self.name}; {self.straight:g} is straight, {self.full_left:g} is full left lock, so {way}"


CURVATURE = Unit()
RIGHT_FRACTION = Unit(name="fraction of lock", full_left=-1.0)  # CARLA, Donkeycar and Udacity
SERVO = Unit(name="servo degrees", straight=90.0, full_left=45.0)
UNIT_NAMES = "lock, deg, rad, servo or curvature"


class UnitOptions(Settings):
    """What the user says. None is not said."""

    unit: Literal["lock", "deg", "rad", "servo", "curvature"] | None = None
    positive: Literal["left", "right"] | None = None
    straight: float | None = None
    full_lock: float | None = Field(None, gt=0)

    @property
    def has_scale(self) -> bool:
        return bool(self.unit or self.full_lock)

    def resolve(self, usual: Unit, car: Car) -> Unit:
        """`usual` is the format's own, for what was not said."""
        if self.unit == "curvature" and (self.full_lock or self.straight):
            raise LanekeepError("a curvature has no --full-lock or --straight")
        named = {
            "lock": RIGHT_FRACTION,
            "deg": Unit(name="degrees", full_left=car.lock_deg),
            "rad": Unit(name="radians", full_left=math.radians(car.lock_deg)),
            "servo": SERVO,
            "curvature": CURVATURE,
        }
        scale = named[self.unit] if self.unit else Unit(name="its own unit") if self.full_lock else usual
        leftward = (self.positive or usual.positive) == "left"
        straight = self.straight if self.straight is not None else (scale if self.unit else usual).straight
        reach = self.full_lock or abs(scale.full_left - scale.straight)
        return Unit(name=scale.name, straight=straight, full_left=straight + (reach if leftward else -reach))
