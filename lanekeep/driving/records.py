"""What the stages tell each other about one frame. Every field is a named number, on a topic as in a bag."""

import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache
from typing import Any, Literal, NamedTuple, get_type_hints

from lanekeep.driving.geometry import Pose
from lanekeep.errors import LanekeepError

Turn = Literal["straight", "left", "right"]
Side = Literal["right", "left"]
Mode = Literal["autopilot", "expert", "dagger"]

# Left is positive, so that mirroring a frame negates its codes. NaN is unknown.
CODES = {"straight": 0.0, "left": 1.0, "right": -1.0}
NAMES = {code: name for name, code in CODES.items()}


class Phase(IntEnum):
    """Who drives. Bags store these numbers."""

    IDLE = 0
    POLICY = 1
    EXPERT = 2
    TAKEOVER = 3
    DISTURBANCE = 4


class Reason(IntEnum):
    """Why the guard stops the car. Bags store these numbers."""

    NONE = 0
    MISSING_COMMAND = 1
    OLD_COMMAND = 2
    NON_FINITE_COMMAND = 3
    LOST = 4
    EMERGENCY_STOP = 5
    DISARMED = 6
    NODE_FAILED = 7
    SHUTDOWN = 8
    I2C_FAULT = 9
    CONTROLLER_LOST = 10
    DRIVER_STALLED = 11

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ")


class Command(NamedTuple):
    curvature: float  # 1/m, positive to the left
    speed_mps: float  # negative is reverse
    lost: bool = False


NO_COMMAND = Command(math.nan, math.nan)  # from an expert who is not in control


class Progress(NamedTuple):
    """From the vehicle. A route may cross itself, so a pose alone does not say where on it the car is."""

    station_m: float
    teleports: int  # a count rather than an event, so that a dropped message loses nothing
    route: int = 0  # the number of the route that the station is on


class Guidance(NamedTuple):
    turn: float = math.nan
    side: float = math.nan
    speed_limit_mps: float = math.inf
    offset_m: float = math.nan
    heading_error_rad: float = math.nan
    teleports: int = 0


class Decision(NamedTuple):
    curvature: float
    speed_mps: float
    lost: bool
    phase: Phase
    since_intervention_s: float  # the last takeover or teleport; infinite before the first
    since_disturbance_s: float  # the end of the last disturbance; likewise
    disturbance: float  # the curvature that is being added
    stabilizing: bool

    @property
    def command(self) -> Command:
        return Command(self.curvature, self.speed_mps, self.lost)


class Verdict(NamedTuple):
    """The command that the vehicle applies."""

    curvature: float
    speed_mps: float
    reason: Reason = Reason.NONE


class Fault(NamedTuple):
    """Told to the guard, again and again while it lasts."""

    reason: Reason


class Recording(NamedTuple):
    active: bool
    written: int
    dropped: int
    left: int = 0  # labels beyond a fifth of full lock
    right: int = 0


class Discard(NamedTuple):
    """A mark in a bag: the frames up to its stamp are no good."""

    seconds: float


class Moment(NamedTuple):
    """All that is known of one frame. None is a record that nobody gave."""

    stamp_ns: int
    policy: Command | None = None
    expert: Command | None = None
    guidance: Guidance = Guidance()
    decision: Decision | None = None
    applied: Verdict | None = None
    pose: Pose = Pose(math.nan, math.nan, math.nan)
    speed_mps: float = math.nan


type Record = Command | Progress | Guidance | Decision | Verdict | Fault | Recording | Discard


_field_types: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def from_named[R: Record](kind: type[R], names: Sequence[str], values: Sequence[float]) -> R:
    """Values are found by name, so that a sender may add some, or leave out those with a default."""
    types = _field_types(kind)
    try:
        pairs = zip(names, values, strict=True)
        return kind(**{name: types[name](value) for name, value in pairs if name in types})
    except (TypeError, ValueError, OverflowError):
        raise LanekeepError(f"a {kind.__name__} needs one value for each of {', '.join(types)}") from None
